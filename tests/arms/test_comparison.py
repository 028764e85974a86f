"""The comparison as a whole: what the state model adds, deaths, and what the data cannot give."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from state_studies import TWO_STATES, panel_of, varied
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import symptomkit as sk
from benchmarks.arms_real import real_trial
from benchmarks.arms_simulated import risks_of_death
from benchmarks.deaths import ANSWERS
from symptomkit.report.states import answer, phrases
from symptomkit.states.arms import state_differences

MODEL = {"treatment": "arm", "n_states": 2, "family": "plain", "random_effect": "none"}
TREATED = varied(TWO_STATES, arm_effects={"placebo": 0.0, "drug": -0.5}, arm_moves={"drug": -0.8})


def assert_within_error(table, truth):
    assert (np.abs(table["estimate"] - np.ravel(truth)) < 4 * table["se"] + 1e-9).all()


@pytest.mark.parametrize("treatment_model", ["change", "randomised"])
def test_each_arms_course_is_recovered(treatment_model):
    scenario = varied(TREATED, death=(0.02, 0.1), arm_deaths={"drug": -0.5}, dropout=0)
    panel = panel_of(scenario, 4000, visit_times=[0, 4, 8, 12], time_unit="weeks")
    arms = sk.compare_arms(panel, treatment_model=treatment_model, **MODEL)

    living, scores = [], []
    for given in (0, 1):
        moves = np.array(scenario.transition) * np.exp([0, -0.8 * given])
        step = moves / moves.sum(axis=1, keepdims=True) * expit(0.5 * given - logit([[0.02], [0.1]]))
        living.append([[0.6, 0.4] @ np.linalg.matrix_power(step, t) for t in range(4)])
        logits = logit(list(scenario.profiles.values()))
        scores.append([expit(logits - 0.5 * given * (t > 0)).sum(axis=0) for t in range(4)])
    alive = np.sum(living, axis=2)
    low, burden = np.array(living)[..., 0], (np.array(living) * scores).sum(axis=2) / alive
    assert_within_error(arms.low, low)
    lines = [trace.y for trace in sk.figures.low_state_plot(arms).data if trace.name in ("placebo", "drug")]
    np.testing.assert_allclose(np.ravel(lines), arms.low["estimate"])
    assert_within_error(arms.burden, burden)
    assert_within_error(arms.time_low_difference, np.diff(np.trapezoid(low, dx=4)))
    assert_within_error(arms.burden_difference, np.diff(burden[:, 1:].mean(axis=1)))
    for difference in (arms.death_difference, arms.kaplan_meier_difference):
        assert_within_error(difference, -np.diff(alive[:, -1]))
    assert arms.burden_difference["se"].item() < 0.08 and arms.duration == 12
    assert list(arms.fit.tests.index) == [("items", "arm"), ("move", "arm"), ("death", "arm")]


def test_a_tiny_trials_limits_are_possible_values():
    scenario, limits = varied(TREATED, death=(0.1, 0.2), dropout=0), []
    for seed in range(8):
        arms = sk.compare_arms(panel_of(scenario, 10, seed=seed), **MODEL)
        tables = [arms.low_difference, arms.death_difference, arms.kaplan_meier_difference]
        limits += [table[["lower", "upper"]] for table in (*tables, arms.time_low_difference / arms.duration)]
    assert pd.concat(limits).abs().max(axis=None) == 1


def test_an_arm_with_no_deaths_has_an_uncertain_risk():
    scenario = varied(TREATED, death=(0.15, 0.15), arm_deaths={"drug": -30}, dropout=0)
    arms = sk.compare_arms(panel_of(scenario, 30), **MODEL)
    (n, n_drug), (dead, dead_drug) = arms.withdrawal["patients"], arms.withdrawal["died"]
    assert dead and not dead_drug
    assert arms.kaplan_meier.loc["drug", "upper"].iloc[-1] == pytest.approx(
        proportion_confint(0, n_drug, method="beta")[1]
    )
    lower, upper = confint_proportions_2indep(0, n_drug, dead, n, method="agresti-caffo")
    found = arms.kaplan_meier_difference.iloc[0]
    assert found["estimate"] == pytest.approx(-dead / n)
    assert found["se"] == pytest.approx((upper - lower) / 2 / 1.959964)
    assert found["lower"] + found["upper"] == pytest.approx(lower + upper)


def test_those_with_no_later_score_are_not_counted_as_analysed():
    panel = panel_of(
        varied(TREATED, dropout=0), 60, edit=lambda f: f[(f["patient"] > 10) | (f["visit"] == 1)]
    )
    comparison = sk.compare_states(panel, **MODEL)
    arms = sk.compare_arms(panel, comparison=comparison)
    assert arms.withdrawal["analysed"].sum() == 50
    assert "the 50 of 60 patients" in phrases.analysed(arms)
    for given in (arms, None):
        assert {*sk.check_robustness(comparison, given).table.loc["score, mixed model", "patients"]} == {50}


def test_the_first_page_says_when_visits_are_left_out():
    panel = panel_of(TREATED, 60, edit=lambda f: f[(f["arm"] == "placebo") | (f["visit"] < 3)])
    assert "over 1 of the 3 later visits" in answer.score(sk.compare_arms(panel, **MODEL))


def test_a_tipping_point_is_possible_only_if_the_leavers_have_that_much_room():
    rows = []
    for dropout in (0.02, 0.04, 0.06, 0.08, 0.1, 0.15, 0.2, 0.3):
        panel = panel_of(varied(TREATED, dropout=dropout), 300)
        arms = sk.compare_arms(panel, **MODEL | {"n_states": 1})
        room = len(panel.scales) - arms.observed["estimate"].groupby("arm").last()
        rows.append(arms.tipping_point.join(room.rename("room")).dropna())
    points = pd.concat(rows).query("worse_by < 6")
    assert points["possible"].equals(points["worse_by"] < points["room"])
    assert {*points["possible"]} == {True, False}


def test_the_comparison_is_of_the_reported_fit():
    comparison = sk.compare_states(panel := panel_of(TREATED, 200), **MODEL)
    arms = sk.compare_arms(panel, comparison=comparison)
    assert arms.fit is comparison.best and arms.deaths is None and abs(arms.agreement["in_se"].item()) < 1
    pd.testing.assert_frame_equal(state_differences(arms.fit).burden, arms.burden_difference)
    assert "by the mixed model</p><table" in arms._repr_html_()
    counts = arms.withdrawal.loc["drug"]
    assert counts["completed"] == arms.observed.loc[("drug", 4), "patients"] == 100 - counts["withdrew"]


@pytest.mark.parametrize("keys", [{}, {"covariates": ["site", "arm:site"]}])
def test_an_imbalance_at_baseline_is_not_credited_to_the_treatment(keys):
    scenario = varied(TWO_STATES, arm_baselines={"drug": 1.0})
    panel = panel_of(scenario, 2000, edit=lambda frame: frame.assign(site=frame["patient"] // 2 % 2))
    arms = sk.compare_arms(panel, **MODEL, **keys)
    assert_within_error(arms.burden_difference, 0)
    assert np.ptp(arms.burden.xs(1, level="visit")["estimate"]) < 1e-9
    assert np.ptp(arms.observed.xs(1, level="visit")["estimate"]) > 0.5


def test_the_state_models_difference_is_in_the_units_of_the_score():
    totals, means = (sk.compare_arms(panel_of(TREATED, 100, scoring=s), **MODEL) for s in ("sum", "mean"))
    for name in ("burden_difference", "mixed_difference"):
        np.testing.assert_allclose(
            getattr(totals, name)["upper"], 6 * getattr(means, name)["upper"], rtol=1e-3
        )


@pytest.mark.parametrize(("n_visits", "keys"), [(1, {}), (3, {}), (3, {"n_states": 1})])
def test_with_no_baseline_the_treatment_acts_from_the_first_visit(n_visits, keys):
    panel = panel_of(varied(TREATED, baseline=False, n_visits=n_visits), 600, baseline=False)
    arms = sk.compare_arms(panel, **MODEL | keys)
    assert arms.adjustment == "none" and arms.burden_difference["upper"].item() < 0
    assert abs(arms.agreement["in_se"].item()) < 0.5
    assert arms.time_low_difference["estimate"].isna().item() == (n_visits == 1 or bool(keys))


@pytest.mark.parametrize(("patients", "last_visit", "reason"), [(1, 4, "one patient"), (12, 1, "no patient")])
def test_a_contrast_that_the_data_cannot_give_is_named(patients, last_visit, reason):
    def with_small_arm(frame):
        small = frame["patient"].isin(frame["patient"].unique()[:patients])
        return frame.assign(arm=frame["arm"].mask(small, "extra"))[~small | (frame["visit"] <= last_visit)]

    arms = sk.compare_arms(panel_of(varied(TREATED, dropout=0), 100, edit=with_small_arm), **MODEL)
    assert list(arms.not_estimable) == ["extra vs placebo"] and f"extra has {reason}" in repr(arms)
    for table in (arms.mixed_difference, arms.burden_difference, arms.time_low_difference, arms.fit.effects):
        assert table.loc["extra vs placebo", ["estimate", "lower", "p"]].isna().all()
        assert table.loc["drug vs placebo"].notna().all()
    assert arms.time_low.loc["extra"].isna().all()


def test_a_treatment_that_acts_on_the_items_alone_gives_no_difference_in_the_states():
    arms = sk.compare_arms(panel_of(TREATED, 100), acts_on="items", **MODEL)
    assert arms.time_low_difference.isna().all(axis=None) and arms.burden_difference.notna().all(axis=None)


@pytest.mark.parametrize("follow_up", ANSWERS)
def test_unequal_withdrawal_does_not_bias_the_risk_of_death(follow_up):
    risks = pd.Series(risks_of_death(follow_up, 0, n_patients=10_000)).astype(float)
    np.testing.assert_allclose(risks.filter(regex="control|active"), risks["true risk"], atol=0.03)


def test_deaths_in_a_real_trial_follow_kaplan_meier(shared_data):
    from statsmodels.duration.survfunc import SurvfuncRight

    panel, keys = real_trial("pbc")
    arms = sk.compare_arms(panel, **MODEL | keys | {"n_states": 3})
    patients = pd.read_csv(shared_data.parent / "real" / "pbcseq.csv").groupby("id").first()
    for arm, own in patients.groupby("trt"):
        curve = (
            SurvfuncRight(panel.followed_until[own.index], own["status"] == 2).summary().loc[:2922].iloc[-1]
        )
        found = arms.kaplan_meier.loc[(str(arm), 2922)]
        assert (1 - found["estimate"], found["se"]) == pytest.approx(
            (curve["Surv prob"], curve["Surv prob SE"])
        )
    pooled = arms.deaths["estimate"].groupby("visit").mean()
    np.testing.assert_allclose(pooled[[730, 1826, 2922]], [0.106, 0.288, 0.411], atol=0.03)
