"""The live pages, handled through their widgets but without a browser."""

from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pandas as pd
import pytest

from symptomkit import load_study
from symptomkit.data.draft.open_keys import OPEN
from symptomkit.lab import current_study
from symptomkit.report import consistency, render, states
from symptomkit.study import save_keys
from symptomkit.widgets.bench import Bench
from symptomkit.widgets.draft import SECTIONS, Draft
from symptomkit.widgets.editor import Editor
from symptomkit.widgets.guessing import guessed
from symptomkit.widgets.sources import example, opened, store_uploads, usual_study

UP_TO_DATE = "Up to date."


def control(page, section, key):
    return page.form[section].rows[key].children[1]


def upload(*paths):
    files = [{"name": path.name, "content": path.read_bytes()} for path in paths]
    return lambda now: opened(store_uploads(files), now)


@pytest.fixture
def editor(path, settled):
    page = Editor()
    page.open(lambda _: Draft.read(path))
    assert settled(page.runner) == UP_TO_DATE
    return page


@pytest.fixture
def bench(editor, settled):
    """A states notebook, opened after the start notebook."""
    page = Bench("states", states)
    page.begin("", {"n_states": None})
    assert settled(page.runner) == UP_TO_DATE
    return page


def test_every_key_has_a_control_and_one_in_force_is_shown(editor, settled):
    for name, options in SECTIONS.items():
        assert set(options.model_fields) - {*SECTIONS, "format"} <= set(editor.form[name].fields)
    assert "drop_rows" in editor.form["data"].rows and "wide" not in editor.form["data"].rows
    editor.open(lambda now: now.with_keys("data", {"wide": "{item}_{visit}", "wdie": 1}))
    settled(editor.runner)
    assert "Go to: wdie" in editor.message.actions
    for key in ("wdie", "wide"):
        control(editor, "data", key).value = ""
        status = settled(editor.runner)
    assert status == UP_TO_DATE and editor.draft.keys == editor.draft.saved


def test_a_message_stands_beside_its_cause_and_leads_to_the_key_that_it_names(editor, path, settled):
    assert current_study() == path == usual_study("states")
    form = editor.form["data"]
    editor.change(form, "item_column", "arm")
    assert settled(editor.runner).startswith("Stopped")
    assert form.places["item_column"].children == (form.rows["item_column"], form.message)
    assert list(form.message.actions) == ["Go to: answer_column"] and "answer_column" in form.rows
    editor.undo()
    assert settled(editor.runner) == UP_TO_DATE and not form.message.text


def test_a_file_that_cannot_be_opened_says_so_at_the_top_and_loses_nothing(editor, settled):
    before = editor.draft.keys
    Path("empty.csv").touch()
    editor.open(upload(Path("empty.csv")))
    assert settled(editor.runner) == UP_TO_DATE and editor.draft.keys == before
    parts = editor.widget.children
    assert "empty.csv" in editor.notice.text and parts.index(editor.notice) == 2


def test_a_corrected_upload_keeps_every_choice_and_replaces_no_file(path):
    draft = Draft.read(path).edited("data", "cut", 1).edited("states", "names", ["well", "ill"])
    first = upload(Path("visits.csv"))(draft)
    pd.read_csv("visits.csv").iloc[8:].to_csv("visits.csv", index=False)
    second = upload(Path("visits.csv"))(first)
    assert [len(each.study().load_panel().patients) for each in (first, second)] == [23, 22]
    assert second.keys == draft.with_keys("data", {"file": "uploads-2/visits.csv"}).keys


def test_like_data_under_another_name_take_the_choices_but_not_the_study_file(path):
    Path("other.csv").write_bytes(Path("visits.csv").read_bytes())
    study = upload(Path("other.csv"))(Draft.read(path).edited("states", "names", ["well", "ill"])).study()
    assert (study.path.name, study.title, study.states.treatment) == ("other.toml", "other", "arm")
    assert not study.states.names and len(study.load_panel().patients) == 23


def test_covariates_uploaded_with_the_data_are_joined(path):
    frame = pd.read_csv("visits.csv")
    frame.drop(columns=["arm", "age $x$"]).to_csv("answers.csv", index=False)
    frame[["id", "arm"]].drop_duplicates().to_csv("arms.csv", index=False)
    draft = upload(Path("arms.csv"), Path("answers.csv"))(Draft(path, {}))
    assert "arm" in draft.data_alone().load_panel().covariates


def test_a_draft_asks_what_it_cannot_guess_and_keeps_the_choices_made_meanwhile(editor, settled):
    frame = pd.read_csv("visits.csv").replace({"arm": {"=1+1": "Ä", "<i>a$b$": "Ö"}})
    frame[["id", "week", "arm", "a$b$", "Übelkeit"]].to_csv("latin.csv", index=False, encoding="cp1252")
    editor.open(lambda _: guessed(Path("latin.csv"), []))
    settled(editor.runner)
    editor.change(editor.form["data"], "missing", [9])
    for answer in ("encoding = cp1252", "control = Ö"):
        assert settled(editor.runner).startswith("Stopped")
        editor.form["data"].message.actions[answer]()
    assert settled(editor.runner) == UP_TO_DATE
    study = editor.draft.study()
    assert (study.states.control, study.data.missing, study.data.item_names) == (
        "Ö",
        [9],
        ["a$b$", "Übelkeit"],
    )


def test_a_wrong_guess_at_the_layout_can_be_cleared_and_the_rest_is_guessed_again(editor, settled):
    rows = [f"{i},{i // 4},{i % 4},{i // 7 % 2},{i // 9 % 2},{i // 3 % 2},{i // 5 % 2}" for i in range(80)]
    Path("new.csv").write_text("\n".join(["id,who,when,pain_1,pain_2,worry_1,worry_2", *rows]))
    editor.open(lambda _: guessed(Path("new.csv"), []))
    settled(editor.runner)
    assert control(editor, "data", "wide").value == "{item}_{visit}"
    control(editor, "data", "wide").value = ""
    for key, column in {"patient": "who", "visit": "when"}.items():
        settled(editor.runner)
        control(editor, "data", key).label = column
    assert settled(editor.runner) == UP_TO_DATE
    assert editor.panel.responses.shape == (80, 4)


def test_a_question_left_open_in_a_study_file_is_asked(editor, path, settled):
    save_keys(Draft.read(path).with_keys("data", {"visit": OPEN}).keys, path)
    editor.notice_changes()
    settled(editor.runner)
    editor.message.actions["visit = week"]()
    assert settled(editor.runner) == UP_TO_DATE


def test_a_study_on_another_windows_drive_is_saved_and_takes_an_upload(editor, monkeypatch, settled):
    def no_way(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr("os.path.relpath", no_way)
    editor.open(upload(Path("visits.csv")))
    assert settled(editor.runner) == UP_TO_DATE
    editor.saving.save()
    assert "Saved" in editor.saving.line and "uploads" in load_study("study.toml").data.file


def test_an_edited_example_can_be_had_afresh(path):
    edited = Draft.read(example("states")).edited("states", "n_states", 7).save("trial")
    assert "n_states" not in Draft.read(example("states", fresh=True)).section("states")
    assert Draft.read(edited.path).keys == edited.keys


def test_an_open_notebook_takes_in_a_cut_and_a_study_that_another_has_saved(editor, bench, settled):
    view = bench.show(lambda analysis: pd.DataFrame({"States": [f"just {analysis.fit.n_states}"]}))
    control(bench, "states", "n_states").label = "1"
    editor.change(editor.form["data"], "cut", 1)
    editor.saving.save()
    bench.notice_changes()
    assert settled(bench.runner) == UP_TO_DATE and not view.stale and "just 1" in view.page.value
    assert (bench.panel.options.cut, bench.fit.n_states) == (1, 1)

    editor.saving.name.value = "second"
    editor.saving.save()
    bench.notice_changes()
    assert list(bench.notice.actions) == ["Open second.toml"]  # asked first, as n_states is not saved
    bench.saving.save()
    editor.saving.name.value = "third"
    editor.saving.save()
    bench.notice_changes()
    assert bench.analysis.study.path.name == "third.toml"


def test_a_first_look_is_marked_as_one_and_gives_way_to_the_whole_search(bench, settled):
    marks = []
    bench.preview.children[0].observe(lambda change: marks.append(change["new"]), "value")
    bench.change(bench.form["states"], "n_states", [1, 2])
    assert settled(bench.runner) == UP_TO_DATE
    assert "A first look" in marks[-2] and marks[-1] == ""
    assert bench.preview.page.value and len(bench.analysis.comparison.fits) == 2
    marks.clear()
    bench.undo()
    settled(bench.runner)
    assert "A first look" not in "".join(marks)


def test_the_start_page_stops_where_check_would(editor, settled):
    editor.change(editor.form["states"], "control", "nobody")
    assert settled(editor.runner).startswith("Stopped") and "nobody" in editor.form["states"].message.text


def test_a_duplicate_name_is_pointed_out_and_the_others_stay(bench, settled):
    for box in bench.names.rows["names"].children[1].children:
        box.value = "same"
    settled(bench.runner)
    assert [box.value for box in bench.names.rows["names"].children[1].children] == ["same", "same"]
    assert bench.names.message.text and "names" not in bench.form["states"].rows


def test_one_patient_goes_by_the_files_identifier_which_no_saved_study_asks_for(bench, path, settled):
    bench.tabs.value = "One patient"
    settled(bench.runner)
    assert "MRN0000" in bench.preview.page.value and "Case " not in bench.preview.page.value
    bench.saving.save()
    assert not load_study(path).report.identifiers


def test_ticking_an_interaction_previews_the_interactions(path, settled):
    tabs = {"Covariates": consistency.diaries, "Interactions": consistency.diaries}  # which need no sampling
    page = Bench("consistency", SimpleNamespace(ANALYSIS=consistency.ANALYSIS, PREVIEW=tabs))
    page.begin(path, {"covariates": "arm,age $x$"})
    settled(page.runner)
    control(page, "consistency", "interactions").children[0].value = True
    assert page.tabs.value == "Interactions" and "arm:age $x$" in page.analysis.study.consistency.covariates


def test_the_line_on_a_report_holds_only_while_the_report_does(editor, monkeypatch, settled):
    finish, titles = Event(), []

    def slow_render(path, pdf):
        titles.append(load_study(path).title)
        finish.wait(30)
        return render.Report(Path("reports/study/report.html"), None)

    monkeypatch.setattr(render, "render_report", slow_render)
    saving = editor.saving
    saving.render()
    saving.save()
    assert saving.runner.busy and not saving.message.text
    editor.change(editor.form[""], "title", "Second")
    saving.save()
    assert "started again" in saving.message.text
    finish.set()
    settled(saving.runner)
    assert titles[-1] == "Second" and "report.html" in saving.line
    editor.change(editor.form[""], "title", "Third")
    assert not saving.line
