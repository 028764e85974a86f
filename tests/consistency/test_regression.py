import numpy as np
import pandas as pd
import pytest
from diary_studies import panel_of
from scipy import special, stats

import symptomkit as sk
from symptomkit.consistency import simulate_diary
from symptomkit.consistency.simulate import ITEMS


@pytest.fixture
def patients():
    rng, n = np.random.default_rng(0), 120
    frame = pd.DataFrame(
        {"sex": rng.choice(["F", "M"], n), "age": rng.normal(50, 10, n), "noise": rng.random(n)}
    )
    log_mean = np.where(frame["sex"] == "M", 0.5 + 0.06 * (frame["age"] - 50), 0)
    return frame.assign(w=rng.gamma(6, np.exp(log_mean) / 6))


@pytest.mark.parametrize("variance", [1e4, 0.01])
def test_a_small_study_matches_quadrature(variance):
    w = np.array([0.4, 1.1, 2.5, 0.9, 3.8, 1.6, 0.7, 5.0])
    b, shape = np.meshgrid(np.linspace(-3, 6, 400), np.geomspace(0.02, 40, 400))
    deviance = -2 * stats.gamma.logpdf(w[:, None, None], shape, scale=np.exp(b) / shape).sum(axis=0)
    weights = special.softmax(
        -deviance / 2
        - b**2 / (2 * variance)
        + stats.invgamma.logpdf(shape, 0.001, scale=0.001)
        + np.log(shape)
    )
    means = [(weights * values).sum() for values in (b, shape, deviance)]
    at_means = -2 * stats.gamma.logpdf(w, means[1], scale=np.exp(means[0]) / means[1]).sum()
    regression = sk.regress_precision(pd.DataFrame({"w": w}), "w", priors={"coefficient_variance": variance})
    effects = regression.effects
    assert (abs(effects["estimate"] - means[:2]) < 4 * effects["sd"] / np.sqrt(effects["ess"])).all()
    assert regression.dic == pytest.approx(2 * means[2] - at_means, abs=0.05)


def test_units_and_reference_levels_change_nothing_else(patients):
    plain = sk.regress_precision(patients, "w", ["sex", "age"])
    days = sk.regress_precision(patients.eval("age = age * 365"), "w", ["sex", "age"], reference={"sex": "M"})
    np.testing.assert_allclose(
        days.coefficients["estimate"] * [-1, 1], plain.coefficients["estimate"], atol=0.01
    )
    assert list(days.coefficients.index) == ["sex[F]", "age"]


def test_overall_effects_include_the_interactions(patients):
    regression = sk.regress_precision(patients, "w", ["sex", "age", "sex:age"])
    b, ratio = regression.effects["estimate"], regression.contrasts["ratio"]["estimate"]
    share = (patients["sex"] == "M").mean()
    np.testing.assert_allclose(np.log(ratio), [b["sex[M]"], b["age"] + share * b["sex[M]:age"]], atol=0.01)
    women, men = regression.group_means["precision"]["estimate"]
    assert men / women == pytest.approx(ratio.iloc[0], rel=0.01)
    points = regression.contrasts["points"]["estimate"].iloc[0]
    assert points == pytest.approx(100 * (men / (1 + men) - women / (1 + women)), abs=0.2)


def test_stepwise_keeps_main_effects_and_predicts(patients):
    patients.loc[:4, "noise"] = np.nan
    full = sk.regress_precision(patients, "w", ["sex", "age", "noise", "sex:age", "age:noise"])
    selection = full.stepwise()
    added = selection.path["term"].tolist()
    assert added.index("sex:age") > max(added.index("sex"), added.index("age"))
    assert selection.path["dic"].is_monotonic_decreasing
    assert (selection.regression.n_patients, selection.regression.n_left_out) == (115, 5)
    assert "selected on the same data" in repr(selection)
    predicted = selection.regression.predict(patients.dropna())["score"]
    score = 100 * patients.dropna().eval("w / (1 + w)")
    assert 0.9 < score.between(predicted["lower"], predicted["upper"]).mean() < 1


def test_an_effect_that_rests_on_one_patient_is_named(patients):
    few = patients[:30].assign(w=np.random.default_rng(1).gamma(4, 0.1, 30))
    assert sk.regress_precision(patients, "w", ["sex"]).notices == ()
    few.loc[0, "w"] = 30
    assert "'sex[M]' rests heavily on one patient" in sk.regress_precision(few, "w", ["sex"]).notices[0]


def test_aliased_and_excess_terms_are_named(patients):
    regression = sk.regress_precision(patients.eval("months = 12 * age"), "w", ["age", "months"])
    assert regression.aliased == ("months",) and "'months'" in regression.notices[0]
    assert list(regression.contrasts.index.unique("covariate")) == ["age"]
    with pytest.raises(sk.InputError, match="too many terms for 6 patients.*'noise'"):
        sk.regress_precision(patients[:6], "w", ["sex", "age", "noise"])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"w": -1.0}, "positive numbers"), ({"w": 2.0}, "no spread"), ({"age": np.nan}, "'age' is empty")],
)
def test_bad_tables_get_a_plain_message(patients, change, message):
    with pytest.raises(sk.InputError, match=message):
        sk.regress_precision(patients.assign(**change), "w", ["age"])


def test_effects_are_adjusted_for_the_tick_rate():
    rate = np.linspace(0.05, 0.22, 20)
    diaries = np.split(simulate_diary(19, 1.0, rate)[ITEMS].to_numpy(), 20)
    fit = sk.fit_consistency(panel_of([*diaries, 0 * diaries[0]], heavy=[*(1 * (rate > 0.135)), 0]))
    adjusted, plain = (fit.regress(["heavy"], adjust=adjust) for adjust in (None, False))
    assert adjusted.n_patients == 20
    assert plain.effects["upper"]["heavy"] < 0
    by_hand = fit.patients.dropna(subset="rank").join(fit.diaries.panel.by_patient(["heavy"]))
    by_hand["probit"] = special.ndtri(by_hand["tick_rate"])
    expected = sk.regress_precision(by_hand, "precision", ["probit", "heavy"]).effects
    np.testing.assert_allclose(adjusted.effects, expected)
    assert abs(adjusted.effects["estimate"]["heavy"]) < abs(plain.effects["estimate"]["heavy"])
