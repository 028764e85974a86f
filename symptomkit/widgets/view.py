"""A place in a notebook that shows a block, and can be changed from any thread."""

from collections.abc import Sequence

import ipywidgets as w

from symptomkit.report.blocks import Output
from symptomkit.resources import TEMPLATES


class View(w.Output):
    def show(self, outputs: Sequence[Output]) -> None:
        """Show `block.outputs()`. Outputs that are already there are not drawn again."""
        self.outputs = tuple(outputs)
        self.remove_class("sk-stale")

    def dim(self) -> None:
        """Mark what is shown as belonging to an earlier choice."""
        self.add_class("sk-stale")


def style() -> w.HTML:
    """The look of blocks and controls. One of these serves a whole notebook."""
    css = "".join((TEMPLATES / name).read_text("utf-8") for name in ("blocks.css", "workbench.css"))
    return w.HTML(f"<style>{css}</style>", layout={"display": "none"})
