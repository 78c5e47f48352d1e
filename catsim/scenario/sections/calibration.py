"""`[calibration]`: when items are calibrated, and how."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, field_validator

from catsim.scenario.sections.fields import (
    AnyCase,
    Headcount,
    Number,
    OneOrMore,
    Section,
    Spread,
    Whole,
)

if TYPE_CHECKING:
    from calibration.ggum import BetaPrior


class BetaPriors(Section):
    """Two shapes and two bounds for each; the paper's unless given."""

    alpha: tuple[Number, Number, Number, Number] | None = None
    delta: tuple[Number, Number, Number, Number] | None = None
    tau: tuple[Number, Number, Number, Number] | None = None

    def resolved(self) -> "BetaPrior":
        from calibration.ggum import Beta, BetaPrior

        return BetaPrior(**{name: Beta(*values) for name, values in self if values})


class Calibration(Section):
    method: Annotated[Literal["fixed-person", "fixed-item", "common-item", "ggum"], AnyCase] | None = None
    correction: Annotated[Literal["full", "none", "stbias"], AnyCase] = "full"
    valid_cases: Annotated[tuple[Headcount, ...], Field(max_length=100), OneOrMore] = ()
    target_se: Annotated[Spread, Field(ge=0.005)] | None = None
    one_cycle: bool = False
    link: Annotated[Literal["stocking-lord", "mean"], AnyCase] = "stocking-lord"
    estimator: Annotated[Literal["mcmc", "mmap", "mml"], AnyCase] = "mcmc"
    prior: Annotated[Literal["pooled", "beta"], AnyCase] = "pooled"
    beta: BetaPriors = BetaPriors()
    multi_group: bool = True
    chains: Annotated[Whole, Field(ge=1, le=64)] = 4
    draws: Annotated[Whole, Field(ge=20, le=100_000)] | None = None

    @field_validator("valid_cases")
    @classmethod
    def _ascending(cls, thresholds: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(thresholds)))
