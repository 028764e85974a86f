"""A fitted state model, as users see it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Self

import pandas as pd

from symptomkit._util.printing import Printed
from symptomkit.data import Panel
from symptomkit.errors import InputError, did_you_mean
from symptomkit.states.results import effects, estimates, faults, invariance, patients, storage
from symptomkit.states.results.checks import Checks, boundary, check
from symptomkit.states.results.notices import Notice, notices
from symptomkit.states.results.record import FitRecord


class StatesFit(FitRecord, Printed):
    """A fitted state model. States run from the lowest burden up, and each table is made on first use."""

    @property
    def fault(self) -> str:
        """Why no finding should rest on this fit, in a few words; empty if it is sound."""
        return faults.fault(self)

    @property
    def notices(self) -> tuple[Notice, ...]:
        return notices(self)

    def rename(self, names: Sequence[str] | Mapping[str, str]) -> Self:
        """A copy with these names, in order, or with some changed as {old: new}."""
        if isinstance(names, Mapping):
            if unknown := [name for name in names if name not in self.names]:
                raise InputError(f"No state is named {unknown[0]!r}.{did_you_mean(unknown[0], self.names)}")
            names = [names.get(name, name) for name in self.names]
        names = [names] if isinstance(names, str) else list(names)
        usable = {*names} - {"", estimates.DEAD if self.has_deaths else ""}
        if names and not len(usable) == len(names) == self.n_states:
            raise InputError(
                f"`names` must give {self.n_states} different names, one for each state: not {names}."
            )
        return replace(self, options=self.options.but(names=tuple(names)))

    # Estimates

    def estimate(self, name: str) -> pd.Series | pd.DataFrame:
        """A quantity by name, such as "transition", with its last axis across."""
        return estimates.estimate(self, name)

    def intervals(self, name: str) -> pd.DataFrame:
        """The same quantity, a row a value: estimate, se, and the 95% interval's lower and upper."""
        return self.once(("intervals", name), lambda: estimates.intervals(self, name))

    @property
    def initial(self) -> pd.Series:
        return self.estimate("initial")

    @property
    def transition(self) -> pd.DataFrame:
        """From rows to columns. Where it varies, the average over patients and visits, for a typical gap."""
        return self.estimate("transition")

    @property
    def prevalence(self) -> pd.DataFrame:
        """Visits by states, had no one withdrawn."""
        return self.estimate("prevalence")

    @property
    def profiles(self) -> pd.DataFrame:
        """Items by states: the probability that an item is present or, if graded, its mean from 0 to 1.

        The intercept is integrated out, and covariates are at their means.
        """
        return self.estimate("profiles")

    @property
    def variance(self) -> float:
        """Of the patient intercept; 0 without one."""
        return float(estimates.intercept_variance(self, self.point)[0])

    @property
    def effects(self) -> pd.DataFrame:
        """Log odds ratios of the treatment and the covariates on every item."""
        return effects.item_effects(self)

    @property
    def chain_effects(self) -> pd.DataFrame:
        """Log odds (in continuous time, log rates) of the initial state, the transitions and death."""
        return effects.chain_effects(self)

    @property
    def boundary(self) -> pd.DataFrame:
        """The probabilities that are estimated at 0 or 1."""
        return boundary(self)

    # Tests and checks

    @property
    def tests(self) -> pd.DataFrame:
        """The joint test of the treatment and of each covariate."""
        return effects.term_tests(self)

    @property
    def invariance(self) -> pd.DataFrame:
        """Tests that the states mean the same at each visit, and in each arm."""
        return invariance.invariance(self)

    @property
    def checks(self) -> Checks:
        return check(self)

    # Patients

    def predict(self, panel: Panel | None = None) -> patients.Prediction:
        """States, paths, intercepts and the next visit, for a `panel` of new patients or the study's own."""
        if panel is None:
            return self.once("prediction", lambda: patients.predict(self, self.panel, self.problem))
        return patients.predict_new(self, panel)

    @property
    def posterior(self) -> pd.DataFrame:
        """Each state's probability by patient and visit, up to the patient's last."""
        return self.predict().posterior.copy()

    def save(self, path: str | PathLike[str]) -> None:
        """Write versioned JSON to `path`, for `load_states`. It holds no identifier and no one's answers."""
        storage.save(self, path)

    _digits, _most_rows = 3, None

    def _summary(self) -> list[str | pd.DataFrame]:
        tables = {"Profiles": self.profiles, "Transitions": self.transition.dropna(), "Effects": self.effects}
        return [
            f"{self.options.description}, {self.n_patients:,} patients",
            f"log-likelihood {self.loglik:.2f}, {self.n_params} parameters, BIC {self.bic:.1f}"
            + (f", intercept variance {self.variance:.2f}" if self.options.random_effect != "none" else ""),
            *(part for title, table in tables.items() if len(table) for part in (title, table)),
        ]


def load_states(path: str | PathLike[str], panel: Panel | None = None) -> StatesFit:
    """Open a saved fit.

    Parameters
    ----------
    path
        The file that `fit.save` wrote.
    panel
        The data that it was fitted to. Results about single patients, such as `posterior`, need it.
    """
    return StatesFit(**vars(storage.load(path, panel)))
