"""What users do with a fit, and what they are told when something is wrong."""

from dataclasses import replace
from functools import partial
from inspect import signature
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from state_studies import TWO_STATES, panel_of, varied

import symptomkit as sk
from symptomkit._util.parallel import watch
from symptomkit.states import Scenario, StatesOptions, check_study, simulate_trial
from symptomkit.states.engine.em import Stop
from symptomkit.states.engine.problem import Problem
from symptomkit.states.example import PAPER_TRIAL
from symptomkit.states.inference.identification import could_be_identified
from symptomkit.states.model.coding import learn
from symptomkit.states.model.options import ModelOptions
from symptomkit.states.results.naming import name_states
from symptomkit.states.search import optima as search
from symptomkit.states.search.neighbours import nests

TREATED = {"treatment": "arm", "control": "placebo"}


def with_age(frame):
    return frame.assign(age=40 + frame["patient"] * 7 % 37)


def kinds(fit):
    return {notice.kind for notice in fit.notices}


@pytest.fixture(scope="module")
def panel():
    return panel_of(varied(TWO_STATES, variance=0.7), 150, edit=with_age)


def test_units_and_order_change_nothing():
    frame = with_age(simulate_trial(PAPER_TRIAL, 100, 3))
    keys = {
        "family": "domain",
        "random_effect": "normal",
        "covariates": ["age"],
        "initial_covariates": ["age"],
    }
    fit = sk.fit_states(sk.Panel.from_frame(frame, **PAPER_TRIAL.data_keys), 3, **keys)
    other = frame.assign(age=frame["age"] * 365.25, patient=frame["patient"] * 37 % 101).sample(
        frac=1, random_state=0
    )
    items = {domain: items[::-1] for domain, items in reversed(PAPER_TRIAL.domains.items())}
    refit = sk.fit_states(
        sk.Panel.from_frame(other, **PAPER_TRIAL.data_keys | {"items": items}), 3, seed=5, **keys
    )
    assert refit.loglik == pytest.approx(fit.loglik, abs=1e-5)
    assert refit.names == fit.names
    np.testing.assert_allclose(refit.transition, fit.transition, atol=1e-4)
    np.testing.assert_allclose(refit.profiles.loc[fit.profiles.index], fit.profiles, atol=1e-4)
    np.testing.assert_allclose(refit.effects.iloc[:, :4] * 365.25, fit.effects.iloc[:, :4], rtol=1e-3)


def test_a_missed_visit_is_a_step_whether_or_not_it_has_a_row():
    frame = simulate_trial(TWO_STATES, 100)
    missed = (frame["visit"] == 2) & (frame["patient"] % 3 == 0)
    blank = frame.assign(**{item: frame[item].mask(missed) for item in TWO_STATES.profiles})
    fits = [sk.fit_states(sk.Panel.from_frame(f, **TWO_STATES.data_keys), 2) for f in (blank, frame[~missed])]
    pd.testing.assert_frame_equal(fits[0].posterior, fits[1].posterior)
    assert (3, 2) in fits[1].posterior.index


def test_the_same_seed_gives_the_same_numbers_on_one_core_and_two(panel):
    tables = []
    for n_jobs in (1, 2):
        with joblib.parallel_config(n_jobs=n_jobs):
            tables.append(sk.compare_states(panel, n_states=[2, 3], **TREATED).table)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_comparison_keeps_the_treatment_and_nested_models_in_order(panel):
    comparison = sk.compare_states(panel, n_states=[1, 2, 3], **TREATED)
    pairs = [
        (a, b) for a in comparison.fits for b in comparison.fits if a is not b and nests(a.model, b.model)
    ]
    assert len(pairs) > 30
    assert all(richer.loglik >= simpler.loglik - 1e-5 for richer, simpler in pairs)
    table = comparison.table
    assert not table.loc[table["bic"].idxmin(), "treatment"]
    assert comparison.best.options.treatment == "arm" and comparison.best.n_states == 2
    assert "stays in the model" in comparison.rule
    assert table.loc[table["chosen"], "bic"].item() == comparison.best.bic


def test_a_model_that_fails_stays_in_the_table():
    labels = {1: "screening", 2: "early", 3: "late", 4: "exit"}
    panel = panel_of(
        TWO_STATES, 60, edit=lambda f: f.assign(visit=f["visit"].map(labels)), visits=list(labels.values())
    )
    keys = {"n_states": 2, "family": "plain", "random_effect": "none"}
    table = sk.compare_states(panel, transitions=["constant", "continuous"], **keys).table
    assert list(table["chosen"]) == [True, False]
    assert "needs the time of each visit" in table["note"][1]
    with pytest.raises(sk.InputError, match="needs the time"):
        sk.compare_states(panel, transitions="continuous", **keys)


def test_uneven_visits_are_compared_unasked():
    scenario = varied(TWO_STATES, transition=((0.97, 0.03), (0.05, 0.95)), n_visits=25, dropout=0)
    panel = panel_of(scenario, 300, edit=lambda frame: frame[frame["visit"].isin([1, 2, 3, 13, 25])])
    comparison = sk.compare_states(panel, n_states=2, family="plain", random_effect="none")
    assert list(comparison.table["transitions"]) == ["constant", "continuous", "by_visit"]
    assert comparison.best.options.transitions == "continuous" and "uses continuous time" in comparison.rule
    rates = comparison.best.intervals("rates").iloc[1:3]
    assert (np.abs(rates["estimate"] + np.log(0.92) * np.array([3, 5]) / 8) < 4 * rates["se"]).all()
    assert comparison.best.estimate("time_in_state").sum() == pytest.approx(24)


def test_prediction_for_new_patients(panel):
    fit = sk.fit_states(panel, 2, random_effect="normal", covariates=["age"], acts_on="items", **TREATED)
    frame = with_age(simulate_trial(varied(TWO_STATES, variance=0.7), 150))
    some = sk.Panel.from_frame(frame[frame["patient"].isin([2, 4])], **TWO_STATES.data_keys)
    new, own = fit.predict(some), fit.predict()
    np.testing.assert_allclose(new.posterior, own.posterior.loc[[2, 4]], atol=1e-4)
    np.testing.assert_allclose(new.intercepts, own.intercepts.loc[[2, 4]], atol=1e-3)
    np.testing.assert_allclose(
        own.next_visit, own.posterior.groupby("patient").last() @ fit.transition, atol=1e-9
    )
    first_visits = sk.Panel.from_frame(frame[frame["visit"] == 1], **TWO_STATES.data_keys)
    assert len(fit.predict(first_visits).next_visit) == 150
    assert (own.path.cat.codes + 1 == panel.covariates["state"].reindex(own.path.index)).mean() > 0.85


def test_a_fit_saved_in_format_1_still_opens():
    fit = sk.load_states(Path(__file__).with_name("fit_format_1.json"))
    expected = pd.read_csv(Path(__file__).with_name("fit_format_1.csv"))
    found = pd.concat([fit.intervals("prevalence"), fit.intervals("profiles"), fit.effects.iloc[:, :4]])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_names_follow_the_profiles_and_can_be_changed(panel):
    profiles = pd.DataFrame([[0.1, 0.15, 0.7, 0.8], [0.1, 0.8, 0.2, 0.7]], ["worry", "pain"])
    assert name_states(profiles, {"emotional": ("worry",), "physical": ("pain",)}) == [
        "low in all domains",
        "mainly physical",
        "mainly emotional",
        "high in all domains",
    ]
    fit = sk.fit_states(panel, 2)
    assert list(fit.rename({fit.names[1]: "<b>ill"}).posterior) == [fit.names[0], "<b>ill"]
    assert "<b>" not in fit.rename(["well", "<b>ill"])._repr_html_()
    for names in (["one"], ["same", "same"], ["a", "b", "c"]):
        with pytest.raises(sk.InputError, match="2 different names"):
            fit.rename(names)


def test_a_model_that_is_not_identified_says_so_and_has_no_p_values():
    scenario = varied(TWO_STATES, profiles={"ache": (0.2, 0.8)}, domains={}, n_visits=2, item_missing=0)
    for keys in ({}, TREATED):
        fit = sk.fit_states(panel_of(scenario, 300), 3, **keys)
        assert not fit.identified and "not identified" in repr(fit)
        assert fit.effects["p"].isna().all() and fit.tests["wald_p"].isna().all()
        assert fit.intervals("transition")["lower"].isna().all()


def test_three_classes_of_four_items_are_not_identified_though_the_count_allows_them():
    profiles = {"a": (0.1, 0.8, 0.9), "b": (0.2, 0.7, 0.8), "c": (0.1, 0.2, 0.9), "d": (0.15, 0.3, 0.8)}
    scenario = varied(
        TWO_STATES,
        initial=(0.4, 0.3, 0.3),
        transition=np.eye(3).tolist(),
        profiles=profiles,
        domains={},
        n_visits=1,
    )
    fit = sk.fit_states(panel_of(scenario, 5000), 3)
    assert fit.n_params == 14 and not fit.identified


def test_aliasing_separation_and_useless_items_are_named():
    def spoiled(frame):
        frame = with_age(frame).assign(months=lambda f: 12 * f["age"], spared=frame["patient"] <= 5, item4=0)
        frame["item5"] = (frame["patient"] == 9).astype(int)
        frame.loc[frame["spared"], list(TWO_STATES.profiles)] = 0
        return frame

    fit = sk.fit_states(panel_of(TWO_STATES, 100, edit=spoiled), 2, covariates=["age", "months", "spared"])
    text = {notice.kind: notice.text for notice in fit.notices}
    assert "months" in text["aliased"] and "spared" in text["separation"]
    assert "item4" in text["constant"] and "item5" in text["floor"]
    assert list(fit.effects["p"].isna().sort_index()) == [False, True, True]
    assert fit.n_params == 3 + 2 * 5 + 2


def test_a_move_that_one_arm_never_makes_is_marked_and_finite():
    sharp = {f"item{j}": (0.02, 0.98) for j in range(6)}
    scenario = varied(TWO_STATES, profiles=sharp, arm_transitions={"drug": ((1, 0), (0.3, 0.7))})
    fit = sk.fit_states(panel_of(scenario, 150), 2, transition_covariates=["arm"])
    slopes = fit.chain_effects.xs("arm[placebo]", level="term")
    assert list(slopes["sparse"]) == [True, False] and "sparse" in kinds(fit)
    assert 1 < slopes["estimate"].iloc[0] < 6 and slopes["se"].max() < 2


def test_twin_empty_and_unvisited_states_are_named(panel):
    def late_outliers(frame):
        frame["rare0"] = frame["rare1"] = frame["rare2"] = (
            (frame["visit"] == 4) & (frame["patient"] < 25)
        ) * 1
        return frame

    items = [*TWO_STATES.profiles, "rare0", "rare1", "rare2"]
    assert "unvisited row" in kinds(
        sk.fit_states(panel_of(TWO_STATES, 100, edit=late_outliers, items=items), 3)
    )
    certain = varied(TWO_STATES, profiles={f"item{j}": (0, 1) for j in range(6)})
    assert kinds(sk.fit_states(panel_of(certain, 40), 3)) & {"twin states", "empty state"}


def test_states_that_a_shared_shift_cancels_are_passed_over():
    """Half of the well fall ill after baseline, while every item drops by enough to hide it."""
    scenario = varied(TWO_STATES, initial=(0.8, 0.2), transition=((0.5, 0.5), (0.3, 0.7)), common_change=-1.5)
    keys = {"family": "domain", "random_effect": "none", **TREATED}
    comparison = sk.compare_states(panel_of(scenario, 300), n_states=[1, 2], **keys)
    assert comparison.table["bic"].idxmin() == 1 and comparison.best.n_states == 1
    assert "cancel" in comparison.table["note"][1] and "passed over (states that cancel" in comparison.rule
    assert "cancelling" in kinds(comparison.fits[1])
    assert (
        sk.compare_states(
            panel_of(varied(scenario, common_change=0.3), 300), n_states=[1, 2], **keys
        ).best.n_states
        == 2
    )


def test_no_degenerate_model_is_chosen_when_a_treated_visit_is_taken_for_baseline(shared_data):
    wide = pd.read_csv(shared_data.parent / "real" / "licorice.csv")
    times = ["pacu30min", "pacu90min", "postOp4hour", "pod1am"]
    rows = [
        wide[["treat"]].assign(visit=k, cough=wide[f"{t}_cough"], pain=wide[f"{t}_throatPain"])
        for k, t in enumerate(times)
    ]
    panel = sk.Panel.from_frame(
        pd.concat(rows).reset_index(), patient="index", visit="visit", items=["cough", "pain"]
    )
    keys = {"family": "domain", "random_effect": "normal", "treatment": "treat", "starts": 8}
    table = sk.compare_states(panel, n_states=[1, 2, 3], **keys).table
    assert list(table["note"]) == ["", "states that cancel the shared change", "twin states"]
    assert table["chosen"][0] and table["bic"].idxmax() == 0


def test_many_visits_with_deaths_do_not_make_transitions_by_visit_look_unidentified():
    profiles = {f"item {j}": (0.1 + 0.8 * (np.arange(5) > j)).tolist() for j in range(4)}
    chain = {"initial": [0.2] * 5, "transition": (0.05 + 0.75 * np.eye(5)).tolist(), "death": [0.04] * 5}
    panel = panel_of(Scenario.of({"profiles": profiles, "n_visits": 12, **chain}), 300)
    options = ModelOptions.of({"n_states": 5, "transitions": "by_visit"})
    coding, data = learn(panel, options)
    assert could_be_identified(Problem.of(coding.model(options), data))


def test_one_patient_in_an_arm_among_thousands_does_not_make_a_model_look_unidentified():
    frame = simulate_trial(TWO_STATES, 3000, 1)
    frame["arm"] = np.where(frame["patient"] == frame["patient"].value_counts().idxmax(), "rare", "placebo")
    options = ModelOptions.of({"n_states": 2, "family": "domain", **TREATED})
    coding, data = learn(sk.Panel.from_frame(frame, **TWO_STATES.data_keys), options)
    assert could_be_identified(Problem.of(coding.model(options), data))


def test_a_rare_level_does_not_make_a_model_look_unidentified():
    profiles = {"cough": ((0.9, 0.09, 0.01),), "pain": ((0.8, *[0.045] * 4, *[0.004] * 5),)}
    scenario = varied(TWO_STATES, initial=(1,), transition=((1,),), profiles=profiles, domains={})
    assert sk.fit_states(panel_of(scenario, 250), 1, family="domain").identified


def test_running_out_of_iterations_is_reported(panel, monkeypatch):
    monkeypatch.setattr(search, "SEARCH", Stop(1e-3, 3))
    monkeypatch.setattr(search, "_FINISH", Stop(1e-9, 3))
    fit = sk.fit_states(panel, 3, starts=1)
    assert not fit.converged and "not converged" in kinds(fit)


def test_a_missing_covariate_is_refused_or_its_patients_are_counted():
    panel = panel_of(
        TWO_STATES, 60, edit=lambda f: with_age(f).assign(age=lambda f: f["age"].mask(f["patient"] < 4))
    )
    with pytest.raises(sk.InputError, match=r"'age'.*3 patients.*drop_incomplete"):
        sk.fit_states(panel, 2, covariates=["age"])
    fit = sk.fit_states(panel, 2, covariates=["age"], drop_incomplete=True)
    assert (fit.n_patients, fit.n_left_out) == (57, 3) and "left out" in kinds(fit)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"famly": "plain"}, "Did you mean 'family'"),
        ({"family": "domains"}, "family cannot be 'domains'"),
        ({"covariates": ["agee"]}, "Did you mean 'age'"),
        ({"covariates": ["__import__('os')"]}, "__import__"),
        ({"treatment": "arm", "control": "plcebo"}, "Did you mean 'placebo'"),
        ({"treatment": "state"}, "one value a patient"),
        ({"control": "placebo"}, "`treatment`"),
        ({"family": "domain", "attributes": {"odd": ["item9"]}}, "not an item"),
    ],
)
def test_mistakes_get_plain_messages(panel, keys, message):
    with pytest.raises(sk.InputError, match=message):
        sk.fit_states(panel, 2, **keys)


def test_attributes_generalise_domains(panel):
    by_domain = sk.fit_states(panel, 2, family="domain")
    recoded = {
        "any": list(TWO_STATES.profiles),
        "mind": {"item3": 5.0, "item4": 5.0, "item5": 5.0},
        "body": ["item0", "item1", "item2"],
    }
    by_attribute = sk.fit_states(panel, 2, family="domain", attributes=recoded)
    assert (by_attribute.loglik, by_attribute.n_params) == pytest.approx(
        (by_domain.loglik, by_domain.n_params)
    )
    each_item = sk.fit_states(
        panel, 2, family="domain", attributes={item: [item] for item in TWO_STATES.profiles}
    )
    assert each_item.loglik == pytest.approx(sk.fit_states(panel, 2).loglik)


def test_a_column_of_deaths_with_none_inside_the_schedule_changes_nothing():
    def one_late_death(frame):
        completer = frame.loc[frame["visit"] == 4, "patient"].iloc[0]
        return frame.assign(last=np.where(frame["patient"] == completer, 4, np.nan))

    fit = sk.fit_states(panel_of(TWO_STATES, 60, edit=one_late_death, died_after="last"), 2)
    assert not fit.has_deaths
    assert fit.loglik == sk.fit_states(panel_of(TWO_STATES, 60), 2).loglik


def test_new_patients_survival_counts_without_a_column_of_deaths():
    panel = panel_of(varied(TWO_STATES, death=(0.02, 0.4)), 200)
    fit, frame = sk.fit_states(panel, 2), simulate_trial(varied(TWO_STATES, death=(0.02, 0.4)), 200)
    living = sk.Panel.from_frame(frame[frame["died_after"].isna()], **TWO_STATES.data_keys)
    np.testing.assert_allclose(fit.predict(living).posterior, fit.posterior.loc[living.patients], atol=1e-9)


def test_a_covariate_in_another_case_reaches_the_transitions_by_group(panel):
    fit = sk.fit_states(panel, 2, transition_covariates="ARM")
    assert set(fit.estimate("transition_by_arm").index.unique("ARM")) == {"placebo", "drug"}


def test_the_shares_of_mass_points_have_intervals_within_0_and_1(panel):
    table = sk.fit_states(panel, 1, random_effect="discrete", n_points=4, starts=4).intervals("mass_points")
    shares = table.xs("share", level="term")
    assert (shares["estimate"] < 1.96 * shares["se"]).any()
    assert (shares["lower"] >= 0).all() and (shares["upper"] <= 1).all()


def test_a_count_of_starts_from_numpy_is_saved(panel, tmp_path):
    fit = sk.fit_states(panel, 1)
    replace(fit, optimum=replace(fit.optimum, n_reached=np.int64(2))).save(tmp_path / "fit.json")
    assert sk.load_states(tmp_path / "fit.json").optimum.n_reached == 2


def test_printing_starts_no_refit_and_no_bootstrap(panel):
    comparison = sk.compare_states(
        panel, n_states=[1, 2], family="plain", random_effect="none", covariates="age", bootstrap=20
    )
    labels = set()
    with watch(lambda label, done, total: labels.add(label)):
        repr((comparison, comparison.best, comparison.fits))
    assert labels <= {"Standard errors"} and len(comparison.best.uncertainty.replicates) == 20


def test_a_table_in_place_of_a_panel_gets_a_plain_message(panel):
    frame, fit = simulate_trial(TWO_STATES, 10), sk.fit_states(panel, 1)
    for call in (partial(sk.fit_states, n_states=2), sk.compare_states, fit.predict):
        with pytest.raises(sk.InputError, match="from_frame"):
            call(frame)
    for call in (sk.check_robustness, sk.plan_trial):
        with pytest.raises(sk.InputError, match="not from a DataFrame"):
            call(frame)
    assert fit.rename("everyone").names == ("everyone",)
    assert (
        "treatment" in signature(sk.fit_states).parameters and "bootstrap_test" in sk.compare_states.__doc__
    )


def test_a_states_score_is_the_mean_of_its_patients_in_the_instruments_units():
    sharp = {f"item{j}": ((0.9, 0.1, 0), (0, 0.2, 0.8)) for j in range(6)}

    panel = panel_of(
        varied(TWO_STATES, profiles=sharp, values=dict.fromkeys(sharp, (1, 2, 9)), item_missing=0), 100
    )
    fit, observed = sk.fit_states(panel, 2), panel.scores.groupby(panel.covariates["state"]).mean()
    np.testing.assert_allclose(fit.estimate("scores"), observed.T, atol=0.01)
    np.testing.assert_allclose(6 + 8 * fit.profiles.sum(), observed["total"], atol=0.01)
    assert Scenario.from_fit(fit).levels["item0"] == [1, 2, 9]
    total = fit.intervals("scores").loc["total"]
    by_hand = panel.scores["total"].groupby(panel.covariates["state"]).sem()
    np.testing.assert_allclose(total["se"], by_hand, rtol=0.15)
    assert total["lower"].min() > 6 and (total["lower"] < total["estimate"]).all()


def test_the_check_finds_what_a_fit_would_and_says_who_is_left_out():
    panel = panel_of(
        TWO_STATES, 60, edit=lambda f: with_age(f).assign(age=lambda f: f["age"].mask(f["patient"] < 4))
    )

    def check(**keys):
        return check_study(panel, StatesOptions.of(keys))

    assert check(treatment="arm", control="drug") == []
    assert check(treatment="arm")[0].startswith("The control is taken to be placebo")
    assert check(covariates="age", drop_incomplete=True)[0].startswith("3 patients will be left out")
    faults = {
        "drop_incomplete": {"covariates": "age"},
        "not an item": {"attributes": {"odd": ["item9"]}},
        "Did you mean 'age'": {"reference": {"agee": 40}},
    }
    for said, keys in faults.items():
        with pytest.raises(sk.InputError, match=said):
            check(**keys)


@pytest.mark.parametrize("seed", range(6))
def test_more_mass_points_never_fit_worse(seed):
    panel = panel_of(varied(TWO_STATES, variance=1.0), 40, seed=seed)
    table = sk.states.check_normality(sk.fit_states(panel, 3, family="domain", random_effect="normal")).table
    assert (table["deviance"].iloc[1:].diff().dropna() < 0.02).all()


def test_an_arm_with_no_follow_up_gets_one_mild_notice():
    panel = panel_of(TWO_STATES, 60, edit=lambda f: f[(f["arm"] == "placebo") | (f["visit"] == 1)])
    notices = sk.fit_states(panel, 2, **TREATED).notices
    assert [notice.serious for notice in notices if "drug" in notice.text] == [False]


def test_a_model_of_items_from_0_to_100_has_intervals():
    bumps = np.exp(-((np.arange(101) - np.array([[25], [65]])) ** 2) / 500)
    profiles = dict.fromkeys(TWO_STATES.profiles, (bumps / bumps.sum(axis=1, keepdims=True)).tolist())
    panel = panel_of(varied(TWO_STATES, profiles=profiles), 100, levels=list(range(101)))
    fit = sk.fit_states(panel, 2, family="domain", starts=2, **TREATED)
    assert fit.identified and fit.intervals("transition")["upper"].notna().all()
