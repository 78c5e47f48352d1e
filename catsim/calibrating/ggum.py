"""`calibrate_ggum`: ideal-point statements from a response file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from calibration import DataError, Responses, ggum
from calibration.arrays import Ints
from calibration.convergence import MAX_RHAT, MIN_ESS
from calibration.ggum.model import MAX_CATEGORIES
from calibration.links import UnlinkedError
from catsim.errors import CatsimError, counted, listed, suggestion
from catsim.formats.ggum_bank import read_ggum_bank
from catsim.formats.matching import places_by_number, places_in
from catsim.formats.responses import Layout, ResponseFile, read_responses
from catsim.tables.export import staged
from catsim.tables.table import Table

_FEW_ITEMS = 4
_ONE_SIDED = 0.99  # an item with this share of its answers in one end category says little


@dataclass(frozen=True)
class GgumCalibration:
    items: Table
    groups: Table
    persons: Table
    notes: list[str]  # how the file was read, and what deserves a look
    fit: ggum.Fit = field(repr=False)
    forms: Table  # each group, with each item that it answered
    observed_means: Table  # each item's mean score, by tenths of everybody's abilities

    def _repr_html_(self) -> str:
        return self.items.to_html() + self.groups.to_html() + "".join(f"<p>{escape(note)}</p>" for note in self.notes)

    def save_draws(self, path: str | PathLike[str]) -> None:
        """Write a .npz file for `arviz.from_dict`."""
        if not self.fit.draws:
            raise CatsimError(f"{path}: nothing was sampled, so there are no draws to write")
        with staged(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, **self.fit.draws)  # type: ignore[arg-type]


def calibrate_ggum(
    responses: str | PathLike[str],
    layout: Layout | None = None,
    *,
    codes: tuple[int, int] | None = None,
    bank: str | PathLike[str] | None = None,
    prior: Literal["pooled", "beta"] | ggum.BetaPrior = "pooled",
    method: ggum.Method = "mcmc",
    sampling: ggum.Sampling | None = None,
    positive: str | None = None,
    seed: int = 0,
    progress: Callable[[float, str], None] | None = None,
) -> GgumCalibration:
    """Calibrate the statements in a file. See `calibration.ggum.calibrate`, which this calls.

    `codes` are the lowest and highest that every item offers. `positive` names an item.
    """
    file = read_responses(Path(responses), layout or Layout(), highest=99)
    known = None if bank is None else _banked(file, Path(bank))
    scored, categories = _scored(file, codes, known)
    if positive is not None and (place := int(places_in(file.items, [positive])[0])) < 0:
        raise file.sheet.error(f"no item is named {positive}. {suggestion(positive, file.items[:50])}")
    try:
        fit = ggum.calibrate(
            scored,
            file.group,
            categories=categories,
            bank=known,
            prior=prior,
            method=method,
            sampling=sampling or ggum.Sampling(),
            positive=None if positive is None else place,
            seed=seed,
            progress=progress,
        )
    except UnlinkedError as error:
        raise file.unlinked(error, "the bank" if bank else None) from None
    except DataError as error:
        raise file.sheet.error(str(error)) from None
    flags = _flags(fit)
    notes = [*file.notes, *_scale_notes(file, fit, positive), *_fit_notes(file, fit, flags)]
    cases = np.bincount(scored.person, minlength=scored.persons)
    persons = {"person": file.persons, "group": np.array(file.groups, object)[file.group]}
    persons |= {"theta": fit.theta, "se": fit.theta_sd, "responses": cases}
    return GgumCalibration(
        _item_table(file, fit, flags),
        _group_table(file, fit),
        Table.of(persons),
        notes,
        fit,
        _forms(file),
        _observed_means(file, scored, fit),
    )


def _banked(file: ResponseFile, path: Path) -> ggum.Items:
    """The bank's values for each item of the file; NaN for new ones."""
    names, items = read_ggum_bank(path)
    places = places_in(names, file.items)
    if (places < 0).all() and all(map(str.isdecimal, names)):
        places = places_by_number(names, file.items)
        if len({name.rstrip("0123456789") for name in file.items if name[-1].isdecimal()}) > 1:
            raise CatsimError(
                f"{path}: its items are numbers, but those of {file.sheet.path} are not one numbered series"
            )
        file.notes.append("The bank's items were matched by the numbers that end the items' names.")
    if (places < 0).all():
        raise CatsimError(f"{path}: none of its items is in {file.sheet.path}, so nothing links them")
    file.notes.append(f"{counted((places >= 0).sum(), 'item')} held at the bank's values; {(places < 0).sum():,} new.")
    return ggum.Items(*(np.where(places >= 0, values[places].T, np.nan).T for values in items))


def _scored(file: ResponseFile, codes: tuple[int, int] | None, bank: ggum.Items | None) -> tuple[Responses, int | None]:
    """Scores from 0, and the number of categories if the user fixed it."""
    written = file.responses.score
    used = np.flatnonzero(np.bincount(written))
    low, high = codes or (min(int(used[0]), 1) if used[-1] > 1 else 0, max(int(used[-1]), 1))
    if codes and not 0 <= low < high < low + MAX_CATEGORIES:
        raise CatsimError(f"codes {low}-{high}: give the lowest and highest of 2 to {MAX_CATEGORIES} categories")
    if not codes:
        _refuse_doubtful_codes(file, bank)
    high = min(high, low + MAX_CATEGORIES - 1)
    file.refuse((written < low) | (written > high), f"{{item}} has the code {{score}}, not from {low} to {high}")
    if bank is not None:
        top = np.where(np.isnan(bank.alpha), high, low + bank.categories - 1)
        file.refuse(written > top[file.responses.item], "{item} has the code {score}, above its top one in the bank")
    file.notes.append(f"Codes were read from {low} (strongest disagreement) to {high} (strongest agreement).")
    return replace(file.responses, score=written - np.int8(low)), high - low + 1 if codes else None


def _refuse_doubtful_codes(file: ResponseFile, bank: ggum.Items | None) -> None:
    written = file.responses.score
    times = np.bincount(written, minlength=2)
    used = np.flatnonzero(times)
    advice = "Use --missing if that means not administered, or --codes LOW-HIGH if it is a category."
    if len(used) > 2 and 10 * times[0] < times[1] and 100 * times[0] < len(written):
        file.refuse(written == 0, f"{{item}} has the code 0, which hardly anybody chose. {advice}")
    if bank is None:
        for gap in np.flatnonzero(np.diff(used) > 2):
            file.refuse(written > used[gap], f"{{item}} has the code {{score}}, far above all others. {advice}")
    elif (
        not times[0]
        and not (written == bank.categories[file.responses.item])[~np.isnan(bank.alpha)[file.responses.item]].any()
    ):
        raise file.sheet.error(
            "the codes would fit the bank starting from 0 or from 1. Say which with --codes LOW-HIGH."
        )


def _flags(fit: ggum.Fit) -> dict[str, Any]:
    counts, free = fit.category_counts, ~np.isnan(fit.se.alpha)
    cases = counts.clip(0).sum(axis=1)
    top = counts[np.arange(len(counts)), fit.estimate.categories - 1]
    seen = free & (cases > 0)
    return {
        "banked": ~free,
        "no cases": free & (cases == 0),
        "all agree": seen & (top >= _ONE_SIDED * cases),
        "all disagree": seen & (counts[:, 0] >= _ONE_SIDED * cases),
        "unused category": seen & (counts == 0).any(axis=1) & (counts.max(axis=1) < _ONE_SIDED * cases),
        "not converged": free & fit.unconverged_items,
    }


def _scale_notes(file: ResponseFile, fit: ggum.Fit, positive: str | None) -> list[str]:
    categories: Ints = fit.estimate.categories
    free, notes = ~np.isnan(fit.se.alpha), []
    if (fewer := free & (categories < categories[free].max(initial=0))).any():
        notes.append(
            f"Read as having fewer categories, since nobody chose a higher one: {listed(file.items, fewer)}. "
            "If all items offer the same, use --codes LOW-HIGH."
        )
    persons = np.bincount(file.group)
    if not free.any():
        notes.append("People were scored with the prior N(0, 1), whatever their group.")
    if free.all() and len(free) < _FEW_ITEMS:
        notes.append("With so few items, the estimates rest mostly on the prior.")
    if free.all() and 4 * persons[0] < persons.max():
        notes.append("The reference group is small, which makes every estimate less sure. Try --reference.")
    if free.all():
        origin = f"group {file.groups[0]}" if len(file.groups) > 1 else "the sample"
        rule = f"{positive} is positive" if positive else "delta tends to rise from the first item to the last"
        notes.append(f"On this scale {origin} has mean 0 and SD 1, and {rule}.")
    if len(file.groups) == 1 and (column := file.sheet.find("group", ("group", "groupname", "form"))):
        notes.append(f"Everybody was taken as one group. To tell them apart, use --group {column.name}.")
    return notes


def _fit_notes(file: ResponseFile, fit: ggum.Fit, flags: dict[str, Any]) -> list[str]:
    causes = {
        "no cases": "Nobody answered these, so they have no estimate",
        "all agree": "Nearly everybody agreed fully with these, so the data hardly place them",
        "all disagree": "Nearly everybody disagreed fully with these, so the data hardly place them",
        "unused category": "These have a category that nobody chose, so the data hardly place its thresholds",
    }
    notes = [f"{cause}: {listed(file.items, flags[flag])}." for flag, cause in causes.items() if flags[flag].any()]
    if fit.draws:
        chains, draws, _ = fit.draws["alpha"].shape
        rhat, ess = (np.concatenate([np.ravel(part) for part in figures]) for figures in (fit.rhat, fit.ess))
        notes.append(
            f"{counted(chains, 'chain')} of {draws:,} draws: "
            f"R-hat at most {np.nanmax(rhat):.3f}, ESS at least {np.nanmin(ess):,.0f}."
        )
    if not fit.converged:
        names = [*file.items, *(f"group {name}" for name in file.groups)]
        which = listed(names, np.append(flags["not converged"], fit.unconverged_groups))
        goal = f"R-hat ≤ {MAX_RHAT} and ESS ≥ {MIN_ESS}. Try more --draws" if fit.draws else "a maximum. Try mcmc"
        notes.append(f"NOT CONVERGED: {which} did not reach {goal}.")
    return notes


def _item_table(file: ResponseFile, fit: ggum.Fit, flags: dict[str, Any]) -> Table:
    names = ["alpha", "delta", *(f"tau_{k + 1}" for k in range(fit.estimate.tau.shape[1]))]
    known = np.where(flags["no cases"], np.nan, 1)
    estimate, se, lower, upper, rhat, ess = (
        np.column_stack(figures[:3]).T * known
        for figures in (fit.estimate, fit.se, fit.lower, fit.upper, fit.rhat, fit.ess)
    )
    columns: dict[str, Any] = {"item": file.items}
    for k, name in enumerate(names):
        columns |= {name: estimate[k], f"{name}_se": se[k]}
    columns |= {"rhat": np.fmax.reduce(rhat), "ess": np.fmin.reduce(ess).round()}
    columns |= {"valid_cases": fit.category_counts.clip(0).sum(axis=1)}
    columns |= {"infit": fit.item_fit.infit, "outfit": fit.item_fit.outfit, "fit_p": fit.item_fit.p}
    columns["flags"] = [", ".join(flag for flag in flags if flags[flag][j]) or None for j in range(len(known))]
    for k, name in enumerate(names):
        columns |= {f"{name}_lower": lower[k], f"{name}_upper": upper[k]}
    return Table.of(columns)


def _group_table(file: ResponseFile, fit: ggum.Fit) -> Table:
    columns: dict[str, Any] = {"group": file.groups, "persons": np.bincount(file.group)}
    for suffix, figures in {"": fit.estimate, "_se": fit.se, "_lower": fit.lower, "_upper": fit.upper}.items():
        columns |= {f"mean{suffix}": figures.mean, f"sd{suffix}": figures.sd}
    return Table.of(columns | {"rhat": np.fmax(*fit.rhat[3:]), "ess": np.fmin(*fit.ess[3:]).round()})


def _forms(file: ResponseFile) -> Table:
    answered = np.zeros((len(file.groups), len(file.items)), bool)
    answered[file.group[file.responses.person], file.responses.item] = True
    return Table(["group", "item"], [(file.groups[g], file.items[j]) for g, j in np.argwhere(answered).tolist()])


def _observed_means(file: ResponseFile, scored: Responses, fit: ggum.Fit) -> Table:
    tenth = np.argsort(np.argsort(fit.theta)) * 10 // scored.persons
    cell = scored.item * 10 + tenth[scored.person]
    people = np.bincount(cell)
    seen = np.flatnonzero(people)
    theta, observed = (
        np.bincount(cell, values)[seen] / people[seen] for values in (fit.theta[scored.person], scored.score)
    )
    return Table.of(
        {"item": np.array(file.items, object)[seen // 10], "theta": theta, "observed": observed, "people": people[seen]}
    )
