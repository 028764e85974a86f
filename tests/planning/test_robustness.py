import numpy as np
import pandas as pd
import pytest
from state_studies import TWO_STATES, panel_of, varied

import symptomkit as sk
from symptomkit.report import robustness as section
from symptomkit.report.states import ANALYSIS
from symptomkit.states import robustness, simulate_trial
from symptomkit.states.robustness import completers

INTERVAL = ["estimate", "lower", "upper"]
GRADED = varied(
    TWO_STATES,
    initial=(0.3, 0.35, 0.35),
    transition=((0.8, 0.1, 0.1), (0.2, 0.7, 0.1), (0.2, 0.1, 0.7)),
    profiles={
        f"item{j}": [
            (0.7, 0.2, 0.07, 0.03),
            *np.roll([(0.05, 0.15, 0.3, 0.5), (0.5, 0.3, 0.15, 0.05)], j // 3, 0),
        ]
        for j in range(6)
    },
    variance=0.2,
    arm_effects={"placebo": 0.0, "drug": -0.4},
)
MODEL = {"treatment": "arm", "n_states": 2, "family": "domain", "random_effect": "normal"}


def check(panel, **keys):
    comparison = sk.compare_states(panel, **keys)
    arms = sk.compare_arms(panel, comparison=comparison) if "treatment" in keys else None
    return sk.check_robustness(comparison, arms)


def reasons(result):
    return dict(zip(result.left_out["variant"], result.left_out["reason"], strict=True))


@pytest.fixture(scope="module")
def graded():
    return check(panel_of(GRADED, 150, cut=2), **MODEL)


def stayed(frame):
    return frame[frame.groupby("patient")["visit"].transform("max") == 4]


@pytest.mark.parametrize(
    ("variant", "data", "model"),
    [
        ("as reported", {}, {}),
        ("cut one level lower", {"cut": 1}, {}),
        ("cut one level higher", {"cut": 3}, {}),
        ("one state more", {}, {"n_states": 3}),
        ("without the intercept", {}, {"random_effect": "none"}),
        ("completers only", {"edit": stayed}, {}),
    ],
)
def test_a_variant_is_what_the_changed_study_would_report(graded, variant, data, model):
    panel, keys = panel_of(GRADED, 150, **{"cut": 2} | data), MODEL | model
    arms = sk.compare_arms(panel, **keys)
    expected = {"score, state model": arms.burden_difference, "time low": arms.time_low_difference}
    expected |= {} if model else {"score, mixed model": arms.mixed_difference}
    found = graded.table.xs(("drug vs placebo", variant), level=("term", "variant"))
    assert set(found.index) == set(expected)
    for finding, n in found["patients"].items():
        assert n == (arms.mixed_difference["patients"].item() if "mixed" in finding else len(panel.patients))
    for finding, table in expected.items():
        assert found.loc[finding, INTERVAL].tolist() == pytest.approx(
            table.iloc[0][INTERVAL].tolist(), abs=2e-3
        )


def test_one_state_serves_the_score_but_not_the_time_low(graded):
    assert graded.left_out[["finding", "variant"]].to_numpy().tolist() == [["time low", "one state fewer"]]
    assert graded.table.loc[("score, state model", "drug vs placebo", "one state fewer"), "n_states"] == 1


def test_a_null_trial_is_told_that_no_interval_excludes_zero():
    comparison = sk.compare_states(panel_of(TWO_STATES, 100), **MODEL | {"random_effect": "none"})
    result = sk.check_robustness(comparison)
    assert (result.table["lower"] < 0).all() and (result.table["upper"] > 0).all()
    assert section.conclusion(result).startswith("No interval excludes zero")


def test_a_very_large_study_repeats_its_state_models_on_a_sample(monkeypatch):
    monkeypatch.setattr(robustness, "_SAMPLE", 100)
    result = check(panel_of(varied(TWO_STATES, dropout=0), 300), **MODEL | {"random_effect": "none"})
    patients = result.table["patients"].groupby("finding").max()
    assert result.n_sampled == 100 and list(patients) == [300, 100, 100]


def test_without_a_treatment_the_change_and_the_covariates_are_repeated():
    panel = panel_of(varied(TWO_STATES, initial=(0.1, 0.9)), 200)
    keys = {"n_states": 2, "family": "plain", "covariates": "arm"}
    result = check(panel, **keys, random_effect="none")
    with_intercept = sk.fit_states(panel, **keys, random_effect="normal")
    found = result.table.xs("with the intercept", level="variant")["estimate"]
    low = with_intercept.prevalence.iloc[:, 0]
    expected = [low.iloc[-1] - low.iloc[0], with_intercept.effects["estimate"].item()]
    assert found.tolist() == pytest.approx(expected, abs=2e-3)
    assert "without the intercept" not in result.table.index.unique("variant")
    assert reasons(result)["cut one level lower"] == "the study sets no cut"
    assert section.conclusion(result).startswith("The conclusions hold")


def test_those_followed_until_death_are_completers():
    rows = {"stayed": (1, 2, 3), "returned": (1, 3), "left": (1, 2), "ill": (1, 2), "ill, left": (1,)}
    frame = pd.DataFrame(
        [(name, v) for name, visits in rows.items() for v in visits], columns=["id", "visit"]
    )
    frame = frame.assign(
        pain=np.arange(len(frame)) % 2, last=np.where(frame["id"].str.contains("ill"), 2, np.nan)
    )
    panel = sk.Panel.from_frame(frame, patient="id", visit="visit", items=["pain"], died_after="last")
    assert set(completers(panel)) == {"stayed", "returned", "ill"}


def test_variants_that_do_not_apply_or_fail_say_why():
    one_item = varied(
        TWO_STATES, profiles={"pain": (0.05, 0.95)}, domains={}, n_visits=3, dropout=0, item_missing=0
    )
    result = check(panel_of(one_item, 300, cut=1), n_states=2, family="plain", random_effect="none")
    assert reasons(result).items() >= {
        ("cut one level higher", "the scale has no room for it"),
        ("one state more", "the model is not identified"),
        ("completers only", "every patient completed"),
    }


def analysis_of(folder, frame, **states):
    frame.to_csv(folder / "data.csv", index=False)
    keys = {"data": {"file": "data.csv", **TWO_STATES.data_keys}, "states": states}
    return ANALYSIS(sk.Study.from_keys(keys, folder / "study.toml"))


def text_of(block):
    return " ".join(output["data"]["text/plain"] for output in block.outputs())


def test_an_effect_seen_only_in_those_who_left_is_reported_as_fragile(tmp_path):
    frame = simulate_trial(varied(TWO_STATES, dropout=0.3), 800, 0)
    leaving = (frame["arm"] == "drug") & (frame["visit"] > 1) & ~frame.index.isin(stayed(frame).index)
    frame.loc[leaving, list(TWO_STATES.profiles)] = 1
    frame["arm"] = frame["arm"].replace("drug", "<b>a$b$")
    analysis = analysis_of(tmp_path, frame, **MODEL | {"random_effect": "none"})
    [caution] = section.cautions(analysis)
    assert caution.startswith("Not every conclusion holds") and "completers only" in caution
    sentence, figure, *_ = section.robustness(analysis).outputs()
    assert "&lt;b&gt;a$b$" in sentence["data"]["text/html"] and "<b>a" not in str(figure)


@pytest.mark.parametrize(
    ("states", "said"), [({"robustness": False}, "turns this check off"), ({"n_states": 1}, "No finding")]
)
def test_the_section_says_when_there_is_nothing_to_show(tmp_path, states, said):
    analysis = analysis_of(tmp_path, simulate_trial(TWO_STATES, 40), **states)
    assert said in text_of(section.robustness(analysis))
    assert section.cautions(analysis) == []
