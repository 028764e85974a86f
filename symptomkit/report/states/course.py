"""How patients move between the states, and where that takes them."""

import numpy as np
import pandas as pd

from symptomkit.data import Terms
from symptomkit.figures.states_chain import (
    MOST_FLOWS,
    flow_plot,
    has_equilibrium,
    prevalence_plot,
    transition_heatmap,
)
from symptomkit.report.blocks import Block, Figure, Prose, Section, Table
from symptomkit.report.states import phrases
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.phrases import percentages, sample, with_intervals
from symptomkit.report.wording import MISSING, count, intervals, listed
from symptomkit.states.estimates import moving_groups
from symptomkit.states.result import StatesFit

SURVIVORS = "When the sickest die, those who are left look better even if no one has improved."


def has_moves(fit: StatesFit) -> bool:
    return len(fit.coding.visits) > 1 and fit.n_states + fit.has_deaths > 1


def varies_by_visit(fit: StatesFit) -> bool:
    if fit.model.continuous and np.ptp(fit.coding.typical_gaps) > 0.2 * fit.coding.typical_gap:
        return True
    by_covariate = fit.panel.options.visit in Terms.variables(fit.options.transition_covariates)
    return len(fit.coding.visits) > 2 and (fit.options.transitions == "by_visit" or by_covariate)


def _no_moves(fit: StatesFit) -> Prose:
    reason = "The study has one visit" if len(fit.coding.visits) == 1 else "The model has one state"
    return Prose(f"{reason}, so there are no moves between states.")


def transitions(analysis: StatesAnalysis) -> Block:
    fit = analysis.fit
    if not has_moves(fit):
        return _no_moves(fit)
    table, groups = fit.intervals("transition"), moving_groups(fit)
    departures = listed(f"{n:,.0f}" for n in fit.summary.departures[:8]) if fit.n_states <= 8 else ""
    reading = "Each row adds up to 100%, and the diagonal is staying."
    blocks: list[Block] = [
        Figure(
            transition_heatmap(fit, None),
            f"The probability of each move {phrases.step(fit)} ({sample(fit)}). {reading}",
        ),
        Table(
            table,
            f"Transition probabilities in percent{with_intervals(fit)}, from the row's state to the column's "
            f"({sample(fit)}).",
            percentages(table),
            f"The rows rest on about {departures} steps between visits." * bool(departures),
        ),
    ]
    if groups is not None:
        sizes = listed(f"{n:,}" for n in groups.value_counts(sort=False))
        caption = f"The same by {groups.name} ({sizes} patients). Columns are numbered like the rows."
        blocks.append(Figure(transition_heatmap(fit, "arm"), caption))
    if varies_by_visit(fit):
        figure, n_steps = transition_heatmap(fit, "visit"), len(fit.coding.visits) - 1
        some = f"{len(figure.data)} of " * (len(figure.data) < n_steps)
        caption = f"The same for {some}the {n_steps} steps between visits ({sample(fit)})."
        blocks.append(Figure(figure, f"{caption} Columns are numbered like the rows."))
    if fit.model.continuous and fit.n_states > 1:
        blocks.append(_rates(fit))
    return Section(blocks)


def _rates(fit: StatesFit) -> Table:
    rates, stays = fit.intervals("rates"), fit.intervals("sojourn")
    moves = rates[rates.index.get_level_values("from") != rates.index.get_level_values("to")]
    per = 10 ** int(np.clip(1 - np.floor(np.log10(max(moves["estimate"].median(), 1e-9))), 2, 6))
    shown = phrases.across(intervals(moves * per, 0).reindex(rates.index, fill_value=MISSING))
    digits = phrases.digits_for(10 * stays["estimate"].median())
    shown.insert(fit.n_states, "Mean stay", intervals(stays, digits).to_numpy(), allow_duplicates=True)
    raw = pd.concat([moves, stays.set_axis(pd.MultiIndex.from_product([fit.names, ["mean stay"]]))])
    unit = phrases.time_unit(fit)
    return Table(
        raw.rename_axis(["from", "to"]),
        f"Moves per {per:,} {unit} spent in the row's state, and the mean length of a stay there in "
        f"{unit}{with_intervals(fit)} ({sample(fit)}).",
        shown,
        "Among those who stay alive. " * fit.has_deaths
        + f"In tables.xlsx the rates are not multiplied by {per:,}.",
    )


def prevalence(analysis: StatesAnalysis) -> Block:
    fit = analysis.fit
    if fit.n_states == 1 and not fit.has_deaths:
        return Prose("The model has one state, so everyone is in it at every visit.")
    everyone = f"all {count(fit.n_patients, 'patient')}"
    two_panels = fit.has_deaths and fit.n_states > 1
    caption = f"The share of {everyone} in each state{with_intervals(fit)}, had no one withdrawn."
    caption += f" On the right, the share of those still alive. {SURVIVORS}" * two_panels
    caption += " The long run is where these transitions would lead if they went on." * has_equilibrium(fit)
    groups = {"prevalence": everyone} | (
        {"prevalence_living": f"those still alive, of {everyone},"} if two_panels else {}
    )
    tables = [_shares(fit, name, who, name == [*groups][-1]) for name, who in groups.items()]
    if len(fit.coding.visits) == 1:
        return Section(tables)
    first = f" The first {MOST_FLOWS} visits are shown." * (len(fit.coding.visits) > MOST_FLOWS)
    flows = f"Flows between the states, as shares of {everyone}. A ribbon has the colour of the state that it leaves."
    return Section([Figure(prevalence_plot(fit), caption), *tables, Figure(flow_plot(fit), flows + first)])


def _shares(fit: StatesFit, name: str, who: str, with_long_run: bool) -> Table:
    """The shares at each visit, and the equilibrium or the expected time in each state below them."""
    raw = fit.intervals(name)
    shown, notes = percentages(phrases.at_some_visits(fit, raw)), [phrases.visits_left_out(fit)]
    below = {}
    if with_long_run and has_equilibrium(fit):
        below["long run"] = fit.intervals("equilibrium")
        shown.loc["long run"] = intervals(below["long run"], style=phrases.points).to_numpy()
    if name == "prevalence" and len(fit.coding.visits) > 1:
        below["time spent"], length = fit.intervals("time_in_state"), fit.coding.times[-1]
        shown.loc["time spent"] = intervals(
            below["time spent"], max(phrases.digits_for(length) - 1, 0)
        ).to_numpy()
        notes.append(
            f"Time spent: the expected part of the {phrases.duration(fit, length)} from the first visit to the last."
        )
    raw = pd.concat([raw, pd.concat(below, names=raw.index.names)]) if below else raw
    caption = f"Percent of {who} in each state{with_intervals(fit)}."
    return Table(raw, caption, shown, " ".join(notes))
