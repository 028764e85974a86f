"""Who answered when, what they answered, and what the model says of each of them."""

import pandas as pd

from symptomkit._util.text import count, listed, number, percent
from symptomkit.data.options import TOTAL
from symptomkit.figures.states.names import patient_arms, score_name, visit_name, visit_word
from symptomkit.figures.states.study import patient_path
from symptomkit.report.blocks import Absent, Block, Figure, PatientTable, Prose, Section, Table
from symptomkit.report.states import course, phrases
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.states.results.facade import StatesFit
from symptomkit.states.results.observed import attendance_counts, score_grid


def attendance(analysis: StatesAnalysis) -> Table:
    fit = analysis.fit
    raw = attendance_counts(fit.panel, patient_arms(fit))
    some = phrases.at_some_visits(fit, raw.loc[:, raw.any()])
    sizes = raw.sum(axis=1).groupby(level="arm", observed=True).first()
    shown = pd.concat({f"{arm or 'All'} (n = {n:,})": some.xs(arm).T for arm, n in sizes.items()})
    shown = shown.rename_axis(["Arm" * bool(fit.coding.arms), ""])
    if not isinstance(fit.coding.visits[0], str):
        shown = pd.concat({visit_word(fit.coding).capitalize(): shown}, axis=1)
    ended = "" if fit.panel.followed_until is None else ", including those whose follow-up had ended"
    meanings = {
        "missed": "Missed: no answer then, but one later.",
        "withdrew": f"Withdrew: no answer then or later, and not known to have died by then{ended}.",
        "died": "Deaths are cumulative.",
    }
    notes = [text for status, text in meanings.items() if raw[status].any()]
    notes.append(_times(fit))
    caption = f"The {count(fit.n_patients, 'patient')} in the analysis, at each visit."
    return Table(raw, caption, shown, " ".join([*notes, phrases.visits_left_out(fit)]))


def _times(fit: StatesFit) -> str:
    """When the visits were, if that is known and their numbers do not say it."""
    panel = fit.panel
    if panel.visit_times is None or not panel.time_unit or visit_word(fit.coding) != "visit":
        return ""
    times = panel.visit_times.iloc[phrases.some_visits(fit)].dropna()
    later = listed((f"{time:,.4g}" for time in times.iloc[1:] - times.iloc[0]), len(times))
    first = visit_name(fit.coding, times.index[0])
    return f"The visits after {first} were {later} {panel.time_unit} later." if later else ""


def trends(analysis: StatesAnalysis) -> Block:
    fit = analysis.fit
    if fit.coding.arms and len(fit.coding.domains) == 1:
        return Absent("With one domain, its trend is the figure in the findings.")
    figure = None if course.opens_with_trends(fit) else course.trend_figure(fit)
    return Section([figure, None if fit.coding.arms else _leavers(fit)])


def _leavers(fit: StatesFit) -> Prose | None:
    """Set the trend of whoever answered against that of the same patients throughout."""
    scores = pd.DataFrame(score_grid(fit.panel, TOTAL)[:, [0, -1]])
    both = scores.dropna()
    if len(both) < 5 or len(both) > 0.95 * scores.count().iloc[0]:
        return None
    everyone, stayers = (
        " to ".join(number(mean, phrases.score_digits(fit)) for mean in table.mean())
        for table in (scores, both)
    )
    return Prose(
        f"A line may fall merely because the sickest have {'died or ' * fit.has_deaths}left. From "
        f"{visit_name(fit.coding, fit.coding.visits[0])} to {phrases.last_visit(fit)}, the mean "
        f"{score_name(fit.coding)} went from {everyone} among all who answered, and from {stayers} in the "
        f"{count(len(both), 'patient')} who answered at both."
    )


def patient_files(analysis: StatesAnalysis) -> Section:
    fit = analysis.fit
    prediction = fit.predict()
    by_visit = prediction.posterior.add_prefix("probability: ").assign(
        likeliest_path=prediction.path, answered=prediction.path.index.isin(fit.panel.responses.index)
    )
    last = prediction.path.groupby(level="patient", sort=False).last().rename("last_state")
    parts = [last, prediction.next_visit.add_prefix("next visit: ")]
    has_intercept = fit.options.random_effect != "none"
    if has_intercept:
        parts.insert(1, prediction.intercepts.rename(columns={"sd": "intercept_sd"}))
    return Section(
        [
            PatientTable(
                pd.concat(parts, axis=1),
                "states-patients",
                f"A row for each patient gives their last state{', their own level' * has_intercept} and the "
                "outlook for their next visit.",
            ),
            PatientTable(
                by_visit,
                "states-visits",
                "A row for each patient and visit gives each state's probability and the likeliest path.",
            ),
        ]
    )


def patient(analysis: StatesAnalysis, patient: object) -> Section:
    fit = analysis.fit
    figure, prediction = patient_path(fit, patient), fit.predict()
    n_completed, visits = len(fit.panel.responses.xs(patient)), count(len(fit.coding.visits), "visit")
    caption = (
        f"{analysis.aliases[patient]}, who completed {n_completed} of {visits}. "
        "The dots are the likeliest path, and are hollow where the visit was missed."
    )
    sentences = []
    if fit.options.random_effect != "none":
        level, sd = prediction.intercepts.loc[patient]
        sentences.append(
            f"This patient's own level is {number(level)} logits from the average (SD {number(sd)})."
        )
    if fit.panel.died_after is not None and patient in fit.panel.died_after.index:
        sentences.append(f"They died after {visit_name(fit.coding, fit.panel.died_after[patient])}.")
    elif patient in prediction.next_visit.index:
        outlook = prediction.next_visit.loc[patient].items()
        sentences.append(f"At a next visit: {'; '.join(f'{state}, {percent(p)}' for state, p in outlook)}.")
    return Section([Figure(figure, caption), Prose(" ".join(sentences)) if sentences else None])
