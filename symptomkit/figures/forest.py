"""The forest plot of both models."""

from collections.abc import Mapping
from typing import Any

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
    For ratios, pass `null=1, log=True`. An arrow marks an interval that runs off the axis, and a hollow
    marker and a dagger mark a row whose optional `sparse` is true.
    """
    named = {"": effects} if isinstance(effects, pd.DataFrame) else effects
    terms = list(dict.fromkeys(term for table in named.values() for term in table.index))
    tables = [table.reindex(index=terms, columns=[*_COLUMNS, "sparse"]) for table in named.values()]
    values = np.array([table[_COLUMNS].to_numpy(float) for table in tables])  # (series, term, 3)
    sparse = np.array([table["sparse"].to_numpy(float) == 1 for table in tables])  # (series, term)
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = _limits(np.log10(values), null and np.log10(null)) if log else _limits(values, null)
    low, high = 10**ends if log else ends
    rows = np.arange(len(terms)) + 0.8 * ((np.arange(len(named))[:, None] + 0.5) / len(named) - 0.5)
    text = [list(map(_values_text, *pair)) for pair in zip(values, sparse, strict=True)]

    traces = []
    for i, name in enumerate(named):
        hover = [f"{theme.label(term)}: {shown}" for term, shown in zip(terms, text[i], strict=True)]
        points, *arrows = _series(values[i], rows[i], sparse[i], theme.series_style(i)["marker"], low, high)
        points |= {"name": theme.label(name, 60), "text": hover, "hoverinfo": "text"}
        traces += [
            trace | {"type": "scatter", "mode": "markers", "legendgroup": str(i)}
            for trace in (points, *arrows)
        ]
    traces.append(
        {"x": [None], "y": [0], "yaxis": "y2", "showlegend": False}
    )  # plotly draws only axes in use

    axis, several = theme.category_axis(terms, downwards=True), len(named) > 1
    title = theme.label(axis_title, 55)
    around = 65 + 35 * several + theme.LINE * title.count("<br>")
    numbers = {"overlaying": "y", "side": "right", "tickmode": "array", "tickfont": {"size": 11}}
    return theme.figure(
        traces,
        height=len(terms) * theme.row_height(axis, 10 + 16 * len(named)) + around,
        showlegend=several,
        xaxis={"title": title, "range": ends.tolist()} | (log_axis(*ends) if log else {}),
        yaxis=axis,
        yaxis2=axis | numbers | {"tickvals": rows.ravel().tolist(), "ticktext": np.ravel(text).tolist()},
        shapes=_stripes(len(terms)) + ([] if null is None else [_null_line(null)]),
    )


def _series(
    values: np.ndarray, rows: np.ndarray, sparse: np.ndarray, marker: dict[str, Any], low: float, high: float
) -> list[dict[str, Any]]:
    """The trace of one series' points and, if it needs any, that of its arrows."""
    drawn, outside = values.clip(low, high), (values < low) | (values > high)
    estimate, lower, upper = drawn.T
    colour = marker["color"]
    bars = {
        "array": upper - estimate,
        "arrayminus": estimate - lower,
        "width": 0,
        "thickness": 1.5,
        "color": colour,
    }
    dots = marker | {"line": {"color": colour, "width": 1}}
    # plotly's legend shows a series' first point, so these are lists only where they must be.
    if sparse.any():
        dots["color"] = np.where(sparse, "white", colour).tolist()
    if outside[:, 0].any():
        dots["opacity"] = 1.0 - outside[:, 0]
    traces = [{"x": estimate, "y": rows, "error_x": bars, "marker": dots}]
    term, end = np.nonzero(outside[:, 1:])
    if len(term):
        heads = marker | {"symbol": np.array(["triangle-left", "triangle-right"])[end].tolist()}
        quiet = {"cliponaxis": False, "showlegend": False, "hoverinfo": "skip"}
        traces.append({"x": drawn[term, end + 1], "y": rows[term], "marker": heads} | quiet)
    return traces


def _limits(placed: np.ndarray, null: float | None) -> np.ndarray:
    widths = placed[..., 2] - placed[..., 1]
    typical = np.median(widths[np.isfinite(widths)]) if np.isfinite(widths).any() else 0
    tame = np.append(placed[~(widths > _WILD * typical)], [] if null is None else null)
    finite = tame[np.isfinite(tame)]
    if not finite.size:
        return np.array([-1.0, 1.0])
    margin = 0.05 * (np.ptp(finite) or 1)
    return np.array([finite.min() - margin, finite.max() + margin])


def log_axis(low: float, high: float) -> dict[str, Any]:
    """An axis of ratios from 10**low to 10**high, with round ticks."""
    if high - low < 0.7:  # plotly spaces the ticks of so short an axis evenly
        return {"type": "log"}
    steps = (1, 2, 5) if high - low < 2.5 else (1,)
    stride = 1 + int(high - low) // 6
    decades = [decade for decade in range(int(low) - 1, int(high) + 2) if decade % stride == 0]
    ticks = [step * 10.0**decade for decade in decades for step in steps]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}


def _values_text(values: np.ndarray, sparse: bool) -> str:
    if np.isnan(values[0]):
        return ""
    estimate, lower, upper = (f"{value:z.2f}" if abs(value) < 1000 else f"{value:.2g}" for value in values)
    text = estimate if np.isnan(values).any() else f"{estimate} ({lower} to {upper})"
    return text.replace("-", "−").replace("inf", "∞") + (" †" if sparse else "")


def _stripes(n_terms: int) -> list[dict[str, Any]]:
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "fillcolor": "#F4F6F8", "layer": "below"}
    return [band | {"y0": row - 0.5, "y1": row + 0.5, "line": {"width": 0}} for row in range(0, n_terms, 2)]


def _null_line(null: float) -> dict[str, Any]:
    line = {"color": theme.MUTED, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": null, "x1": null, "yref": "paper", "y0": 0, "y1": 1, "line": line}
