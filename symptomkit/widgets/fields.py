"""Which control edits which key of the study file."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from symptomkit.consistency.options import ConsistencyOptions
from symptomkit.data import Panel, Terms
from symptomkit.states.options import MOST_STATES
from symptomkit.widgets.form import Choice, Domains, Field, Switch, Ticks, Typed, number_or_text, several

Keys = Mapping[str, Any]
_MOST_ARMS = 12


def data_fields(keys: Keys, columns: Sequence[str], panel: Panel | None) -> list[Field]:
    """`panel` is None while the data cannot be read with these keys."""

    def column(key: str, label: str) -> Field:
        return Choice(key, label, keys.get(key), _named(columns, unset="(none)"))

    fields = [
        column("patient", "Patient"),
        column("visit", "Visit or episode number"),
        column("time", "Actual time"),
        column("died_after", "Last visit alive, for those who died"),
        Typed("patients", "File with a row a patient", keys.get("patients"), several, "e.g. baseline.csv"),
        Typed("levels", "Answers, low to high", keys.get("levels"), several, "e.g. None; Mild; Severe"),
        Typed("missing", "Codes for no answer", keys.get("missing"), several, "e.g. 99; -9"),
        _cut(keys.get("cut"), panel),
    ]
    items = keys.get("items") or []
    names = [name for group in items.values() for name in group] if isinstance(items, dict) else items
    return [
        *(
            field for field in fields if not isinstance(field.value, dict)
        ),  # tables by item are left to the file
        Domains("items", "Items in each domain (Ctrl-click or drag for several)", items, columns),
        Ticks("reverse", "Items on which a high answer is good", _list(keys, "reverse"), names),
    ]


def states_fields(keys: Keys, panel: Panel) -> list[Field]:
    def choice(key: str, label: str, options: Mapping[str, Any]) -> Field:
        return Choice(key, label, keys.get(key), list(options.items()))

    columns = _covariates(panel)
    values = {name: panel.covariates[name].drop_duplicates().dropna() for name in columns}
    arms = [name for name in columns if 1 < len(values[name]) <= _MOST_ARMS and name != panel.options.visit]
    counts = {"Compare 1 to 5": None, "Compare 1 to 8": [*range(1, 9)]}
    fields = [
        choice("n_states", "Number of states", counts | {str(n): n for n in range(1, MOST_STATES + 1)}),
        choice("family", "Model family", {"Compare": None, "Plain": "plain", "Domain effects": "domain"}),
        choice(
            "random_effect",
            "Patient intercept",
            {"Compare": None, "None": "none", "Normal": "normal", "Mass points": "discrete"},
        ),
    ]
    if "discrete" in (_list(keys, "random_effect") or ()):
        fields.append(choice("n_points", "Mass points", {"2": 2, "3": None, "4": 4, "5": 5}))
    chains = {
        "Automatic": None,
        "Constant": "constant",
        "By visit": "by_visit",
        "In actual time": "continuous",
    }
    fields += [
        choice("transitions", "Transitions", chains),
        Choice("treatment", "Treatment", keys.get("treatment"), _named(arms, unset="(none)")),
    ]
    if keys.get("treatment") in arms:
        controls = _named(sorted(values[keys["treatment"]].tolist(), key=str), unset="(choose)")
        models = {"Change from baseline": None, "Randomised arms": "randomised", "As in the paper": "paper"}
        fields += [
            Choice("control", "Control arm", keys.get("control"), controls),
            choice("treatment_model", "Treatment model", models),
        ]
    places = {"": "the items", "initial_": "the first state", "transition_": "the transitions"}
    return fields + [
        Ticks(f"{prefix}covariates", f"Covariates on {place}", _list(keys, f"{prefix}covariates"), columns)
        for prefix, place in places.items()
    ]


def consistency_fields(keys: Keys, panel: Panel) -> list[Field]:
    def choice(key: str, label: str, options: Mapping[str, Any]) -> Field:
        return Choice(key, label, keys.get(key), list(options.items()))

    def switch(key: str, label: str) -> Field:
        return Switch(key, label, keys.get(key, ConsistencyOptions.model_fields[key].default))

    terms = _list(keys, "covariates") or []
    main, interactions = [t for t in terms if ":" not in t], [t for t in terms if ":" in t]
    pairs = [f"{b}:{a}" if f"{b}:{a}" in terms else f"{a}:{b}" for a, b in combinations(main, 2)]
    columns = [
        name for name in _covariates(panel) if name not in (panel.options.visit, *panel.options.time_columns)
    ]
    forms = {"Product": None, "Sum": "sum", "Sum and product": "sum_product"}
    return [
        choice("threshold", "Threshold", forms | {"Compare all three": ["product", "sum", "sum_product"]}),
        choice(
            "grouped", "Symptom groups", {"Ungrouped": None, "Grouped": True, "Compare both": [False, True]}
        ),
        choice("episodes", "Episodes scored", {"A common number": None, "All, as published": "all"}),
        Typed("min_episodes", "Fewest episodes", keys.get("min_episodes"), number_or_text, "19"),
        Ticks("covariates", "Covariates", main or None, columns),
        Ticks("interactions", "Interactions", interactions or None, pairs),
        switch("adjust", "Adjust for how much is ticked"),
        switch("stepwise", "Stepwise selection"),
    ]


def changes(section: str, keys: Keys, key: str, value: Any) -> dict[str, Any]:
    """The keys that change with one control: its own, and those that its new value makes wrong."""
    if section == "consistency" and key in ("covariates", "interactions"):
        terms = _list(keys, "covariates") or []
        main = [term for term in terms if ":" not in term]
        if key == "interactions":
            terms = main + (value or [])
        else:
            gone = set(main) - set(value or ())
            terms = (value or []) + [t for t in terms if ":" in t and not gone & set(t.split(":"))]
        reference = {
            name: level for name, level in keys.get("reference", {}).items() if name in Terms.variables(terms)
        }
        return {"covariates": terms or None, "reference": reference or None}
    if section == "states" and key != "names":  # the names were given to another model's states
        return {key: value, "names": None} | ({"control": None} if key == "treatment" else {})
    return {key: value}


def _cut(cut: Any, panel: Panel | None) -> Field:
    label = "Counts as present from"
    scales = {scale.answers for scale in panel.scales.values()} if panel else set()
    if len(scales) != 1:
        return Typed("cut", label, cut, number_or_text, "no cut: graded answers")
    answers = [number_or_text(answer) for answer in scales.pop()[1:]]
    return Choice("cut", label, cut, _named(answers, unset="No cut: graded answers"))


def _covariates(panel: Panel) -> list[str]:
    return [
        name for name in panel.covariates if name not in (panel.options.patient, panel.options.died_after)
    ]


def _named(values: Iterable[Any], unset: str) -> list[tuple[str, Any]]:
    return [(unset, None), *((str(value), value) for value in values)]


def _list(keys: Keys, key: str) -> list[str] | None:
    value = keys.get(key)
    return [value] if isinstance(value, str) else value or None
