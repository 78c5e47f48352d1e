"""The units of a programme's files."""

from dataclasses import dataclass

from calibration.arrays import Floats
from catsim.errors import CatsimError

MAX_LOGIT = 30


@dataclass(frozen=True)
class Scale:
    """A measure is origin + unit × logits. Differences and standard errors take the unit alone."""

    origin: float = 0.0
    unit: float = 1.0

    def __post_init__(self) -> None:
        if not (abs(self.origin) < 1e9 and 1e-3 <= self.unit < 1e6):
            raise CatsimError("--scale takes an origin and a positive unit, as in 200,10")

    def to_logits(self, measures: Floats) -> Floats:
        return (measures - self.origin) / self.unit

    def from_logits(self, logits: Floats) -> Floats:
        return self.origin + self.unit * logits

    def too_far(self, name: str, measure: float) -> str:
        """The words for a measure beyond `MAX_LOGIT`."""
        unit = "in logits. For another unit, use --scale ORIGIN,UNIT, or a scenario's [scale]"
        unit = unit if self == LOGITS else f"on the scale {self.origin:g} + {self.unit:g} × logits"
        return f"{name} is {measure:g}, which cannot be {unit}"


LOGITS = Scale()
