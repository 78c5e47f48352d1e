"""The options that say how to read real responses, for each command that does."""

import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from typer import Argument, Option

from calibration import choices
from catsim.errors import CatsimError
from catsim.readers.layout import Layout

Abilities = StrEnum("Abilities", get_args(choices.AbilityKind))  # type: ignore[misc]
FormsBy = StrEnum("FormsBy", ["background", "responses"])
Metric = StrEnum("Metric", ["logistic", "normal"])

ResponsesArgument = Annotated[
    Path, Argument(help="A row a response (id, item, resp) or a row a person, in any usual format.")
]

_PANEL = "Reading the files"


class Reading(NamedTuple):
    layout: Layout
    keywords: dict[str, Any]  # those of `catsim.calibrate` that were given
    files: list[Path]


def option(panel: str | None, metavar: str, help: str, *flags: str, **more: Any) -> Any:
    return Option(*flags, metavar=metavar or None, help=help, rich_help_panel=panel, case_sensitive=False, **more)


def takes_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options, in place of its parameter `reading`."""
    shared, own = inspect.signature(_reading).parameters, inspect.signature(command).parameters
    parameters = [p for name in own for p in (shared.values() if name == "reading" else [own[name]])]

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(reading=reading, **given)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    with_options.__signature__ = signature  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options


def _reading(
    persons: Annotated[Path | None, option(None, "FILE", "Known abilities: a table, PFILE or PAFILE.")] = None,
    key: Annotated[Path | None, option(None, "FILE", "Score options by this: item, key (A, A|C, A=2|C=1).")] = None,
    group: Annotated[list[str] | None, option(None, "COLUMN", "The people's groups, for DIF. Repeatable.")] = None,
    reference: Annotated[str | None, option(None, "GROUP", "The reference group; else the first in order.")] = None,
    column: Annotated[list[str] | None, option(_PANEL, "ROLE=NAME", "Name a column, as in person=CandNo.")] = None,
    missing: Annotated[list[str] | None, option(_PANEL, "CODES", "Not administered or not reached, as in 9.")] = None,
    omitted: Annotated[list[str] | None, option(_PANEL, "CODES", "Seen but unanswered, so 0: 8, or blank.")] = None,
    items: Annotated[list[str] | None, option(_PANEL, "NAMES", "Only these, as in q1,q2 or 'q*'; +bonus adds.")] = None,
    drop: Annotated[list[str] | None, option(_PANEL, "NAMES", "Leave out these items or columns.")] = None,
    codes: Annotated[str | None, option(_PANEL, "LOW-HIGH", "The codes that every item offers, as in 1-5.")] = None,
    abilities: Annotated[Abilities | None, option(_PANEL, "KIND", "What --persons holds: ml or eap.")] = None,
    eap_prior: Annotated[str | None, option(_PANEL, "MEAN,SD", "The prior that gave EAP abilities.")] = None,
    scale: Annotated[str | None, option(_PANEL, "ORIGIN,UNIT", "Measures are ORIGIN + UNIT × logits.")] = None,
    metric: Annotated[Metric | None, option(_PANEL, "D", "Of slopes: logistic (1), or normal (1.702).")] = None,
    forms_by: Annotated[FormsBy | None, option(_PANEL, "WHY", "Forms went by background, or by responses.")] = None,
) -> Reading:
    if not (span := re.fullmatch(r"(\d{1,2})[-–:](\d{1,2})", codes or "0-1")):
        raise CatsimError(f"--codes {codes}: write the lowest and highest code, as in 1-5")
    roles = [text.partition("=") for text in column or []]
    if not all(name for _, _, name in roles):
        raise CatsimError("--column takes ROLE=NAME, as in person=CandNo")
    lists = (
        [part.strip() for text in texts or [] for part in text.split(",")] for texts in (missing, items, drop, omitted)
    )
    keywords = {
        "persons": persons,
        "key": key,
        "codes": (int(span[1]), int(span[2])) if codes else None,
        "abilities": abilities and abilities.value,
        "eap_prior": _two_numbers("--eap-prior", eap_prior, "0,1"),
        "scale": _two_numbers("--scale", scale, "200,10"),
        "metric": metric and metric.value,
        "forms_by": forms_by and forms_by.value,
    }
    return Reading(
        Layout({role.lower(): name for role, _, name in roles}, group, reference, *lists),
        {name: value for name, value in keywords.items() if value is not None},
        [path for path in (persons, key) if path],
    )


def _two_numbers(flag: str, text: str | None, example: str) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        raise CatsimError(f"{flag} takes two numbers, as in {example}") from None
    return first, second
