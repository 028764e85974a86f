"""The keywords of the consistency model, which are also the study file's [consistency] section."""

from itertools import product
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, StrictBool, model_validator

from symptomkit._util.options import Options, Several, as_list
from symptomkit.data.terms import Reference
from symptomkit.errors import InputError

Threshold = Literal["product", "sum", "sum_product"]
Form = Literal["agreement", Threshold]


class Gamma(Options):
    """A Gamma prior, with mean shape / rate."""

    shape: PositiveFloat
    rate: PositiveFloat

    def __str__(self) -> str:
        return f"Gamma(shape {self.shape:g}, rate {self.rate:g})"


class Beta(Options):
    """A Beta prior, with mean a / (a + b)."""

    a: PositiveFloat
    b: PositiveFloat

    def __str__(self) -> str:
        return f"Beta({self.a:g}, {self.b:g})"


class Priors(Options):
    """The first three are the agreement model's. The others are those of Zulkafli et al. (2016)."""

    score: Beta = Field(default_factory=lambda: Beta(a=1, b=1))  # on the score / 100
    mean_propensity_sd: PositiveFloat = 3.0
    intensity_sd_scale: PositiveFloat = 1.0
    propensity: Gamma = Field(default_factory=lambda: Gamma(shape=1, rate=0.1))
    intensity: Gamma = Field(default_factory=lambda: Gamma(shape=1, rate=0.1))
    precision: Gamma = Field(default_factory=lambda: Gamma(shape=1, rate=0.1))
    group_propensity: Gamma = Field(default_factory=lambda: Gamma(shape=1, rate=1))
    theta: PositiveFloat | Gamma = 1.0  # a number fixes it
    coefficient_variance: PositiveFloat = 1e4
    inverse_lambda: Gamma = Field(default_factory=lambda: Gamma(shape=0.001, rate=0.001))


class ConsistencyOptions(Options):
    """For `threshold` and `grouped`, a list is compared by DIC and a single value is fixed."""

    score: Literal["agreement", "paper"] = Field(
        default="agreement",
        description="The score that ranks patients. The paper's stands beside the agreement score.",
    )
    threshold: Threshold | tuple[Threshold, ...] = Field(
        default="product", description="How the paper's model combines a propensity and an intensity."
    )
    grouped: StrictBool | tuple[StrictBool, ...] = Field(
        default=False,
        description="Whether, in the paper's model, the symptoms of a domain share a mean propensity.",
    )
    min_episodes: Annotated[int, Field(ge=2)] = Field(
        default=19, description="Patients with fewer are left out."
    )
    min_gap_hours: Annotated[float, Field(ge=0)] | None = Field(
        default=None,
        description="An episode sooner than this after the one before is left out; 0 keeps all. Unset, it is "
        "the paper's 24, and you are asked if that would drop over a tenth of the episodes.",
    )
    priors: Priors = Field(default_factory=Priors, description="Priors that differ from the defaults.")
    covariates: Several[str] = Field(
        default=(),
        description='Columns on which the score is regressed, and "a:b" for an interaction. A categorical '
        "one that varies within patients is compared within them.",
    )
    reference: Reference = {}
    adjust: bool = Field(
        default=True, description="Adjust effects for the tick rate and the length of the diary."
    )
    stepwise: bool = Field(default=True, description="The report selects among the covariates by DIC.")
    sensitivity: bool = Field(default=False, description="The report scores again under six other priors.")

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.models:
            raise InputError("`threshold` and `grouped` each need at least one value.")
        return self

    @property
    def models(self) -> list[tuple[Threshold, bool]]:
        """Each threshold and grouping that is asked for."""
        return list(dict.fromkeys(product(as_list(self.threshold), as_list(self.grouped))))
