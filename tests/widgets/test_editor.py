import pytest
from small_study import write_study

from symptomkit import InputError, load_study
from symptomkit.lab import copy_notebooks, current_study
from symptomkit.widgets import fields
from symptomkit.widgets.draft import Draft
from symptomkit.widgets.editor import Editor
from symptomkit.widgets.sources import store_uploads, usual_study


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path / "study.toml", "states", "consistency")


def test_two_notebooks_saving_one_study_keep_each_others_changes(path):
    one, other = Draft.open(path), Draft.open(path)
    path.write_text("# Agreed.\n" + path.read_text("utf-8"), "utf-8")
    one.with_keys("states", {"n_states": 3, "family": None}).save(path.name)
    other.with_keys("consistency", {"grouped": True}).save(path.name)
    study = load_study(path)
    assert (study.states.n_states, study.states.family, study.consistency.grouped) == ((3,), (), True)
    assert path.read_text("utf-8").startswith("# Agreed.")


@pytest.mark.parametrize(
    ("changes", "name", "message"),
    [
        ({}, "other", "exists already"),
        ({}, "../study.toml", "without a folder"),
        ({"n_states": 0}, "study", "n_states"),
    ],
)
def test_saving_never_harms_a_file(path, changes, name, message):
    path.with_stem("other").write_text("# mine")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(InputError, match=message):
        Draft.open(path).with_keys("states", changes).save(name)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_wrong_choice_shows_a_message_and_can_be_undone(path, settled):
    editor = Editor()
    editor.open(lambda: path)
    assert settled(editor.runner) == "Up to date."
    assert current_study() == path == usual_study("states")
    editor.edit("data", "visit", "arm")
    assert "sk-error" in settled(editor.runner)
    editor.edit("data", "visit", "week")
    assert settled(editor.runner) == "Up to date."


def test_unticking_a_covariate_drops_what_depends_on_it():
    keys = {"covariates": ["sex", "age", "bmi", "sex:age", "age:bmi"], "reference": {"sex": "Male"}}
    changed = fields.changes("consistency", keys, "covariates", ["age", "bmi"])
    assert changed == {"covariates": ["age", "bmi", "age:bmi"], "reference": None}


def test_an_upload_never_replaces_an_earlier_one(path):
    first, second = (store_uploads([{"name": "data.csv", "content": text}]) for text in (b"one", b"two"))
    assert (first.read_bytes(), second.read_bytes()) == (b"one", b"two")


def test_an_edited_notebook_is_kept(path):
    path.with_name("states.ipynb").write_text("mine")
    copy_notebooks()
    assert path.with_name("states.ipynb").read_text() == "mine"
    assert {file.stem for file in path.parent.glob("*.ipynb")} == {
        "start",
        "states",
        "consistency",
        "planning",
    }
