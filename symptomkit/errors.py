"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the data or the options. Its message stands alone, with no traceback."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, and the command knows a mistake in a notebook by it."""
        return [f"InputError: {self}"]


class PatientError(InputError):
    """A mistake that is shown with an example. That names a patient, so a report gives `anonymous`."""

    def __init__(self, fault: str, example: str, advice: str) -> None:
        super().__init__(fault, example, advice)
        self.fault, self.example, self.advice = fault, example, advice

    def __str__(self) -> str:
        return f"{self.fault}, such as {self.example}. {self.advice}"


class NotebookFailed(RuntimeError):
    """A fault in a notebook's code. The message holds the kernel's traceback."""


def anonymous(error: Exception) -> str:
    """An error as a report may show it."""
    return f"{error.fault}. {error.advice}" if isinstance(error, PatientError) else str(error)


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A sentence to append that names the nearest choice, or nothing when none is near."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = get_close_matches(str(word).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def plain_message(error: Exception) -> str:
    """An error as the command and the widgets show it."""
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    return str(error)
