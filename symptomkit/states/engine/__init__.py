"""The one likelihood engine of every state model: compiled, and blind to labels, options and files."""
