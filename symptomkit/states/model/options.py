"""The keywords of `fit_states` and `compare_states`, which are also the keys of [states]."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from symptomkit._util.options import Options, Several
from symptomkit.data.terms import Reference
from symptomkit.errors import InputError

MOST_STATES = 10

Family = Literal["plain", "domain"]
RandomEffect = Literal["none", "normal", "discrete"]
Transitions = Literal["constant", "by_visit", "continuous"]
StateCount = Annotated[int, Field(ge=1, le=MOST_STATES)]
Resamples = Annotated[int, Field(ge=0, le=10_000)]


class _SharedOptions(Options):
    n_points: int = Field(3, ge=2, le=8, description="Mass points of a discrete intercept.")
    attributes: dict[str, tuple[str, ...] | dict[str, float]] = Field(
        {},
        description="For the domain family, in place of the domains: attribute = its items, or their values.",
    )
    treatment: str | None = Field(None, description="The column of arms.")
    control: str | int | float | None = Field(None, description="The arm that the others are compared with.")
    treatment_model: Literal["change", "randomised", "paper"] = Field(
        "change", description="Which terms stand beside the arms' effects after baseline."
    )
    acts_on: Literal["both", "items", "states"] = Field(
        "both",
        description="Treatment shifts the items, or changes the moves between states and the risk of death, "
        'or both. Under treatment_model = "paper" it acts on the items alone.',
    )
    covariates: Several[str] = Field((), description="Terms that shift every item.")
    initial_covariates: Several[str] = Field((), description="Terms for the state at the first visit.")
    transition_covariates: Several[str] = Field((), description="Terms for moves between states, and death.")
    reference: Reference = {}
    drop_incomplete: bool = Field(False, description="Leave out patients who lack a value that is needed.")
    followed_to_end: bool | None = Field(
        None,
        description="true: whoever is not recorded as dead was alive at the end. "
        "false: survival is known only up to the visit after each answer.",
    )
    starts: int | None = Field(
        None, ge=1, le=100_000, description="Random starts; unset, as many as it takes."
    )
    bootstrap: Resamples = Field(
        0, description="Resamples of patients for the intervals; 0 uses the information."
    )
    names: tuple[str, ...] = Field((), description="Names of the reported states, from the lowest burden up.")

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.control is not None and self.treatment is None:
            raise InputError("`control` names an arm, so `treatment` must name the column of arms.")
        if 0 < self.bootstrap < 20:
            raise InputError("`bootstrap` needs at least 20 resamples; 500 is usual.")
        if self.treatment_model == "paper" and self.acts_on == "states":
            raise InputError(
                '`treatment_model` = "paper" acts on the items, so `acts_on` cannot be "states".'
            )
        return self

    @property
    def on_items(self) -> bool:
        return self.treatment is not None and (self.acts_on != "states" or self.treatment_model == "paper")

    @property
    def on_states(self) -> bool:
        return self.treatment is not None and self.acts_on != "items" and self.treatment_model != "paper"


class ModelOptions(_SharedOptions):
    """One model."""

    n_states: StateCount = Field(description="The number of states.")
    family: Family = Field("plain", description="How items depend on the state.")
    random_effect: RandomEffect = Field("none", description="The patient intercept.")
    transitions: Transitions = Field("constant", description="How the chain runs between visits.")

    @model_validator(mode="before")
    @classmethod
    def _paper_means_items(cls, keys: Any) -> Any:
        paper = isinstance(keys, dict) and keys.get("treatment_model") == "paper"
        return keys | {"acts_on": "items"} if paper and keys.get("acts_on", "both") == "both" else keys

    @property
    def label(self) -> str:
        """The family, in a few words."""
        intercept = {"none": "", "normal": "intercept", "discrete": f"{self.n_points}-point intercept"}
        chain = {"constant": "", "by_visit": ", by visit", "continuous": ", continuous time"}
        parts = [self.family, intercept[self.random_effect], "treatment" if self.treatment else ""]
        return " + ".join(filter(None, parts)) + chain[self.transitions]

    @property
    def description(self) -> str:
        return f"{self.n_states} state{'s' * (self.n_states > 1)} ({self.label})"

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class StatesOptions(_SharedOptions):
    """Models to compare: a list is compared, a single value is fixed, and unset is the kit's choice."""

    n_states: Several[StateCount] = Field((1, 2, 3, 4, 5), min_length=1, description="Numbers of states.")
    family: Several[Family] = Field((), description="How items depend on the state.")
    random_effect: Several[RandomEffect] = Field((), description="The patient intercept.")
    transitions: Several[Transitions] = Field((), description="How the chain runs between visits.")
    subgroups: Several[str] = Field((), description="Columns within whose levels the arms are compared.")
    bootstrap_test: Resamples = Field(0, description="Simulations for the test of one state more.")
    robustness: bool = Field(True, description="Repeat the report's findings under other choices.")

    @model_validator(mode="after")
    def _subgroups_have_arms(self) -> Self:
        if self.subgroups and self.treatment is None:
            raise InputError("`subgroups` compares the arms, so `treatment` must name the column of arms.")
        return self

    def model(self, **choices: Any) -> ModelOptions:
        return ModelOptions.of({key: getattr(self, key) for key in _SharedOptions.model_fields} | choices)
