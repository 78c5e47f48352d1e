"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]  # the share done, and a few words on what is going on


def silent(share: float, doing: str) -> None:
    """The `Progress` of a caller who does not ask."""
