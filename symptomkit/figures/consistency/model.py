"""The consistency model's covariate effects, group propensities and checks."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from symptomkit._util.options import as_list
from symptomkit.consistency.fit import ConsistencyFit
from symptomkit.consistency.regression.result import Regression
from symptomkit.errors import InputError
from symptomkit.figures import theme
from symptomkit.figures.consistency.patients import CROWD, dots
from symptomkit.figures.forest import forest_panels, log_axis
from symptomkit.figures.layout import Facet, error_bars, guide, panels

_EFFECT = "Effect on log precision"


def term_name(term: str) -> str:
    """sex[Male]:age as sex [Male] × age."""
    return re.sub(r"(\[.*?\])|:", lambda found: f" {found[1]}" if found[1] else " × ", term)


def consistency_forest(
    regressions: Regression | Sequence[Regression] | Mapping[str, Regression | Sequence[Regression]],
    rows: Sequence[str] | None = None,
) -> go.Figure:
    """Covariate effects with 95% intervals (the paper's Figures 4 and 5). To the right is more consistent.

    Parameters
    ----------
    regressions
        One; a list, which shares a panel; or a mapping from titles to either, for panels side by side.
    rows
        The coefficients to show, if not all.
    """
    forests = {}
    for title, given in regressions.items() if isinstance(regressions, Mapping) else [("", regressions)]:
        panel = as_list(given)
        names = [each.name for each in panel]
        forests[f"{title}: {_EFFECT.lower()}" if title else _EFFECT] = {
            f"{name} ({k})" if names.count(name) > 1 else name: (
                each.coefficients.reindex(rows).rename(index=term_name)
            )
            for k, (name, each) in enumerate(zip(names, panel, strict=True), 1)
        }
    return forest_panels(forests)


def group_propensities(fit: ConsistencyFit) -> go.Figure:
    """The posterior of each group's mean propensity in a grouped `fit` (the paper's Figure 3, right)."""
    if not fit.grouped:
        raise InputError("Group propensities need a fit with grouped=True.")
    draws, traces = np.log10(fit.draws["group_propensity"]), []
    for position, group in enumerate(fit.diaries.panel.domains):
        logs = draws[position].ravel()
        width = 0.25 * logs.std()  # of the normal kernel: Silverman's rule for this many draws
        grid = np.linspace(logs.min() - 2 * width, logs.max() + 2 * width, 100)
        density = np.exp(-(((grid[:, None] - logs) / width) ** 2) / 2).mean(axis=1) / width
        line = {"type": "scatter", "mode": "lines", "line": theme.series_style(position)["line"]}
        traces.append(line | {"x": 10**grid, "y": density, "name": theme.label(group, 30)})
    ends = np.log10([[trace["x"][0], trace["x"][-1]] for trace in traces])
    xaxis = log_axis(ends.min(), ends.max()) | {"title": "Mean propensity (log scale)"}
    yaxis = {"title": "Posterior density", "showticklabels": False, "rangemode": "tozero"}
    return panels([Facet(traces)], xaxis, yaxis, 200)


def trace_plot(fit: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """The chains of the main score, for the three patients of the `fit` whose R-hat is highest.

    `names` maps a patient to what the titles call them.
    """
    precision, facets = fit.draws["precision"], []
    for patient, rhat in fit.patients["rhat"].nlargest(3).items():
        chains = precision[fit.diaries.position(patient)].T.astype(np.float32)
        traces = [
            {"type": "scatter", "mode": "lines", "y": 100 * chain / (1 + chain), "hoverinfo": "skip"}
            | {"line": {"width": 0.6, "color": theme.translucent(theme.series_colour(k), 0.6)}}
            for k, chain in enumerate(chains)
        ]
        facets.append(Facet(traces, f"{patient if names is None else names[patient]}: R-hat {rhat:.3f}"))
    return panels(facets, {"title": "Step"}, {"title": "Consistency score"}, 170, n_columns=3)


def predictive_plot(fit: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """Agreement between consecutive episodes, in each diary and in diaries drawn from the `fit`.

    `names` maps a patient to what the hover text calls them.
    """
    check = fit.predictive_check.sort_values(["observed", "replicated"])
    crowded, inside, traces = len(check) > CROWD, check["p"].between(0.025, 0.975), []
    for k, (name, some) in enumerate(
        {"As expected": check[inside], "Outside the interval": check[~inside]}.items()
    ):
        marker = theme.series_style(k)["marker"] | {"size": 3 if crowded else 5}
        bars = error_bars(some, theme.translucent(marker["color"], 0.08 if crowded else 0.35), "replicated")
        traces.append(
            dots(some["observed"], some["replicated"], names, name=name, marker=marker, error_y=bars)
        )
    end = max(1.05 * check[["observed", "upper"]].max(axis=None), 0.1)
    axis = {"range": [0, end], "constrain": "domain"}
    yaxis = axis | {"title": "Agreement under the model", "scaleanchor": "x"}
    return panels(
        [Facet(traces, shapes=[guide(x=end, y=end)])], axis | {"title": "Agreement in the diary"}, yaxis, 280
    )
