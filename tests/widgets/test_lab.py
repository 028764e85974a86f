"""A real JupyterLab, driven as someone who writes no Python would drive it."""

import pytest
from browsing import Notebook, jupyterlab
from bs4 import BeautifulSoup
from small_study import TITLE, write_study

from symptomkit import load_study


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "mes études"
    folder.mkdir()
    write_study(folder / "small.toml", "states", "consistency")
    with jupyterlab(folder, "small.toml") as address:
        yield folder, address


def test_states_follow_the_controls_and_the_saved_study_gives_the_same_report(browser, lab):
    folder, address = lab
    notebook = Notebook(browser, address, "states.ipynb")
    plain = notebook.preview()
    notebook.wait_for(".sk-title", TITLE)
    notebook.choose("family", "Domain effects")
    domain = notebook.preview(other_than=plain)

    notebook.choose("n_states", "10")
    notebook.press("Cancel")
    notebook.wait_for(".sk-main", "Cancelled")
    notebook.choose("n_states", "2")
    assert notebook.preview() == domain

    notebook.type("names", "<b>calm a$b$")
    notebook.wait_for(".sk-preview svg", "<b>calm a$b$")
    notebook.press("One patient")
    notebook.choose("patient_shown", "MRN0002")
    notebook.wait_for(".sk-preview", "Case ")
    notebook.wait_for(".sk-main", "Up to date.")
    findings = notebook.page.locator(".sk-findings").first.text_content()

    notebook.type("name", "saved")
    notebook.press("Save and render")
    notebook.wait_for(".sk-written", "report.html")
    saved = load_study(folder / "saved.toml").states
    assert (saved.family, saved.names[0]) == (("domain",), "<b>calm a$b$")
    report = (folder / "reports/saved/report.html").read_text("utf-8").partition("<script>")[0]
    assert BeautifulSoup(report, "html.parser").select_one(".sk-findings").text == findings


def test_the_forest_plot_follows_a_ticked_covariate(browser, lab):
    notebook = Notebook(browser, lab[1], "consistency.ipynb")
    before = notebook.preview()
    notebook.tick("covariates", "age $x$")
    assert "age" in notebook.preview(other_than=before)
    notebook.wait_for(".sk-preview svg", "age $x$")
    notebook.tick("interactions", "arm:age $x$")
    notebook.wait_for(".sk-main", "Up to date.")
    assert not notebook.page.locator(".sk-workbench mjx-container").count()


def test_a_large_upload_becomes_a_saved_study(browser, lab):
    folder, address = lab
    rows = [f"p{i // 4},{i % 4},{i % 3},{i // 3 % 3},{'x' * 3000}" for i in range(4000)]  # past 10 MB
    data = "\n".join(["id,week,pain,worry,remark", *rows]).encode()
    notebook = Notebook(browser, address, "start.ipynb")
    notebook.wait_for(".sk-warning", "public Binder")
    with notebook.page.expect_file_chooser() as chooser:
        notebook.page.locator(".widget-upload").click()
    chooser.value.set_files({"name": "new.csv", "mimeType": "text/csv", "buffer": data})
    notebook.wait_for(".sk-understood", "1,000 patients")
    notebook.choose("cut", "2")
    notebook.control("items").locator("select").first.select_option(label=["pain"])
    notebook.wait_for(".sk-understood", "1 item")
    notebook.press("Save study")
    notebook.wait_for(".sk-written", "new.toml")
    assert load_study(folder / "new.toml").load_panel().levels == {"pain": ("0 to 1", "2")}
