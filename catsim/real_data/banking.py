"""What goes from a calibration into a bank or an anchor file."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from calibration.arrays import Bools
from calibration.models import RASCH
from catsim.errors import CatsimError
from catsim.readers.winsteps import anchor_text
from catsim.tables.staging import staged

if TYPE_CHECKING:
    from catsim.real_data.result import FileCalibration


def save_anchors(result: "FileCalibration", path: Path) -> None:
    if (result.calibration.items.model != RASCH).any():
        raise CatsimError(f"{path}: an anchor file holds only Rasch items")
    kept = _accepted(result) | (result.calibration.held & ~result.calibration.drifted)
    measures = [b if keep else None for b, keep in zip(result.items["b"], kept, strict=True)]
    with staged(path) as draft:
        draft.write_text(anchor_text(result.items["item"], measures), encoding="utf-8")


def save_bank(result: "FileCalibration", path: Path) -> str:
    raise CatsimError(f"{path}: banks cannot be written yet")


def _accepted(result: "FileCalibration") -> Bools:
    has_value = np.isfinite(result.calibration.b)
    if "decision" not in result.items.columns:
        return has_value
    return np.asarray(has_value & (np.array(result.items["decision"]) == "accept"))
