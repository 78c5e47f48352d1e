"""`calibrate_rasch`: read the files, choose the method, and apply it."""

from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from calibration import DataError, rasch
from calibration.arrays import Floats
from calibration.links import UnlinkedError
from catsim.calibrating.rasch.anchors import banked_difficulties, given_abilities
from catsim.calibrating.rasch.fixed_person import scored_on_bank, with_persons_fixed
from catsim.calibrating.rasch.results import Part, RaschCalibration, tabulate
from catsim.errors import CatsimError, counted, listed
from catsim.formats.layout import Layout
from catsim.formats.responses import ResponseFile, read_responses

Method = Literal["fixed-person", "fixed-item", "common-item", "free"]


def calibrate_rasch(
    responses: str | PathLike[str],
    layout: Layout | None = None,
    *,
    persons: str | PathLike[str] | None = None,
    bank: str | PathLike[str] | None = None,
    method: Method | None = None,
    correction: rasch.Correction | None = None,
    link: rasch.Link | None = None,
    one_cycle: bool = False,
) -> RaschCalibration:
    """Calibrate the items in a file, on the scale of the `persons` file or of the `bank`, or else freely.

    The default method is fixed-person with `persons`, fixed-item with only a `bank`, and free with neither.
    """
    layout = layout or Layout()
    file = read_responses(Path(responses), layout, highest=1)
    banked = np.full(len(file.items), np.nan) if bank is None else banked_difficulties(file, Path(bank), layout)
    by_persons = persons is not None or not np.isnan(banked).any()
    method = method or ("fixed-person" if by_persons else "free" if bank is None else "fixed-item")
    _check(method, persons is not None, bank is not None, correction, link, one_cycle)
    try:
        if method == "fixed-person":
            people = scored_on_bank(file, banked) if persons is None else given_abilities(file, Path(persons), layout)
            parts = with_persons_fixed(file, people, banked, correction or "full")
            theta, se = np.where(people.unusable, np.nan, people.theta), people.se
        else:
            parts = [Part(file.responses, _marginal(file, banked, method, link or "stocking-lord", one_cycle))]
            theta, se = parts[0].fit.abilities.mean, np.sqrt(parts[0].fit.abilities.variance)
        return tabulate(file, parts, banked, theta, se)
    except UnlinkedError as error:
        raise file.unlinked(error, "the bank" if method == "fixed-item" else None) from None
    except DataError as error:
        raise file.sheet.error(str(error)) from None


def _check(method: str, persons: bool, bank: bool, correction: str | None, link: str | None, one_cycle: bool) -> None:
    needs = {
        "fixed-person": (persons or bank, "--persons, or a --bank to score them on"),
        "fixed-item": (bank and not persons, "--bank, and no --persons"),
        "common-item": (bank and not persons, "--bank, and no --persons"),
        "free": (not persons and not bank, "neither --persons nor --bank"),
    }
    if method not in needs:
        raise CatsimError(f"The method must be one of {', '.join(needs)}.")
    if not needs[method][0]:
        raise CatsimError(f"The {method} method takes {needs[method][1]}.")
    options = (
        ("--correction", correction, "fixed-person"),
        ("--link", link, "common-item"),
        ("--one-cycle", one_cycle, "fixed-item"),
    )
    for flag, given, owner in options:
        if given and method != owner:
            raise CatsimError(f"{flag} belongs to the {owner} method, but this calibration is {method}.")


def _marginal(file: ResponseFile, banked: Floats, method: str, link: rasch.Link, one_cycle: bool) -> rasch.Difficulties:
    if method == "free":
        fit = rasch.free(file.responses, file.group)
        origin = f"group {file.groups[0]}" if len(file.groups) > 1 else "the sample"
        file.notes.append(f"Free marginal calibration. The scale's origin is the mean ability of {origin}.")
    elif method == "fixed-item":
        fit = rasch.fixed_item(file.responses, banked, file.group, one_cycle=one_cycle)
        file.notes.append(f"Fixed-item calibration ({'OEM' if one_cycle else 'MEM'}), on the bank's scale.")
    else:
        fit = linked = rasch.common_item(file.responses, banked, file.group, link=link)
        anchors = counted(linked.anchors.sum(), "anchor")
        file.notes.append(f"Free calibration, then {link} linking through {anchors}, with an SE of {fit.scale_se:.3f}.")
        if linked.drifted.any():
            file.notes.append(f"Set aside as drifted: {listed(file.items, linked.drifted)}.")
    for name, mean, sd in zip(file.groups, fit.mean, fit.sd, strict=True):
        file.notes.append(f"Abilities{f' in {name}' * (len(file.groups) > 1)} have mean {mean:z.3f} and SD {sd:.3f}.")
    if not fit.converged:
        file.notes.append("NOT CONVERGED: the estimates were still moving when EM's cycles ran out.")
    return fit
