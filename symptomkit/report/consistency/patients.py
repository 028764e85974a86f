"""The sections on the diaries and on each patient's score."""

import pandas as pd

from symptomkit._util.text import count, interval, listed, number, percent
from symptomkit.consistency.scores import REASONS
from symptomkit.figures.consistency import patients as figures
from symptomkit.report.blocks import Absent, Block, Caution, Figure, PatientTable, Prose, Section, Table
from symptomkit.report.consistency.analysis import ConsistencyAnalysis

_OVERLAP = (
    "Overlap needs no model: it is the ticks that two of a patient's episodes share, from 0 for as many as "
    "chance would give to 1 for as many as they could."
)


def diaries(analysis: ConsistencyAnalysis) -> Section:
    kept = analysis.diaries
    lengths, ticks = pd.Series(map(len, kept.signs)), kept.responses.sum(axis=1)
    text = (
        f"The checklist has {count(len(kept.symptoms), 'symptom')}. The diaries analysed hold a median of "
        f"{number(lengths.median(), 0)} episodes (range {lengths.min()} to {lengths.max():,}), with "
        f"{number(ticks.mean(), 1)} symptoms ticked in an average episode."
    )
    if empty := (ticks == 0).mean():
        text += f" {percent(empty)} of the episodes have no symptom."
    if missing := kept.responses.isna().sum(axis=None):
        text += f" The model skips {count(missing, 'missing answer')}."
    table = Table(kept.flow.rename(columns=str.capitalize), "Patients and episodes, kept and dropped.")
    return Section([Prose(text), table, *map(Caution, kept.notices)])


def extremes(analysis: ConsistencyAnalysis) -> Section:
    order = analysis.fit.ranked.index
    ends = {"most": order[0], "least": order[-1]} if len(order) > 1 else {}
    return Section(
        _matrix(analysis, patient, f", the {end} consistent patient") for end, patient in ends.items()
    )


def scores(analysis: ConsistencyAnalysis) -> Section:
    return Section([score_figure(analysis), score_table(analysis)])


def score_figure(analysis: ConsistencyAnalysis) -> Figure:
    fit = analysis.main
    name = "agreement score" if analysis.options.score == "agreement" else "paper's score"
    caption = f"The {name} of each of {count(len(fit.ranking), 'patient')}, with its 95% interval."
    return Figure(figures.consistency_scores(fit, analysis.aliases), caption)


def score_table(analysis: ConsistencyAnalysis) -> Table:
    fit = analysis.fit
    patients = fit.patients.sort_values(["rank", "consistency"]).rename(index=analysis.aliases.to_dict())
    shown = {
        "Episodes": patients["episodes"],
        "Score (95% interval)": _intervals(patients, "consistency", "lower", "upper"),
        "Rank (95% interval)": _intervals(patients, "rank", "rank_lower", "rank_upper"),
        **(
            {"Paper's score": patients["published"].map(number, digits=0)} if fit.score == "agreement" else {}
        ),
        "Overlap": patients["overlap"],
    }
    note = _OVERLAP + " The findings say why a patient has no rank." * patients["rank"].hasnans
    caption = f"Consistency of {count(len(patients), 'patient')}, the most consistent first."
    return Table(patients, caption, pd.DataFrame(shown).rename_axis("Patient"), note)


def comparability(analysis: ConsistencyAnalysis) -> Block:
    fit, ranked = analysis.fit, analysis.fit.ranked
    if len(ranked) < 3:
        return Absent("Too few patients are ranked to set their scores against anything.")
    rows = ({"consistency": "Agreement score"} if fit.score == "agreement" else {}) | {
        "published": "Paper's score"
    }
    columns = {"overlap": "Overlap", "tick_rate": "Tick rate", "episodes": "Length of the diary"}
    table = (
        ranked[[*rows, *columns]]
        .corr("spearman")
        .loc[[*rows], [*columns]]
        .rename(index=rows, columns=columns)
    )
    patients = count(len(ranked), "patient")
    return Section(
        [
            Table(table, f"Rank correlations of the scores with plain counts, in {patients}.", note=_OVERLAP),
            Figure(figures.overlap_plot(fit, analysis.aliases), f"Scores against overlap, for {patients}."),
            Figure(
                figures.tick_rate_plot(fit, analysis.aliases),
                f"Scores against the symptoms ticked, of {len(fit.diaries.symptoms)}, for {patients}.",
            ),
        ]
    )


def symptoms(analysis: ConsistencyAnalysis) -> Table:
    diaries, by_symptom = analysis.diaries, analysis.fit.symptoms.groupby(level="symptom", sort=False)
    table = pd.DataFrame(
        {
            "Episodes with it": by_symptom["ticked"].sum() / by_symptom["answered"].sum(),
            "Patients who ever tick it": by_symptom["ticked"].agg(lambda ticked: (ticked > 0).sum()),
            "Patients who can rely on it": by_symptom["reliable"].sum(),
        }
    ).rename_axis("Symptom")
    table = table.sort_values(["Patients who can rely on it", "Episodes with it"], ascending=False)
    n_episodes = (diaries.responses.sum(axis=1) > 0).sum()
    return Table(
        table,
        f"Symptoms in the {n_episodes:,} episodes with any, of {count(len(diaries.patients), 'patient')}.",
        table.assign(**{"Episodes with it": table["Episodes with it"].map(percent)}),
        "A patient can rely on a symptom when, among their episodes with any symptom, the exact 95% interval "
        "of its share is above one half.",
    )


def patient_files(analysis: ConsistencyAnalysis) -> Section:
    fit = analysis.fit
    each_score = "Each patient's score, rank and diagnostics, with the key to their name in this report."
    each_symptom = "How often each patient has each symptom, and whether they can rely on it."
    return Section(
        [
            PatientTable(fit.patients, "consistency-patients", each_score),
            PatientTable(fit.symptoms, "consistency-symptoms", each_symptom),
        ]
    )


def patient(analysis: ConsistencyAnalysis, patient: object) -> Section:
    fit = analysis.fit
    if patient not in fit.patients.index:
        return Section([Prose(f"{analysis.aliases[patient]} has too few episodes to be analysed.")])
    note = fit.patients["note"][patient]
    caption = "Each symptom's share of this patient's episodes with any symptom, and its exact 95% interval."
    return Section(
        [
            _matrix(analysis, patient, ""),
            Caution(f"Not ranked: {REASONS[note]}.") if note else None,
            None if note == "no tick" else Figure(figures.symptom_probabilities(fit, patient), caption),
        ]
    )


def _matrix(analysis: ConsistencyAnalysis, patient: object, role: str) -> Figure:
    fit = analysis.fit
    row, own = fit.patients.loc[patient], fit.symptoms.loc[patient]
    reliable = own[own["reliable"]].sort_values("probability", ascending=False)
    named = [f"{each.Index} ({each.ticked:,} of {each.answered:,})" for each in reliable.itertuples()]
    grey = ", and a grey one is missing" if fit.diaries.matrix(patient).isna().any(axis=None) else ""
    caption = (
        f"{analysis.aliases[patient]}{role}: {count(row['episodes'], 'episode')}, and a score of "
        f"{interval(row['consistency'], row['lower'], row['upper'], 0, name='95% interval')}. A dark cell "
        f"is a tick{grey}. "
        + (
            f"When they have any symptom, they can rely on {listed(named, 6)}."
            if named
            else "No symptom comes reliably."
        )
    )
    return Figure(figures.symptom_matrix(fit, patient), caption)


def _intervals(table: pd.DataFrame, *columns: str) -> pd.Series:
    rows = table[list(columns)].to_numpy(float, na_value=float("nan"))
    return pd.Series([interval(estimate, lower, upper, 0) for estimate, lower, upper in rows], table.index)
