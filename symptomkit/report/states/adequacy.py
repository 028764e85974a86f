"""How well the reported model describes the answers."""

import pandas as pd

from symptomkit.figures.states_items import fit_plot, residual_heatmap
from symptomkit.figures.states_panels import visit_name
from symptomkit.report.blocks import Block, Bullets, Figure, Prose, Section, Table
from symptomkit.report.states import phrases
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.phrases import quoted, sample
from symptomkit.report.wording import count, listed, number, p_value, percent
from symptomkit.states.result import StatesFit

LARGE_Z, CHANGE_P = 3, 0.01
_MOST_NAMED = 4


def _checked(fit: StatesFit) -> str:
    n = fit.checks.n_patients
    return sample(fit) if n == fit.n_patients else f"a random {n:,} of the {fit.n_patients:,} patients"


def _large(table: pd.DataFrame) -> pd.DataFrame:
    """The rows beyond LARGE_Z, worst first."""
    return table[table["z"].abs() > LARGE_Z].sort_values("z", key=abs, ascending=False)


def residuals(analysis: StatesAnalysis) -> Section:
    fit = analysis.fit
    checks = fit.checks
    kinds = [
        (
            "mean scores by domain and visit",
            checks.by_visit,
            lambda key: f"{key[0]} at {visit_name(fit, key[1])}",
        ),
        ("items' means", checks.by_item, str),
        ("correlations between items", checks.pairs, " with ".join),
        ("items' correlations with the visit before", checks.lags, str),
    ]
    lines = []
    for kind, table, name in kinds:
        worst = _large(table)
        named = "; ".join(f"{name(key)} (z = {number(z, 1)})" for key, z in worst["z"].head(3).items())
        lead = ". The worst: " if len(worst) > 3 else ": " * bool(named)
        lines += [f"{len(worst) or 'None'} of {len(table):,} {kind}{lead}{named}."] * bool(len(table))
    heatmap = (
        f"Correlations that the model leaves unexplained, as z scores ({_checked(fit)}): between two items at a "
        f"visit and, on the diagonal, between an item and itself a visit earlier. Orange is more than expected."
    )
    return Section(
        [
            Prose(
                "Each visit's answers are compared with what the model expected from the patient's earlier visits. "
                f"If the model is right, about 1 difference in 370 is beyond {LARGE_Z} standard errors. Here:"
            ),
            Bullets(lines),
            Figure(fit_plot(fit), f"Observed and fitted means among those who answered ({_checked(fit)})."),
            Figure(residual_heatmap(fit), heatmap) if len(checks.pairs) else None,
        ]
    )


def misfit(fit: StatesFit) -> list[str]:
    """For the findings: far more unexplained correlation than chance gives."""
    tables = {"pairs of items": fit.checks.pairs, "items from visit to visit": fit.checks.lags}
    counts = {kind: (len(_large(table)), len(table)) for kind, table in tables.items()}
    found = [f"{n} of {total} {kind}" for kind, (n, total) in counts.items() if n > max(total / 10, 1)]
    text = f"The model leaves a clear correlation unexplained in {listed(found)}, so its intervals may be too narrow."
    return [text] * bool(found)


def classification(analysis: StatesAnalysis) -> Section:
    fit = analysis.fit
    notes = [notice.text for notice in fit.notices if not notice.serious and notice.kind != "boundary"]
    return Section(
        [
            _classification_table(fit) if fit.n_states > 1 else None,
            Prose(_boundary(fit)),
            Bullets(notes) if notes else None,
        ]
    )


def _classification_table(fit: StatesFit) -> Table:
    raw = fit.checks.classification
    shown = pd.concat(
        {
            "": raw.iloc[:, :1].set_axis(["Visits"], axis=1),
            "Mean probability of": raw.iloc[:, 1:].map(percent),
        },
        axis=1,
    )
    return Table(
        raw,
        f"How surely the completed visits are assigned to states ({_checked(fit)}).",
        shown.rename_axis("Likeliest state"),
        f"A diagonal near 100% means that the states are easy to tell apart. Entropy is {number(fit.summary.entropy or 0)}.",
    )


def _boundary(fit: StatesFit) -> str:
    if fit.boundary.empty:
        return "No probability is estimated at 0 or 1."
    forms = {"initial": "starting in {1}", "transition": "moving from {0} to {1}", "answer": "{1} in {0}"}
    named = [forms[part].format(*map(quoted, rest)) for part, *rest in fit.boundary.index[:_MOST_NAMED]]
    n = len(fit.boundary)
    return (
        f"{count(n, 'probability is', 'probabilities are')} estimated at 0{', among them' * (n > _MOST_NAMED)}: "
        f"{'; '.join(named)}. Such an outcome is too rare to be seen in this study, not impossible"
        + (", and its interval allows for that." if fit.identified else ".")
    )


def changes_meaning(fit: StatesFit) -> list[str]:
    table = fit.invariance
    return [
        f"The states may not mean the same {'at each visit' if across == 'visit' else 'in each arm'} "
        f"({p_value(row['p'], named=True)})"
        + (
            ", though BIC prefers the model in which they do."
            if row["bic_change"] > 0
            else ", and BIC agrees."
        )
        for across, row in table[table["p"] < CHANGE_P].iterrows()
    ]


def invariance(analysis: StatesAnalysis) -> Block:
    fit = analysis.fit
    if not fit.identified:
        return Prose("The model is not identified, so this is not tested.")
    if (raw := fit.invariance).empty:
        return Prose("With one visit and no arms, there is nothing to compare.")
    shown = {
        "χ²": raw["lr"].map(lambda x: number(x, 1)),
        "df": raw["df"],
        "Correction": raw["correction"],
        "p": raw["p"].map(p_value),
        "Change in BIC": raw["bic_change"].map(lambda x: phrases.signed(x, 1)),
    }
    note = (
        "χ² is divided by the correction, which in a small study comes from simulations of the reported model. "
        "A rise in BIC favours the reported model."
    ) + " The visits are tested in 6 runs." * (len(fit.coding.visits) > 6)
    tested = " or between ".join(f"{across}s" for across in raw.index)
    weak = "only weak" if (raw["p"] < 0.05).any() else "no clear"
    caption = f"Likelihood-ratio tests against models in which the states' profiles differ ({sample(fit)})."
    return Section(
        [
            Prose(
                " ".join(changes_meaning(fit))
                or f"There is {weak} evidence that the states differ between {tested}."
            ),
            Table(raw, caption, pd.DataFrame(shown).rename(lambda x: f"{x}s").rename_axis("Between"), note),
        ]
    )
