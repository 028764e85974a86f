"""A key's value as a line of text, in a control or after papermill's -p. The key's type says how it reads."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

import tomlkit
from pydantic import TypeAdapter, ValidationError

from symptomkit._util.options import Options, as_list


@dataclass(frozen=True)
class Key:
    options: type[Options]
    name: str  # which `options` need not have, since a study file may misspell it

    def takes(self, value: Any) -> bool:
        if self.name not in self.options.model_fields:
            return False
        try:
            _adapter(self.options, self.name).validate_python(value)
        except ValidationError:
            return False
        return True

    def read(self, text: str) -> Any:
        """The first reading that the key takes: as TOML, as a list parted by ; or by commas, or as it is."""
        parts = [part.strip() for part in text.split(";" if ";" in text else ",") if part.strip()]
        lists = [[literal(part) for part in parts], parts]
        if text.startswith(("[", "{")):
            readings = [literal(text), text]
        elif len(parts) == 1 or literal(text) != text:
            readings = [literal(text), text, *lists]
        else:
            readings = [*lists, text]
        return next(filter(self.takes, readings), readings[0])

    def write(self, value: Any) -> str:
        """In plain words if those read back as `value`, and otherwise as TOML."""
        if value is None:
            return ""
        plain = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
        if plain and repr(as_list(self.read(plain))) == repr(as_list(value)):
            return plain
        line = tomlkit.array()
        line.append(value)  # within an array, a table is written on one line
        return line.as_string()[1:-1]


def literal(text: str) -> Any:
    """What `text` stands for in TOML, such as a number, true or a list; or else the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


@cache
def _adapter(options: type[Options], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(options.model_fields[name].rebuild_annotation())
