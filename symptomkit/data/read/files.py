"""A file of any supported format, as a Table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symptomkit._util.text import count, label, listing
from symptomkit.data.read.cells import meaning
from symptomkit.data.read.delimited import read_delimited
from symptomkit.data.read.headers import HEAD_ROWS, find_header, text_table
from symptomkit.data.read.table import Table, Unsettled, check_size
from symptomkit.errors import InputError, did_you_mean

MAX_MEGABYTES = 2000
MAX_WORKBOOK_MEGABYTES = 100

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PACKAGES = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
SUFFIXES = (*_DELIMITED, *_WORKBOOKS, *_PACKAGES, ".parquet")


def read_table(
    path: Path, sheet: str | None = None, encoding: str | None = None, expected: Sequence[str] = ()
) -> Table:
    """The table in a file. Columns that it is `expected` to have help to find its sheet and its header."""
    suffix = path.suffix.lower()
    if not path.is_file():
        neighbours = (other.name for other in path.parent.glob("*") if other.suffix.lower() in SUFFIXES)
        raise InputError(f"There is no file {path}.{did_you_mean(path.name, neighbours)}")
    if suffix not in SUFFIXES:
        raise InputError(f"{path.name} is not in a format that can be read: {', '.join(SUFFIXES)}.")
    limit = MAX_WORKBOOK_MEGABYTES if suffix in _WORKBOOKS else MAX_MEGABYTES
    if (megabytes := path.stat().st_size / 1e6) > limit:
        raise InputError(f"{path.name} is {megabytes:,.0f} MB; the limit for {suffix} is {limit:,} MB.")
    if not megabytes:
        raise InputError(f"{path.name} is empty.")
    try:
        if suffix in _DELIMITED:
            return read_delimited(path, encoding, expected)
        if suffix in _WORKBOOKS:
            return _read_workbook(path, sheet, expected)
        return _read_package(path, encoding) if suffix in _PACKAGES else _read_parquet(path)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged or locked file
        raise InputError(f"{path.name} could not be read as a {suffix} file: {error}") from error


def _read_workbook(path: Path, sheet: str | None, expected: Sequence[str]) -> Table:
    from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"{path.name} has no sheet {sheet!r}. Its sheets are {listing(names)}.")
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([sheet] if sheet else visible)
        }
    headers, scores = {}, {}
    for name, cells in sheets.items():
        check_size(cells.height, cells.width, path.name)
        head = cells.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
        headers[name], found = find_header([list(map(label, row)) for row in head], expected)
        scores[name] = found, 0 if found else cells.height * cells.width
    sheet = max(scores, key=scores.__getitem__)
    if expected and len(tied := [name for name in scores if scores[name] == scores[sheet]]) > 1:
        raise Unsettled(
            f"The sheets {listing(tied)} of {path.name} could each be the one to read. "
            "Name it in `sheet`, or in `patients_sheet` for a file in `patients`.",
            "sheet",
            tied,
        )
    above = headers[sheet]
    stored = sheets[sheet].to_python(skip_empty_area=False, preserve_errors=True)[above:]
    errors = [
        i for row in stored if CellError in map(type, row) for i, x in enumerate(row) if type(x) is CellError
    ]
    rows = [["" if type(cell) is CellError else label(cell) for cell in row] for row in stored] or [[]]
    frame = pd.DataFrame(rows[1:], pd.RangeIndex(above + 2, above + 1 + len(rows)), rows[0], dtype="str")
    table = text_table(frame, path.name, above)
    if errors:
        where = listing(rows[0][i] for i in sorted(set(errors)))
        text = f"Read {count(len(errors), 'error cell')}, such as #REF!, as blank in {where}."
        table.note(f"{text} Mend any that should hold a value.", warning=True)
    if len(names) > 1:
        table.sheet = sheet
        table.note(f"Read the sheet {sheet!r} of {path.name}.")
    return table


def _read_package(path: Path, encoding: str | None) -> Table:
    """SPSS, Stata and SAS, with their value labels and their own missing codes."""
    import pyreadstat

    kind = _PACKAGES[path.suffix.lower()]
    keys: dict[str, Any] = {} if kind == "xport" else {"user_missing": True}
    frame, about = getattr(pyreadstat, f"read_{kind}")(path, encoding=encoding, **keys)
    table = Table.of(frame, path.name)
    hidden: dict[str, int] = {}
    for name, column in frame.items():
        labels = about.variable_value_labels.get(name, {})
        missing = _declared_missing(column, about)
        hidden |= {name: missing.sum()} if missing.any() else {}
        if missing.any():
            table.frame[name] = column.mask(missing).infer_objects().array
        codes = pd.Series(list(labels), name=name)
        if kept := codes[~_declared_missing(codes, about)].tolist():
            # Among a numeric column's labels, a letter is one of Stata's missing values.
            numeric = about.readstat_variable_types[name] != "string"
            table.labels[name] = {meaning(c): labels[c] for c in kept if not (numeric and isinstance(c, str))}
    if hidden:
        cells = count(sum(hidden.values()), "cell")
        table.note(
            f"Read the missing codes that {path.name} declares as no value: {cells} of {listing(hidden)}."
        )
    return table


def _declared_missing(values: pd.Series, about: Any) -> np.ndarray:
    missing = values.isin(about.missing_user_values.get(values.name, ()))
    for span in about.missing_ranges.get(values.name, ()):
        missing |= values.between(span["lo"], span["hi"])
    return missing.to_numpy()


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(path)
    check_size(about.num_rows, about.num_columns, path.name)
    return Table.of(pd.read_parquet(path), path.name)
