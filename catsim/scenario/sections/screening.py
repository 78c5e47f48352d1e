"""`[flaws]` and `[screens]`: what is wrong with some new items, and the tests that look for it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from catsim.scenario.sections.fields import Logit, Number, Rate, Section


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
    min_slope_z: Annotated[Number, Field(ge=-100, le=0)] = -1.9
    min_slope: Annotated[Number, Field(ge=0, le=1)] = 0.8  # or else enough cases would reject half of any real pool
    min_discrimination: Annotated[Number, Field(ge=0, le=10)] = 0.5  # by trial: see docs/living.md
    max_mean_square: Annotated[Number, Field(ge=1, le=100)] | None = None
    min_point_measure: Annotated[Number, Field(ge=-1, le=1)] = -0.1
    difficulty: tuple[Logit, Logit] = (-5.0, 5.0)
    dif_class: Literal["B", "C", "none"] = "C"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.difficulty[0] >= self.difficulty[1]:
            raise ValueError("give difficulty's lower end first")
        return self
