"""`calibrate_rasch`: right-or-wrong items from a response file."""

from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from calibration import DataError, Responses, rasch
from calibration.arrays import Floats
from calibration.links import UnlinkedError
from calibration.rasch.fit import displacement, scored_from_these
from calibration.rasch.linking import DRIFT_LOGITS, DRIFT_SES
from calibration.rasch.population import fixed_form_likelihoods, without_prior
from calibration.rasch.results import LinkedDifficulties
from catsim.calibrating.anchors import Persons, banked_difficulties, given_abilities
from catsim.errors import CatsimError, counted, listed
from catsim.formats.responses import Layout, ResponseFile, read_responses
from catsim.formats.winsteps import anchor_text
from catsim.tables.export import staged
from catsim.tables.table import Table

Method = Literal["fixed-person", "fixed-item", "common-item", "free"]

_FEW_CASES = 30
_ROUGH_SE = 0.55  # above this, an ability and its SE no longer describe a likelihood well


@dataclass(frozen=True)
class RaschCalibration:
    items: Table
    dif: Table | None  # a row for each item and each group after the reference
    persons: Table
    notes: list[str]  # how the files were read, and what was applied

    def _repr_html_(self) -> str:
        return self.items.to_html() + "".join(f"<p>{escape(note)}</p>" for note in self.notes)

    def save_anchors(self, path: str | PathLike[str]) -> None:
        """Write the difficulties as a Winsteps IAFILE."""
        with staged(Path(path)) as draft:
            draft.write_text(anchor_text(self.items["item"], self.items["b"]), encoding="utf-8")


class _Part(NamedTuple):
    """Some items' responses, their difficulties, and the abilities to judge them by."""

    responses: Responses
    fit: rasch.Difficulties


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
            people = _scored_on_bank(file, banked) if persons is None else given_abilities(file, Path(persons), layout)
            parts = _fixed_person(file, people, banked, correction or "full")
            theta, se = np.where(people.unusable, np.nan, people.theta), people.se
        else:
            parts = [_Part(file.responses, _marginal(file, banked, method, link or "stocking-lord", one_cycle))]
            theta, se = parts[0].fit.abilities.mean, np.sqrt(parts[0].fit.abilities.variance)
        return _results(file, parts, banked, theta, se)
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


def _scored_on_bank(file: ResponseFile, banked: Floats) -> Persons:
    """Maximum likelihood, with the roles of person and item exchanged."""
    scored = file.responses.where(~np.isnan(banked)[file.responses.item])
    fit = rasch.fixed_person(scored.transposed(), np.nan_to_num(banked), correction="none")
    file.refuse(
        np.isnan(fit.b)[file.responses.person], "{person} answered no item of the bank. Try --method fixed-item."
    )
    file.notes.append("Abilities were scored on the bank's items, by maximum likelihood.")
    return Persons(np.nan_to_num(fit.b), np.nan_to_num(fit.se), fit.extreme, np.isnan(fit.b), scored_here=True)


def _likelihoods(file: ResponseFile, people: Persons, banked: Floats) -> tuple[Floats, Floats]:
    """The centre and SD of each person's likelihood: from their responses to the bank if they were scored here."""
    if people.scored_here:
        fit = rasch.fixed_item(file.responses.where(~np.isnan(banked)[file.responses.item]), banked, file.group)
        return without_prior(fit.abilities.mean, fit.abilities.variance, fit.mean[file.group], fit.sd[file.group])
    theta, se, known = people.theta.copy(), np.array(people.se), ~people.unusable
    theta[known], se[known] = fixed_form_likelihoods(theta[known], se[known])
    return theta, se


def _fixed_person(file: ResponseFile, people: Persons, banked: Floats, correction: rasch.Correction) -> list[_Part]:
    """The new items, and apart from them the bank's, which are judged as Winsteps judges anchored items."""
    responses, notes = file.responses, file.notes
    answered = np.bincount(responses.person, minlength=responses.persons) > 0
    is_new = np.isnan(banked)[responses.item]
    theta: Floats = people.theta
    se: Floats | None
    ordinary = ~people.unusable & ~people.extreme
    new, se, kept = responses.where(is_new & ordinary[responses.person]), None, ordinary
    applied = {"none": "no correction", "stbias": "the STBIAS correction", "full": "only Firth's correction"}[
        correction
    ]
    if correction == "full":
        se = np.zeros(responses.persons)
        if scored_from_these(new, rasch.fixed_person(new, people.theta, correction="none").b, people.theta):
            applied += (
                ": the abilities were evidently scored from these same items, so their error cannot be allowed for. "
                "Keep only unscored items with --items or --bank, or leave out --persons"
            )
        elif people.se is None:
            applied += ": the abilities have no SEs, so their error cannot be allowed for (see --column)"
        else:
            kept, applied = ~people.unusable, "the full correction"
            theta, se = _likelihoods(file, people, banked)
            new = responses.where(is_new & kept[responses.person])
            if not people.scored_here and np.quantile(people.se[answered], 0.75) > _ROUGH_SE:
                applied += ". Abilities this rough can still bias it by some percent; fixed-item is safer"
    if is_new.any():
        notes.append(f"Fixed-person calibration, with {applied}.")
    for words, left_out in (
        ("marked unusable", people.unusable),
        ("with extreme scores", people.extreme & ~people.unusable),
    ):
        if (left_out := left_out & answered & ~(kept & is_new.any())).any():
            lost = counted(left_out[responses.person].sum(), "response")
            notes.append(f"Left out {counted(left_out.sum(), 'person')} {words} ({lost}).")
    parts = [_Part(new, rasch.fixed_person(new, theta, se, correction, file.group))]
    if not is_new.all():
        anchored = responses.where(~is_new & ordinary[responses.person])
        plain = rasch.fixed_person(anchored, people.theta, correction="none")
        parts.append(_Part(anchored, replace(plain, b=banked)))
    return parts


def _results(
    file: ResponseFile, parts: list[_Part], banked: Floats, theta: Floats, se: Floats | None
) -> RaschCalibration:
    is_banked, tables = ~np.isnan(banked), [_statistics(file, part, banked) for part in parts]
    columns = {name: np.where(is_banked, tables[-1][name].T, tables[0][name].T).T for name in tables[0]}
    flags = {
        "banked": is_banked,
        "no cases": columns["valid_cases"] == 0,
        "few cases": (columns["valid_cases"] > 0) & (columns["valid_cases"] < _FEW_CASES),
        "extreme": columns.pop("extreme"),
        "misfit": (np.abs(columns["slope_z"]) > 3) & (np.abs(columns["slope"] - 1) > 0.5),
        "negative correlation": columns["point_measure"] < 0,
        "drifted": np.abs(columns["displacement"]) > np.maximum(DRIFT_LOGITS, DRIFT_SES * columns["se"]),
    }
    if isinstance(fit := parts[0].fit, LinkedDifficulties):
        flags["drifted"] = fit.drifted
    if not is_banked.any():
        del columns["displacement"]
    dif = None
    if len(file.groups) > 1:
        by_group = {name: columns.pop(name) for name in ("dif_size", "dif_se", "dif_p", "dif_class")}
        others = np.array(file.groups[1:], object)
        worst = np.nan_to_num(by_group["dif_p"], nan=2).argmin(axis=1)
        keys = {"item": np.repeat(np.array(file.items, object), len(others)), "group": np.tile(others, len(worst))}
        dif = Table.of(keys | {name: values.ravel() for name, values in by_group.items()})
        columns |= {"dif_group": others[worst]} | {
            name: v[np.arange(len(worst)), worst] for name, v in by_group.items()
        }
        flags["DIF"] = (by_group["dif_class"] == "C").any(axis=1)
        file.notes.append(f"DIF is against group {file.groups[0]}; a positive size is harder for the other group.")
    raised = [", ".join(flag for flag in flags if flags[flag][j]) or None for j in range(len(banked))]
    cases = np.bincount(file.responses.person, minlength=len(file.persons))
    persons = {"person": file.persons, "theta": theta, "se": np.nan * theta if se is None else se, "responses": cases}
    return RaschCalibration(
        Table.of({"item": file.items} | columns | {"flags": raised}), dif, Table.of(persons), file.notes
    )


def _statistics(file: ResponseFile, part: _Part, banked: Floats) -> dict[str, Any]:
    responses, fit = part
    columns: dict[str, Any] = {"b": fit.b, "se": fit.se, "valid_cases": fit.valid_cases, "extreme": fit.extreme}
    columns |= rasch.item_fit(responses, fit.b, fit.abilities)._asdict() | {"displacement": np.nan * banked}
    if isinstance(fit, LinkedDifficulties):
        columns["displacement"] = fit.displacement
    elif (held := ~np.isnan(banked)).any():
        moved, se = displacement(responses, fit.b, fit.abilities)
        columns |= {"se": np.where(held, se, fit.se), "displacement": np.where(held, moved, np.nan)}
    if len(file.groups) > 1:
        size, se, p, ets = rasch.dif(responses, fit.b, fit.abilities, file.group)
        columns |= {"dif_size": size, "dif_se": se, "dif_p": p, "dif_class": ets}
    return columns
