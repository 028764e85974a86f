import json
import re

import nbformat
import numpy as np
import pandas as pd
import pytest

from symptomkit._util.resources import NOTEBOOKS
from symptomkit.report import states
from symptomkit.report.blocks import PLOTLY
from symptomkit.states import Scenario, simulate_trial
from symptomkit.study import Study

ITEMS = ["</script><b>x", "a$b$", "{{x}}", "pain <3 days", "=1+1", "Übelkeit"]
TRIAL = Scenario(
    initial=(0.5, 0.5),
    transition=((0.85, 0.15), (0.15, 0.85)),
    profiles=dict.fromkeys(ITEMS, (0.15, 0.75)),
    arm_effects={"placebo": 0.0, "<i>drug": 0.0},
    n_visits=4,
    dropout=0.1,
)
QUICK = {"n_states": 2, "family": "plain", "random_effect": "none", "robustness": False}
SOURCE = "\n".join(cell.source for cell in nbformat.read(NOTEBOOKS / "states.ipynb", 4).cells)
SECTIONS = re.findall(r"page.show\(states\.(\w+)\)", SOURCE)
RELEASED_SECTIONS = """findings attendance trends arms_compared models profiles transitions prevalence effects
intercept residuals classification invariance methods patient_files further_tables"""


def trial(n_patients=60, **changes):
    frame = simulate_trial(Scenario.of(TRIAL.model_dump() | changes), n_patients, 1)
    frame["sex"] = np.where(frame["patient"] % 4 < 2, "a$b$", "<b>x")
    return frame.assign(patient=frame["patient"].map("MRN{:04}".format), age=frame["patient"] % 40 + 30)


@pytest.fixture
def analyse(tmp_path):
    def analyse(frame, data=None, **keys):
        frame.to_csv(tmp_path / "visits.csv", index=False)
        columns = {"file": "visits.csv", "patient": "patient", "visit": "visit", "items": ITEMS}
        columns |= {key: key for key in ("died_after", "time") if key in frame}
        columns |= {"reverse": []} | (data or {})
        study = {"data": columns, "states": QUICK | keys}
        return states.ANALYSIS(Study.from_keys(study, tmp_path / "study.toml"))

    return analyse


def outputs(analysis):
    return [output for name in SECTIONS for output in getattr(states, name)(analysis).outputs()]


def text(block):
    return " ".join(output["data"]["text/plain"] for output in block.outputs())


def first_page(analysis):
    box, _ = states.findings(analysis).blocks
    return box.sentences


def numbers(sentence):
    return [float(found.replace("−", "-")) for found in re.findall(r"[+−]\d+\.?\d*", sentence)]


def uneven(frame):
    return frame.assign(time=frame["visit"] ** 2 * 7 + frame["age"] % 3)


STUDIES = {
    "no treatment": (trial, {}),
    "one state": (trial, {"n_states": 1, "treatment": "arm", "random_effect": "normal"}),
    "one visit": (lambda: trial(n_visits=1), {"treatment": "arm", "data": {"baseline": False}}),
    "one state, with deaths": (lambda: trial(death=(0.1, 0.2)), {"n_states": 1}),
    "by visit, with mass points": (trial, {"transitions": "by_visit", "random_effect": "discrete"}),
    "labelled visits": (lambda: trial().assign(visit=lambda f: "Week " + (f["visit"] - 1).astype(str)), {}),
    "an arm with no follow-up": (
        lambda: trial().query("arm == 'placebo' or visit == 1"),
        {"treatment": "arm", "subgroups": "sex"},
    ),
    "bootstraps": (trial, {"n_states": [1, 2], "bootstrap": 20, "bootstrap_test": 3, "treatment": "arm"}),
    "everything": (
        lambda: uneven(
            trial(death=(0.05, 0.2), profiles=dict.fromkeys(ITEMS, ((0.7, 0.2, 0.1), (0.1, 0.3, 0.6))))
        ),
        {"transitions": "continuous", "family": "domain", "random_effect": "normal", "treatment": "arm"}
        | {"covariates": "age", "initial_covariates": "age", "transition_covariates": "arm"}
        | {"subgroups": "sex"},
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_every_section_shows_with_text_as_text_and_no_identifier(analyse, name):
    make, keys = STUDIES[name]
    analysis = analyse(make(), **keys)
    shown = outputs(analysis) + states.patient(analysis, "MRN0002").outputs()
    assert "MRN" not in json.dumps(shown, allow_nan=False)
    figures = [output["data"][PLOTLY] for output in shown if PLOTLY in output["data"]]
    pages = "".join(output["data"].get("text/html", "") for output in shown)
    assert not re.search(r"</script>|<b>x|<i>drug|\bnan\b", pages + json.dumps(figures))
    assert "a$b$" not in json.dumps(figures)
    assert max(figure["layout"]["height"] for figure in figures) <= 850
    assert "heatmap" not in {trace["type"] for figure in figures for trace in figure["data"]}
    assert not re.search("fixed in advance|units of", pages)
    sentences = first_page(analysis)
    assert 1 <= len(sentences) <= 5 and not any(". " in sentence for sentence in sentences)


def test_the_sections_that_the_released_notebook_calls_remain():
    assert set(RELEASED_SECTIONS.split()) < set(SECTIONS)


def test_patients_are_counted_by_what_became_of_them(analyse):
    attended = {"stays": [1, 2, 3], "skips": [1, 3], "leaves": [1], "dies": [1], "skips and dies": [1]}
    rows = [(f"{kind} {k}", visit) for kind, visits in attended.items() for k in range(4) for visit in visits]
    frame = pd.DataFrame(rows, columns=["patient", "visit"])
    frame["died_after"] = frame["patient"].str[:-2].map({"dies": 1, "skips and dies": 2})
    frame[ITEMS] = np.random.default_rng(0).integers(2, size=(len(frame), len(ITEMS)))
    counts = states.attendance(analyse(frame, n_states=1, followed_to_end=True)).raw
    expected = {"completed": [20, 4, 8], "missed": [0, 4, 0], "withdrew": [0, 8, 4], "died": [0, 4, 8]}
    assert counts.to_dict("list") == expected


def test_page_one_leads_with_the_difference_in_the_data(analyse):
    frame = trial(300, arm_transitions={"<i>drug": ((0.97, 0.03), (0.6, 0.4))}, dropout=0)
    frame[ITEMS] *= 3
    data = {"levels": [0, 3], "visit_times": [0, 2, 4, 6], "time_unit": "weeks"}
    box, figure = states.findings(analyse(frame, data, treatment="arm")).blocks
    lead, by_states, time = box.sentences
    means = frame[ITEMS].sum(axis=1).groupby([frame["arm"], frame["visit"]]).mean().unstack()
    change = means[[2, 3, 4]].mean(axis=1) - means[1]
    assert "baseline (visit 1) in the total score (0 to 18)" in lead and "better on <i>drug" in lead
    assert numbers(lead)[0] == pytest.approx(change["<i>drug"] - change["placebo"], abs=0.051)
    assert "agrees" in by_states and not box.cautions
    # By the trapezoid rule, the true chains spend 3 and 4.84 of the 6 weeks there.
    _, lower, upper = numbers(time)
    assert "of 6 weeks" in time and lower < 1.84 < upper
    markers = [trace.y for trace in figure.figure.data if trace.mode == "markers"]
    np.testing.assert_allclose(markers, means.loc[["placebo", "<i>drug"]].astype(float), rtol=1e-6)


def test_deaths_come_first_and_withdrawal_has_its_tipping_point(analyse):
    frame = trial(300, arm_effects={"placebo": 0.0, "<i>drug": -0.7}, death=(0.05, 0.15))
    analysis = analyse(frame, treatment="arm", treatment_model="randomised", followed_to_end=False)
    deaths, lead, by_states, _, withdrawal = first_page(analysis)
    assert "had died" in deaths and "not clearly different" in deaths
    assert "those who died" in lead and "lower on <i>drug" in lead and "alive" in by_states
    worse_by = analysis.arms.tipping_point["worse_by"].iloc[0]
    said = re.search(r"would become unclear if .* score (\S+) symptoms worse", withdrawal)[1]
    assert float(said) == pytest.approx(worse_by, rel=0.05)


def test_with_no_baseline_page_one_says_so(analyse):
    lead = first_page(analyse(trial(), {"baseline": False}, treatment="arm"))[0]
    assert "no baseline" in lead and "over the 4 visits" in lead


def test_subgroups_find_an_effect_in_one_level_only(analyse):
    frame = trial(300)
    helped = (frame["sex"] == "a$b$") & (frame["arm"] != "placebo") & (frame["visit"] > 1)
    frame.loc[helped, ITEMS[:4]] = 0
    verdict, figure, table = states.subgroups(analyse(frame, treatment="arm", subgroups="sex")).blocks
    assert "differed by sex" in verdict.text
    found = table.raw.droplevel(["subgroup", "contrast"])
    assert found.loc["a$b$", "upper"] < 0 < found.loc["<b>x", "upper"]
    np.testing.assert_allclose(figure.figure.data[0].x[1:], found["estimate"])


def test_a_study_without_arms_has_no_sections_on_them(analyse):
    analysis = analyse(trial())
    for section in (states.arms_compared, states.states_by_arm, states.subgroups, states.withdrawal):
        assert [output["metadata"]["symptomkit"] for output in section(analysis).outputs()] == [
            {"notebook_only": True}
        ]


@pytest.mark.parametrize(
    "deaths", [{"death": (0.02, 0.35)}, {"death": (0.1, 0.1), "death_loading": 1.2, "variance": 1.5}]
)
def test_losing_the_sickest_does_not_read_as_recovery(analyse, deaths):
    frame = trial(800, transition=((0.97, 0.03), (0, 1)), dropout=0, **deaths)
    analysis = analyse(frame, random_effect="normal", family="domain")
    deaths, _, _, course, _ = first_page(analysis)
    plain, dead, first, last = map(int, re.findall(r"(\d+)% \(", deaths + course))
    seen = 100 * frame.groupby("patient")["died_after"].first().notna().mean()
    assert abs(plain - seen) <= 0.5 and abs(dead - seen) < 3
    assert "alive and in" in course and last < first

    trend = states.trends(analysis).blocks[1].text
    scores = frame.assign(score=frame[ITEMS].sum(axis=1)).pivot(index="patient", columns="visit")["score"]
    everyone, survivors = (table[[1, 4]].mean() for table in (scores, scores.dropna()))
    assert everyone[4] < everyone[1] and survivors[4] > survivors[1]
    assert re.findall(r"\d\.\d+", trend) == [f"{mean:.2f}" for mean in (*everyone, *survivors)]


def test_a_model_that_is_not_identified_prints_no_p_value_or_interval(analyse):
    analysis = analyse(trial(200, n_visits=2), {"items": ITEMS[:1]}, n_states=3)
    box = states.findings(analysis).blocks[0]
    assert "not identified" in box.cautions[0] and "Rely on none" in box.sentences[-1]
    pages = "".join(output["data"].get("text/html", "") for output in outputs(analysis)[1:])
    assert not re.search(r">p</th>|\bp\s(=|&lt;|&gt;)|[1-9] to \d+\)", pages)


def test_an_arm_of_one_patient_is_named_as_such(analyse):
    frame = trial(dropout=0)
    frame.loc[frame["patient"] == "MRN0001", "arm"] = "rare"
    analysis = analyse(frame, treatment="arm")
    lead, *others = first_page(analysis)
    assert "rare could not be compared with placebo" in lead and "rare" not in "".join(others)
    assert "not estimable" in json.dumps(outputs(analysis))


def test_a_failed_model_keeps_its_row_and_reason_but_names_no_patient(analyse):
    frame = uneven(trial())
    frame.loc[0, "time"] = np.nan
    table = states.models(analyse(frame, transitions=["constant", "continuous"])).blocks[-1]
    assert len(table.shown) == 2 and "B with 2 states: failed: The time column" in table.note
    assert "MRN" not in json.dumps(table.outputs())


def test_a_model_that_lacks_a_covariate_names_no_patient(analyse):
    frame = uneven(trial(dropout=0)).drop(index=1)  # only continuous time can do without a missed visit's
    frame["dose"] = np.arange(len(frame)) % 7
    analysis = analyse(frame, transitions=["by_visit", "continuous"], transition_covariates=["dose"])
    table = states.models(analysis).blocks[-1]
    assert "failed: The model needs 'dose'" in table.note and "MRN" not in json.dumps(table.outputs())


def test_names_rename_without_a_new_fit_and_wrong_ones_lose_nothing(analyse):
    analysis = analyse(trial(), names=["well", "ill"])
    assert analysis.fit.names == ("well", "ill") and "“well” and “ill”" in text(states.findings(analysis))
    too_many = analysis.options.model_copy(update={"names": ("a", "b", "c")})
    wrong = states.ANALYSIS(analysis.study.model_copy(update={"states": too_many}))
    assert wrong.comparison is analysis.comparison
    assert wrong.fit.names == wrong.comparison.best.names
    assert "must give 2 different names" in text(states.findings(wrong))


def test_the_check_on_normality_tells_a_normal_intercept_from_two_clumps(analyse):
    keys = {"n_states": 1, "random_effect": "normal"}
    flat = {"profiles": dict.fromkeys(ITEMS, (0.4, 0.4))}
    normal = analyse(trial(300, variance=1.0, **flat), **keys)
    assert "a normal intercept is reasonable" in text(states.intercept(normal))
    chance = int(re.search(r"has a chance of (\d+)%", text(states.intercept(normal)))[1])
    assert abs(chance - 73) <= 3  # expit(1)

    clumps = analyse(trial(300, transition=((1, 0), (0, 1))), **keys)
    assert "may not be normal" in text(states.intercept(clumps))


@pytest.mark.parametrize(
    "keys, phrase",
    [
        ({"random_effect": "normal"}, "even grid"),
        ({"transitions": "continuous"}, "continuous time"),
        ({"bootstrap": 20}, "20 resamples"),
        (
            {"treatment": "arm", "treatment_model": "randomised"},
            "adjusted for the score at baseline (visit 1)",
        ),
        ({"covariates": "age"}, "shifted by age"),
    ],
)
def test_the_methods_tell_only_what_was_done(analyse, keys, phrase):
    assert phrase in text(states.methods(analyse(trial(), **keys)))
    assert phrase not in text(states.methods(analyse(trial())))


def test_a_long_schedule_is_thinned_on_the_page_and_whole_in_the_workbook(analyse):
    analysis = analyse(trial(10, n_visits=200, dropout=0))
    table = states.prevalence(analysis).blocks[0]
    assert list(table.shown.index[[0, -3]]) == ["1", "200"] and len(table.shown) == 16
    assert len(table.raw) == 2 * (200 + 2)
    assert states.attendance(analysis).shown.shape[1] == 14
    trend, answers = states.trends(analysis).blocks[0].figure.data[-1].y, analysis.panel.responses
    assert len(trend) == 12
    assert trend[0] == pytest.approx(answers.query("visit <= 17").sum(axis=1).mean())


def test_each_patient_has_a_row_and_the_dead_have_no_later_state(analyse):
    frame = trial(death=(0.1, 0.3))
    by_patient, by_visit = (block.frame for block in states.patient_files(analyse(frame)).blocks)
    last = frame.groupby("patient")[["visit", "died_after"]].max()
    assert by_patient["next visit: died"].isna().to_dict() == last["died_after"].notna().to_dict()
    assert by_visit.reset_index().groupby("patient")["visit"].max().to_dict() == last["visit"].to_dict()
    np.testing.assert_allclose(by_visit.filter(like="probability").sum(axis=1), 1)
