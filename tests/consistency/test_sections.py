"""The report's sections, on a study whose every label is awkward."""

import json
import re

import pandas as pd
import pytest
from small_study import write_study

from symptomkit import InputError, fit_consistency, load_study
from symptomkit.consistency import ConsistencyOptions
from symptomkit.consistency.sampler import posterior
from symptomkit.report import consistency
from symptomkit.report.blocks import Absent

SECTIONS = [name for name in consistency.__all__ if name.islower() and name != "patient"]
TERMS = ["arm", "age $x$", "arm:age $x$"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return load_study(write_study(tmp_path_factory.mktemp("diary") / "study.toml", "consistency"))


def analysis_of(study, **keys):
    options = ConsistencyOptions.of(dict(study.consistency) | keys)
    return consistency.ANALYSIS(study.model_copy(update={"consistency": options}))


def outputs(analysis):
    blocks = [getattr(consistency, name)(analysis) for name in SECTIONS]
    blocks.append(consistency.patient(analysis, "MRN0001"))
    return [output for block in blocks for output in block.outputs()]


@pytest.mark.parametrize(
    "keys",
    [
        {"covariates": []},
        {"covariates": TERMS, "stepwise": True, "sensitivity": True},
        {"covariates": TERMS, "stepwise": True, "grouped": [False, True], "score": "paper"},
    ],
    ids=str,
)
def test_no_patient_is_named_and_labels_stay_text(study, keys):
    shown = outputs(analysis_of(study, **keys))
    text = re.sub(r'"bdata": "[^"]*"', "", json.dumps(shown))  # numbers in base 64, which can spell anything
    assert "MRN" not in text and "Case " in text
    page = json.dumps([output["data"] | {"text/plain": ""} for output in shown])
    assert "&lt;/script&gt;" in page and not any(tag in page for tag in ("</script>", "<u>", "<i>a"))


def test_new_covariates_sample_no_patient_again(study, monkeypatch):
    fit = analysis_of(study).fit
    consistency.findings(analysis_of(study))
    monkeypatch.setattr(posterior, "run_sampler", None)
    analysis = analysis_of(study, covariates=["age $x$"])
    assert analysis.fit.published.equals(fit.published) and analysis.fit.regress().terms == ("age $x$",)
    assert "age $x$" in consistency.findings(analysis).blocks[0].sentences[-1]


@pytest.mark.parametrize("grouped", [False, True])
def test_scores_that_are_reused_under_another_min_episodes_are_those_of_a_fresh_fit(tmp_path, grouped):
    study = load_study(write_study(tmp_path / "study.toml", "consistency"))
    pd.read_csv(study.files[0]).query("week < 6 or `age $x$` > 50").to_csv(study.files[0], index=False)
    keys = {"threshold": "product", "grouped": grouped, "min_episodes": 8}
    everyone = analysis_of(study, **keys | {"min_episodes": 6}).fit
    analysis = analysis_of(study, **keys)
    hasty = analysis.first_look(None).fit.patients  # whose brief draws must not be kept
    fresh = fit_consistency(analysis.panel, seed=analysis.study.seed, **keys).patients
    assert len(hasty) == len(fresh) < len(everyone.patients)
    assert analysis.fit.patients.equals(fresh)


def test_sections_with_nothing_to_say_are_absent(study):
    analysis = analysis_of(study, covariates=[])
    for name in ("effects", "interactions", "selection", "models", "grouping", "sensitivity"):
        assert isinstance(getattr(consistency, name)(analysis), Absent)
    assert "reliability of" in consistency.findings(analysis).blocks[0].sentences[1]


def test_a_covariate_that_varies_within_patients_is_reported(tmp_path):
    path = write_study(tmp_path / "study.toml", "consistency")
    pd.read_csv(tmp_path / "visits.csv").eval("late = week > 3").to_csv(tmp_path / "visits.csv", index=False)
    analysis = analysis_of(load_study(path), covariates=["arm", "late"], stepwise=True)
    assert "compared with themselves" in json.dumps(outputs(analysis))
    assert analysis.as_published(analysis.regression(("arm", "late")), analysis.fit).terms == ("arm",)


def test_a_wrong_covariate_is_refused_before_any_sampling(study, monkeypatch):
    monkeypatch.setattr(posterior, "_sample", None)
    with pytest.raises(InputError, match="Did you mean 'arm'"):
        consistency.findings(analysis_of(study, covariates=["arms"], min_episodes=5))


@pytest.mark.parametrize("blank", [False, True])
def test_one_patient_still_gets_a_report(tmp_path, blank):
    path = write_study(tmp_path / "study.toml", "consistency")
    rows = pd.read_csv(tmp_path / "visits.csv").query("id == 'MRN0004' or week < 3")
    rows.loc[(rows["id"] == "MRN0004") & blank, rows.columns[:6]] = 0
    rows.to_csv(tmp_path / "visits.csv", index=False)
    analysis = analysis_of(load_study(path), covariates=TERMS, stepwise=True)
    assert outputs(analysis)
    findings = consistency.findings(analysis).blocks[0]
    assert ("No patient could be ranked." in findings.sentences) == blank
    assert any("too few" in caution for caution in findings.cautions)


def test_a_covariate_that_only_restates_the_length_is_named_and_not_drawn(tmp_path):
    path = write_study(tmp_path / "study.toml", "consistency")
    rows = pd.read_csv(tmp_path / "visits.csv").query("week < 7 or arm == '=1+1'")
    rows.assign(**{rows.columns[0]: 1}).to_csv(tmp_path / "visits.csv", index=False)
    analysis = analysis_of(load_study(path), min_episodes=7)
    assert consistency.effects(analysis).outputs()
    assert any("Aliased" in caution for caution in consistency.findings(analysis).blocks[0].cautions)
