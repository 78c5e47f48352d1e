"""A calibration as tables, in the files' own names and units."""

from dataclasses import dataclass, field
from html import escape
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from calibration import Calibration
from calibration.arrays import Bools
from calibration.models import PCM, RASCH
from calibration.result import Estimates
from catsim.errors import CatsimError
from catsim.readers.banks import D, Metric
from catsim.readers.inputs import Inputs
from catsim.readers.responses import ResponseFile
from catsim.readers.scale import Scale
from catsim.real_data.banking import saving
from catsim.real_data.evidence import gather_evidence
from catsim.real_data.review import Units, notes_on_bank, review
from catsim.tables.staging import staged
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.scenario import Scenario


@dataclass(frozen=True)
class FileCalibration:
    items: Table
    persons: Table
    groups: Table  # empty under fixed-person, which estimates none
    dif: Table | None  # a row for each item, and each group but the reference of each variable
    options: Table | None  # a row for each option of each item that a key scored
    notes: list[str]  # what was applied, and what deserves a look
    reading: Table  # what each column was taken for, and what was read and left out
    calibration: Calibration = field(repr=False)  # as arrays, in logits
    file: ResponseFile = field(repr=False)
    inputs: Inputs = field(repr=False)
    scale: Scale = field(repr=False)
    metric: Metric = field(repr=False)
    doubted: Bools = field(repr=False)  # the new items in which the review found a fault

    def _repr_html_(self) -> str:
        return self.items.to_html() + "".join(f"<p>{escape(note)}</p>" for note in self.notes)

    def save_anchors(self, path: str | PathLike[str]) -> None:
        """Write the difficulties of banked and accepted Rasch items as a Winsteps IAFILE."""
        saving.save_anchors(self, Path(path))

    def save_bank(self, path: str | PathLike[str], sfile: str | PathLike[str] | None = None) -> str:
        """Write the bank in its own layout with the accepted items added, or start one. Returns what was done."""
        return saving.save_bank(self, [Path(name) for name in (path, sfile) if name])

    def save_draws(self, path: str | PathLike[str]) -> None:
        """Write a .npz file for `arviz.convert_to_dataset`."""
        if not self.calibration.draws:
            raise CatsimError(f"{path}: nothing was sampled, so there are no draws to write")
        with staged(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, **self.calibration.draws)  # type: ignore[arg-type]


def tabulate(
    inputs: Inputs,
    result: Calibration,
    scale: Scale,
    metric: Metric,
    notes: list[str],
    scenario: "Scenario | None",
) -> FileCalibration:
    file, shown = inputs.file, result.rescaled(scale.unit, scale.origin)
    estimates = dict(shown.estimates)
    if "a" in estimates:  # slopes stay per logit
        estimates["a"] = result.estimates["a"].rescaled(1 / D[metric], 0)
    figures, intervals = _parameter_columns(result, estimates, scale)
    evidence = gather_evidence(file, result, scale)
    found = review(result, inputs.bank_row < 0, evidence, scenario, Units(scale, D[metric]))
    notes = [*notes, *notes_on_bank(file.items, result, inputs.bank_row < 0, evidence)]
    flags = [", ".join(compress(result.flags, raised)) or None for raised in zip(*result.flags.values(), strict=True)]
    items = {"item": file.items} | figures | _fit_columns(result, scale) | evidence.surest | {"flags": flags}
    items |= {"decision": found.decision, "reason": found.reason} | intervals

    theta, se = shown.abilities.mean, np.sqrt(shown.abilities.variance)
    if given := result.given:
        theta = scale.from_logits(given.theta)
        se = np.where(np.isnan(theta), np.nan, np.nan if given.se is None else scale.unit * given.se)
    persons = file.person_columns | (
        {"group": np.array(file.groups, object)[file.group]} if "delta" in estimates else {}
    )
    persons |= {"theta": theta, "se": se, "responses": file.responses.by_person}
    groups = _group_table(file, {} if given else shown.groups)
    return FileCalibration(
        Table.of(items),
        Table.of(persons),
        groups,
        evidence.dif,
        evidence.options,
        notes,
        inputs.reading,
        result,
        file,
        inputs,
        scale,
        metric,
        found.doubted,
    )


def _parameter_columns(
    result: Calibration, estimates: dict[str, Estimates], scale: Scale
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each parameter beside its SE; and the intervals, which go last. A held Rasch item has Winsteps' SE."""
    if (result.items.model == RASCH).all():
        checked = scale.unit * result.displacement.se if result.displacement else np.nan
        return {"b": estimates["b"].value, "se": np.where(result.held, checked, estimates["b"].se)}, {}
    figures: dict[str, Any] = {} if "delta" in estimates else {"model": result.items.model_names}
    intervals: dict[str, Any] = {}
    for name, estimate in estimates.items():
        figures |= {name: estimate.value, f"{name}_se": estimate.se}
        intervals |= {f"{name}_lower": estimate.lower, f"{name}_upper": estimate.upper}
    return figures | (_convergence(estimates) if "delta" in estimates else {}), intervals


def _convergence(estimates: dict[str, Estimates]) -> dict[str, Any]:
    rhat, ess = [e.rhat for e in estimates.values()], [e.ess for e in estimates.values()]
    return {"rhat": np.fmax.reduce(rhat), "ess": np.fmin.reduce(ess).round()}


def _fit_columns(result: Calibration, scale: Scale) -> dict[str, Any]:
    """A slope is shown only where some item's was held, since an estimated one fits by construction."""
    assert result.fit
    models, names = result.items.model, ["p_correct", "infit", "infit_z", "outfit", "outfit_z", "point_measure"]
    if (result.held | np.isin(models, (RASCH, PCM))).any():
        names += ["slope", "slope_z"]
    if (models != RASCH).any():
        names = ["infit", "outfit", "fit_p"] if "delta" in result.estimates else [*names, "fit_p"]
    columns = {"valid_cases": result.valid_cases} | {name: getattr(result.fit, name) for name in names}
    return columns | ({"displacement": scale.unit * result.displacement.size} if result.displacement else {})


def _group_table(file: ResponseFile, groups: dict[str, Estimates]) -> Table:
    if not groups:
        return Table(["group", "persons", "mean", "sd"], [])
    columns: dict[str, Any] = {"group": file.groups, "persons": np.bincount(file.group)}
    for suffix, figure in {"": "value", "_se": "se", "_lower": "lower", "_upper": "upper"}.items():
        columns |= {f"{name}{suffix}": getattr(estimate, figure) for name, estimate in groups.items()}
    return Table.of(columns | _convergence(groups))
