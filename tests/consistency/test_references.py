"""Agreement with numpyro's NUTS and JAGS on the reference studies."""

import json

import numpy as np
import pandas as pd
import pytest

import symptomkit as sk

CASES = ["diary8_product", "diary8_sum", "diary8_sum_product", "diary8_grouped", "fried8_product"]


@pytest.fixture(scope="module")
def references(shared_data):
    return json.loads((shared_data / "consistency_references.json").read_text())


def load(shared_data, references, name):
    (case,) = (case for case in references["cases"] if case["id"] == name)
    return case, sk.Panel.from_frame(pd.read_csv(shared_data / case["file"]), **case["data"])


@pytest.mark.parametrize("name", CASES)
def test_posteriors_match(shared_data, references, name):
    case, panel = load(shared_data, references, name)
    fit = sk.fit_consistency(panel, **case["model"])
    ours, theirs = fit.patients, pd.DataFrame(case["patients"]).T
    assert fit.notices == ()
    assert (ours["ess"] >= 400).all() and (ours["rhat"] < 1.01).all()
    assert (abs(ours["consistency"] - theirs["mean"]) < 4 * np.hypot(ours["mcse"], theirs["mcse"])).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.12)
    np.testing.assert_allclose(ours["precision"], theirs["precision"], rtol=0.06)
    assert fit.dic == pytest.approx(case["dic"], rel=0.005)
    assert fit.mean_deviance == pytest.approx(case["mean_deviance"], rel=0.002)
    for group, expected in case.get("group_propensity", {}).items():
        found = fit.group_propensity.loc[group]
        assert found["estimate"] == pytest.approx(expected["mean"], abs=0.2 * expected["sd"])
        assert found["sd"] == pytest.approx(expected["sd"], rel=0.15)


@pytest.mark.parametrize("threshold", ["sum", "sum_product"])
def test_a_second_mode_is_found_or_flagged(shared_data, references, threshold):
    case, panel = load(shared_data, references, "fried8_product")
    fit = sk.fit_consistency(panel.select(["F01", "F04"]), **case["model"] | {"threshold": threshold})
    for patient in fit.patients.itertuples():
        in_main_mode = patient.converged and patient.consistency < 5
        assert in_main_mode or (patient.note == "two modes" and pd.isna(patient.rank))


@pytest.mark.parametrize("number", range(3))
def test_regressions_match(shared_data, references, number):
    case = references["regression"][number]
    regression = sk.regress_precision(pd.read_csv(shared_data / "glm_table.csv"), "w", case["covariates"])
    ours, theirs = regression.effects, pd.DataFrame(case["parameters"]).T
    assert (abs(ours["estimate"] - theirs["mean"]) < 4 * ours["sd"] / np.sqrt(ours["ess"])).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.05)
    assert regression.dic == pytest.approx(case["dic"], abs=0.05)
