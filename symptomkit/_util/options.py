"""Keywords that serve both a function and its section of the study file."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from inspect import Parameter
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    cast,
    get_args,
    get_origin,
    overload,
)

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo

from symptomkit.errors import InputError, did_you_mean

Own = ParamSpec("Own")
Keys = ParamSpec("Keys")
Result = TypeVar("Result", covariant=True)
Value = TypeVar("Value")

Several = Annotated[
    tuple[Value, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str | int) else value),
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]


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


class WithKeywords(Protocol[Own, Keys, Result]):
    """What an editor sees of such a function: its own signature, and a second one that lists the keys."""

    @overload
    def __call__(self, *args: Own.args, **keys: Own.kwargs) -> Result: ...
    @overload
    def __call__(self, data: Any, /, *args: Keys.args, **keys: Keys.kwargs) -> Result: ...


def keywords_of(
    options: Callable[Keys, Options], without: Collection[str] = ()
) -> Callable[[Callable[Own, Result]], WithKeywords[Own, Keys, Result]]:
    """Show the keys of an Options class in place of a function's `**keys`, to `help` and to editors."""
    all_fields = cast(type[Options], options).model_fields

    def show(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = {key: field for key, field in all_fields.items() if key not in without}
        keys = [
            Parameter(key, Parameter.KEYWORD_ONLY, default=_default(field))
            for key, field in fields.items()
            if key not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=own + keys)
        entries = [f"{key}{_listed_choices(field)}\n    {field.description}" for key, field in fields.items()]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keywords", "--------", *entries])
        return function

    return show


def as_list(value: Any) -> list[Any]:
    """A key's one value, or its several, or none."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def choices(annotation: Any) -> tuple[Any, ...]:
    """The fixed values that a key's type allows, if it has any."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(dict.fromkeys(value for part in get_args(annotation) for value in choices(part)))


def _default(field: FieldInfo) -> Any:
    if field.is_required():
        return Parameter.empty
    return field.get_default(call_default_factory=True, validated_data={})


def _listed_choices(field: FieldInfo) -> str:
    values = choices(field.annotation)
    return f" : {{{', '.join(map(repr, values))}}}" if values else ""
