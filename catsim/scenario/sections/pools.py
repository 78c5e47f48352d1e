"""`[bank]` and `[field_test]`: the operational items and the new ones."""

from collections import Counter
from statistics import fmean, mode, pstdev
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, field_validator, model_validator

from calibration.choices import MAX_CATEGORIES
from catsim.scenario.capabilities import CAPABILITIES
from catsim.scenario.sections.blueprint import Attributes, Texts
from catsim.scenario.sections.fields import (
    MAX_LENGTH,
    AnyCase,
    KnownModel,
    Length,
    Logit,
    Number,
    PoolSize,
    Rate,
    Section,
    Spread,
    Whole,
    require_whole_share,
)


class PoolFile(Section):
    """What a pool's `file` held. An item's values are those that its model estimates, in the order a, b, c, steps."""

    names: tuple[str, ...]
    values: tuple[tuple[Number, ...], ...]
    strands: tuple[str, ...] = ()
    models: tuple[KnownModel, ...] = ()  # left out for Rasch items and for statements
    further: Texts = Field(default_factory=dict)  # its other columns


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
            raise ValueError(f"the mean, {self.mean:g} logits, is not between min and max")
        elif self.sd and self.sd >= (widest := ((self.mean - self.min) * (self.max - self.mean)) ** 0.5):
            raise ValueError(f"with this mean, min and max, sd must be under {widest:.3g} logits")
        return self


class Discrimination(Section):
    """A lognormal distribution of slopes."""

    mean: Annotated[Number, Field(ge=0.1, le=10)] = 1.0
    sd: Annotated[Number, Field(ge=0, le=3)] = 0.3


class Guessing(Section):
    """A beta distribution of lower asymptotes."""

    mean: Annotated[Number, Field(gt=0, le=0.6)] = 0.2
    sd: Annotated[Number, Field(ge=0, le=0.2)] = 0.05

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sd >= (widest := (self.mean * (1 - self.mean)) ** 0.5):
            raise ValueError(f"with this mean, sd must be under {widest:.3g}")
        return self


def _name_or_shares(value: Any) -> Any:
    try:
        checked = TypeAdapter(dict[KnownModel, Rate] if isinstance(value, dict) else KnownModel).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(first.get("ctx", {}).get("error", "each share should be a number from 0 to 1")) from None
    if isinstance(checked, dict):
        require_whole_share(checked.values(), "the models' shares")
        if any(CAPABILITIES[name].own_trait for name in checked):
            raise ValueError('statements cannot share a pool. Write model = "ggum".')
    return checked


class Pool(Section):
    """Items from a file, or else generated. A setting that a field test leaves out is the bank's."""

    model: Annotated[str | dict[str, float], BeforeValidator(_name_or_shares)] | None = None
    difficulty: Difficulty = Difficulty()
    discrimination: Discrimination | None = None
    guessing: Guessing | None = None
    categories: Annotated[Whole, Field(ge=2, le=MAX_CATEGORIES)] | None = None
    metric: Annotated[Literal["logistic", "normal"], AnyCase] | None = None
    file: str | None = None
    contents: PoolFile | None = Field(default=None, repr=False)
    set_size: Annotated[Length, Field(ge=2)] | None = None
    attributes: Attributes | None = None
    attributes_contents: Texts = Field(default_factory=dict, repr=False)
    set_attributes: Attributes | None = None
    set_attributes_contents: Texts = Field(default_factory=dict, repr=False)

    @property
    def shares(self) -> dict[str, float]:
        """Of the models that its items have."""
        if self.contents and self.contents.models:
            return {name: count / len(self.contents.models) for name, count in Counter(self.contents.models).items()}
        if self.contents and self.model != "ggum":
            return {"rasch": 1.0}
        shares = self.model if isinstance(self.model, dict) else {self.model or "rasch": 1.0}
        return {name: share for name, share in shares.items() if share}

    @property
    def stepped_categories(self) -> int:
        """Those of a generated item whose model has steps."""
        return self.categories or 4

    @property
    def scaling_constant(self) -> float:
        """D, by which its slopes are multiplied to be on the logistic metric."""
        return 1.702 if self.metric == "normal" else 1.0


class BankSettings(Pool):
    size: PoolSize
    strands: Annotated[Whole, Field(ge=1, le=100)] = 1

    @property
    def likeness(self) -> dict[str, Any]:
        """The settings that generate items like these, with slopes on the logistic metric. Difficulty is apart."""
        found: dict[str, Any] = {"model": self.shares, "guessing": self.guessing, "categories": self.categories}
        if isinstance(self.attributes, dict):
            found["attributes"] = self.attributes
        if self.contents is None:
            given, factor = self.discrimination or Discrimination(), self.scaling_constant
            return found | {
                "discrimination": Discrimination.model_construct(mean=factor * given.mean, sd=factor * given.sd)
            }
        items = [
            (CAPABILITIES[name], row) for name, row in zip(self.contents.models, self.contents.values, strict=False)
        ]
        if slopes := [row[0] for model, row in items if model.slope]:
            found["discrimination"] = Discrimination.model_construct(mean=fmean(slopes), sd=pstdev(slopes))
        if floors := [row[-1] for model, row in items if model.guessing]:
            found["guessing"] = Guessing.model_construct(mean=fmean(floors), sd=pstdev(floors))
        if counts := [model.categories(len(row)) for model, row in items if model.steps]:
            found["categories"] = mode(counts)
        return found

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


class StatementRanges(Section):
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


class FieldTest(Pool):
    size: PoolSize | None = None
    per_examinee: Annotated[Whole, Field(ge=0, le=MAX_LENGTH)]
    seeding: Annotated[
        Literal["random", "balanced", "precision", "weighted", "standard", "common-item", "block-interlaced"], AnyCase
    ] = "random"
    random_share: Rate = 0.1
    weights: Annotated[str, Field(min_length=1)] | None = None
    weights_contents: tuple[tuple[str, Annotated[Number, Field(ge=0)]], ...] = Field(default=(), repr=False)
    reweight_every_days: Annotated[Whole, Field(ge=1, le=3650)] | None = None
    positions: tuple[Length, Annotated[Whole, Field(ge=1, le=2 * MAX_LENGTH)]] | None = None
    anchors: Annotated[Length, Field(ge=2)] = 5  # one anchor leaves a form free to turn over
    statements: StatementRanges = StatementRanges()
