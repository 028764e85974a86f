"""What only REDCap has: its dictionary, arms in event names, and checkboxes that are 0 when never asked."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from symptomkit._util.text import count
from symptomkit.data.options import DataOptions
from symptomkit.data.read import branching, cells
from symptomkit.data.read.cells import fold, meaning
from symptomkit.data.read.table import CHOICE, Table, Unsettled
from symptomkit.data.read.words import NO_SYMPTOMS, is_no_answer
from symptomkit.errors import InputError

STATUS = re.compile(r".*_complete|Complete\?( \(\d+\))?")
BOOKKEEPING = re.compile(r"redcap_.*|.*_timestamp|Event Name|Repeat Inst.*|Survey (Identifier|Timestamp).*")
ARM = "redcap_arm"

_MISSING_DATA = [
    "ni",
    "inv",
    "unk",
    "nask",
    "asku",
    "nav",
    "msk",
    "na",
    "navu",
    "np",
    "qs",
    "qi",
    "trc",
    "unc",
    "der",
    "pinf",
    "ninf",
]
_STANDARD_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}
_EVENT_ARM = re.compile(r".*(?:_arm_| \(arm )(\d+)(?:: *(.*)\))?", re.IGNORECASE)
_CALCULATED = re.compile(r"\b(total|sum|score|count|calc|n|number)\b")
_ABOUT_SYMPTOMS = re.compile(r"any|symptom|\bsx\b|side.?effect|problem|experienc")
_ABOUT_ASKING = re.compile(r"done|complet|perform|attend|assess|administ")
_UNTICKED = ["", 0, "unchecked"]


class DictionaryRow(NamedTuple):
    """A row of the data dictionary."""

    kind: str
    question: str
    choices: dict[str, str]  # code -> label
    logic: str  # when it is shown; empty for always


def read_dictionary(dictionary: Table) -> dict[str, DictionaryRow]:
    frame = dictionary.frame.astype("str").fillna("")
    if frame.shape[1] < 6 or "field type" not in fold(frame.columns[3]):
        raise InputError(f"{dictionary.name}, named in `dictionary`, is not a REDCap data dictionary.")
    logic = next((frame[name] for name in frame if "branching" in fold(name)), [""] * len(frame))
    fields = {}
    for (name, kind, question, text), rule in zip(frame.iloc[:, [0, 3, 4, 5]].to_numpy(), logic, strict=True):
        listed = _STANDARD_CHOICES.get(kind, text if kind in ("radio", "dropdown", "checkbox") else "")
        pairs = (choice.partition(",") for choice in listed.split("|") if choice.strip())
        choices = {code.strip(): words.strip() or code.strip() for code, _, words in pairs}
        fields[name] = DictionaryRow(kind, question, choices, rule.strip())
    return fields


def apply_dictionary(table: Table, fields: dict[str, DictionaryRow]) -> None:
    """Give coded columns their labels, and let `sym___1` be found by the name of its choice."""
    for name, field in fields.items():
        if field.kind == "checkbox":
            table.aliases |= {f"{name}___{_suffix(code)}": text for code, text in field.choices.items()}
        elif any(code != text for code, text in field.choices.items()):
            table.labels[name] = {meaning(code): text for code, text in field.choices.items()}


def _suffix(code: object) -> str:
    return re.sub(r"\W", "_", str(code).lower())


def checklist(column: str) -> str | None:
    """The field that a column is one box of, if it is a checkbox."""
    if box := CHOICE.fullmatch(column):
        return box["field"]
    return column.partition("___")[0] if "___" in column else None


def is_missing_box(table: Table, box: str, missing: list) -> bool:
    """Whether a tick in this box means that the checklist has no answer."""
    if choice := table.aliases.get(box):
        return fold(choice) not in NO_SYMPTOMS and (
            is_no_answer(choice) or fold(choice) in map(fold, missing)
        )
    return box.partition("___")[2] in (*_MISSING_DATA, *map(_suffix, missing))


def blank_unasked_boxes(table: Table, fields: dict[str, DictionaryRow], options: DataOptions) -> None:
    """REDCap exports an unticked box as 0 whether or not anyone was asked."""
    checklists = defaultdict(list)
    for column in table.frame.columns:
        if field := checklist(column):
            checklists[field].append(column)
    if not checklists:
        return
    _blank_unfilled_forms(table, fields)
    items = {table.find(options.in_file(item)) for item in options.item_names}
    for name, boxes in checklists.items():
        table.checklists.add(name)
        if marks := [
            box for box in boxes if box not in items and is_missing_box(table, box, options.missing)
        ]:
            _blank(table, boxes, ~_unticked(table, marks), f"of {name!r} with a box ticked for no answer")
        if (
            name in fields
            and fields[name].logic
            and items & {*boxes}
            and name not in (options.skipped_after or ())
        ):
            _blank(table, boxes, _hidden(table, name, boxes, fields, options), f"that hid {name!r}")


def _unticked(table: Table, boxes: list[str]) -> np.ndarray:
    return np.logical_and.reduce([table.matches(box, _UNTICKED) for box in boxes])


def _blank(table: Table, boxes: list[str], rows: np.ndarray, which: str, noun: str = "form") -> None:
    if (rows := rows & ~table.matches(boxes[0], [""])).any():
        for box in boxes:
            table.frame[box] = table.frame[box].mask(rows)
        table.note(f"Read {count(rows.sum(), noun)} {which} as unanswered.")


def _hidden(
    table: Table, name: str, boxes: list[str], fields: dict[str, DictionaryRow], options: DataOptions
) -> np.ndarray:
    """The rows on which a checklist was not shown. If that was for want of symptoms, the user must say so."""
    logic, empty = fields[name].logic, _unticked(table, boxes)
    gates = branching.fields(logic)
    try:
        hidden, fault = empty & ~branching.shown(logic, table), ""
    except branching.UnknownLogic:
        hidden, fault = (
            np.zeros_like(empty),
            f"which cannot be worked out from {table.name}" * bool(empty.any()),
        )
    questions = [fold(f"{gate} {fields[gate].question}") for gate in gates if gate in fields]
    if hidden.any() and any(_ABOUT_SYMPTOMS.search(q) and not _ABOUT_ASKING.search(q) for q in questions):
        fault = f"and was hidden in {count(hidden.sum(), 'row')}"
    if fault and not {*map(fold, gates)} & {*map(fold, [*options.keep_rows, *options.drop_rows])}:
        gate = gates[-1] if gates else name
        raise Unsettled(
            f"The checklist {name!r} is shown only if {logic}, {fault}. If its unticked boxes all mean "
            f'absent, set `skipped_after = {{{name} = "{gate}"}}`. If some were not asked, leave those rows '
            f"out by {gate!r} in `drop_rows`.",
            "skipped_after",
            [{name: gate}],
        )
    return hidden


def _blank_unfilled_forms(table: Table, fields: dict[str, DictionaryRow]) -> None:
    """An incomplete or unopened form with nothing entered is unanswered, and not free of symptoms."""
    form: list[str] = []
    for name in table.frame.columns[1:]:
        if not STATUS.fullmatch(name):
            form += [] if BOOKKEEPING.fullmatch(name) else [name]
            continue
        if boxes := list(filter(checklist, form)):
            typed = [column for column in form if column not in boxes and not _is_calculated(column, fields)]
            unfilled = np.logical_and.reduce(
                [table.matches(name, [0, "incomplete"]), *(table.matches(column, [""]) for column in typed)]
            )
            # Where the form is boxes alone and none is ever marked complete, its status says nothing.
            unfilled &= bool(typed) or table.matches(name, [2, "complete"]).any()
            unopened = table.matches(name, [""])
            unfilled |= unopened & (not unopened.all())
            _blank(
                table, boxes, unfilled & _unticked(table, boxes), "with nothing entered", "incomplete form"
            )
        form = []


def _is_calculated(column: str, fields: dict[str, DictionaryRow]) -> bool:
    return fields[column].kind == "calc" if column in fields else bool(_CALCULATED.search(fold(column)))


def add_arms(table: Table) -> None:
    """Where a project has several arms, the name of each event ends in that of its arm."""
    if (event := table.find("redcap_event_name") or table.find("Event Name")) and ARM not in table.frame:
        codes, events = cells.distinct(table.frame[event])
        found = [_EVENT_ARM.fullmatch(str(name).strip()) for name in events]
        arms = pd.Series([arm and (arm[2] or f"arm {arm[1]}") for arm in found], dtype="str")
        if arms.nunique() > 1:
            table.frame[ARM] = cells.expand(arms, codes, table.frame.index)
            table.note(f"Took the column {ARM!r} from the ends of the names in {event!r}.")
