"""The sections that make a programme more than one pool calibrated once. Each is off unless it is given."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from catsim.scenario.sections.fields import Logit, Number, PoolSize, Section, Whole

Rate = Annotated[Number, Field(ge=0, le=1)]
Days = Annotated[Number, Field(ge=0, le=3650)]


class Rolling(Section):
    """`field_test.size` is then the backlog at the start."""

    live: PoolSize
    written_per_month: Annotated[Whole, Field(ge=0, le=10_000)] = 0
    publish_every_months: Annotated[Whole, Field(ge=1, le=120)] = 1
    turnaround_days: Days = 0.0
    promote: bool = False


class Repeaters(Section):
    share: Rate = 1.0
    wait_days: Annotated[Days, Field(ge=1)] = 45.0
    max_attempts: Annotated[Whole, Field(ge=1, le=100)] = 3
    gain: Annotated[Number, Field(ge=-1, le=1)] = 0.0


class Behaviour(Section):
    rapid_guessers: Rate = 0.0
    rapid_rate: Rate = 0.3
    time_limit_minutes: Annotated[Number, Field(ge=1, le=10_000)] | None = None
    fatigue: Annotated[Number, Field(ge=-5, le=5)] = 0.0


class Validity(Section):
    first_attempts_only: bool = False
    finishers_only: bool = False
    min_seconds: Annotated[Number, Field(ge=0, le=3600)] = 0.0
    max_rapid_share: Rate = 1.0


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
    max_mean_square: Annotated[Number, Field(ge=1, le=100)] | None = None
    min_point_measure: Annotated[Number, Field(ge=-1, le=1)] = -0.1
    difficulty: tuple[Logit, Logit] = (-5.0, 5.0)
    dif_class: Literal["B", "C", "none"] = "C"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.difficulty[0] >= self.difficulty[1]:
            raise ValueError("give difficulty's lower end first")
        return self
