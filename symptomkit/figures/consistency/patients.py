"""Patients' diaries and consistency scores."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from symptomkit.consistency.fit import ConsistencyFit
from symptomkit.figures import theme
from symptomkit.figures.forest import forest_plot
from symptomkit.figures.layout import Facet, Trace, cells, error_bars, guide, panels, stripe

SCORE_AXIS = {"title": "Consistency score", "range": [0, 100]}
CROWD = 150  # more patients than this get smaller markers and fainter intervals
_MISSING, _UNTICKED = "#A9B2BC", "#F1F4F7"


def symptom_matrix(fit: ConsistencyFit, patient: Any) -> go.Figure:
    """The ticks of one `patient` of the `fit`, as recorded and sorted by frequency (the paper's Figure 1).

    Grey is missing.
    """
    facets = []
    for sort, title, side in ((False, "Episodes, as recorded", "left"), (True, "Most ticks first", "right")):
        ticks = fit.diaries.matrix(patient, sort=sort)
        n_symptoms, n_episodes = ticks.shape
        shown = np.select([ticks == 1, ticks.isna()], [1, 0], np.nan)
        trace = cells(shown, [_MISSING, theme.SEQUENTIAL[-1]], 0, 1, gap=0.1 * (n_episodes <= 100))
        names = theme.category_axis(theme.short_labels(ticks.index, 24), 100, downwards=True)
        xaxis = {"title": title, "range": [0.5, n_episodes + 0.5]}
        background = stripe(_UNTICKED, x0=0.5, x1=n_episodes + 0.5)
        facets.append(Facet([trace | {"x": trace["x"] + 1}], "", xaxis, names | {"side": side}, [background]))
    return panels(facets, {}, {"tickfont": {"size": 10}}, min(12 * n_symptoms + 10, 780), n_columns=2)


def symptom_probabilities(fit: ConsistencyFit, patient: Any) -> go.Figure:
    """How often one `patient` of the `fit` has each symptom, in the episodes that have any."""
    symptoms = fit.symptoms.loc[fit.patients.index[fit.diaries.position(patient)]]
    shares = symptoms.rename(columns={"probability": "estimate"}).sort_values("estimate", ascending=False)
    return forest_plot(shares, "Share of episodes with any symptom", null=0.5).update_xaxes(
        range=[-0.02, 1.02]
    )


def consistency_scores(fit: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """Each patient's main score in the `fit` with its 95% interval, by rank.

    `names` maps a patient to what the hover text calls them.
    """
    patients = fit.ranking.sort_values(["rank", "consistency"]).assign(place=range(1, len(fit.ranking) + 1))
    ranked, crowded, traces = patients["rank"].notna(), len(patients) > CROWD, []
    kinds = (
        ("Ranked", ranked, theme.ACCENT, "circle"),
        ("Not ranked", ~ranked, theme.WARNING, "circle-open"),
    )
    for name, rows, colour, symbol in kinds:
        if len(some := patients[rows]):
            marker = {"color": colour, "size": 3 if crowded else 6, "symbol": symbol}
            bars = error_bars(some, theme.translucent(colour, 0.15 if crowded else 0.5), "consistency")
            traces.append(
                dots(some["place"], some["consistency"], names, name=name, marker=marker, error_y=bars)
            )
    xaxis = {"title": "Patients, most consistent first", "range": [0.3, len(patients) + 0.7]}
    steps = {"dtick": 1} if len(patients) < 12 else {}
    return panels([Facet(traces)], xaxis | steps, SCORE_AXIS, 250, showlegend=not ranked.all())


def score_histograms(*fits: ConsistencyFit) -> go.Figure:
    """The ranked patients' main scores in each of the `fits` (the paper's Figure 2)."""
    facets = []
    for fit in fits:
        counts, edges = np.histogram(fit.ranked["consistency"], 20, (0, 100))
        bars = {"type": "bar", "x": edges[:-1] + 2.5, "y": counts, "marker": {"color": theme.ACCENT}}
        facets.append(Facet([bars], fit.name.capitalize()))
    xaxis = SCORE_AXIS | {"range": [0, 104], "dtick": 20}
    return panels(facets, xaxis, {"title": "Patients"}, 160, n_columns=3, bargap=0.06)


def rank_plot(fit: ConsistencyFit, other: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """Each patient's rank in one `fit` against that in an `other` (the paper's Figure 3, left).

    `names` maps a patient to what the hover text calls them.
    """
    ranks = pd.concat([fit.patients["rank"], other.patients["rank"]], axis=1, keys=["x", "y"]).dropna()
    ranks, end = ranks.astype(int).sort_values(["x", "y"]), len(fit.patients) + 1
    facet = Facet(
        [dots(ranks["x"], ranks["y"], names, marker={"color": theme.ACCENT})], shapes=[guide(x=end, y=end)]
    )
    axis = {"range": [0, end], "constrain": "domain"}
    yaxis = axis | {"title": f"Rank: {other.name}", "scaleanchor": "x"}
    return panels([facet], axis | {"title": f"Rank: {fit.name}"}, yaxis, 280)


def length_plot(fit: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """The scores in the `fit` against the length of the diary. `names` is as in `consistency_scores`."""
    return _scores_against(fit, fit.patients["episodes"], "Episodes in the diary", names)


def tick_rate_plot(fit: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """The scores in the `fit` against how much a patient ticks. `names` is as in `consistency_scores`."""
    ticks = fit.patients["tick_rate"] * len(fit.diaries.symptoms)
    return _scores_against(fit, ticks, "Symptoms ticked in an episode", names)


def overlap_plot(fit: ConsistencyFit, names: pd.Series | None = None) -> go.Figure:
    """The scores in the `fit` against chance-corrected overlap. `names` is as in `consistency_scores`."""
    return _scores_against(fit, fit.patients["overlap"], "Chance-corrected overlap", names)


def _scores_against(fit: ConsistencyFit, x: pd.Series, title: str, names: pd.Series | None) -> go.Figure:
    """A panel for the main score, and one for the paper's if that is another."""
    patients, facets = fit.ranked, []
    columns = {"Agreement score": "consistency"} if fit.score == "agreement" else {}
    for k, (name, column) in enumerate((columns | {"Paper's score": "published"}).items()):
        marker = theme.series_style(k)["marker"] | {"size": 3 if len(patients) > CROWD else 6, "opacity": 0.7}
        facets.append(Facet([dots(x[patients.index], patients[column], names, marker=marker)], name))
    return panels(facets, {"title": title}, SCORE_AXIS, 170, n_columns=2)


def dots(x: pd.Series, y: pd.Series, names: pd.Series | None, **style: Any) -> Trace:
    """A marker for each patient in the index. Give them in an order other than that of their identifiers."""
    text = [theme.label(name) for name in (x.index if names is None else names[x.index])]
    hover = {"text": text, "hovertemplate": "%{text}: %{y:.3~g}<extra></extra>"}
    return {"type": "scatter", "mode": "markers", "x": x.to_numpy(), "y": y.to_numpy()} | hover | style
