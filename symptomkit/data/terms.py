"""Covariate terms as columns of numbers, for both models."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from symptomkit._util.text import label, listing
from symptomkit.data.read.cells import distinct, fold, meaning, sort_key, spread, stray_text
from symptomkit.data.read.dates import holds_dates
from symptomkit.data.read.table import find_column, require_columns
from symptomkit.errors import InputError

MAX_CATEGORIES = 100
MAX_TERM_COLUMNS = 1000
MAX_TERM_CELLS = 200_000_000

Reference = Annotated[
    dict[str, str | bool | int | float],
    Field(description="Categorical covariate = the level that the others are compared with."),
]

_CONTROLS = (  # the likeliest first
    "control",
    r"placebo|pbo",
    r"(usual|standard( of)?) care|treatment as usual|tau|soc",
    "sham|vehicle",
    r".*\bplacebo\b.*",
    r"(.* )?(controls?|ctrl|sham|(usual|standard( of)?) care)( arm| group)?|wait(ing)?[ -]?list.*",
    r"0|no|none|false|no treatment|untreated",
)


def guess_control(arms: Sequence[str]) -> str | None:
    """The one arm whose name marks it as the control, if there is such an arm."""
    for pattern in _CONTROLS:
        if found := [arm for arm in arms if re.fullmatch(pattern, fold(arm))]:
            return found[0] if len(found) == 1 else None
    return None


def check_reference(reference: Iterable[str], columns: pd.Index) -> None:
    """Stop at a misspelt column. One that no term uses is harmless, so a covariate can come and go."""
    require_columns(columns, (find_column(columns, name) or name for name in reference), "`reference`")


class Terms(BaseModel):
    """How terms such as "age" and "sex:age" are coded: learnt once, and applied to new patients too."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    terms: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]  # categorical column -> its levels, the reference first
    scaling: dict[str, tuple[float, float]]  # standardised column -> its mean and SD

    @staticmethod
    def variables(terms: Iterable[str]) -> list[str]:
        """The columns that the terms need."""
        return list(dict.fromkeys(name for term in terms for name in _factors(term)))

    @classmethod
    def select(cls, frame: pd.DataFrame, terms: Iterable[str]) -> pd.DataFrame:
        """The columns that the terms need, found whatever their case, and spelt as the terms spell them."""
        names = cls.variables(terms)
        found = [find_column(frame.columns, name) or name for name in names]
        require_columns(frame.columns, found, "the covariates")
        return frame[found].set_axis(names, axis=1)

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        terms: Iterable[str],
        *,
        standardise: bool = False,
        reference: Mapping[str, object] | None = None,
    ) -> Self:
        """Text and categorical columns, and any given a `reference`, get an indicator for each other level.

        `standardise` applies to numeric columns with more than two values, before interactions are formed.
        """
        terms = tuple(dict.fromkeys(terms))
        first_levels = {fold(name): level for name, level in (reference or {}).items()}
        categories, scaling = {}, {}
        for name, column in cls.select(frame, terms).items():
            if column.isna().all():
                raise InputError(f"The covariate {name!r} is empty. Take it out of the covariates.")
            if column.dtype.kind == "m" or holds_dates(column):
                raise InputError(
                    f"The covariate {name!r} holds dates. Use a number, such as days since entry."
                )
            if fold(name) in first_levels or column.infer_objects().dtype.kind not in "biuf":
                categories[name] = _categories(column, name, first_levels.get(fold(name)))
            elif standardise and column.nunique() > 2:
                values = pd.Series(_numeric(column, name))
                scaling[name] = (values.mean(), values.std())
        learnt = cls(terms=terms, categories=categories, scaling=scaling)
        learnt._check_size(len(frame))
        return learnt

    @property
    def reference(self) -> dict[str, str]:
        """Categorical column -> its reference level."""
        return {name: levels[0] for name, levels in self.categories.items()}

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """Term -> its columns of the matrix."""
        return {term: tuple(map(":".join, self._products(term))) for term in self.terms}

    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The terms' columns, with no intercept, and NaN where a value is missing."""
        self._check_size(len(frame))
        parts: dict[str, np.ndarray] = {}
        for name, column in self.select(frame, self.terms).items():
            parts.update(zip(self._names(name), self._coded(column, name), strict=True))
        columns = {
            ":".join(names): np.prod([parts[name] for name in names], axis=0)
            for term in self.terms
            for names in self._products(term)
        }
        return pd.DataFrame(columns, index=frame.index, dtype=float)

    def _check_size(self, n_rows: int) -> None:
        widths = {term: prod(len(self._names(name)) for name in _factors(term)) for term in self.terms}
        limit = min(MAX_TERM_COLUMNS, MAX_TERM_CELLS // max(n_rows, 1))
        if (width := sum(widths.values())) > limit:
            widest = max(widths, key=widths.__getitem__)
            raise InputError(
                f"The covariates make {width:,} columns, and {widest!r} alone {widths[widest]:,}; on "
                f"{n_rows:,} rows the limit is {limit:,}. Merge some categories, or drop an interaction."
            )

    def _names(self, name: str) -> list[str]:
        return (
            [f"{name}[{level}]" for level in self.categories[name][1:]] if name in self.categories else [name]
        )

    def _products(self, term: str) -> Iterable[tuple[str, ...]]:
        return product(*map(self._names, _factors(term)))

    def _coded(self, column: pd.Series, name: str) -> list[np.ndarray]:
        if name not in self.categories:
            mean, sd = self.scaling.get(name, (0.0, 1.0))
            return [(_numeric(column, name) - mean) / sd]
        levels = self.categories[name]
        codes, values = distinct(column)
        positions = np.array([_position(value, levels, name) for value in values], float)
        position = spread(positions, codes, np.nan)
        return [np.where(codes < 0, np.nan, position == level) for level in range(1, len(levels))]


def aliased(matrix: pd.DataFrame) -> list[str]:
    """The columns that an intercept and the earlier columns already explain, on the complete rows."""
    values = matrix.dropna().to_numpy(float)
    if not len(values):
        return list(matrix.columns)
    # Shifting makes a constant exactly 0. The triangular factor keeps the columns' geometry in a few rows.
    values = values - values[0]
    triangle = np.asarray(np.linalg.qr(values - values.mean(axis=0), mode="r"))
    basis = np.empty((len(triangle), 0))
    names = []
    for name, column in zip(matrix.columns, triangle.T, strict=True):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if np.linalg.norm(rest) <= 1e-7 * np.linalg.norm(column):
            names.append(name)
        else:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return names


def _factors(term: str) -> list[str]:
    return [name.strip() for name in term.split(":")]


def _categories(column: pd.Series, name: str, reference: object) -> tuple[str, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = [label(value) for value in column.cat.remove_unused_categories().cat.categories]
    else:
        values = sorted(column.dropna().unique(), key=sort_key)
        levels = list(dict.fromkeys(map(label, values)))
        if stray := stray_text(pd.Series(levels)):
            raise InputError(
                f"The covariate {name!r} holds numbers, but also {listing(stray, 3)}. Correct the file, or "
                "in [data] set `covariate_missing` if that means no value, `decimal` if it is a number, "
                "or `categorical` if the values are groups."
            )
    if len(levels) == 1:
        raise InputError(
            f"The covariate {name!r} is {levels[0]!r} throughout. Take it out of the covariates."
        )
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"The covariate {name!r} has {len(levels):,} categories; the limit is {MAX_CATEGORIES}."
        )
    first = levels.pop(0 if reference is None else _position(reference, levels, name))
    return (first, *levels)


def _position(value: object, levels: list[str] | tuple[str, ...], name: str) -> int:
    if label(value) in levels:
        return levels.index(label(value))
    for position, level in enumerate(levels):
        if meaning(level) == meaning(value):
            return position
    raise InputError(f"{name!r} has no level {label(value)!r}. Its levels are {listing(levels)}.")


def _numeric(column: pd.Series, name: str) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := column.notna().to_numpy() & ~np.isfinite(values)).any():
        raise InputError(f"The covariate {name!r} must hold numbers, but holds {listing(column[bad], 1)}.")
    return values
