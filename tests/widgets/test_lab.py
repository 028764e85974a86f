"""A real JupyterLab, driven on a laptop's screen as someone who writes no Python would drive it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import nbformat
import pytest
from browsing import PATIENCE, Notebook, jupyterlab
from playwright.sync_api import expect
from small_study import TITLE, write_study

from symptomkit import load_study


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "mes études"
    folder.mkdir()
    write_study(folder / "small.toml", "states", "consistency")
    with jupyterlab(folder, "small.toml") as address:
        yield folder, address


@contextmanager
def every_core_busy():
    with ExitStack() as stack:
        for _ in range(min(os.cpu_count(), 4)):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"])).kill
            )
        yield


@pytest.fixture(scope="module")
def states(browser, lab):
    with every_core_busy():
        notebook = Notebook(browser, lab[1], "states.ipynb")
    with closing(notebook.page):
        yield notebook


def test_every_section_is_drawn_after_run_all_on_a_busy_machine(states, lab):
    cells = nbformat.read(lab[0] / "states.ipynb", 4).cells
    n_sections = sum(cell.source.count("page.show(") for cell in cells if cell.cell_type == "code")
    states.wait_for(".sk-title", TITLE)
    states.wait_until_idle()
    sections = states.page.locator(".sk-view:not(.sk-workbench *):not(:has(.sk-stale))")
    expect(sections).to_have_count(n_sections, timeout=PATIENCE)
    assert (
        sections.filter(has=states.page.locator(".sk")).count() > n_sections / 2
    )  # some have nothing to say
    states.preview()
    expect(states.page.locator(".sk-preview sk-figure").first).to_be_in_viewport(ratio=0.9)


def test_the_link_opens_the_latest_report_which_has_the_workbenchs_findings(states, lab):
    def rendered():
        states.press("Save and render")
        states.wait_for(".sk-written", "report.html")
        with states.page.expect_popup() as popup:
            states.page.locator(".sk-written a").click()
        expect(popup.value.locator(".sk-findings").first).to_have_text(
            states.text(".sk-findings"), timeout=PATIENCE
        )
        return popup.value

    first = rendered()
    states.type("names", "<b>calm a$b$")
    states.wait_for(".sk-preview svg", "<b>calm a$b$")
    expect(states.page.locator(".sk-written")).to_have_text("")
    states.wait_until_idle()
    second = rendered()
    assert "<b>calm" in second.locator("main").text_content()
    assert "<b>calm" not in first.locator("main").text_content()
    with second.expect_download():
        second.get_by_role("button", name="Download SVG").first.click()
    for tab in (first, second):
        tab.close()
    states.page.locator(".jp-DirListing-item", has_text="reports").dblclick()
    states.page.locator(".jp-DirListing-item", has_text=re.compile(r"^small(?!\.)")).dblclick()
    states.page.locator(".jp-DirListing-item", has_text="report.html").dblclick()
    states.page.get_by_text("Trust HTML").click()
    viewer = states.page.frame_locator(".jp-HTMLViewer iframe")
    viewer.locator(".main-svg").first.wait_for()
    with states.page.expect_download():
        viewer.get_by_role("button", name="Download SVG").first.click()


def test_a_grouped_fit_follows_the_controls(browser, lab):
    notebook = Notebook(browser, lab[1], "consistency.ipynb")
    with closing(notebook.page):
        notebook.tick("covariates", "age $x$")
        notebook.wait_for(".sk-preview svg", "age $x$")
        notebook.choose("grouped", "Yes")
        notebook.page.locator(".sk-view:not(:has(.sk-stale)) td", has_text="$two$").first.wait_for(
            state="attached"
        )
        notebook.wait_until_idle()
        assert notebook.text(".sk-main").endswith("Up to date.")
        assert not notebook.page.locator(".sk-workbench mjx-container").count()


def test_no_typing_is_lost_while_a_cell_waits_or_a_message_moves(browser, lab):
    shutil.copy(lab[0] / "planning.ipynb", lab[0] / "another.ipynb")  # for a kernel of its own
    notebook = Notebook(browser, lab[1], "another.ipynb")
    with closing(notebook.page):
        notebook.type("n_trials", "5000")
        notebook.wait_for(".sk-provisional", "first look")  # by now the last cell is waiting
        notebook.type("sizes", "400, 800")
        notebook.type("sizes", "none")
        notebook.wait_for(".sk-error", "Patients in both arms together")
        box = notebook.control("seed").locator("input")
        box.evaluate("box => box.value = '12'")  # as if half typed when the next message comes
        notebook.type("dropout", "0.2")
        notebook.wait_for(".sk-key-dropout + .sk-message", "Patients in both arms together")
        expect(box).to_have_value("12")


def test_a_plan_is_kept_and_opened_again(browser, lab):
    notebook = Notebook(browser, lab[1], "planning.ipynb")
    with closing(notebook.page):
        notebook.wait_for(".sk-status", "Simulating")
        notebook.press("Cancel")  # while the notebook's last cell waits for the plan
        notebook.press("Resume")
        notebook.type("initial", "0.5, 0.5")
        notebook.wait_for(".sk-key-initial + .sk-message", "gives 2 states")
        notebook.press("Go to: Transitions")
        expect(notebook.control("transition").locator("textarea")).to_be_focused(timeout=PATIENCE)
        notebook.type("sizes", "40")
        notebook.type("n_trials", "10")
        notebook.type("initial", "50%, 25%, 25%")
        notebook.press("Save plan")
        notebook.wait_for(".sk-notice", "Saved plan.yaml")
        notebook.type("sizes", "none")
        notebook.wait_for(".sk-error", "Patients in both arms together")
        notebook.choose("plan", "plan.yaml")
        notebook.wait_for(".sk-findings", "At 40 patients")
        expect(notebook.control("initial").locator("input")).to_have_value("50%, 25%, 25%")


def test_a_large_upload_is_saved_after_a_wrong_guess_is_put_right(browser, lab):
    folder, address = lab
    rows = [f"{i + 1},p{i // 4},{i % 4},{i % 3},{i // 3 % 3},{'x' * 3000}" for i in range(4000)]  # past 10 MB
    data = "\n".join(["row,id,week,pain,worry,remark", *rows]).encode()
    notebook = Notebook(browser, address, "start.ipynb")
    with closing(notebook.page):
        notebook.wait_for(".sk-warning", "public Binder")
        notebook.upload("new.csv", data)
        notebook.wait_for(".sk-title", "new.toml")
        notebook.choose("detail", "Every key")
        notebook.type("wide", "{item}_{visit}")
        notebook.choose("detail", "Main keys")
        expect(notebook.page.locator(".sk-error")).to_be_visible(timeout=PATIENCE)
        notebook.type("wide", "")
        notebook.wait_for(".sk-understood", "1,000 patients")
        notebook.choose("cut", "2")
        notebook.control("items").locator("select").first.select_option(label=["pain"])
        notebook.wait_for(".sk-understood", "1 item")
        notebook.press("Save study")
        notebook.wait_for(".sk-written", "new.toml")
    assert load_study(folder / "new.toml").load_panel().levels == {"pain": ("0 to 1", "2")}
