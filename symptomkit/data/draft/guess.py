"""A study's keys, guessed from its data file. What is in doubt is left open, with its candidates."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from symptomkit._util.text import label, listing
from symptomkit.data.draft.items import guess_items
from symptomkit.data.draft.layout import Keys, columns_of, guess_layout, likeliest, named, visit_orders
from symptomkit.data.draft.open_keys import OPEN, Question
from symptomkit.data.options import DataOptions
from symptomkit.data.panel import Panel, load_panel
from symptomkit.data.paths import file_names, relative, with_paths
from symptomkit.data.read import cells, redcap
from symptomkit.data.read.files import read_table
from symptomkit.data.read.table import Table, Unsettled
from symptomkit.data.shape.visits import EPISODE_NAME
from symptomkit.data.terms import guess_control
from symptomkit.errors import InputError

MOST_ATTEMPTS = 20

_TREATMENT = (
    "trt(01)?p",
    "arm",
    "treatment( arm| group)?",
    "(allocat(ed|ion)|randomi[sz](ed|ation)|study)( group| arm)",
    "trt|treat|allocation|intervention",
    "trt(01)?pn|armcd",
    "group",
    "redcap arm",
)


@dataclass(frozen=True)
class Guess:
    keys: Keys  # those of the study file, with OPEN for each that is in doubt
    questions: dict[str, Question]  # by open key, without its section
    remarks: list[str]


def guess_study(
    data_file: Path | str,
    study_path: Path | str,
    settled: Mapping[str, Any] | None = None,
    others: Sequence[Path] = (),
) -> Guess:
    """Guess around the [data] keys that are `settled`. `others` are files that came with the data."""
    path, folder, settled = Path(data_file), Path(study_path).parent, dict(settled or {})
    data = {"file": str(path.resolve())} | with_paths(settled, lambda name: str((folder / name).resolve()))
    table = _attempt(lambda keys: read_table(path, keys.get("sheet"), keys.get("encoding")), data, settled)
    if table.frame.empty or table.frame.shape[1] < 3:
        raise InputError(f"{path.name} needs rows of data, with columns for the patient, visit and items.")
    tables = [table, *_guess_data(table, data, others)]
    arms = _guess_arms(tables, data.get("patient"))

    analysis: Keys = {"consistency": {}} if "list_column" in data else {"states": arms}
    remarks = []
    # The other keys would differ with the patient or the instrument, so `check` asks once those are chosen.
    instruments = isinstance(data["items"], Question) and data["items"].names
    if not (instruments or isinstance(data.get("patient"), Question)):
        try:
            panel = _attempt(lambda keys: _load(table, DataOptions.of(keys), bool(arms)), data, settled)
        except InputError:  # whose words may name a patient, and the study file is forwarded
            remarks = ["TO SETTLE: something in the data cannot be guessed. `symptomkit check` says what."]
        else:
            rest = panel.covariates.columns.difference([panel.options.visit_column], sort=False)
            remarks = [f"Columns not taken as items: {listing(rest, 40)}."] if len(rest) else []
            cuts = [int(x) if x.isdecimal() else x for x in max(panel.levels.values(), key=len)[1:11]]
            if _is_diary(panel) and not (arms and len(cuts) > 1):
                analysis = {"consistency": {}}
                if len(cuts) > 1:
                    data["cut"] = Question("From which answer on is a symptom present?", cuts)

    sections = {"data": with_paths(data, lambda name: relative(Path(name), folder)), **analysis}
    questions = {k: x for keys in sections.values() for k, x in keys.items() if isinstance(x, Question)}
    shown = {name: keys | dict.fromkeys(keys.keys() & questions, OPEN) for name, keys in sections.items()}
    return Guess({"title": path.stem, **shown}, questions, remarks)


def _load(table: Table, options: DataOptions, has_arms: bool) -> Panel:
    """The panel, after the questions that a state model would ask of it."""
    try:
        panel = load_panel(options)
    except Unsettled as doubt:
        if doubt.key == "visits" and not doubt.candidates:
            doubt.candidates = visit_orders(table, options)
        raise
    if not _is_diary(panel):
        panel.require_one_direction()
        if has_arms:
            panel.first_treated()
    return panel


def _guess_data(table: Table, data: Keys, others: Sequence[Path]) -> list[Table]:
    """Add to `data` what the table shows, and give the tables of patients that go with it."""
    given, companions = dict(data), _companions(data, others)
    names = {redcap.checklist(column) or column for column in table.frame}
    fields = {}
    for file, other in companions.items():
        with suppress(InputError):
            found = redcap.read_dictionary(other)
            if len(names & found.keys()) > min(len(found), len(names)) / 2:
                data["dictionary"], fields = file, found
    redcap.apply_dictionary(table, fields)
    redcap.add_arms(table)
    data |= ({"sheet": table.sheet} if table.sheet else {}) | guess_layout(table, given) | given
    data["items"] = given.get("items") or guess_items(table, data, fields)
    if "item_column" in data and (flag := table.find("ANL01FL")):
        chosen = pd.Series(table.matches(flag, ["Y"]), table.frame.index)
        visits = [table.frame[name] for name in columns_of(table, data.get("visit"))]
        # Some studies leave the flag blank throughout baseline.
        if not chosen.all() and chosen.groupby(visits or (lambda _: 0)).any().all():
            data["keep_rows"] = {flag: "Y"}
    patients = {
        file: other
        for file, other in companions.items()
        if (link := columns_of(other, data.get("patient"))) and not other.frame.duplicated(link).any()
    }
    data |= ({"patients": list(patients)} if patients else {}) | given
    return list(patients.values())


def _companions(data: Keys, others: Sequence[Path]) -> dict[str, Table]:
    """The files that came with the data, and any table of CDISC subjects or REDCap dictionary beside it."""
    path = Path(data["file"])
    stem = re.escape(re.sub(r"(?i)(ad)?qs.*$", "", path.stem))
    pattern = re.compile(rf"({stem})?[ _-]?(adsl|dm)|.*dictionary.*", re.IGNORECASE)
    beside = {x.stem.lower(): x for x in sorted(path.parent.iterdir()) if pattern.fullmatch(x.stem)}
    named_files = map(Path, file_names(data))
    tables = {}
    for file in dict.fromkeys(file.resolve() for file in (*others, *beside.values(), *named_files)):
        with suppress(InputError):
            if file != path:
                tables[str(file)] = read_table(file, None, likeliest(data.get("encoding")))
    return tables


def _guess_arms(tables: list[Table], patient: object) -> Keys:
    owners = {name: table for table in tables for name in table.frame}
    for name in named(owners, _TREATMENT):
        table = owners[name]
        column = table.tidy(name)
        ids = [table.frame[each] for each in columns_of(table, patient)]
        values = sorted(cells.whole_if_possible(column.dropna()).unique(), key=cells.sort_key)
        arms = [table.labels.get(name, {}).get(cells.meaning(value), label(value)) for value in values]
        if 2 <= len(arms) <= 8 and not (ids and column.groupby(ids).nunique().mean() > 1.1):
            control = guess_control(arms) or Question("Which arm is the control?", arms)
            return {"treatment": name, "control": control}
    return {}


def _attempt(work: Callable[[Keys], Any], data: Keys, settled: Keys) -> Any:
    """Do `work` with the likeliest keys. Each time that it asks for another, add that to `data`."""
    for _ in range(MOST_ATTEMPTS):
        try:
            return work({key: likeliest(value) for key, value in data.items()})
        except Unsettled as doubt:
            if doubt.key in settled or doubt.key not in DataOptions.model_fields or not doubt.candidates:
                raise
            old = data.get(doubt.key)
            olds, news = old.candidates if isinstance(old, Question) else [old], doubt.candidates
            n = max(len(olds), len(news))
            merged = [
                with_candidate(doubt.key, olds[min(i, len(olds) - 1)], news[min(i, len(news) - 1)])
                for i in range(n)
            ]
            if merged[0] == likeliest(old):
                raise
            is_plain = n == 1 and doubt.key in ("levels", "missing")
            data[doubt.key] = merged[0] if is_plain else Question(str(doubt), merged)
    raise InputError("The data leave too much open for a draft.")


def with_candidate(key: str, old: Any, new: Any) -> Any:
    """A key's value once a candidate is taken: it adds to a table or to `missing`, and replaces all else."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | new
    return list(dict.fromkeys([*old, *new])) if key == "missing" and old else new


def _is_diary(panel: Panel) -> bool:
    """Episodes in place of a schedule, and enough of them to judge how consistent they are."""
    visit = panel.options.visit_column
    episodes = not visit or bool(panel.options.list_column or EPISODE_NAME.search(visit))
    return episodes and len(panel.responses) >= 10 * len(panel.patients)
