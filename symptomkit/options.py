"""Keywords that serve both a function and its section of the study file."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from symptomkit.errors import InputError, did_you_mean


class Options(BaseModel):
    """Immutable options, in which an unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, keys: Any) -> Any:
        for key in keys if isinstance(keys, Mapping) else ():
            if key not in cls.model_fields:
                hint = did_you_mean(key, cls.model_fields) or f" The keys are {', '.join(cls.model_fields)}."
                raise InputError(f"Unknown key {key!r}.{hint}")
        return keys

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Self:
        """Check the keys, and turn the first fault into one plain message."""
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise InputError(_plain(error.errors()[0], keys)) from None


def _plain(fault: Mapping[str, Any], keys: Any) -> str:
    # pydantic's location also names union branches; keep only the steps that the user wrote.
    path = []
    for step in fault["loc"]:
        if isinstance(keys, Mapping) and step in keys:
            path.append(str(step))
            keys = keys[step]
    where = ".".join(path)
    if fault["type"] == "missing":
        return f"The key {fault['loc'][-1]!r} is missing" + (f" from [{where}]." if where else ".")
    if fault["type"] == "value_error":
        return (f"In {where}: " if where else "") + str(fault["ctx"]["error"])
    return f"{where} cannot be {keys!r}: {fault['msg'].replace('Input', 'it', 1)}."
