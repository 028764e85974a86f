"""Each other layout, to a row a visit."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable

import numpy as np
import pandas as pd

from symptomkit._util.text import count, label, listing
from symptomkit.data.options import DataOptions
from symptomkit.data.read import cells
from symptomkit.data.read.table import Table, check_size
from symptomkit.data.read.words import LOGICALLY_SKIPPED, NO_SYMPTOMS
from symptomkit.data.shape.covariates import patient_values
from symptomkit.errors import InputError, did_you_mean

MAX_DIVIDERS = 6  # within one entry of a list


def stack_visits(table: Table, pattern: str, options: DataOptions) -> None:
    """From a row a patient, with columns such as fatigue_t1. Covariates may be named so too."""
    frame = table.frame
    of_items = match_headers(frame.columns, pattern, items=map(options.in_file, options.item_names))
    if not of_items:
        example = pattern.replace("{item}", options.item_names[0])
        raise InputError(f"No column of {table.name} is named like {example!r}. Check `wide` and `items`.")
    visits = {cells.meaning(visit): visit for _, visit in of_items.values()}
    if listed := options.visit_map if options.visit_map and not options.study else options.visits:
        wanted = set(map(cells.meaning, listed))
        if unlisted := [name for name, (_, visit) in of_items.items() if cells.meaning(visit) not in wanted]:
            table.note(f"Left out {listing(unlisted)}, whose visits the study file does not list.")
        visits = {sense: visit for sense, visit in visits.items() if sense in wanted} or visits
    spellings = [visit for _, visit in of_items.values() if cells.meaning(visit) in visits]
    headers = match_headers(frame.columns, pattern, visits=spellings)
    headers.pop(options.patient_column, None)

    stems: dict[float | str, str] = {}
    columns: dict[str, dict[float | str, str]] = defaultdict(dict)  # stem -> visit -> header
    for name, (stem, visit) in headers.items():
        stem = stems.setdefault(cells.fold(stem), stem)
        if (other := columns[stem].setdefault(cells.meaning(visit), name)) != name or stem in frame:
            clash = stem if other == name else other
            raise InputError(
                f"The columns {clash!r} and {name!r} both give {stem!r}. Tell them apart with `rename`."
            )
        if table.labels.setdefault(stem, table.labels.get(name, {})) != table.labels.get(name, {}):
            raise InputError(f"{name!r} has other value labels than {stem!r} has at an earlier visit.")
    check_size(len(frame) * len(visits), 0, f"{table.name} with a row a visit")

    constant = frame.drop(columns=list({*headers, *of_items}))
    blocks = []
    for sense, visit in visits.items():
        present = {stem: frame[names[sense]] for stem, names in columns.items() if sense in names}
        blocks.append(pd.concat([constant, pd.DataFrame(present | {options.visit_column: visit})], axis=1))
    if options.visit_column in constant or options.visit_column in columns:
        raise InputError(
            f"With `wide`, `visit` names a new column, but {options.visit_column!r} is taken. Choose another."
        )
    table.frame = pd.concat(blocks)
    table.note(f"Stacked {count(len(headers), 'column')} into {count(len(visits), 'visit')}.")
    items = dict.fromkeys(stems[cells.fold(stem)] for name, (stem, _) in headers.items() if name in of_items)
    if absent := [
        f"{stem} at {visits[sense]}" for stem in items for sense in visits if sense not in columns[stem]
    ]:
        advice = "If it was asked, give its column a name like the others'."
        table.note(f"Found no column for {listing(absent)}, and took it as not asked. {advice}", warning=True)


def _loosely(text: str) -> str:
    return "[ _]+".join(map(re.escape, re.split("[ _]+", text)))


def _either(names: Iterable[str]) -> str:
    return "|".join(map(_loosely, sorted(set(names), key=len, reverse=True)))


def match_headers(
    names: Iterable[str], pattern: str, items: Iterable[str] = (), visits: Iterable[str] = ()
) -> dict[str, tuple[str, str]]:
    """Header -> its item and its visit, for those that follow the pattern with these items or visits."""
    parts = {"item": _either(items) or ".+?", "visit": _either(visits) or ".+"}
    pieces = re.split(r"\{(item|visit)\}", pattern)
    regex = "".join(
        f"(?P<{piece}>{parts[piece]})" if i % 2 else _loosely(piece) for i, piece in enumerate(pieces)
    )
    found = map(re.compile(regex, re.IGNORECASE).fullmatch, names)
    return {match.string: (match["item"], match["visit"]) for match in found if match}


def spread_items(table: Table, item_column: str, answer_column: str, options: DataOptions) -> None:
    """From a row an item. Another column is kept if it has one value a visit."""
    occasion = [options.visit_column] if options.visit_column else options.time_columns
    table.require([item_column], "item_column")
    table.require([answer_column], "answer_column")
    table.require(occasion, "visit" if options.visit_column else "time")
    for reason in [name for name in table.frame.columns if name.upper().endswith("REASND")]:
        if (skipped := table.matches(reason, [LOGICALLY_SKIPPED]) & table.matches(answer_column, [""])).any():
            table.frame[answer_column] = (
                table.frame[answer_column].astype(object).mask(skipped, LOGICALLY_SKIPPED)
            )
    if isinstance(table.frame[answer_column].dtype, pd.StringDtype):  # hashed once, not for each item again
        table.frame[answer_column] = pd.Categorical.from_codes(*cells.distinct(table.frame[answer_column]))
    item = _item_positions(table, item_column, options)
    if (item < 0).any():  # a visit at which only other instruments were given is not one of this schedule
        when = pd.factorize(table.frame[occasion[0]], use_na_sentinel=False)[0]
        ours = (np.bincount(when, item >= 0) > 0)[when]
        table.frame, item = table.frame[ours], item[ours]
    frame = table.frame
    group = np.zeros(len(frame), np.int64)
    for name in (options.patient_column, *occasion):
        codes, values = pd.factorize(frame[name])
        group *= len(values) + 1
        group += codes
    group, groups = pd.factorize(group, size_hint=len(frame) // len(options.item_names))
    n_groups = len(groups)

    answers = np.flatnonzero((item >= 0) & ~table.matches(answer_column, [""]))
    # Items x visits: the row with the answer. The last holds the rows of no listed item.
    source = np.full((len(options.item_names) + 1, n_groups), -1)
    place = item * n_groups + group
    source.put(place, np.arange(len(frame)))
    source.put(place := place[answers], answers)
    if len(twice := answers[source.take(place) != answers]):
        row = frame.iloc[twice[0]]
        where = ", ".join(
            f"{name} {label(row[name])}" for name in (options.patient_column, *occasion, item_column)
        )
        flag = table.find("ANL01FL")
        raise InputError(
            f"A patient, visit and item is duplicated: {where} has more than one answer (see row "
            f"{row.name}). Choose among the rows with `keep_rows` or `drop_rows`."
            + f' ADaM marks those to analyse: `keep_rows = {{{flag} = "Y"}}`.'
            * bool(flag)
        )

    first = np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1))  # groups come in file order
    columns, varying = (
        {name: frame[name].array.take(first) for name in (options.patient_column, *occasion)},
        [],
    )
    needed = {
        *options.time_columns,
        options.died_after,
        options.followed_until,
        options.study,
        *options.died_if,
    }
    for name, column in frame.drop(columns=[item_column, answer_column, *columns]).items():
        columns[name], varies = patient_values(column, group, n_groups)
        if varies.any() and name not in needed:
            varying.append(name)
            del columns[name]
    for name, rows in zip(options.item_names, source[:-1], strict=True):
        columns[name] = frame[answer_column].array.take(rows, allow_fill=True)
        table.labels[name] = table.labels.get(answer_column, {})
    table.frame = pd.DataFrame(columns, frame.index[first])
    table.note(f"Gathered {count(len(frame), 'row')}, one an item, into {len(table.frame):,}, one a visit.")
    if varying:
        table.note(f"Left out the columns {listing(varying)}, which differ from item to item.")


def _item_positions(table: Table, name: str, options: DataOptions) -> np.ndarray:
    """Each row's place in `items`, or -1 for a total or any other row that is not listed there."""
    wanted = {cells.meaning(options.in_file(item)): j for j, item in enumerate(options.item_names)}
    codes, values = cells.distinct(table.frame[name])
    labels = table.labels.get(name, {})
    senses = [(sense, cells.meaning(labels.get(sense))) for sense in map(cells.meaning, values)]
    positions = np.array([wanted.get(code, wanted.get(text, -1)) for code, text in senses], int)
    for position, old in enumerate(map(options.in_file, options.item_names)):
        if position not in positions:
            hint = did_you_mean(old, values) or f" It holds {listing(values, 20)}."
            raise InputError(f"{old!r} is named in `items`, but is not in the column {name!r}.{hint}")
    item = cells.spread(positions, codes)
    if (positions < 0).any():
        # A term that was typed in for one patient could single them out.
        others = values[positions < 0]
        shared = [value for value in others[:8] if table.is_shared(name, value, options.patient_column)]
        rest = [count(len(others) - len(shared), "other name")] * (len(shared) < len(others))
        others = " and ".join(filter(None, [listing(shared), *rest]))
        table.note(
            f"Left out the answers in {count((item < 0).sum(), 'row')} of {others}, which are not in `items`."
        )
    return item


def list_entries(cell: object, known: Container[float | str] = ()) -> list[str]:
    """The entries of a list in one cell. A `known` entry is kept whole, though it holds a comma."""
    pieces = re.split(r"([;|,\n])", label(cell))  # with the dividers between them
    entries = []
    while pieces:
        longest = range(min(len(pieces), 2 * MAX_DIVIDERS + 1), 1, -2)
        n = next((n for n in longest if cells.fold("".join(pieces[:n])) in known), 1)
        entries.append("".join(pieces[:n]).strip())
        del pieces[: n + 1]
    return list(filter(None, entries))


def split_list(table: Table, name: str, options: DataOptions) -> None:
    """From symptoms listed in one cell, to a column of 0 and 1 for each."""
    table.require([name], "list_column")
    items = {cells.meaning(options.in_file(item)): j for j, item in enumerate(options.item_names)}
    ignored = set(map(cells.meaning, options.list_ignore))
    known = {*items, *ignored, *NO_SYMPTOMS}
    missing = (cells.BLANKS | set(map(cells.meaning, options.missing))) - ignored
    codes, values = cells.distinct(table.frame[name].astype("str").fillna(""))
    ticks = np.zeros((len(items), len(values)))  # items x distinct cells
    says_none = False
    for position, cell in enumerate(values):
        if cells.meaning(cell) in missing:
            ticks[:, position] = np.nan
            continue
        for entry in list_entries(cell, known):
            sense = cells.meaning(entry)
            says_none |= sense in NO_SYMPTOMS
            if sense in items:
                ticks[items[sense], position] = 1
            elif sense not in known:
                row = table.frame.index[np.argmax(codes == position)]
                raise InputError(
                    f"{name!r} lists {entry!r} (row {row}), which is not in `items`."
                    f"{did_you_mean(entry, options.item_names)} Correct it, or add it to `items` or "
                    "`list_ignore`."
                )
    blank = (values.str.strip() == "").to_numpy()[codes]
    if blank.any() and not says_none and "" not in ignored and "" not in options.missing:
        raise InputError(
            f"{name!r} is blank in {count(blank.sum(), 'row')} (see row "
            f'{table.frame.index[blank.argmax()]}). Set `list_ignore = [""]` if that means no symptoms, or '
            '`missing = [""]` if it means no answer.'
        )
    columns = pd.DataFrame(ticks[:, codes].T, table.frame.index, options.item_names)
    table.frame = pd.concat([table.frame.drop(columns=[name, *columns], errors="ignore"), columns], axis=1)
    table.note(f"Split {name!r} into {count(len(items), 'item')}, each present if listed.")
    if options.list_ignore:
        table.note(f"Ignored the entries of {name!r} that `list_ignore` names.")
    if never := [item for item, row in zip(options.item_names, ticks, strict=True) if not (row == 1).any()]:
        table.note(f"Kept {listing(never)}, which nobody listed.")
