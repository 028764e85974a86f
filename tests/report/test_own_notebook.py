"""A report from the user's own copy of a notebook."""

import base64

import nbformat
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from small_study import write_study
from typer.testing import CliRunner

from symptomkit import InputError, Study
from symptomkit.cli import app
from symptomkit.errors import NotebookFailed
from symptomkit.report.analysis import Analysis
from symptomkit.report.publish import document
from symptomkit.report.publish.results import under_aliases
from symptomkit.report.render import render_report

PICTURE = base64.b64encode(b"\x89PNG").decode()
OPENING = """\
from symptomkit.report import common, states
from symptomkit.widgets import open_page

page = open_page(study, states, n_states=n_states)"""


def code(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)})


def prose(source, *tags, **more):
    return new_markdown_cell(source, metadata={"tags": list(tags)}, **more)


def write_notebook(path, *cells):
    parameters = code('study = ""\nn_states = None\ncutoff = 1', "parameters")
    nbformat.write(new_notebook(cells=[parameters, *cells]), path)
    return path


def test_the_users_prose_tables_and_figures_reach_the_report(tmp_path):
    study = write_study(tmp_path / "study.toml", "states")
    (tmp_path / "sites.txt").write_text("Three sites")
    (tmp_path / "flow chart.png").write_bytes(b"\x89PNG")
    mine = write_notebook(
        tmp_path / "mine {1}.ipynb",
        code(OPENING),
        prose(
            "## My section\n\nThe logit is $x_j^2$. ![](flow%20chart.png) ![](attachment:a.png)",
            attachments={"a.png": {"image/png": PICTURE}},
        ),
        code("print(open('sites.txt').read(), '<b>', page.analysis.study.states.n_states, cutoff + 1)"),
        code("page.panel.responses.head(3)"),
        code("page.panel.responses.reset_index().tail(2)"),
        code("page.show(lambda analysis: analysis.fit.posterior.head(2))"),
        code("from symptomkit.report.blocks import *\nSection([Table(page.panel.scores.head(2), 'Mine')])"),
        code("page.fit.predict()"),
        code("page.panel.scores.head(2).style"),
        code("import pandas as pd\npd.read_csv(page.panel.files[0]).head(2)"),
        code("pd.read_csv(page.panel.files[0]).iloc[0]"),
        code("page.panel.scores.head(2).unstack().reset_index()"),
        code("pd.DataFrame({'styled': [0.25]}).style.format('{:.0%}')"),
        code("import plotly.graph_objects as go\ngo.Figure(go.Bar(y=[314159]))"),
        code("import warnings\nwarnings.warn(study)"),
        code("print(page.panel.patients)", "workbench"),
        code("page.show(common.provenance)", "appendix"),
    )
    arguments = ["--out", str(tmp_path), "--notebook", str(mine), "-p", "n_states", "3", "-p", "cutoff", "4"]
    ended = CliRunner().invoke(app, ["report", str(study), *arguments])
    assert ended.exit_code == 0, ended.output

    html = (tmp_path / "study/report.html").read_text("utf-8")
    page = BeautifulSoup(html, "html.parser").main
    assert "My section" in page.nav.text and page.math.msubsup
    assert [picture["src"] for picture in page("img")] == [f"data:image/png;base64,{PICTURE}"] * 2
    assert "Three sites <b> (3,) 5" in page.text and "n_states = [3]" in page.text
    assert len(page("figure")) == 1 and "314159" in html
    book = openpyxl.load_workbook(tmp_path / "study/tables.xlsx")
    assert all(book[sheet]["A4"].value.startswith("Case ") for sheet in ("Table 1", "Table 2"))
    assert "MRN0" not in str([list(sheet.values) for sheet in book]) and "(withheld)" not in html
    assert "25%" in page.text
    for text in (html, (tmp_path / "study/states.ipynb").read_text("utf-8")):
        assert "MRN0" not in text and tmp_path.name not in text


@pytest.mark.parametrize("patient", ["id", ["site", "id"]])
def test_numbers_under_the_patient_columns_name_are_withheld_since_they_may_be_counts(tmp_path, patient):
    frame = pd.DataFrame({"id": [1, 1, 2, 2], "site": "A", "visit": [1, 2] * 2, "pain": [0, 1, 1, 0]})
    frame.to_csv(tmp_path / "visits.csv", index=False)
    data = {"file": "visits.csv", "patient": patient, "visit": "visit", "items": ["pain"]}
    analysis = Analysis(Study.from_keys({"data": data}, tmp_path / "study.toml"))
    counts = under_aliases(frame.groupby("visit").agg({"id": "nunique"}), analysis)
    assert list(counts["id"]) == ["(withheld)"] * 2
    assert not {1, 2} & {*under_aliases(frame.groupby("id")[["pain"]].mean(), analysis).index}


@pytest.mark.parametrize(
    ("source", "parameters", "raised", "message"),
    [
        (OPENING, {"n_state": 3}, InputError, "no parameter 'n_state'. Did you mean 'n_states'"),
        (OPENING + "\n1 / 0", {}, NotebookFailed, "(?s)ZeroDivisionError.*A cell failed in mine.ipynb"),
    ],
)
def test_a_mistake_stops_the_run(tmp_path, source, parameters, raised, message):
    study = write_study(tmp_path / "study.toml", "states")
    mine = write_notebook(tmp_path / "mine.ipynb", code(source))
    with pytest.raises(raised, match=message):
        render_report(study, tmp_path / "reports", notebooks=mine, parameters=parameters)
    assert not list(tmp_path.glob("reports/*"))


def test_appendices_share_what_is_the_same_and_an_empty_section_is_left_out(tmp_path):
    def notebook(name):
        shown = code("page.show(log)", "appendix")
        shown.outputs = [nbformat.v4.new_output("stream", text="the log")]
        empty = [prose("## Deaths\n\nWho died."), code("page.show(deaths)")]
        appendix = [prose(f"## Traces of {name}", "appendix"), prose("## Data", "appendix"), shown]
        return new_notebook(cells=[prose(f"# {name}"), *empty, *appendix])

    parts = document.assemble({tmp_path / name: notebook(name) for name in "AB"})
    headings = [text for _, text in parts.headings]
    assert headings == ["Findings", "A", "B", "Appendix", "Traces of A", "Traces of B", "Data"]
