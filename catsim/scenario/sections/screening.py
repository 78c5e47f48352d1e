"""`[flaws]` and `[screens]`: what is wrong with some new items, and the tests that look for it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from calibration.limits import Limits
from catsim.scenario.sections.fields import Logit, Number, Rate, Section

_DEFAULT = Limits()


class Flaws(Section):
    miskeyed: Rate = 0.0
    flat: Rate = 0.0
    guessable: Rate = 0.0
    dif: Rate = 0.0
    dif_size: Annotated[Number, Field(ge=-5, le=5)] = 0.8

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.miskeyed + self.flat + self.guessable + self.dif > 1 + 1e-9:
            raise ValueError("the rates sum to more than 1")
        return self


class Screens(Section):
    min_slope_z: Annotated[Number, Field(ge=-100, le=0)] = _DEFAULT.min_slope_z
    min_slope: Annotated[Number, Field(ge=0, le=1)] = _DEFAULT.min_slope
    min_discrimination: Annotated[Number, Field(ge=0, le=10)] = _DEFAULT.min_discrimination
    max_mean_square: Annotated[Number, Field(ge=1, le=100)] | None = _DEFAULT.max_mean_square
    min_point_measure: Annotated[Number, Field(ge=-1, le=1)] = _DEFAULT.min_point_measure
    difficulty: tuple[Logit, Logit] = _DEFAULT.difficulty
    dif_class: Literal["B", "C", "none"] = _DEFAULT.dif_class

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.difficulty[0] >= self.difficulty[1]:
            raise ValueError("give difficulty's lower end first")
        return self

    @property
    def limits(self) -> Limits:
        return Limits(**dict(self))
