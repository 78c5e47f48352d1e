"""How item parameters are spoken of. One that is not listed goes by its stored name."""

from collections.abc import Iterable

from catsim.findings.units import OnScale
from catsim.tables.table import Query

LOCATIONS = ("b", "delta")  # what a target SE, `rmse` and `max_se` are of

_WORDS_AND_UNITS = {
    "b": ("difficulty", "logits"),
    "delta": ("location", "logits"),
    "a": ("discrimination", "per logit"),
    "alpha": ("discrimination", "per logit"),
    "c": ("guessing", "probability"),
    "step": ("step difficulty", "logits"),
    "tau": ("threshold", "logits"),
    "curve": ("the response curve", "share of the top score"),
}


def word(parameter: str) -> str:
    return _WORDS_AND_UNITS.get(parameter, (parameter, ""))[0]


def labelled(figure: str, parameter: str, units: OnScale) -> str:
    """A figure's name with its unit, as in "RMSE (logits)"."""
    unit = _WORDS_AND_UNITS.get(parameter, (parameter, ""))[1]
    unit = units.name(parameter) if unit == "logits" else unit
    return f"{figure} ({unit})" if unit else figure


def misspecified(sql: Query) -> bool:
    """Whether some items were fitted by a model that cannot hold their true one, and so have no true parameters."""
    return bool(sql("FROM item_errors WHERE curve_error NOTNULL AND true_value ISNULL", limit=1))


def judged(sql: Query, parameters: Iterable[str]) -> list[str]:
    """What error is reported on, the chief first: these parameters, and the curve wherever b alone does not tell it."""
    names = in_order(parameters)
    if misspecified(sql):
        return ["curve", *names]
    return [*names, "curve"] if len(names) > 1 and sql("FROM item_errors WHERE curve_error NOTNULL", limit=1) else names


def stored_as(parameter: str, figure: str) -> tuple[str, str]:
    """The row and the column of a recovery view that hold a figure."""
    return ("b", f"curve_{figure}") if parameter == "curve" else (parameter, figure)


def in_order(parameters: Iterable[str]) -> list[str]:
    """Each once, with the location first."""
    known = list(_WORDS_AND_UNITS)
    return sorted(set(parameters), key=lambda name: (known.index(name) if name in known else len(known), name))
