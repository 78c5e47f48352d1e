"""Difficulties as tables, with fit, DIF and flags, in the file's own names."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calibration import Responses, rasch
from calibration.arrays import Floats
from calibration.rasch.fit import Dif, displacement
from calibration.rasch.linking import DRIFT_LOGITS, DRIFT_SES
from calibration.rasch.results import LinkedDifficulties
from catsim.calibrating.display import flag_column, notebook_html
from catsim.formats.responses import ResponseFile
from catsim.formats.winsteps import anchor_text
from catsim.tables.staging import staged
from catsim.tables.table import Table

_FEW_CASES = 30
_DIF_COLUMNS = ("dif_size", "dif_se", "dif_p", "dif_class")


@dataclass(frozen=True)
class RaschCalibration:
    items: Table
    dif: Table | None  # a row for each item and each group after the reference
    persons: Table
    notes: list[str]  # how the files were read, and what was applied

    def _repr_html_(self) -> str:
        return notebook_html([self.items], self.notes)

    def save_anchors(self, path: str | PathLike[str]) -> None:
        """Write the difficulties as a Winsteps IAFILE."""
        with staged(Path(path)) as draft:
            draft.write_text(anchor_text(self.items["item"], self.items["b"]), encoding="utf-8")


class Part(NamedTuple):
    """Some items' responses, their difficulties, and the abilities to judge them by."""

    responses: Responses
    fit: rasch.Difficulties


def tabulate(
    file: ResponseFile, parts: list[Part], banked: Floats, theta: Floats, se: Floats | None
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
    dif_table = None
    if len(file.groups) > 1:
        dif = Dif(*map(columns.pop, _DIF_COLUMNS))
        others, surest = np.array(file.groups[1:], object), dif.surest
        keys = {"item": np.repeat(np.array(file.items, object), len(others)), "group": np.tile(others, len(banked))}
        dif_table = Table.of(keys | {name: values.ravel() for name, values in zip(_DIF_COLUMNS, dif, strict=True)})
        columns["dif_group"] = others[surest[1]]
        columns |= {name: values[surest] for name, values in zip(_DIF_COLUMNS, dif, strict=True)}
        flags["DIF"] = (dif.ets == "C").any(axis=1)
        file.notes.append(f"DIF is against group {file.groups[0]}; a positive size is harder for the other group.")
    items = {"item": file.items} | columns | {"flags": flag_column(flags)}
    persons = {"person": file.persons, "theta": theta, "se": np.nan * theta if se is None else se}
    persons["responses"] = file.responses.by_person
    return RaschCalibration(Table.of(items), dif_table, Table.of(persons), file.notes)


def _statistics(file: ResponseFile, part: Part, banked: Floats) -> dict[str, Any]:
    responses, fit = part
    columns: dict[str, Any] = {"b": fit.b, "se": fit.se, "valid_cases": fit.valid_cases, "extreme": fit.extreme}
    columns |= rasch.item_fit(responses, fit.b, fit.abilities)._asdict() | {"displacement": np.nan * banked}
    if isinstance(fit, LinkedDifficulties):
        columns["displacement"] = fit.displacement
    elif (held := ~np.isnan(banked)).any():
        moved, se = displacement(responses, fit.b, fit.abilities)
        columns |= {"se": np.where(held, se, fit.se), "displacement": np.where(held, moved, np.nan)}
    if len(file.groups) > 1:
        columns |= zip(_DIF_COLUMNS, rasch.dif(responses, fit.b, fit.abilities, file.group), strict=True)
    return columns
