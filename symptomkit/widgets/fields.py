"""Which control edits which key. The Options classes give the keys, their choices, defaults and help."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from symptomkit._util.options import Options, as_list, choices
from symptomkit._util.text import label
from symptomkit.data import Panel
from symptomkit.data.draft.open_keys import OPEN
from symptomkit.data.options import ONE_DOMAIN
from symptomkit.states.model.options import MOST_STATES
from symptomkit.study import ANALYSES
from symptomkit.widgets.controls import Choice, Domains, Field, Ticks, Typed
from symptomkit.widgets.draft import SECTIONS, TOP, Draft, Keys
from symptomkit.widgets.values import Key, literal

INTERACTIONS = "interactions"  # a second control for `covariates`
_MOST_ARMS = 12
# The keys that most studies need, in the order of their controls.
LABELS = {
    TOP: {"title": "Title", "analyses": "Analyses"},
    "data": {
        "patient": "Patient",
        "visit": "Visit or episode number",
        "time": "Actual time",
        "baseline": "Last visit before treatment",
        "patients": "Files with a row a patient",
        "levels": "Answers, low to high",
        "missing": "Codes for no answer",
        "cut": "Counts as present from",
        "items": "Items in each domain (Ctrl-click or drag for several)",
        "reverse": "Items on which a high answer is good",
    },
    "states": {
        "n_states": "Number of states",
        "family": "Model family",
        "random_effect": "Patient intercept",
        "transitions": "Transitions",
        "treatment": "Treatment",
        "control": "Control arm",
        "treatment_model": "Treatment model",
        "acts_on": "Treatment acts on",
        "covariates": "Covariates on the items",
        "initial_covariates": "Covariates on the first state",
        "transition_covariates": "Covariates on the transitions",
        "subgroups": "Compare the arms within",
    },
    "consistency": {
        "threshold": "Threshold",
        "grouped": "Symptom groups",
        "score": "Score",
        "min_episodes": "Fewest episodes",
        "covariates": "Covariates",
        INTERACTIONS: "Interactions",
        "adjust": "Adjusted effects",
        "stepwise": "Stepwise selection",
    },
}
_COLUMNS = (
    "patient",
    "visit",
    "time",
    "item_column",
    "answer_column",
    "list_column",
    "study",
    "died_after",
    "followed_until",
)
_EXAMPLES = {
    "levels": "e.g. None; Mild; Severe",
    "missing": "e.g. 99; -9",
    "reference": 'e.g. {sex = "Male"}',
}
_WORDS = {
    "domain": "Domain effects",
    "discrete": "Mass points",
    "continuous": "In actual time",
    "change": "Change from baseline",
    "paper": "As in the paper",
    "sum_product": "Sum and product",
    "True": "Yes",
    "False": "No",
}


def study_fields(
    draft: Draft, section: str, columns: Sequence[str], panel: Panel | None, as_text: bool
) -> list[Field]:
    """A control for every key of a section. `panel` is None while the data cannot be read."""
    keys = draft.section(section)
    special: list[Field] = []
    if section == TOP:
        special = [Ticks("analyses", [name for name in ANALYSES if name in draft.keys] or None, ANALYSES)]
    elif section == "data" and not as_text:
        special = _data_fields(keys, columns, panel)
    elif section in ANALYSES and panel and not as_text:
        special = (_states_fields if section == "states" else _consistency_fields)(keys, panel)
    fields = key_fields(SECTIONS[section], keys, LABELS.get(section, {}), special, as_text)
    return [field for field in fields if section != TOP or field.key not in (*SECTIONS, "format")]


def key_fields(
    options: type[Options],
    keys: Keys,
    labels: Mapping[str, str],
    special: Iterable[Field],
    as_text: bool = False,
) -> list[Field]:
    """Each key's `special` control, or else a menu of its choices, or else a line of text."""
    fields = {}
    for name in {**options.model_fields, **keys}:
        key, value = Key(options, name), keys.get(name)
        if not as_text and (offered := _fixed_choices(key)):
            fields[name] = _menu(key, value, offered)
        else:
            fields[name] = Typed(name, value, key, _EXAMPLES.get(name) or key.write(_default(key)))
    # A table, such as a cut for each item, has no control but text.
    fields |= {f.key: f for f in special if isinstance(f, Domains) or not isinstance(f.value, dict)}
    help = {name: field.description or "" for name, field in options.model_fields.items()}
    order = [name for name in {**labels, **fields} if name in fields]
    return [replace(fields[name], label=labels.get(name, ""), help=help.get(name, "")) for name in order]


def main_terms(terms: Any) -> list[str]:
    return [term for term in map(str, as_list(terms)) if ":" not in term]


def _data_fields(keys: Keys, columns: Sequence[str], panel: Panel | None) -> list[Field]:
    keys = keys | {key: None for key in ("items", "reverse") if keys.get(key) == OPEN}
    written = keys["items"] if isinstance(keys.get("items"), dict) else {ONE_DOMAIN: keys.get("items")}
    domains = {name: [*map(str, as_list(items))] for name, items in written.items() if items}
    fields = [
        *(_among(key, keys, columns, "(none)") for key in _COLUMNS),
        Domains("items", domains, columns),
        Ticks("reverse", keys.get("reverse"), [item for items in domains.values() for item in items]),
    ]
    if panel:
        baseline = _among("baseline", keys, panel.visits.tolist(), "Automatic")
        fields.append(replace(baseline, options=[*baseline.options, ("There is none", False)]))
        if len(scales := {scale.answers for scale in panel.scales.values()}) == 1:
            fields.append(_among("cut", keys, map(_number, scales.pop()[1:]), "No cut: graded answers"))
    return fields


def _states_fields(keys: Keys, panel: Panel) -> list[Field]:
    columns = _covariates(panel)
    values = {name: panel.covariates[name].drop_duplicates().dropna().tolist() for name in columns}
    arms = [name for name in columns if 1 < len(values[name]) <= _MOST_ARMS and name != panel.options.visit]
    numbers = [*range(1, MOST_STATES + 1)]
    return [
        _menu(Key(SECTIONS["states"], "n_states"), keys.get("n_states"), [numbers[:8], *numbers]),
        Ticks("subgroups", keys.get("subgroups"), [name for name in arms if name != keys.get("treatment")]),
        _among("treatment", keys, arms, "(none)"),
        _among(
            "control",
            keys,
            sorted(values.get(str(keys.get("treatment")), []), key=str)[:_MOST_ARMS],
            "Automatic",
        ),
        *(Ticks(key, keys.get(key), columns) for key in LABELS["states"] if key.endswith("covariates")),
    ]


def _consistency_fields(keys: Keys, panel: Panel) -> list[Field]:
    terms, main = as_list(keys.get("covariates")), main_terms(keys.get("covariates"))
    pairs = [f"{b}:{a}" if f"{b}:{a}" in terms else f"{a}:{b}" for a, b in combinations(main, 2)]
    times = (panel.options.visit, *panel.options.time_columns)
    return [
        Ticks("covariates", main or None, [name for name in _covariates(panel) if name not in times]),
        Ticks(INTERACTIONS, [term for term in terms if term not in main] or None, pairs),
    ]


def _fixed_choices(key: Key) -> list[Any]:
    field = key.options.model_fields.get(key.name)
    values = [*choices(field.annotation)] if field else []
    if not values and key.takes(True) and not key.takes(2):
        values = [False, True]
    return [*values, values] if values and key.takes(values) and _default(key) is not None else values


def _menu(key: Key, value: Any, offered: Sequence[Any]) -> Field:
    """Its first entry is the default, and leaves the key unset."""
    default = _default(key)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    others = [(_worded(each), each) for each in offered if each != default]
    return Choice(key.name, None if value == default else value, [(_worded(default), None), *others])


def _default(key: Key) -> Any:
    """As a study file would have it; None where the kit decides."""
    field = key.options.model_fields.get(key.name)
    default = None if not field or field.is_required() else field.get_default(call_default_factory=True)
    if isinstance(default, list | tuple):
        return list(default) or None
    return default if isinstance(default, int | float | str) and default != "" else None


def _worded(value: Any) -> str:
    if isinstance(value, list):
        return f"Compare {value[0]} to {value[-1]}" if type(value[0]) is int else "Compare all"
    text = "Automatic" if value is None else str(value)
    return _WORDS.get(text, text[:1].upper() + text[1:].replace("_", " "))


def _among(key: str, keys: Keys, values: Iterable[Any], unset: str) -> Choice:
    return Choice(key, keys.get(key), [(unset, None), *((label(value), value) for value in values)])


def _number(answer: str) -> Any:
    return value if type(value := literal(answer)) in (int, float) else answer


def _covariates(panel: Panel) -> list[str]:
    return [
        name for name in panel.covariates if name not in (panel.options.patient, panel.options.died_after)
    ]
