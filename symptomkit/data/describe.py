"""What was understood of a study's data, in plain text."""

from symptomkit.data.panel import Panel


def describe(panel: Panel) -> str:
    return "\n".join([repr(panel), *map(str, panel.log)])
