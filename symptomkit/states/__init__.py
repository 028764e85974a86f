"""Symptom states: a hidden Markov model with domain effects, covariates and a patient intercept."""

from symptomkit.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    __name__,
    {
        "StatesOptions": "options",
        "StatesFit": "result",
        "fit_states": "fit",
        "Comparison": "compare",
        "compare_states": "compare",
        "compare_arms": "arms",
        "load_states": "storage",
        "check_robustness": "robustness",
        "plan_trial": "planning",
        "Scenario": "simulate",
        "simulate_trial": "simulate",
        "example_trial": "example",
    },
)
