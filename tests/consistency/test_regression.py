import numpy as np
import pandas as pd
import pytest
from diary_studies import frame_of, panel_of
from scipy import special, stats

import symptomkit as sk
from benchmarks.consistency_findings import agreement_fit, findings
from symptomkit.consistency import simulate_diary
from symptomkit.consistency.options import Priors
from symptomkit.consistency.regression.models import StudentRegression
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


def test_a_gain_of_under_2_in_dic_selects_no_term():
    rng = np.random.default_rng(0)
    errors, x = np.tile(rng.normal(0, 0.4, 30), 2), np.repeat([0, 1], 30)
    weak, strong = (
        sk.regress_precision(pd.DataFrame({"x": x, "w": np.exp(errors + effect * x)}), "w", "x").stepwise()
        for effect in (0.15, 0.4)
    )
    assert 0 < -weak.path["dic"].diff()[1] < 2 and weak.path["taken"].tolist() == [True, False]
    assert (weak.regression.terms, strong.regression.terms) == ((), ("x",))


def test_the_student_regression_matches_quadrature():
    y = np.array([-0.9, 0.1, 0.9, -0.1, 1.3, 0.5, -0.4, 4.0])
    variance = np.array([0, 0.1, 0.5, 0.05, 1.0, 0.2, 0.1, 0.3])
    b, spread = np.meshgrid(np.linspace(-4, 5, 400), np.geomspace(0.002, 12, 400))

    def deviance(b, spread):
        return -2 * sum(
            stats.t.logpdf(*row)
            for row in ((v, 4, b, np.sqrt(spread**2 + e)) for v, e in zip(y, variance, strict=True))
        )

    weights = special.softmax(-deviance(b, spread) / 2 + stats.gamma.logpdf(spread, 2) + np.log(spread))
    model = StudentRegression(np.ones((8, 1)), y, variance, Priors())
    mean, log_spread = (weights * b).sum(), (weights * np.log(spread)).sum()
    draws = model.sample(0)
    assert draws[0].mean() == pytest.approx(mean, abs=0.04)
    assert model.reported(draws[1]).mean() == pytest.approx((weights * spread).sum(), abs=0.04)
    exact = 2 * (weights * deviance(b, spread)).sum() - deviance(mean, np.exp(log_spread))
    assert model.dic() == pytest.approx(exact, abs=0.05)


def test_neither_an_outlying_nor_an_uncertain_score_carries_an_effect():
    x, y = np.column_stack([np.ones(30), np.arange(30) % 2]), np.random.default_rng(0).normal(0, 0.4, 30)

    def effect(shift, variance):
        odd = np.arange(30) == 1
        return StudentRegression(x, y + shift * odd, variance * odd, Priors()).sample(0)[1].mean()

    without = (
        StudentRegression(np.delete(x, 1, 0), np.delete(y, 1), np.zeros(29), Priors()).sample(0)[1].mean()
    )
    assert effect(8, 0) == pytest.approx(without, abs=0.025)  # least squares would move by 0.53
    assert abs(effect(0.9, 9) - without) < abs(effect(0.9, 0) - without) / 3


@pytest.fixture(scope="module")
def heavy_tickers():
    rate = np.linspace(0.05, 0.22, 20)
    diaries = np.split(simulate_diary(19, 1.0, rate)[ITEMS].to_numpy(), 20)
    return sk.fit_consistency(panel_of([*diaries, 0 * diaries[0]], heavy=[*(1 * (rate > 0.135)), 0]))


def test_as_published_is_the_gamma_regression_of_the_papers_score_alone(heavy_tickers):
    published = heavy_tickers.paper.regress("heavy", adjust=False)
    table = heavy_tickers.published.drop("p20").join(heavy_tickers.diaries.panel.by_patient("heavy"))
    pd.testing.assert_frame_equal(
        published.effects, sk.regress_precision(table, "precision", "heavy").effects
    )
    others = [heavy_tickers.paper.regress("heavy"), heavy_tickers.regress("heavy", adjust=False)]
    names = [trace.name for trace in sk.figures.consistency_forest([published, *others]).data if trace.name]
    assert names == ["As published", "Paper's score, adjusted", "Agreement score, not adjusted"]
    assert "xaxis2" in sk.figures.consistency_forest({"One": published, "Two": others}).to_dict()["layout"]


def test_ticking_more_is_an_effect_only_as_published(heavy_tickers):
    default = heavy_tickers.regress("heavy")
    assert heavy_tickers.paper.regress("heavy", adjust=False).effects["upper"]["heavy"] < 0
    assert default.effects["lower"]["heavy"] < 0 < default.effects["upper"]["heavy"]
    assert default.n_patients == 20 and default.adjusted and default.notices == ()


def test_covariates_tied_to_length_tick_rate_or_empty_days_are_seldom_found():
    found = sum(findings(seed, skewed=bool(seed % 2), n_patients=20)["adjusted"] for seed in range(4))
    assert found.drop("real_effect").sum() <= 2  # of 12; at a true rate of 5%, more has a chance of 2%


@pytest.fixture(scope="module")
def nights():
    """By night sigma doubles, in arm B alone. Patients differ widely, and p0 has no nights."""
    rng, diaries = np.random.default_rng(0), []
    for patient in range(24):
        sigma = rng.lognormal(0, 0.4) * np.tile([1, 1 + patient % 2], 20)[:, None]
        diaries.append(
            rng.normal(-0.8, 1, 20) + rng.normal(0, 0.3, (40, 1)) > sigma * rng.normal(size=(40, 20))
        )
    frame = frame_of(diaries, arm=["A", "B"] * 12).eval("hour = episode % 24")
    frame["time"] = np.where((frame["episode"] % 2 == 1) & (frame["patient"] != "p0"), "night", "day")
    frame["typo"] = frame["arm"].mask(frame.index == 3, "B")
    return agreement_fit(panel_of(frame))


def test_a_covariate_that_varies_is_compared_within_patients(nights):
    regression = nights.regress(["arm", "time", "arm:time"], adjust=False)
    effects = regression.coefficients
    assert (regression.within, regression.n_patients, regression.n_compared) == (("time",), 24, 23)
    assert effects["lower"]["time[night]"] < 0 < effects["upper"]["time[night]"]
    assert effects["lower"]["arm[B]:time[night]"] < -2 * np.log(2) < effects["upper"]["arm[B]:time[night]"]
    assert effects["upper"]["arm[B]:time[night]"] < 0
    assert effects["sd"]["time[night]"] < effects["sd"]["arm[B]"]  # the patients' own levels cancel
    b, overall = effects["estimate"], np.log(regression.contrasts["ratio"]["estimate"])
    np.testing.assert_allclose(overall, [b["arm[B]"], b["time[night]"] + b.iloc[2] * 24 / 47], atol=0.02)
    assert np.isfinite(regression.predict(pd.DataFrame({"arm": ["A"]}))).all(axis=None)
    assert "time" in nights.stepwise(["arm", "time", "arm:time"], adjust=False).regression.terms


@pytest.mark.parametrize(
    ("name", "message"), [("hour", "list it in `categorical`"), ("typo", "correct the file")]
)
def test_other_covariates_that_vary_get_a_plain_message(nights, name, message):
    with pytest.raises(sk.InputError, match=message):
        nights.regress(name)
