import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from symptomkit import InputError, Study
from symptomkit.report.publish import folder

DATA = {"patient": "id", "visit": "week", "items": ["pain"]}
FILES = ("report.html", "states.ipynb", "tables.xlsx")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "reports"


def publish(out, study_file, text, files=FILES, title="Study"):
    path = out.parent / study_file
    path.parent.mkdir(exist_ok=True)
    path.touch()
    with folder.staging(out / f".unfinished-{uuid4()}") as staged:
        for name in files:
            (staged / name).write_text(text)
        return folder.publish(staged, Study.from_keys({"title": title, "data": DATA}, path), out)


def contents(home):
    return {path.name: path.read_text() for path in home.iterdir()}


def test_a_report_replaces_the_earlier_one_and_leaves_the_users_files(out):
    home = publish(out, "trial.toml", "old", [*FILES, "report.pdf"])
    (home / "notes.csv").write_text("mine")
    assert publish(out, "trial.toml", "new") == home == out / "trial"
    assert contents(home) == dict.fromkeys(FILES, "new") | {"notes.csv": "mine"}


def test_two_studies_with_one_stem_keep_a_folder_each(out):
    homes = [publish(out, f"{site}/study.toml", site).name for site in ("north", "south", "south", "north")]
    assert homes == ["study", "study-2", "study-2", "study"]
    assert (out / "study/report.html").read_text() == "north"


def test_a_study_that_moved_keeps_its_folder(out):
    publish(out, "old/study.toml", "old")
    (out.parent / "old/study.toml").unlink()
    assert publish(out, "new/study.toml", "new").name == "study"


def test_a_users_own_folder_of_that_name_is_not_overwritten(out):
    (out / "trial").mkdir(parents=True)
    (out / "trial/states.ipynb").write_text("mine")
    assert publish(out, "trial.toml", "new").name == "trial-2"
    assert contents(out / "trial") == {"states.ipynb": "mine"}


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(PermissionError(13, "Open in Excel"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_fault_half_way_leaves_the_earlier_report_whole(out, monkeypatch, fault, raised):
    before = contents(publish(out, "trial.toml", "old", [*FILES, "report.pdf"]))
    replace = Path.replace

    def refuse_the_workbook(path, target):
        if target.name == "tables.xlsx":
            raise fault
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refuse_the_workbook)
    with pytest.raises(raised):
        publish(out, "trial.toml", "new", [*FILES, "extra.csv"])
    assert contents(out / "trial") == before
    assert not list(out.glob(".unfinished*"))


def test_runs_at_once_neither_mix_nor_lose_a_report(out):
    studies = [f"site{run % 3}/study.toml" for run in range(24)]
    with ThreadPoolExecutor(8) as pool:
        homes = set(pool.map(publish, [out] * 24, studies, map(str, range(24))))
    runs = [set(contents(home).values()) for home in homes]
    assert [len(run) for run in runs] == [1, 1, 1]
    assert {int(run.pop()) % 3 for run in runs} == {0, 1, 2}


def test_the_index_links_every_report_and_spares_a_users_own_index(out):
    publish(out, "é 1#.toml", "a", title="</script><b>x")
    page = folder.write_index(out, ["bad.toml"]).read_text("utf-8")
    assert '<a href="./%C3%A9%201%23/report.html">&lt;/script&gt;&lt;b&gt;x</a>' in page
    assert "bad.toml" in page
    assert folder.write_index(out) == out / "index.html"
    (out / "index.html").write_text("mine")
    assert folder.write_index(out).name == "symptomkit-index.html"
    assert (out / "index.html").read_text() == "mine"


@pytest.mark.parametrize("record", [None, "", "[]", '{"trial": 1}'])
def test_a_users_own_report_is_spared_with_no_record_or_a_damaged_one(out, record):
    (out / "trial").mkdir(parents=True)
    for name in FILES:
        (out / "trial" / name).write_text("mine")
    if record is not None:
        (out / ".symptomkit.json").write_text(record)
    assert publish(out, "trial.toml", "new").name == "trial-2"
    assert contents(out / "trial") == dict.fromkeys(FILES, "mine")


def test_a_file_of_the_report_that_the_user_has_edited_is_theirs(out):
    home = publish(out, "trial.toml", "old", [*FILES, "report.pdf"])
    (home / "report.pdf").write_text("annotated")
    assert publish(out, "trial.toml", "new") == home
    assert contents(home) == dict.fromkeys(FILES, "new") | {"report.pdf": "annotated"}
    (home / "tables.xlsx").write_text("with my formulas")
    assert [publish(out, "trial.toml", "newer").name for _ in range(2)] == ["trial-2"] * 2
    assert (home / "tables.xlsx").read_text() == "with my formulas"


def test_a_report_recorded_without_hashes_is_still_replaced(out):
    home = publish(out, "trial.toml", "old")
    record = {"trial": {"study": str(Path("..", "trial.toml")), "title": "Study", "files": FILES}}
    (out / ".symptomkit.json").write_text(json.dumps(record))
    assert contents(publish(out, "trial.toml", "new")) == contents(home) == dict.fromkeys(FILES, "new")


def test_a_report_is_made_with_the_permissions_of_any_new_folder(out):
    with folder.staging(out) as staged:
        assert staged.stat().st_mode == out.stat().st_mode
