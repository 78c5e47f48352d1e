"""`[scale]`: the units in which a scenario is written and its results are shown. A loaded scenario is in logits."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from catsim.scenario.sections.fields import Number, Section

# The settings that are on the scale of ability. Statements measure a trait of their own, and so are not.
_NORMALS = (
    "population",
    "population.groups",
    "population.groups.start",
    "test.prior",
    "bank.difficulty",
    "field_test.difficulty",
)
LOCATIONS = {
    *(f"{name}.mean" for name in _NORMALS),
    *(f"{pool}.difficulty.{end}" for pool in ("bank", "field_test") for end in ("min", "max")),
    "test.cut_score",
    "screens.difficulty",
}
DISTANCES = {
    *(f"{name}.sd" for name in _NORMALS),
    "population.growth_per_year",
    "test.target_se",
    "calibration.target_se",
    "repeaters.gain",
    "behaviour.fatigue",
    "flaws.dif_size",
}


class ScaleSettings(Section):
    """A location is origin + unit × logits. A distance, such as an SD or an SE, takes the unit alone."""

    origin: Annotated[Number, Field(gt=-1e9, lt=1e9)] = 0.0
    unit: Annotated[Number, Field(ge=1e-3, lt=1e6)] = 1.0

    @property
    def is_logits(self) -> bool:
        return (self.origin, self.unit) == (0, 1)

    @property
    def points(self) -> str:
        """What follows a figure that goes without its unit if that is the logit."""
        return "" if self.is_logits else " points"

    @property
    def definition(self) -> str:
        return f"points ({self.origin:g} + {self.unit:g} × logits)"

    def to_logits(self, value: Any, key: str = "") -> Any:
        """The value of this dotted key, or else whole settings, with each figure on the scale put in logits."""
        return self._converted(value, key, lambda figure, origin: (figure - origin) / self.unit)

    def from_logits(self, value: Any, key: str = "") -> Any:
        """The reverse, rounded so that a figure comes back as it was written."""
        return self._converted(value, key, lambda logits, origin: float(f"{origin + self.unit * logits:.13g}"))

    def _converted(self, value: Any, key: str, convert: Callable[[float, float], float]) -> Any:
        if self.is_logits:
            return value
        if isinstance(value, dict):
            return {name: self._converted(inner, f"{key}.{name}", convert) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._converted(inner, key, convert) for inner in value]
        key = ".".join(part for part in key.split(".") if part and not part.isdecimal())
        if (key in LOCATIONS or key in DISTANCES) and not isinstance(value, bool):
            with suppress(TypeError, ValueError, OverflowError):  # what is no number is refused later, by name
                return convert(float(value), self.origin if key in LOCATIONS else 0.0)
        return value
