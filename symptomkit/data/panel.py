"""Patients' answers over time, coded and in order: what both models are fitted to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symptomkit._util.lazy import cached_property
from symptomkit._util.options import as_list, keywords_of
from symptomkit._util.text import count, listing
from symptomkit.data.load import read_data_file, reshape
from symptomkit.data.log import Note
from symptomkit.data.options import TOTAL, DataOptions, TimeUnit
from symptomkit.data.read.cells import fold
from symptomkit.data.read.table import Table, Unsettled, find_column, require_columns
from symptomkit.data.scores import Points, opposed_items, prorated_score, score_points
from symptomkit.data.shape.build import apply_cuts, panel_fields
from symptomkit.data.shape.coding import Scale, cut_notes
from symptomkit.data.shape.covariates import patient_values, refuse_missing_code
from symptomkit.errors import InputError, PatientError

MAX_GRID = 50_000_000
ANSWERED, MISSED, LEFT, DEAD = range(4)


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """A study's data. Rows are indexed by (patient, visit), and sorted by patient and then in time."""

    responses: pd.DataFrame  # rows with an answer; an Int8 column an item, with codes from 0
    covariates: pd.DataFrame  # those rows and the scheduled ones with no answer; every other column
    visits: pd.Index  # the schedule in time order; in a diary, the episode numbers
    patients: pd.Index  # those with at least one answer
    time: pd.Series | None  # actual times, indexed like covariates; timestamps count from the patient's first
    time_unit: TimeUnit | None  # of `time`, `visit_times` and `followed_until`; None if nothing names it
    visit_times: pd.Series | None  # by visit, from the first; NaN for a screening visit that has no time
    baseline: Any  # the last visit before treatment; None if there is none, or if that is not known
    died_after: pd.Series | None  # indexed by the patients who died: the last visit they were alive for
    followed_until: pd.Series | None  # by patient: the time of death, or the last time known alive
    graded: pd.DataFrame  # responses before the cut
    scales: Mapping[str, Scale]
    log: tuple[Note, ...]
    options: DataOptions
    files: tuple[Path, ...] = ()  # every file read, the data file first
    private_columns: frozenset[str] = frozenset()  # whose values in the study file could single out a patient

    @staticmethod
    @keywords_of(DataOptions, without=("file", "sheet"))
    def from_frame(frame: pd.DataFrame, **keys: Any) -> "Panel":
        """The panel in a DataFrame, `frame`. The keywords are the keys of a study file's [data] section."""
        if isinstance(keys.get("patients"), pd.DataFrame):
            raise InputError("`patients` names a file. Merge a DataFrame of patients into `frame` instead.")
        return _panel_of(Table.of(frame), DataOptions.of(keys), Path())

    @property
    def domains(self) -> Mapping[str, tuple[str, ...]]:
        return self.options.domains

    @property
    def levels(self) -> Mapping[str, tuple[str, ...]]:
        """Item -> the label of each code, after reversal and the cut."""
        return {item: scale.labels for item, scale in self.scales.items()}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The "total" and each domain in the instrument's units, prorated when at least half are answered."""
        names = (TOTAL, *self.domains)
        scores = {name: prorated_score(self.responses, self.points(name)) for name in names}
        return pd.DataFrame(scores, self.responses.index)

    def points(self, score: str = TOTAL) -> Points:
        """Item -> what each of its codes adds to the total, or to a domain's score."""
        values = {item: scale.values for item, scale in self.scales.items()}
        return score_points(values, self.domains, self.options.scoring, score)

    def first_treated(self) -> int:
        """The position of the first visit after baseline. It asks for `baseline` if that is unclear."""
        if self.baseline is not None:
            return self.visits.get_loc(self.baseline) + 1
        if self.options.baseline is False:
            return 0
        first = self.visits[:1].tolist()[0]
        raise Unsettled(
            f"The visits ({listing(self.visits, 5)}) do not show when treatment began. In [data], set "
            f"`baseline` to the last visit before treatment, as in `baseline = {listing([first])}`, or set "
            "`baseline = false` if every visit came after it.",
            "baseline",
            [first, False],
        )

    def require_one_direction(self) -> None:
        """Ask for `reverse` if it is not given, and the items clearly run in opposite directions."""
        if self.options.reverse is None and (sets := self._opposed_items):
            raise Unsettled(
                f"The items run in opposite directions: high answers to {listing(sets[0], 30)} go with low "
                f"answers to {listing(sets[1], 30)}. In [data], list in `reverse` those on which a high "
                "answer is a good one, or set `reverse = []` if it is a bad one on all.",
                "reverse",
                [sets[1], sets[0], []],
            )

    @cached_property
    def _opposed_items(self) -> tuple[list[str], list[str]] | None:
        return opposed_items(self.graded)

    def attendance(self) -> np.ndarray:
        """(patients, visits): ANSWERED, MISSED before a later answer, LEFT after the last, or DEAD."""
        answered = np.zeros((len(self.patients), len(self.visits)), bool)
        answered[*self.positions(self.responses)] = True
        returns = np.logical_or.accumulate(answered[:, ::-1], axis=1)[:, ::-1]
        status = np.select([answered, returns], [ANSWERED, MISSED], LEFT).astype(np.int8)
        if self.died_after is not None:
            dead = self.patients.get_indexer(self.died_after.index)
            after = np.arange(len(self.visits)) > self.visits.get_indexer(self.died_after)[:, None]
            status[dead] = np.where(after, DEAD, status[dead])
        return status

    def at_visits(self, columns: str | Iterable[str]) -> pd.DataFrame:
        """Covariates on the full grid of patients by visits.

        The visit column, and what is constant within every patient, fill the visits that have no row.
        """
        frame = self._columns(columns)
        n_patients, n_visits = len(self.patients), len(self.visits)
        if n_patients * n_visits > MAX_GRID:
            raise InputError(
                f"{n_patients:,} patients by {n_visits:,} visits is over the limit of {MAX_GRID:,}."
            )
        patient, visit = self.positions(self.covariates)
        grid = np.divmod(np.arange(n_patients * n_visits), n_visits)
        own_row = np.full(n_patients * n_visits, -1)
        own_row[patient * n_visits + visit] = np.arange(len(frame))
        first_row = np.searchsorted(patient, np.arange(n_patients))
        filled = {}
        for name, column in frame.items():
            codes = pd.factorize(column)[0]
            if fold(name) == fold(self.options.visit_column or ""):
                filled[name] = pd.array(self.visits[grid[1]], dtype=column.dtype)
            elif name not in self.options.time_columns and (codes == codes[first_row][patient]).all():
                filled[name] = column.array.take(first_row[grid[0]])
            else:
                filled[name] = column.array.take(own_row, allow_fill=True)
        return pd.DataFrame(
            filled, pd.MultiIndex([self.patients, self.visits], grid, names=frame.index.names)
        )

    def by_patient(self, columns: str | Iterable[str]) -> pd.DataFrame:
        """Covariates with a row a patient."""
        patient, _ = self.positions(self.covariates)
        constants = {}
        for name, column in self._columns(columns).items():
            if fold(name) == fold(self.options.visit_column or ""):  # REDCap names the arm in each event
                column = self.covariates.get("redcap_arm", column)
            constants[name], varies = patient_values(column, patient, len(self.patients))
            if varies.any():
                raise PatientError(
                    f"{name!r} must have one value a patient, but it varies within "
                    f"{count(varies.sum(), 'patient')}",
                    listing(self.patients[varies][:1]),
                    "Use its value at baseline, as a column of its own or in the `patients` file.",
                )
        return pd.DataFrame(constants, index=self.patients)

    def select(self, patients: Any) -> "Panel":
        """The panel of some of the patients, on the same schedule and scales."""
        wanted = pd.Index(as_list(patients))
        if len(unknown := wanted[~wanted.isin(self.patients)]):
            raise InputError(f"The panel has no patient {listing(unknown, 3)}.")
        kept = self.patients[self.patients.isin(wanted)]

        def rows(data: Any) -> Any:
            patient, visit = data.index.codes
            patient = kept.get_indexer(self.patients)[patient]
            codes = [patient[patient >= 0], visit[patient >= 0]]
            return data[patient >= 0].set_axis(
                pd.MultiIndex([kept, self.visits], codes, names=data.index.names)
            )

        return replace(
            self,
            responses=rows(self.responses),
            graded=rows(self.graded),
            covariates=rows(self.covariates),
            patients=kept,
            time=None if self.time is None else rows(self.time),
            died_after=None if self.died_after is None else self.died_after[self.died_after.index.isin(kept)],
            followed_until=None if self.followed_until is None else self.followed_until[kept],
        )

    def recut(self, step: int) -> "Panel | None":
        """The panel with its cut moved up or down by `step` levels, on each item that has the room.

        None if there is no cut, or no item has the room.
        """
        scales = {item: scale.moved(step) for item, scale in self.scales.items()}
        if scales == self.scales:
            return None
        cuts = {item: scale.answers[scale.cut] for item, scale in scales.items() if scale.cut}
        cut = cuts if isinstance(self.options.cut, dict) or len({*cuts.values()}) > 1 else [*cuts.values()][0]
        superseded = cut_notes(self.scales)
        return replace(
            self,
            responses=apply_cuts(self.graded, scales),
            scales=scales,
            log=(*(note for note in self.log if note not in superseded), *cut_notes(scales)),
            options=self.options.model_copy(update={"cut": cut}),
        )

    def __repr__(self) -> str:
        sizes = {
            "patient": self.patients,
            "visit": self.visits,
            "item": self.scales,
            "answered row": self.responses,
        }
        return f"Panel: {', '.join(count(len(things), noun) for noun, things in sizes.items())}"

    def _columns(self, columns: str | Iterable[str]) -> pd.DataFrame:
        names = list(dict.fromkeys(as_list(columns)))
        if taken := [name for name in names if name in self.scales or name == self.options.patient_column]:
            raise InputError(
                f"{taken[0]!r} is an item or the patient column, so it cannot be a covariate too."
            )
        found = [find_column(self.covariates.columns, name) or name for name in names]
        require_columns(self.covariates.columns, found, "the model")
        for name in {*found} - {*self.options.covariate_missing, self.options.visit_column}:
            refuse_missing_code(self.covariates[name], name, self.options.missing)
        return self.covariates[found].set_axis(names, axis=1)

    def positions(self, rows: pd.DataFrame) -> list[np.ndarray]:
        """Each row's place in `patients` and in `visits`."""
        index = rows.index
        return [
            labels.get_indexer(level)[codes]
            for labels, level, codes in zip(
                (self.patients, self.visits), index.levels, index.codes, strict=True
            )
        ]


def load_panel(options: DataOptions, folder: Path | str = ".") -> Panel:
    """The panel that a study file's [data] section describes. Its paths are relative to `folder`."""
    panel = _panel_of(read_data_file(options, Path(folder)), options, Path(folder))
    return replace(panel, files=(Path(folder, str(options.file)), *panel.files))


def _panel_of(table: Table, options: DataOptions, folder: Path) -> Panel:
    reshape(table, options, folder)
    files = tuple(folder / name for name in (*options.patients, options.dictionary) if name)
    options = options.model_copy(update={"patient": options.patient_column, "visit": options.visit_column})
    return Panel(**panel_fields(table, options), files=files)


def require_panel(panel: object) -> None:
    """Refuse anything else that is given to a model in place of a Panel."""
    if not isinstance(panel, Panel):
        raise InputError(
            f"The data must be a Panel, not a {type(panel).__name__}. Make one with "
            '`Panel.from_frame(frame, patient="id", visit="week", items=[...])`, or with '
            '`load_study("study.toml").load_panel()`.'
        )
