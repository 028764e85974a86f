"""What a section is made of. Every string that a block is given stays text.

A block shows as notebook outputs. JupyterLab draws them, and the report is put together from them.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from symptomkit.report import tables

Output = dict[str, Any]  # a display_data output, whose metadata["symptomkit"] is for the report
PLOTLY = "application/vnd.plotly.v1+json"
NUMBER = '<b class="sk-number"></b>'  # the report writes "Table 3." here
_PLOT_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage"]],
    "toImageButtonOptions": {"format": "svg"},
    "typesetMath": False,
}


class Block:
    def outputs(self) -> list[Output]:
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        from IPython.display import display

        for output in self.outputs():
            display(output["data"], metadata=output["metadata"], raw=True)


@dataclass(frozen=True)
class Prose(Block):
    """A paragraph."""

    text: str

    def outputs(self) -> list[Output]:
        return [html_output(f"<p>{escape(self.text)}</p>", self.text)]


@dataclass(frozen=True)
class Absent(Block):
    """Why a section has nothing to show. The notebook says so, and the report leaves the section out."""

    reason: str

    def outputs(self) -> list[Output]:
        return [html_output(f"<p>{escape(self.reason)}</p>", self.reason, notebook_only=True)]


@dataclass(frozen=True)
class Caution(Block):
    """Something that makes the result beside it unsafe."""

    text: str

    def outputs(self) -> list[Output]:
        return [html_output(f'<p class="sk-caution">{escape(self.text)}</p>', self.text)]


@dataclass(frozen=True)
class Bullets(Block):
    lines: Sequence[str]

    def outputs(self) -> list[Output]:
        return [html_output(_list(self.lines), "\n".join(self.lines))]


@dataclass(frozen=True)
class Findings(Block):
    """The results in a few sentences, each with its interval, and whatever makes them unsafe."""

    sentences: Sequence[str]
    cautions: Sequence[str] = ()

    def outputs(self) -> list[Output]:
        page = f'<div class="sk-findings">{_list(self.sentences)}</div>'
        if self.cautions:
            page += f'<div class="sk-caution"><b>Read with care</b>{_list(self.cautions)}</div>'
        return [html_output(page, "\n".join([*self.sentences, *self.cautions]))]


@dataclass(frozen=True)
class Listing(Block):
    """Text whose lines and spaces matter, such as the study file."""

    text: str

    def outputs(self) -> list[Output]:
        return [html_output(f"<pre>{escape(self.text)}</pre>", self.text)]


@dataclass(frozen=True)
class Table(Block):
    """`raw` goes to the workbook whole, and `shown` (by default `raw`, rounded) to the page.

    The index heads the rows, unless it is a bare count. The row labelled `highlight` is set in bold.
    """

    raw: pd.DataFrame
    caption: str
    shown: pd.DataFrame | None = None
    note: str = ""
    highlight: Any = None
    on_page: bool = True  # else the page gives only its number and caption

    def outputs(self) -> list[Output]:
        if self.on_page:
            shown = self.raw if self.shown is None else self.shown
            page = tables.to_html(shown, NUMBER, self.caption, self.note, self.highlight)
        else:
            page = f'<p class="sk-caption">{NUMBER}{escape(self.caption)}</p>'
        sheet = {"caption": self.caption, "note": self.note} | tables.to_cells(self.raw)
        return [html_output(page, self.caption, table=sheet)]


@dataclass(frozen=True)
class Figure(Block):
    figure: go.Figure
    caption: str

    def outputs(self) -> list[Output]:
        plot = json.loads(self.figure.to_json()) | {"config": _PLOT_CONFIG}
        return [
            _output({PLOTLY: plot, "text/plain": "Figure"}, caption=self.caption),
            html_output(
                f'<p class="sk-caption">{escape(self.caption)}</p>', self.caption, notebook_only=True
            ),
        ]


class Section(Block):
    """Blocks in order. None is skipped, so that a block can be conditional."""

    def __init__(self, blocks: Iterable[Block | None]) -> None:
        self.blocks = tuple(block for block in blocks if block is not None)

    def outputs(self) -> list[Output]:
        return [output for block in self.blocks for output in block.outputs()]


class KitSection(Section):
    """One of the kit's own, which has given the patients their pseudonyms itself."""


@dataclass(frozen=True)
class PatientTable(Block):
    """Results whose first index level is the patient. They go to `name`.csv, and never into a notebook."""

    frame: pd.DataFrame
    name: str
    description: str

    def outputs(self) -> list[Output]:
        return Prose(f"{self.description} See {self.name}.csv, which is written beside the report.").outputs()


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in lines) + "</ul>"


def html_output(page: str, text: str, **for_report: Any) -> Output:
    # Without these classes JupyterLab sets a$b$ as mathematics.
    page = f'<div class="sk tex2jax_ignore mathjax_ignore">{page}</div>'
    return _output({"text/html": page, "text/plain": text}, **for_report)


def _output(data: dict[str, Any], **for_report: Any) -> Output:
    return {"output_type": "display_data", "data": data, "metadata": {"symptomkit": for_report}}
