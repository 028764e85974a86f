import numpy as np
import pandas as pd
import pytest

from symptomkit.data import DataOptions, load_panel
from symptomkit.data.read import table
from symptomkit.data.read.files import SUFFIXES, read_table
from symptomkit.errors import InputError


def lines(change):
    return lambda text: "\n".join(change(text.splitlines()))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ", "),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("\n", "\n\n  \n,,,,,,\n"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: (
            "# Exported: 2024-11-23, by id\nid\n" + text + "Total,144,,2034,70,71,72\nEnd of report\n"
        ),
        lambda text: text.replace("40,", "4.0e1,").replace(",0\n", ",0.0\n"),
        lines(lambda rows: ["".join(f"{cell:>9}" for cell in row.split(",")) + " " for row in rows]),
        lines(lambda rows: [rows[0], *(f'"{number}",{row}' for number, row in enumerate(rows[1:], 1))]),
        lines(
            lambda rows: [rows[0], "Patient,Week no.,Group,Years,How bad?,How worried?,How sick?", *rows[1:]]
        ),
        lines(lambda rows: [rows[0], ",weeks,,years,,,", *rows[1:]]),
        lines(lambda rows: [rows[0].upper(), *rows[1:]]),
        lines(lambda rows: [rows[0], *(row + "," for row in rows[1:])]),
        lines(lambda rows: [*rows[:9], rows[0], *rows[9:]]),
        lines(lambda rows: [f'"{row}"'.replace(",", '","') for row in rows]),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_panel(frame, read, saved):
    panel, clean = read(saved(frame.to_csv(index=False))), read(frame)
    pd.testing.assert_frame_equal(panel.responses, clean.responses)
    pd.testing.assert_frame_equal(panel.at_visits(["arm", "age"]), clean.at_visits(["arm", "age"]))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8-sig", "µ"),
        ("utf-16", "Übelkeit"),
        ("cp1252", "nausée"),
        ("cp1251", "боль"),
        ("shift_jis", "痛み"),
    ],
)
def test_an_encoding_other_than_utf8_is_asked_for_and_used(frame, read, tmp_path, encoding, name):
    frame = frame.rename(columns={"nausea": name})
    assert list(read(frame, encoding=encoding, items=[name]).responses) == [name]
    if encoding == "utf-8-sig":
        assert list(read_table(tmp_path / "study.csv").frame) == list(frame)
    else:
        with pytest.raises(InputError, match="not text in UTF-8.*`encoding`"):
            read_table(tmp_path / "study.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("P01,4,drug,4,4,4,", "Row 6 of study.csv has 7 cells, but the header has 8"),
        ("P01,4,drug,43,5,4,4,4,x", "Row 6 of study.csv has 9 cells"),
        ("P01;4;drug;43;4;4;4;", "Row 6 of study.csv has 1 cell"),
        ('P01,4,"drug,43,4,4,4,', "Row 6 .*quote"),
        ('P01,4,drug,43,4,4,4,"felt', "Row 6 .*quote"),
    ],
)
def test_a_row_that_may_have_shifted_is_named(frame, read, row, message):
    rows = frame.assign(note="").to_csv(index=False).splitlines()
    with pytest.raises(InputError, match=message):
        read("\n".join([*rows[:5], row, *rows[6:], ""]))


def test_a_note_may_have_line_breaks_and_last_blanks_may_be_left_off(frame, read):
    frame["note"] = np.where(frame.index % 7, None, 'said "no",\nthen left')
    text = frame.to_csv(index=False).replace(",\n", "\n")
    pd.testing.assert_frame_equal(read(text).responses, read(frame).responses)


def test_a_repeated_header_must_be_told_apart(frame, read):
    text = frame.to_csv(index=False).replace("worry", "pain")
    with pytest.raises(InputError, match=r"'pain' heads more than one column.*'pain \(2\)'"):
        read(text)
    panel = read(text, rename={"pain (1)": "pain", "pain (2)": "worry"})
    pd.testing.assert_frame_equal(panel.responses, read(frame).responses)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".docx"])
@pytest.mark.parametrize("content", [b"", b"\x81\x00\x8d not a table" * 9])
def test_a_damaged_file_gets_a_plain_message(tmp_path, suffix, content):
    (tmp_path / f"study{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"study{suffix}"):
        read_table(tmp_path / f"study{suffix}")


def test_a_missing_file_suggests_its_neighbour(frame, read):
    with pytest.raises(InputError, match="no file .*Did you mean 'study.csv'"):
        read(frame, file="studdy.csv")


def test_a_file_past_a_limit_is_refused(frame, read, tmp_path, monkeypatch):
    with (tmp_path / "big.xlsx").open("wb") as file:
        file.truncate(101_000_000)
    with pytest.raises(InputError, match="the limit for .xlsx is 100 MB"):
        read_table(tmp_path / "big.xlsx")
    monkeypatch.setattr(table, "MAX_ROWS", 30)
    with pytest.raises(InputError, match="rows in study.csv; the limit is 30"):
        read(frame)


def test_two_sheets_that_both_fit_need_sheet(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "s.xlsx") as book:
        frame[:9].to_excel(book, sheet_name="old")
        frame.to_excel(book, sheet_name="new")
    keys = {"file": "s.xlsx", "patient": "id", "visit": "week", "items": ["pain"]}
    with pytest.raises(InputError, match="'old', 'new'.*`sheet`"):
        load_panel(DataOptions(**keys), tmp_path)
    assert len(load_panel(DataOptions(**keys, sheet="new"), tmp_path).responses) == 36


def test_a_wide_file_carries_times_and_names_a_missing_column(frame, read):
    wide = frame.assign(day=frame["week"] * 7 + frame["age"]).pivot(
        index="id", columns="week", values=["pain", "day"]
    )
    wide = wide.set_axis([f"{name}_{week}" for name, week in wide.columns], axis=1).reset_index()
    panel = read(
        wide.drop(columns="pain_4").assign(worry_0=1, worry_4=0, worry_8=0),
        wide="{item}_{visit}",
        items=["pain", "worry"],
        time="day",
    )
    np.testing.assert_array_equal(panel.time, frame["week"] * 7 + frame["age"])
    assert [note.text for note in panel.log if note.warning] == [
        "Found no column for 'pain at 4', and took it as not asked. "
        "If it was asked, give its column a name like the others'."
    ]


def test_an_item_answered_twice_in_a_row_an_item_is_named(frame, read):
    rows = frame.melt(["id", "week"], ["pain", "worry", "nausea"])
    with pytest.raises(InputError, match="duplicated: id P00, week 4, variable pain"):
        read(pd.concat([rows, rows[1:2]]), item_column="variable", answer_column="value")


def test_a_list_with_an_unknown_entry_or_a_blank_needs_a_decision(read):
    text = "id,week,felt\n1,1,pain; worry\n1,2,\n1,3,Pain; other\n"
    with pytest.raises(InputError, match=r"lists 'other' \(row 4\).*`list_ignore`"):
        read(text, list_column="felt")
    with pytest.raises(InputError, match="'felt' is blank in 1 row"):
        read(text, list_column="felt", list_ignore=["other"])
    panel = read(text, list_column="felt", list_ignore=["other", ""])
    np.testing.assert_array_equal(panel.responses, [[1, 1, 0], [0, 0, 0], [1, 0, 0]])
    assert len(read(text, list_column="felt", list_ignore=["other"], missing=[""]).responses) == 2


@pytest.mark.parametrize("column", ["id", "ID", "mrn", "name", "age"])
def test_a_value_that_singles_out_a_patient_stays_out_of_the_log(frame, read, column):
    rare = frame["id"] == "P03"
    frame = frame.assign(mrn=np.where(rare, "H4711", "none"), name=np.where(rare, "Ann Lee", ""))
    value = frame[column.lower()][rare].iloc[0]
    panel = read(frame, drop_rows={column: [value], "week": 8}, covariate_missing={"age": [52]})
    assert [note.text for note in panel.log][:3] == [
        f"Left out 3 rows where {column!r} is one of 1 listed value.",
        "Left out 11 rows where 'week' is 8.",
        "In 'age', read one of 1 listed value as no value (2 cells).",
    ]
    assert panel.private_columns == {column, "age"}


def test_words_typed_for_one_patient_stay_out_of_the_log(frame, read):
    rows = frame.melt(["id", "week"], ["pain", "worry", "nausea"]).astype(str)
    rows.loc[0, "value"] = "away at Oakfield"
    rows.loc[len(rows)] = ["P01", "0", "bitten at Oakfield", "1"]
    panel = read(rows, item_column="variable", answer_column="value", missing=["away at Oakfield"])
    assert "Oakfield" not in " ".join(note.text for note in panel.log)


@pytest.mark.parametrize("key", ["keep_rows", "drop_rows"])
def test_a_list_that_half_matches_names_the_rest(frame, read, key):
    with pytest.raises(InputError, match=f"`{key}` lists 'P1O', which no row of 'id' holds"):
        read(frame, **{key: {"id": ["P01", "P1O", ""]}})


def test_two_rules_may_drop_the_same_rows(frame, read):
    assert len(read(frame, drop_rows={"id": "P03", "age": 49}).patients) == 11


def test_one_column_in_two_spellings_gets_a_message(frame, read):
    with pytest.raises(InputError, match="'ID' where another key has 'id'"):
        read(frame, covariate_missing={"ID": 0})


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("layout", [["id", "week", "pain", "worry"], ["id", "arm", "week"], ["age", "pain"]])
def test_a_file_with_no_header_is_told_so(frame, read, separator, layout):
    with pytest.raises(InputError, match="study.csv has no header"):
        read(frame[layout].to_csv(index=False, header=False, sep=separator))


def test_items_may_be_headed_by_numbers(frame, read):
    numbered = frame[["id", "week", "pain", "worry", "nausea"]].set_axis(
        ["id", "week", "1", "2", "3"], axis=1
    )
    np.testing.assert_array_equal(read(numbered, items=["1", "2", "3"]).responses, read(frame).responses)


def test_parts_of_questions_are_named_by_the_second_row(frame, read):
    top = "id,week,How bad?,,How often?,\nResponse,Response,pain,worry,pain,nausea\n"
    text = top + frame[["id", "week", "pain", "worry", "week", "nausea"]].to_csv(index=False, header=False)
    panel = read(text, rename={"How bad? - pain": "pain"})
    pd.testing.assert_frame_equal(panel.responses, read(frame).responses)


def test_a_workbook_logs_its_error_cells_and_its_hidden_sheets_are_ignored(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "s.xlsx", engine="xlsxwriter") as book:
        frame.to_excel(book, sheet_name="data", index=False)
        pd.concat([frame, frame]).to_excel(book, sheet_name="old")
        book.sheets["old"].hide()
        book.sheets["data"].write_formula("E3", "=1/0", None, "#DIV/0!")
    panel = load_panel(
        DataOptions(file="s.xlsx", patient="id", visit="week", items=["pain", "worry"]), tmp_path
    )
    assert panel.responses["pain"].isna().tolist() == list(frame.index == 1)
    assert [note.text for note in panel.log if note.warning] == [
        "Read 1 error cell, such as #REF!, as blank in 'pain'. Mend any that should hold a value."
    ]


def test_duplicates_in_adam_point_to_its_flag(frame, read):
    rows = frame.melt(["id", "week"], ["pain", "worry", "nausea"]).assign(ANL01FL="Y")
    with pytest.raises(InputError, match='keep_rows = {ANL01FL = "Y"}'):
        read(pd.concat([rows, rows[:2].assign(ANL01FL="")]), item_column="variable", answer_column="value")


def test_a_visit_with_other_instruments_alone_is_not_on_the_schedule(frame, read):
    rows = frame.melt(["id", "week"], ["pain", "worry", "nausea"])
    other = rows[:36].assign(week=2, variable="memory").drop_duplicates("id")
    assert list(read(pd.concat([rows, other]), item_column="variable", answer_column="value").visits) == [
        0,
        4,
        8,
    ]


def test_a_listed_entry_may_hold_dividers(read):
    text = 'id,week,felt\n1,1,"hot, cold, or both, pain"\n1,2,"pain;hot; dry"\n1,3,"hot"\n'
    panel = read(text, list_column="felt", items=["pain", "hot", "Hot, cold, or both", "hot; dry"])
    np.testing.assert_array_equal(panel.responses, [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 0, 0]])
