"""`[population]`: who sits the test."""

import math
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, model_validator

from calibration.choices import MAX_GROUPS
from catsim.scenario.sections.blueprint import Condition
from catsim.scenario.sections.fields import (
    Logit,
    Number,
    Section,
    Share,
    Spread,
    require_whole_share,
)
from catsim.scenario.sections.test import AbilityPrior

Sample = Annotated[tuple[Number, ...] | None, Field(min_length=1, repr=False)]  # read from `file`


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
    contents: Sample = None
    items: Condition | None = None  # those that its members may get, scored or seeded
    start: AbilityPrior | None = None  # in place of test.prior

    @property
    def trait_distribution(self) -> tuple[float, float]:
        """The mean and SD of what statements measure; those of ability unless given."""
        return (self.trait.mean, self.trait.sd) if self.trait else (self.mean, self.sd)


class Replayed(Section):
    """What a scenario keeps of the answers in `population.responses`."""

    digest: str
    people: int
    missing: float  # the share of their answers to the bank
    new_items: int  # those that have real answers too
    abilities: tuple[float, ...] = Field(min_length=1, repr=False)  # quantiles of the whole-bank scores

    @property
    def as_group(self) -> Group:
        mean = fmean(self.abilities)
        sd = math.sqrt(fmean((theta - mean) ** 2 for theta in self.abilities))
        return Group.model_construct(name="all", share=1.0, mean=mean, sd=sd, contents=self.abilities)


class Population(Section):
    mean: Logit | None = None
    sd: Spread | None = None
    trait: Normal | None = None
    file: str | None = None
    contents: Sample = None
    responses: str | None = None
    responses_contents: Replayed | None = None
    groups: tuple[Group, ...] = Field(default=(), max_length=MAX_GROUPS)
    growth_per_year: Annotated[Number, Field(ge=-5, le=5)] = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        others = self.model_dump(exclude_defaults=True, exclude={"responses", "responses_contents", "contents"})
        if self.responses and others:
            key = "file" if self.file else next(iter(others))
            raise ValueError(f"responses says who sits the test, so leave out {key}")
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
        if self.responses_contents:
            return (self.responses_contents.as_group,)
        if self.groups:
            return self.groups
        given = self.model_dump(exclude_defaults=True, exclude={"responses", "growth_per_year"})
        return (Group(name="all", share=1, **given),)
