"""Guesses at how a table is laid out: its patient, its visits or times, and where its answers are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import pandas as pd

from symptomkit._util.options import as_list
from symptomkit._util.text import label
from symptomkit.data.draft.open_keys import Question
from symptomkit.data.options import DataOptions
from symptomkit.data.read import cells
from symptomkit.data.read.dates import holds_dates
from symptomkit.data.read.table import Table
from symptomkit.data.read.words import NO_SYMPTOMS
from symptomkit.data.shape.covariates import USUAL_CODES
from symptomkit.data.shape.layouts import list_entries, match_headers
from symptomkit.data.shape.visits import read_visit_column
from symptomkit.data.timeline import time_order, unit_named

Keys = dict[str, Any]  # a value may be a Question

# Headers in lower case, the likeliest first.
_PATIENT = (
    "usubjid",
    "(patient|subject|participant|record|person|subj|pat|pt) ?(id|no|number|code)?",
    "p?id",
)
_IDENTIFIER = r".*(\b(id|no|nr|number|code|token|alias|mrn|name|key)|id)\b.*"
_VISIT = (
    "a?visit",
    "avisitn",
    "visitnum",
    "(redcap )?event( name)?",
    "(visit |study )?(week|month|wave|cycle|occasion|time ?point)",
    "(episode|entry)( no| number)?",
    "visit ?(no|n|num|number|name|label|id)",
    "(assessment|session|period)",
)
_TIME = ("time", "(study )?days?", "ady", "years?", "(redcap )?repeat instance")
_ITEM = ("paramcd", "..testcd", "item|question|symptom|variable")
_ANSWER = ("aval", "..stresn", "..orres", "answer|response|value|score|rating|severity|grade")

_UNIT = "wks?|weeks?|mos?|mths?|months?|days?|yrs?|years?|hours?|hrs?|mins?|visit|wave|time|cycle|fu"
_PLAIN_VISIT = (
    rf"(?:{_UNIT}|[tvwmdc])[ _.]?\d+|\d+[ _]?(?:{_UNIT}|[wmdyh])|"
    "baseline|base|bl|screening|pre|post|mid|follow[ _]?up|fu|eot|eos"
)
_ANY_VISIT = rf"{_PLAIN_VISIT}|[a-z]*\d+[a-z]*"
_WIDE = (
    rf"(?P<item>.+?)(?P<joint>[ _.-]+)(?P<visit>{_ANY_VISIT})",
    rf"(?P<visit>{_ANY_VISIT})(?P<joint>[ _.-]+)(?P<item>.+)",
    r"(?P<item>.+?)(?P<joint>)(?P<visit>(?-i:[A-Z])(?<=[a-z\d].)[a-z]*\d+|\d+)",
)


def named(columns: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The columns whose names fit, in the order of the patterns."""
    words = {name: cells.fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) for name in columns}
    return list(dict.fromkeys(x for pattern in patterns for x in words if re.fullmatch(pattern, words[x])))


def likeliest(value: Any) -> Any:
    return next(iter(value.candidates), None) if isinstance(value, Question) else value


def columns_of(table: Table, value: Any) -> list[str]:
    """The table's columns for a key that names one or several."""
    return [column for name in as_list(likeliest(value)) if (column := table.find(name))]


def guess_layout(table: Table, settled: Keys) -> Keys:
    """The keys that bring the table to a row a visit, with `items` if its cells or headers list them."""
    frame = table.frame.mask(table.frame.isin([""]))
    keys: Keys = {}
    items, answers = named(frame, _ITEM), named(frame, _ANSWER)
    if items and answers and frame[items[0]].duplicated().any():
        keys = {"item_column": items[0], "answer_column": answers[0]}
    within = [keys["item_column"]] if keys else []
    dates = [name for name in frame if holds_dates(frame[name]) or _holds_unix_times(frame[name])]
    patient = settled.get("patient") or _guess_patient(frame, dates, within)
    columns = columns_of(table, patient)
    repeats = bool(columns) and _repeats(frame.groupby(columns).ngroup())
    if (isinstance(patient, Question) or not repeats) and (wide := _guess_wide(frame.columns)):
        unique = [
            x for x in named(frame, (*_PATIENT, _IDENTIFIER)) if frame[x].count() and not _repeats(frame[x])
        ]
        return ({"patient": unique[0]} if unique else {}) | wide
    columns = columns or list(frame.columns[:1])
    if not {"visit", "time"} & settled.keys():
        keys = _guess_occasion(table, frame, [*columns, *within], dates) | keys
    for name in frame.columns.drop([*columns, *dates], errors="ignore") if not within else ():
        if cells.is_text(frame[name]) and (entries := _listed_symptoms(frame[name])):
            codes = [entry for entry in entries if cells.meaning(entry) in USUAL_CODES]
            keys |= {"list_column": name, "items": [entry for entry in entries if entry not in codes]}
            if codes:
                keys["list_ignore"] = Question("Does this code mean no symptoms, or none of these?", [codes])
            break
    return {"patient": patient, **keys}


def _repeats(column: pd.Series) -> bool:
    """A row number does not, and nor does a column that is the same throughout."""
    return bool(1 < column.nunique() <= 0.9 * column.count())


def _identify_rows(frame: pd.DataFrame, columns: list[str]) -> bool:
    """Whether the columns tell the rows apart, but for a few that were entered or exported twice."""
    rows = frame[columns].dropna()
    return len(rows) > len(frame) / 4 and bool(rows.duplicated().mean() <= 0.1)


def _holds_unix_times(column: pd.Series) -> bool:
    sample = column.head(200).dropna().astype("str")
    return sample.nunique() > 1 and bool(sample.str.fullmatch(r"1[2-9]\d{8}(\d{3})?(\.\d+)?").all())


def _guess_patient(frame: pd.DataFrame, dates: list[str], within: list[str]) -> str | Question:
    """The column that repeats, and that tells the rows of a visit apart."""
    question = "Which column identifies the patient, and is the same at each of their visits?"
    occasions = named(frame, (*_VISIT, *_TIME)) or dates
    if plain := next((name for name in named(frame, _PATIENT) if _repeats(frame[name])), None):
        for site in named(frame, ["(site|cent(re|er))( ?(id|no|number))?"]):
            if frame.groupby(plain)[site].nunique().mean() > 1.2:  # numbered afresh at each site
                return Question(question, [[site, plain], plain])
        return plain
    repeating = [x for x in frame.columns.drop([*occasions, *dates, *within]) if _repeats(frame[x])]
    fitting = [x for x in repeating if any(_identify_rows(frame, [x, when, *within]) for when in occasions)]
    coded = [x for x in fitting if frame[x].astype("str").str.match(r"[^\W\d].*\d$").mean() > 0.9]
    likely = list(dict.fromkeys([*named(fitting, [_IDENTIFIER]), *coded]))
    if likely and frame.groupby(likely).ngroups == frame[likely].nunique().min():  # all say the same
        return likely[0]
    others = fitting or named(frame, _PATIENT) + [x for x in repeating if frame[x].nunique() > 12]
    return Question(question, list(dict.fromkeys([*likely, *others]))[:5])


def _guess_wide(columns: pd.Index) -> Keys:
    """The pattern that most headers follow. Visits such as t1 or 3mo count for more than bare numbers."""
    best: Keys = {}
    most = 0
    for regex in _WIDE:
        found = [match for name in columns if (match := re.fullmatch(regex, name, re.IGNORECASE))]
        uses = Counter((match["item"], match["joint"]) for match in found)
        found = [match for match in found if uses[match["item"], match["joint"]] > 1]
        items = list(dict.fromkeys(match["item"] for match in found))
        plain = sum(bool(re.fullmatch(_PLAIN_VISIT, match["visit"], re.IGNORECASE)) for match in found)
        if len(found) + plain > most and (plain or len(items) > 1):
            most, first = len(found) + plain, found[0]
            parts = ["{item}", "{visit}"] if first.start("item") == 0 else ["{visit}", "{item}"]
            best = {"wide": first["joint"].join(parts), "items": items}
    return best


def visit_orders(table: Table, options: DataOptions) -> list[list[str]]:
    """Candidates for `visits`, where their names show no order: as the columns run, or a patient's rows."""
    if options.wide:
        headers = match_headers(table.frame.columns, options.wide, options.item_names)
        uses = Counter(visit for _, visit in headers.values())
        order, usual = list(uses), [visit for visit, n in uses.items() if n == max(uses.values())]
    elif (name := table.find(options.visit_column or "")) and (patient := table.find(options.patient_column)):
        rows = pd.DataFrame(
            {"patient": table.frame[patient], "visit": read_visit_column(table, name, options)}
        )
        rows = rows.dropna().drop_duplicates()
        labels = table.labels.get(name, {})
        rows["visit"] = [labels.get(cells.meaning(visit), label(visit)) for visit in rows["visit"]]
        places = rows.groupby("patient").cumcount().groupby(rows["visit"]).agg(["mean", "size"])
        places = places.sort_values("mean", kind="stable")
        known = [key for key in time_order(list(places.index)) if key]
        places = places[::-1] if known[:1] > known[-1:] else places  # the newest rows come first
        order, usual = list(places.index), list(places.index[places["size"] > places["size"].max() / 10])
    else:
        return []
    return [usual, order][: 1 + (usual != order)]


def _guess_occasion(table: Table, frame: pd.DataFrame, within: list[str], dates: list[str]) -> Keys:
    """`visit`, `time` or both. `within` is the patient, and the item if each has its own row."""
    columns = frame.columns.drop([*within, *dates], errors="ignore")

    def fitting(names: Iterable[str]) -> list[str]:
        return [
            name for name in names if frame[name].nunique() > 1 and _identify_rows(frame, [*within, name])
        ]

    visits = named(columns, _VISIT)
    keys: Keys = {}
    if found := fitting(visits) or (
        [] if fitting(dates) else [x for x in visits if re.search("(?i)visit|event", x)]
    ):
        # CDISC numbers its visits, which puts in order those whose names do not.
        numbers = named(found, ["avisitn", "visitnum"])
        unclear = numbers and None in time_order(list(table.tidy(found[0]).dropna().unique())[:200])
        keys["visit"] = numbers[0] if unclear else found[0]
    dates = [name for name in dates if frame.groupby(within[0])[name].nunique().max() > 1]
    if dates and (not keys or re.search("(?i)episode|entry", keys["visit"])):
        most = max(frame[name].nunique() for name in dates)
        dates = [name for name in dates if frame[name].nunique() > 0.8 * most]
        date = (named(dates, [".*(onset|start).*"]) or dates)[0]
        clocks = [x for x in columns if frame[x].astype("str").str.match(r" *\d\d?:\d\d").mean() > 0.5]
        return keys | {"time": [date, clocks[0]] if clocks else date}
    if keys:
        return keys
    if times := fitting([*named(columns, _TIME), *filter(unit_named, columns)]):
        shared = frame[times[0]].nunique() <= 2 * frame.groupby(within[0])[times[0]].nunique().max() + 2
        return {"visit" if shared else "time": times[0]}
    pairs = [
        [*pair]
        for pair in pairwise(named(columns, (*_VISIT, *_TIME)))
        if _identify_rows(frame, [*within, *pair])
    ]
    candidates = [*pairs, *sorted(fitting(columns), key=lambda name: frame[name].nunique()), *visits][:5]
    return {"visit": Question("Which column gives the visit or, in a diary, the episode?", candidates)}


def _listed_symptoms(column: pd.Series) -> list[str]:
    """The entries of a column whose cells combine a few names or codes in many ways."""
    text = cells.trimmed(cells.distinct(column)[1].head(5000)).dropna()
    if text.str.fullmatch(r"[+-]?(\d*,?\d+|\d+(,\d{3})+[.\d]*)").mean() > 0.95:  # numbers with commas
        return []
    lists = [list_entries(cell) for cell in text]
    lists = [list_entries(cell, known) for cell in text] if (known := _phrases(lists)) else lists
    spellings = defaultdict(list)
    for entries in lists:
        for entry in entries:
            spellings[cells.meaning(entry)].append(entry)
    several = sum(len(entries) > 1 for entries in lists)
    if several < max(4, len(lists) / 3) or sum(map(len, spellings.values())) < 2 * len(spellings):
        return []
    names = (Counter(names).most_common(1)[0][0] for x, names in spellings.items() if x not in NO_SYMPTOMS)
    return sorted(names, key=cells.sort_key)


def _phrases(lists: list[list[str]]) -> set[float | str]:
    """Entries such as "Shaking, trembling": the second part is in lower case, and follows the first alone."""
    uses = Counter(entry for entries in lists for entry in entries)
    pairs = Counter(pair for entries in lists for pair in pairwise(entries))
    follows = {a: b for (a, b), n in pairs.items() if n == uses[a] == uses[b] > 1 and b[0].islower()}
    phrases = [[first] for first in follows.keys() - follows.values()]
    for parts in phrases:
        while parts[-1] in follows:
            parts.append(follows[parts[-1]])
    return {cells.fold(", ".join(parts)) for parts in phrases}
