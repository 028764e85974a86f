"""The record of what reading did, and the wording that its notes and errors share."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """One thing done to the data. Reports are forwarded, so it names no patient and quotes no row."""

    text: str
    warning: bool = False  # the user should confirm it before trusting the results

    def __str__(self) -> str:
        return self.text


def count(number: float, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def listing(values: Iterable[object], most: int = 8) -> str:
    shown = [repr(value) if isinstance(value, str) else label(value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def label(value: object) -> str:
    """A value as a person writes it: 4, not 4.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
