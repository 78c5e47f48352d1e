"""`[test]`: the rules of the scored test."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from calibration.choices import Estimator
from catsim.scenario.sections.blueprint import MAX_CONSTRAINTS, Constraint, Constraints
from catsim.scenario.sections.fields import (
    AnyCase,
    Length,
    Logit,
    Number,
    Section,
    Spread,
    require_whole_share,
)

EXPOSURE_TOLERANCE = 0.02  # by which an item's rate may pass test.max_exposure


class AbilityPrior(Section):
    mean: Logit = 0.0
    sd: Annotated[Spread, Field(ge=0.1)] | None = None  # see `Scenario.default_prior_sd`


class Test(Section):
    min_items: Length
    max_items: Length
    cut_score: Logit | None = None
    confidence: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    target_se: Annotated[Spread, Field(gt=0)] | None = None
    randomesque: Length = 1
    strand_shares: tuple[Annotated[Number, Field(ge=0, le=1)], ...] | None = None
    estimator: Annotated[Estimator, AnyCase] | None = None  # see `Scenario.estimator`
    prior: AbilityPrior = AbilityPrior()
    constraints: Constraints = ()
    constraints_contents: tuple[Constraint, ...] = Field(default=(), max_length=MAX_CONSTRAINTS, repr=False)
    max_exposure: Annotated[Number, Field(ge=0.01, le=1)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_items > self.max_items:
            raise ValueError(f"min_items ({self.min_items}) is more than max_items ({self.max_items})")
        if self.cut_score is None and self.target_se is None and self.min_items < self.max_items:
            raise ValueError("a test of varying length needs a cut_score or a target_se to stop it")
        if self.strand_shares is not None:
            require_whole_share(self.strand_shares, "strand_shares")
        return self

    @property
    def rules(self) -> tuple[Constraint, ...]:
        """The constraints, from their file or from the scenario itself."""
        return self.constraints_contents if isinstance(self.constraints, str) else self.constraints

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
