"""The one error that users are meant to see, and help with wording it."""

import difflib
from collections.abc import Iterable


class CatsimError(Exception):
    """Bad input or a failed file operation. The message names the file, the place and the cause."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """ "Did you mean …?" for the choice nearest to `word`, or else a list of them all."""
    names = list(choices)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(names)}."
