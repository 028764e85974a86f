"""How consistently each patient reports their symptoms: the threshold model of Zulkafli et al. (2016)."""

from symptomkit.lazy import lazy_names

# Names load on first use, so that reading the options loads no numba.
_HOMES = {
    "Comparison": "compare",
    "ConsistencyFit": "fit",
    "ConsistencyOptions": "options",
    "Regression": "regression",
    "Selection": "selection",
    "compare_consistency": "compare",
    "example_diary": "simulate",
    "fit_consistency": "fit",
    "regress_precision": "regression",
    "simulate_diary": "simulate",
}
__getattr__, __all__ = lazy_names(__name__, _HOMES)
