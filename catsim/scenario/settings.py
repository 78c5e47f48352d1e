"""The sections of a scenario. Each checks itself; `feasibility` checks that they fit together."""

import math
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from catsim.scenario.fields import (
    MAX_CONDITIONS,
    MAX_LENGTH,
    MAX_REPLICATIONS,
    AnyCase,
    Day,
    Headcount,
    Length,
    Logit,
    Number,
    OneOrMore,
    PoolSize,
    Section,
    Share,
    Spread,
    Weight,
    Whole,
    dotted,
    require_whole_share,
)
from catsim.scenario.living import Behaviour, Flaws, Rate, Repeaters, Rolling, Screens, Validity

if TYPE_CHECKING:
    from calibration.ggum import BetaPrior


Abilities = Annotated[tuple[Number, ...] | None, Field(min_length=1, repr=False)]  # read from `file`


class PoolFile(Section):
    """What a pool's `file` held: for each item its b, or its alpha, delta and taus."""

    names: tuple[str, ...]
    values: tuple[tuple[Number, ...], ...]
    strands: tuple[str, ...] = ()


class Normal(Section):
    mean: Logit = 0.0
    sd: Annotated[Spread, Field(ge=0.1)] = 1.0


class Group(Section):
    name: str = Field(min_length=1, max_length=200, coerce_numbers_to_str=True)
    share: Share
    mean: Logit = 0.0
    sd: Spread = 1.0
    trait: Normal | None = None
    file: str | None = None
    contents: Abilities = None

    @property
    def trait_distribution(self) -> tuple[float, float]:
        """The mean and SD of what statements measure; those of ability unless given."""
        return (self.trait.mean, self.trait.sd) if self.trait else (self.mean, self.sd)


class Population(Section):
    mean: Logit | None = None
    sd: Spread | None = None
    trait: Normal | None = None
    file: str | None = None
    contents: Abilities = None
    groups: tuple[Group, ...] = Field(default=(), max_length=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.groups:
            if self.mean is not None or self.sd is not None or self.trait:
                raise ValueError("give mean, sd and trait either here or in each group, not both")
            if len({group.name for group in self.groups}) < len(self.groups):
                raise ValueError("two groups have the same name")
            require_whole_share((group.share for group in self.groups), "the groups' shares")
        return self

    @property
    def members(self) -> tuple[Group, ...]:
        """The groups; a population without any is one group named "all"."""
        return self.groups or (Group(name="all", share=1, **self.model_dump(exclude_defaults=True)),)


class Difficulty(Section):
    """A beta distribution between `min` and `max`, or a normal one without them."""

    mean: Logit = 0.0
    sd: Spread = 1.0
    min: Logit | None = None
    max: Logit | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is None or self.max is None:
            if self.min != self.max:
                raise ValueError("give both min and max, or neither")
        elif not self.min <= self.mean <= self.max:
            raise ValueError(f"the mean, {self.mean:g}, is not between min and max")
        elif self.sd and self.sd >= (widest := ((self.mean - self.min) * (self.max - self.mean)) ** 0.5):
            raise ValueError(f"with this mean, min and max, sd must be under {widest:.3g}")
        return self


class Bank(Section):
    size: PoolSize
    strands: Annotated[Whole, Field(ge=1, le=100)] = 1
    difficulty: Difficulty = Difficulty()
    file: str | None = None
    contents: PoolFile | None = Field(default=None, repr=False)

    @property
    def strand_names(self) -> list[str]:
        """Those of the file in sorted order, which `strand_shares` follow; or else numbers."""
        named = (
            sorted(
                set(self.contents.strands), key=lambda name: (name.zfill(9) if name.isdecimal() else name.lower(), name)
            )
            if self.contents
            else []
        )
        return named or [str(strand + 1) for strand in range(self.strands)]

    @property
    def strand_sizes(self) -> list[int]:
        if self.contents and self.contents.strands:
            return [self.contents.strands.count(name) for name in self.strand_names]
        return [len(range(strand, self.size, self.strands)) for strand in range(self.strands)]


class Test(Section):
    min_items: Length
    max_items: Length
    cut_score: Logit | None = None
    confidence: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    target_se: Annotated[Spread, Field(gt=0)] | None = None
    randomesque: Length = 1
    strand_shares: tuple[Annotated[Number, Field(ge=0, le=1)], ...] | None = None
    estimator: Annotated[Literal["ml", "wle", "eap"], AnyCase] = "ml"
    prior: Normal = Normal()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_items > self.max_items:
            raise ValueError(f"min_items ({self.min_items}) is more than max_items ({self.max_items})")
        if self.cut_score is None and self.target_se is None and self.min_items < self.max_items:
            raise ValueError("a test of varying length needs a cut_score or a target_se to stop it")
        if self.strand_shares is not None:
            require_whole_share(self.strand_shares, "strand_shares")
        return self

    def strand_order(self, strands: int) -> list[int]:
        """The strand of each scored item in turn: always the one furthest behind its share."""
        shares = self.strand_shares or (1.0,) * strands
        total = sum(shares)
        behind, order = [0.0] * strands, []
        for _ in range(self.max_items):
            behind = [lag + share / total for lag, share in zip(behind, shares, strict=True)]
            order.append(max(range(strands), key=lambda strand: round(behind[strand], 9)))
            behind[order[-1]] -= 1
        return order


class Statements(Section):
    """The ranges that GGUM items are drawn from; `tau` is that of the last threshold."""

    alpha: tuple[Annotated[Number, Field(ge=0, le=4)], Annotated[Number, Field(ge=0, le=4)]] = (0.5, 2.0)
    delta: tuple[Logit, Logit] = (-2.0, 2.0)
    tau: tuple[Annotated[Number, Field(ge=-6, le=6)], Annotated[Number, Field(ge=-6, le=6)]] = (-1.5, -0.5)

    @field_validator("alpha", "delta", "tau")
    @classmethod
    def _low_then_high(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] > ends[1]:
            raise ValueError("give the lower end first")
        return ends


class FieldTest(Section):
    model: Annotated[Literal["rasch", "ggum"], AnyCase] = "rasch"
    size: PoolSize | None = None
    per_examinee: Length
    seeding: Annotated[
        Literal["random", "balanced", "precision", "standard", "common-item", "block-interlaced"], AnyCase
    ] = "random"
    random_share: Rate = 0.1
    positions: tuple[Length, Annotated[Whole, Field(ge=1, le=2 * MAX_LENGTH)]] | None = None
    anchors: Annotated[Length, Field(ge=2)] = 5  # one anchor leaves a form free to turn over
    difficulty: Difficulty = Difficulty()
    categories: Annotated[Whole, Field(ge=2, le=10)] = 4
    statements: Statements = Statements()
    file: str | None = None
    contents: PoolFile | None = Field(default=None, repr=False)


class Operations(Section):
    start: Day = date(2027, 1, 4)
    arrivals_per_day: Annotated[Number, Field(gt=0, le=1e7)] = 100.0
    weekdays: tuple[Weight, ...] = (1.0,) * 7
    months: tuple[Weight, ...] = (1.0,) * 12
    hours: tuple[Number, Number] = (8.0, 18.0)
    seats: Annotated[Whole, Field(ge=1, le=100_000)] | None = None
    seconds_per_item: Annotated[Number, Field(ge=1, le=3600)] = 60.0
    examinees: Headcount | None = None
    end: Day | None = None

    @property
    def is_bounded(self) -> bool:
        return bool(self.examinees or self.end)

    @field_validator("weekdays", "months")
    @classmethod
    def _some_volume(cls, weights: tuple[float, ...], field: ValidationInfo) -> tuple[float, ...]:
        if len(weights) != (needed := 7 if field.field_name == "weekdays" else 12):
            raise ValueError(f"should have {needed} values, not {len(weights)}")
        if max(weights) < 1e-6:
            raise ValueError("at least one weight must be above 0")
        return weights

    @field_validator("hours")
    @classmethod
    def _opens_then_closes(cls, hours: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= hours[0] <= hours[1] - 0.01 <= 23.99:
            raise ValueError("give an opening hour and a later closing hour, between 0 and 24")
        return hours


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


class Study(Section):
    """A factor is a dotted key with a list of values, or any other name with named levels that each make changes."""

    replications: Annotated[Whole, Field(ge=1, le=100_000)] = 100
    redraw_items: bool = False
    vary: dict[str, Any] = Field(default_factory=dict)

    @field_validator("vary")
    @classmethod
    def _factors(cls, given: dict[str, Any]) -> dict[str, Any]:
        factors: dict[str, Any] = {}
        for name, levels in given.items():
            if name.partition(".")[0] in Scenario.model_fields:
                factors |= dotted({name: levels})
            elif isinstance(levels, dict) and all(isinstance(changes, dict) for changes in levels.values()):
                factors[name] = {level: dotted(changes) for level, changes in levels.items()}
            else:
                factors[name] = levels if isinstance(levels, list) else None
        for name, levels in factors.items():
            if not isinstance(levels, list | dict) or not levels:
                raise ValueError(f"{name} needs a list of values")
            if name.lower().partition(".")[0] in ("study", "label", "scenario", "condition_id", ""):
                raise ValueError(f"{name} cannot be a factor")
        return factors

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        conditions = math.prod(map(len, self.vary.values()))
        if conditions > MAX_CONDITIONS or conditions * self.replications > MAX_REPLICATIONS:
            limits = f"{MAX_CONDITIONS:,} conditions, and {MAX_REPLICATIONS:,} replications in all"
            raise ValueError(f"{conditions:,} conditions × {self.replications:,} is past the limit of {limits}")
        return self


class Scenario(Section):
    """One testing programme. Make one with `catsim.load`, which also checks that it can run."""

    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 1
    population: Population = Population()
    bank: Bank | None = None
    test: Test | None = None
    field_test: FieldTest
    operations: Operations = Operations()
    calibration: Calibration = Calibration()
    rolling: Rolling | None = None
    repeaters: Repeaters | None = None
    behaviour: Behaviour = Behaviour()
    validity: Validity = Validity()
    flaws: Flaws = Flaws()
    screens: Screens | None = None
    study: Study = Study()

    @property
    def method(self) -> str:
        """The calibration method: unless given, the usual one for the field-test items' model."""
        return self.calibration.method or ("ggum" if self.field_test.model == "ggum" else "fixed-person")

    @property
    def scored_items(self) -> tuple[int, int]:
        """The fewest and most in a sitting."""
        return (self.test.min_items, self.test.max_items) if self.test else (0, 0)

    @property
    def needs_scored_responses(self) -> bool:
        return self.method in ("fixed-item", "common-item")

    @property
    def slot_positions(self) -> tuple[int, int]:
        """The first and last at which a field-test item can be, counting from 1."""
        return self.field_test.positions or (1, self.scored_items[0] + self.field_test.per_examinee)
