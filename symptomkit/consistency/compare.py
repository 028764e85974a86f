"""The paper's thresholds and groupings side by side."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from symptomkit._util.options import keywords_of
from symptomkit._util.parallel import run_jobs
from symptomkit._util.printing import Printed
from symptomkit._util.text import count
from symptomkit.consistency.diaries import Diaries
from symptomkit.consistency.fit import ConsistencyFit, model_name, paper_model
from symptomkit.consistency.options import ConsistencyOptions, Priors, Threshold
from symptomkit.consistency.scores import Scores
from symptomkit.data import Panel, require_panel


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printed):
    table: pd.DataFrame  # a row a model: threshold, grouped, mean_deviance, p_dic, dic, delta_dic, ...
    best: ConsistencyFit  # with the paper's model that has the lowest DIC
    notices: tuple[str, ...]

    def fit(self, threshold: Threshold, grouped: bool) -> ConsistencyFit:
        """The full fit of any of the models. All but the best are fitted when asked for."""
        best = self.best
        if (threshold, grouped) == (best.threshold, best.grouped):
            return best
        options = ConsistencyOptions.of(dict(best.options) | {"threshold": threshold, "grouped": grouped})
        model = paper_model(best.diaries, options.priors, threshold, grouped)
        return replace(best, options=options, _model=model).sampled()

    def _summary(self) -> tuple[str, pd.DataFrame]:
        return f"The paper's models; the best by DIC is the {self.best.paper.name}", self.table


@keywords_of(ConsistencyOptions)
def compare_consistency(panel: Panel, *, seed: int = 0, **keys: Any) -> Comparison:
    """Compare the paper's thresholds and groupings by DIC, as it does, and fit the best in full.

    Left unset, `threshold` is all three, and `grouped` is both if the symptoms are in groups.

    Parameters
    ----------
    panel
        The diaries: a row an episode, and symptoms that are ticked or not.
    seed
        The same seed gives the same numbers.
    """
    require_panel(panel)
    groupings = [False, True] if len(panel.domains) > 1 else False
    options = ConsistencyOptions.of(
        {"threshold": ["product", "sum", "sum_product"], "grouped": groupings} | keys
    )
    diaries = Diaries.of(panel, options)
    diaries.covariates(options.covariates, options.reference)  # so that a mistake shows before the wait
    table = model_table(diaries, options.models, options.priors, seed)
    best = ConsistencyFit(diaries, options, seed, paper_model(diaries, options.priors, *best_model(table)))
    return Comparison(table, best.sampled(), table_notices(table))


def model_table(
    diaries: Diaries, asked: list[tuple[Threshold, bool]], priors: Priors, seed: int
) -> pd.DataFrame:
    """From brief runs. `delta_se` is the standard error of the gap to the lowest DIC, across patients."""
    models = [paper_model(diaries, priors, *model) for model in asked]
    # The slowest go first, so that the cores finish together.
    order = sorted(models, key=lambda model: (model.form == "product", not model.groups))
    done = run_jobs(partial(Scores.of, signs=diaries.signs, seed=seed, brief=True), order, "Comparing models")
    found = [done[order.index(model)] for model in models]
    table = pd.DataFrame(asked, columns=["threshold", "grouped"])
    table = table.join(pd.DataFrame([each.deviances.sum() for each in found]))
    gaps = [each.deviances["dic"] - found[table["dic"].argmin()].deviances["dic"] for each in found]
    return table.assign(
        delta_dic=[gap.sum() for gap in gaps],
        delta_se=[gap.std() * np.sqrt(len(gap)) for gap in gaps],
        not_converged=[(~each.table["converged"]).sum() for each in found],
    )


def best_model(table: pd.DataFrame) -> tuple[Threshold, bool]:
    best = table.iloc[table["dic"].argmin()]
    return best["threshold"], bool(best["grouped"])


def table_notices(table: pd.DataFrame) -> tuple[str, ...]:
    return tuple(
        f"Under the {model_name(row.threshold, row.grouped)}, the chains disagree for "
        f"{count(row.not_converged, 'patient')}, so its DIC is unsafe."
        for row in table[table["not_converged"] > 0].itertuples()
    )
