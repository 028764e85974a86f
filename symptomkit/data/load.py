"""The path from files to a table with a row a visit: read, rename, join, choose rows, reshape."""

from pathlib import Path

import numpy as np
import pandas as pd

from symptomkit.data.options import DataOptions
from symptomkit.data.read import redcap
from symptomkit.data.read.table import Table, require_columns
from symptomkit.data.shape import layouts
from symptomkit.data.shape.identifiers import combine_patient, combine_visit, number_patients
from symptomkit.data.shape.join import join_patients
from symptomkit.errors import InputError

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


def read_data_file(options: DataOptions, folder: Path) -> Table:
    if options.file is None:
        raise InputError("The key 'file' is missing from [data].")
    names = [*_link(options), *options.visit_columns, options.item_column, *options.item_names]
    return _read(folder / options.file, options.sheet, names, options)


def _link(options: DataOptions) -> list[str]:
    return [options.join_on] if options.join_on else options.patient_columns


def reshape(table: Table, options: DataOptions, folder: Path) -> None:
    """Bring a table to a row a visit, under the study file's names."""
    link = _link(options)
    others = [_read(folder / name, options.patients_sheet, link, options) for name in options.patients]
    dictionary = options.dictionary and _read(folder / options.dictionary, None, [], options)
    fields = redcap.read_dictionary(dictionary) if dictionary else {}
    renamed = set()
    for each in (table, *others):
        each.decimal = options.decimal or each.decimal
        redcap.apply_dictionary(each, fields)
        redcap.blank_unasked_boxes(each, fields, options)
        redcap.add_arms(each)
        renamed |= _rename(each, options.rename)
        if link:
            _drop_summaries(each, link[0])
        if len(link) > 1:
            combine_patient(each, link, options.patient_column)
    if table.frame.empty:
        raise InputError(f"There are no rows in {table.name}.")
    for other in others:
        join_patients(table, other, options)
    patient = options.patient_column
    if not options.patient:
        number_patients(table, patient)
    elif options.join_on and len(options.patient_columns) > 1:
        combine_patient(table, options.patient_columns, patient)
    table.require([patient], "patient")
    table.frame[patient] = table.identifiers(patient)
    _choose_rows(table, options)
    if len(options.visit_columns) > 1:
        combine_visit(table, options.visit_columns, str(options.visit_column))

    # What is left of `rename` is for names that only the layout brings out.
    pending = {old: new for old, new in options.rename.items() if old not in renamed}
    if options.wide:
        layouts.stack_visits(table, options.wide, options)
    elif options.item_column and options.answer_column:
        layouts.spread_items(table, options.item_column, options.answer_column, options)
    elif options.list_column:
        layouts.split_list(table, options.list_column, options)
    renamed = _rename(table, pending)
    unused = [old for old, new in pending.items() if old not in renamed and new not in table.frame]
    require_columns(table.frame.columns, unused, "`rename`", table.name)


def _read(path: Path, sheet: str | None, columns: list, options: DataOptions) -> Table:
    from symptomkit.data.read.files import read_table  # which a panel from a DataFrame has no need to load

    return read_table(path, sheet, options.encoding, [options.in_file(name) for name in columns if name])


def _rename(table: Table, names: dict[str, str]) -> set[str]:
    found = {old: column for old in names if (column := table.find(old))}
    table.rename({column: names[old] for old, column in found.items()})
    return set(found)


def _drop_summaries(table: Table, patient: str) -> None:
    if not table.typed and (name := table.find(patient)):
        words = [
            case(word) for word in _SUMMARIES for case in (str.lower, str.capitalize, str.title, str.upper)
        ]
        table.drop(table.frame[name].isin([*words, name]).to_numpy(), "with totals or a repeat of the header")


def _choose_rows(table: Table, options: DataOptions) -> None:
    """Every list is matched against the whole file, so that one rule never hides the rows of another."""
    patient = options.patient_column
    rules = []
    for key, keeps in (("keep_rows", True), ("drop_rows", False)):
        for name, values in getattr(options, key).items():
            chosen = _by_patient(table, table.column(name, key), table.choose(key, name, values), patient)
            rules.append(
                (chosen != keeps, f"where {name!r} is {'not ' * keeps}{table.shown(name, values, patient)}")
            )
    # CDISC marks a carried-forward or otherwise imputed row in DTYPE, and it was never an answer.
    derived = options.item_column and table.find("DTYPE")
    if derived and derived not in map(table.find, (*options.keep_rows, *options.drop_rows)):
        rules.append((~table.matches(derived, [""]), f"that {derived!r} marks as imputed or derived"))
    kept = np.ones(len(table.frame), bool)
    for dropped, why in rules:
        table.drop(dropped[kept], why)
        kept &= ~dropped
    if table.frame.empty:
        raise InputError("`keep_rows` and `drop_rows` leave no rows.")


def _by_patient(table: Table, name: str, chosen: np.ndarray, patient_column: str) -> np.ndarray:
    """A column that patients have on one of their rows, such as a REDCap arm, speaks for all their rows."""
    given = ~table.matches(name, [""])
    patient = pd.factorize(table.frame[patient_column], use_na_sentinel=False)[0]
    uses = np.bincount(patient, given)
    if not given.any() or uses.max() > 1 or uses.mean() < 0.8 or table.frame[name][given].nunique() < 2:
        return chosen
    return np.where(uses[patient] > 0, np.bincount(patient, chosen & given)[patient] > 0, chosen)
