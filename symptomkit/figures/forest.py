"""The forest plot of both models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from symptomkit.figures import theme

_COLUMNS = ["estimate", "lower", "upper"]
_WILD = 10  # an interval this many times the typical width runs off the axis, and does not squash the rest


def forest_plot(
    effects: pd.DataFrame | Mapping[str, pd.DataFrame],
    axis_title: str = "Estimate",
    *,
    null: float | None = 0.0,
    log: bool = False,
) -> go.Figure:
    """Estimates and intervals, a row a term, with their values on the right.

    `effects` is indexed by term and has estimate, lower and upper; a mapping gives a named series each.
    For ratios, pass `null=1, log=True`. An arrow marks an interval that runs off the axis.
    """
    named = {"": effects} if isinstance(effects, pd.DataFrame) else effects
    terms = list(dict.fromkeys(term for table in named.values() for term in table.index))
    # (series, term, 3), NaN where a series lacks the term
    values = np.array([table.reindex(terms)[_COLUMNS].to_numpy(float) for table in named.values()])
    to_axis, from_axis = (np.log10, lambda x: 10.0**x) if log else (np.asarray, np.asarray)
    with np.errstate(divide="ignore"):
        placed = to_axis(values)
    low, high = _limits(placed, None if null is None else float(to_axis(null)))
    drawn = from_axis(placed.clip(low, high))
    rows = np.arange(len(terms)) + 0.8 * ((np.arange(len(named))[:, None] + 0.5) / len(named) - 0.5)
    text = [[_values_text(*row) for row in series] for series in values]

    traces = []
    for i, name in enumerate(named):
        marker, (estimate, lower, upper) = theme.series_style(i)["marker"], drawn[i].T
        inside = marker | {"opacity": ((low <= placed[i, :, 0]) & (placed[i, :, 0] <= high)).astype(float)}
        shared = {"mode": "markers", "legendgroup": str(i), "name": theme.label(name, 60)}
        bars = {"array": upper - estimate, "arrayminus": estimate - lower, "width": 0, "thickness": 1.5}
        hover = [f"{theme.label(term)}: {shown}" for term, shown in zip(terms, text[i], strict=True)]
        traces.append(
            go.Scatter(
                x=estimate, y=rows[i], error_x=bars, marker=inside, text=hover, hoverinfo="text", **shared
            )
        )
        term, end = np.nonzero((placed[i, :, 1:] < low) | (placed[i, :, 1:] > high))
        if len(term):
            arrows = marker | {"symbol": np.array(["triangle-left", "triangle-right"])[end]}
            at = {"x": drawn[i, term, end + 1], "y": rows[i, term], "marker": arrows, "cliponaxis": False}
            traces.append(go.Scatter(showlegend=False, hoverinfo="skip", **at, **shared))
    traces.append(go.Scatter(x=[None], y=[0], yaxis="y2", showlegend=False))  # plotly draws only axes in use

    axis = theme.category_axis(terms, downwards=True)
    several = len(named) > 1
    return theme.figure(
        traces,
        height=len(terms) * theme.row_height(axis, 10 + 16 * len(named)) + 65 + 35 * several,
        showlegend=several,
        xaxis={"title": theme.label(axis_title, 55), "range": [low, high]}
        | (_log_axis(low, high) if log else {}),
        yaxis=axis,
        yaxis2=axis
        | {
            "overlaying": "y",
            "side": "right",
            "tickmode": "array",
            "tickfont": {"size": 11, "color": theme.MUTED},
        }
        | {"tickvals": rows.ravel().tolist(), "ticktext": [shown for series in text for shown in series]},
        shapes=_stripes(len(terms)) + ([] if null is None else [_null_line(null)]),
    )


def _limits(placed: np.ndarray, null: float | None) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        widths = placed[..., 2] - placed[..., 1]
    typical = np.median(widths[np.isfinite(widths)]) if np.isfinite(widths).any() else 0
    tame = np.append(placed[~(widths > _WILD * typical)], [] if null is None else null)
    finite = tame[np.isfinite(tame)]
    if not finite.size:
        return -1.0, 1.0
    margin = 0.05 * (np.ptp(finite) or 1)
    return float(finite.min() - margin), float(finite.max() + margin)


def _log_axis(low: float, high: float) -> dict[str, object]:
    if high - low < 0.7:  # plotly spaces the ticks of so short an axis evenly
        return {"type": "log"}
    steps = (1, 2, 5) if high - low < 2.5 else (1,)
    decades = range(int(low) - 1, int(high) + 2, 1 + int(high - low) // 6)
    ticks = [step * 10.0**decade for decade in decades for step in steps]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}


def _values_text(estimate: float, lower: float, upper: float) -> str:
    def short(value: float) -> str:
        return (f"{value:.2f}" if abs(value) < 1000 else f"{value:.2g}").replace("-", "−").replace("inf", "∞")

    if np.isnan(estimate):
        return ""
    return short(estimate) + (
        "" if np.isnan([lower, upper]).any() else f" ({short(lower)} to {short(upper)})"
    )


def _stripes(n_terms: int) -> list[dict[str, object]]:
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "fillcolor": "#F4F6F8", "layer": "below"}
    return [band | {"y0": row - 0.5, "y1": row + 0.5, "line": {"width": 0}} for row in range(0, n_terms, 2)]


def _null_line(null: float) -> dict[str, object]:
    line = {"color": theme.MUTED, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": null, "x1": null, "yref": "paper", "y0": 0, "y1": 1, "line": line}
