"""The [data] section of a study file, which is also the keywords of `Panel.from_frame`."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, field_validator, model_validator

from symptomkit._util.options import Options
from symptomkit.errors import InputError, did_you_mean

MAX_ITEMS = 1000
ONE_DOMAIN = "symptoms"
TOTAL = "total"

Setting = TypeVar("Setting")
Scoring = Literal["sum", "mean", "0-100"]
TimeUnit = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]


def _plain(value: Any) -> Any:
    """numpy and pandas values as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def _listed(value: Any) -> Any:
    value = _plain(value)
    return [value] if isinstance(value, str | int | float) else value


Value = Annotated[bool | int | float | str, BeforeValidator(_plain)]
Values = Annotated[list[Value], BeforeValidator(_listed)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class DataOptions(Options):
    """Where a study's data are, how they are laid out, and how their answers are coded."""

    file: str | None = Field(None, description="The data file, relative to the study file.")
    sheet: str | None = Field(None, description="The workbook's sheet, if more than one could hold the data.")
    patients: Names = Field([], description="Further files with a row a patient, joined on `patient`.")
    patients_sheet: str | None = Field(None, description="The sheet of a workbook named in `patients`.")
    join_on: str | None = Field(
        None, description="The column that links `patients` to `file`, if it is not `patient`."
    )
    dictionary: str | None = Field(
        None, description="A REDCap data dictionary, which gives codes their labels."
    )
    encoding: str | None = Field(
        None, description='The encoding of text files that are not UTF-8, such as "cp1252".'
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where numbers such as 1,234 leave it open."
    )
    day_first: bool | None = Field(
        None, description="Whether 01/02/2024 is 1 February, where no date in the column settles it."
    )
    rename: dict[str, str] = Field(
        {}, description="Name in the file = new name, for columns and items. Other keys use the new names."
    )
    keep_rows: dict[str, Values] = Field(
        {}, description='Column = values. Only rows that match in every column are read; "" is a blank.'
    )
    drop_rows: dict[str, Values] = Field(
        {}, description='Column = values. Rows that match in any column are left out; "" is a blank.'
    )

    wide: str | None = Field(
        None, description='With a row a patient: how the columns are named, such as "{item}_t{visit}".'
    )
    item_column: str | None = Field(None, description="With a row an item: the column that names the item.")
    answer_column: str | None = Field(None, description="With a row an item: the column of answers.")
    list_column: str | None = Field(
        None, description="The column that lists an episode's symptoms in one cell."
    )
    list_ignore: Names = Field([], description="Entries of `list_column` that are not items.")

    patient: str | list[str] | None = Field(
        None, description="The column or columns that identify the patient. With `wide`, it may be left out."
    )
    visit: str | list[str] | None = Field(
        None, description="The column or columns of scheduled visits or, in a diary, episode numbers."
    )
    visits: Values | None = Field(None, description="The visits in time order, where labels do not show it.")
    visit_map: dict[str, Value] | dict[str, dict[str, Value]] = Field(
        {}, description="Visit in the file = time point. With `study`, one such table for each study."
    )
    study: str | None = Field(
        None, description="The column that says which of the pooled studies a row is from."
    )
    time: str | list[str] | None = Field(
        None,
        description="The column of actual times or timestamps, or a date column and a clock column. "
        "Without `visit`, each patient's rows are numbered in this order.",
    )
    visit_times: Annotated[list[float], BeforeValidator(_listed)] | dict[str, float] | None = Field(
        None,
        description="The time of each scheduled visit, as a list or by label; [] if they have none. "
        "With `time` and no `visit`, each row goes to the nearest of them.",
    )
    time_unit: TimeUnit | None = Field(
        None, description="The unit of `visit_times`, and of visits or times that are plain numbers."
    )
    baseline: Value | None = Field(
        None, description="The last visit before treatment, or false if every visit comes after it."
    )
    followed_until: str | None = Field(
        None,
        description="The column with the time of death, or the last time known alive. `died_if` says which.",
    )
    died_after: str | None = Field(
        None, description="The column with the last visit that a patient who died was alive for."
    )
    died_if: dict[str, Values] = Field(
        {}, description="Column = values that mark a death, for `followed_until` or `died_after`."
    )

    items: Names | dict[str, Names] = Field(
        description="Domain or symptom group = its items. A plain list is one domain."
    )
    levels: Values | dict[str, Values] | None = Field(
        None,
        description="The possible answers from low to high, or a table of them by item or domain. "
        'A long scale may be written "0 to 100".',
    )
    missing: Values = Field([], description="Codes that mean no answer, in items only.")
    reverse: Names | None = Field(
        None, description="Items on which a high answer is a good one; [] if there are none. Needs `levels`."
    )
    cut: Value | dict[str, Value] | None = Field(
        None,
        description="This answer and those above it count as present, after reversal; "
        "or a table of cuts by item or domain.",
    )
    skipped_after: dict[str, str] | None = Field(
        None,
        description="Follow-up item = the item before it. A blank follow-up is at its lowest where that item "
        'was. Each may be the part in which the names differ, as in {severity = "frequency"}; '
        "{} if there are none.",
    )
    scoring: Scoring = Field("sum", description="How answers make a score.")

    categorical: Names = Field(
        [], description="Covariates whose numbers are codes for groups, such as a site."
    )
    covariate_missing: dict[str, Values] = Field(
        {}, description="Column = codes that mean no value, in a column that is not an item."
    )

    @property
    def domains(self) -> dict[str, tuple[str, ...]]:
        items = self.items if isinstance(self.items, dict) else {ONE_DOMAIN: self.items}
        return {domain: tuple(names) for domain, names in items.items()}

    @property
    def item_names(self) -> list[str]:
        return [item for items in self.domains.values() for item in items]

    @property
    def time_columns(self) -> list[str]:
        return _listed(self.time or [])

    @property
    def patient_columns(self) -> list[str]:
        return _listed(self.patient or [])

    @property
    def visit_columns(self) -> list[str]:
        return _listed(self.visit or [])

    @property
    def patient_column(self) -> str:
        """The one column that reading makes of `patient`."""
        return " / ".join(self.patient_columns) or "row number"

    @property
    def visit_column(self) -> str | None:
        """The one column that reading makes of `visit`."""
        return " / ".join(self.visit_columns) or ("visit" if self.wide else None)

    def in_file(self, name: str) -> str:
        """A column's or an item's name before `rename`."""
        return next((old for old, new in self.rename.items() if new == name), name)

    def by_item(self, setting: Setting | dict[str, Setting] | None) -> dict[str, Setting]:
        """`levels` or `cut` for each item that it covers. An item's own entry overrides its domain's."""
        if not isinstance(setting, dict):
            return {} if setting is None else dict.fromkeys(self.item_names, setting)
        return {
            item: setting[item if item in setting else domain]
            for domain, items in self.domains.items()
            for item in items
            if item in setting or domain in setting
        }

    @field_validator("visit_map", "visit_times", mode="before")
    @classmethod
    def _text_keys(cls, table: Any) -> Any:
        """Python callers write {0: 1} where TOML has only text for keys."""
        if not isinstance(table, Mapping):
            return table
        return {str(name): cls._text_keys(value) for name, value in table.items()}

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if sum(key is not None for key in (self.wide, self.item_column, self.list_column)) > 1:
            raise InputError("Set only one of `wide`, `item_column` and `list_column`.")
        if self.wide and (self.wide.count("{item}"), self.wide.count("{visit}")) != (1, 1):
            raise InputError('`wide` must hold {item} and {visit} once each, as in "{item}_t{visit}".')
        if not (self.patient or (self.wide and (self.join_on or not self.patients))):
            raise InputError("The key 'patient' is missing: set `patient` to the column of identifiers.")
        if self.wide and len(self.visit_columns) > 1:
            raise InputError("With `wide`, the visits come from the headers. Leave `visit` out.")
        if self.died_if and not (self.died_after or self.followed_until):
            raise InputError("`died_if` needs `followed_until` or `died_after` as well.")
        if self.died_after and self.followed_until:
            raise InputError("Set only one of `followed_until` and `died_after`.")
        if not (self.visit or self.time or self.wide):
            raise InputError("Set `visit` to the column of visits or episodes, or `time` to one of times.")
        if len(self.time_columns) > 2:
            raise InputError("`time` takes one column, or a date column and a clock column.")
        for key, needed in _NEEDS:
            if getattr(self, key) and not getattr(self, needed) and not (needed == "visit" and self.wide):
                raise InputError(f"`{key}` needs `{needed}` as well.")
        if any(isinstance(table, dict) != bool(self.study) for table in self.visit_map.values()):
            raise InputError("`visit_map` has a table for each study if `study` is set, and only then.")
        return self

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        items = self.item_names
        if not self.domains or not all(self.domains.values()):
            raise InputError("`items` must name at least one column, in every domain.")
        if TOTAL in self.domains and len(self.domains) > 1:
            raise InputError(f"{TOTAL!r} is the score of all the items. Give that domain another name.")
        if len(items) > MAX_ITEMS:
            raise InputError(f"`items` names {len(items):,} columns; the limit is {MAX_ITEMS:,}.")
        layout = (self.item_column, self.answer_column, self.list_column)
        deaths = (self.followed_until, self.died_after, *self.died_if)
        others = {*self.visit_columns, *self.time_columns, *layout, *deaths, self.study}
        roles = Counter([*items, self.patient_column, *others - {None}])
        if twice := [name for name, count in roles.items() if count > 1]:
            raise InputError(f"{twice[0]!r} is named twice: an item or the patient can have no other role.")
        for key in ("levels", "cut", "reverse"):
            names = getattr(self, key) or ()
            known = items if key == "reverse" else [*items, *self.domains]
            for name in names if key == "reverse" or isinstance(names, dict) else ():
                if name not in known:
                    raise InputError(
                        f"`{key}` names {name!r}, which is not in `items`.{did_you_mean(name, known)}"
                    )
        return self


_NEEDS = (
    ("item_column", "answer_column"),
    ("answer_column", "item_column"),
    ("list_ignore", "list_column"),
    ("join_on", "patients"),
    ("patients_sheet", "patients"),
    ("followed_until", "died_if"),
    ("study", "visit_map"),
    ("visit_map", "visit"),
    ("visits", "visit"),
)
