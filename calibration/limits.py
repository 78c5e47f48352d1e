"""The default limits of the screens. They stand apart from the scenario's schema, which is slow to load."""

from typing import Literal, NamedTuple


class Limits(NamedTuple):
    min_slope_z: float = -1.9
    min_slope: float = 0.8  # or else enough cases would reject half of any real pool
    min_discrimination: float = 0.5  # by trial: see docs/review.md
    max_mean_square: float | None = None
    min_point_measure: float = -0.1
    difficulty: tuple[float, float] = (-5.0, 5.0)
    dif_class: Literal["B", "C", "none"] = "C"
