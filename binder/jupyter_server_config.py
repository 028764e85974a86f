"""Give Binder's JupyterLab the settings that `symptomkit lab` gives its own."""

from symptomkit.lab import SETTINGS

get_config().merge(SETTINGS)  # noqa: F821
