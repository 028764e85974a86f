"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the data or the options. Its message stands alone, with no traceback."""


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A sentence to append that names the nearest choice, or nothing when none is near."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = get_close_matches(str(word).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
