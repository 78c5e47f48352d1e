"""A whole scenario, and the study that varies it."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from calibration.choices import Estimator
from catsim.scenario.capabilities import CAPABILITIES
from catsim.scenario.sections.behaviour import Behaviour, Repeaters, ValidityRules
from catsim.scenario.sections.calibration import CalibrationSettings
from catsim.scenario.sections.fields import (
    MAX_CONDITIONS,
    MAX_REPLICATIONS,
    Section,
    Whole,
    dotted,
)
from catsim.scenario.sections.operations import Operations, Rolling
from catsim.scenario.sections.pools import BankSettings, FieldTest
from catsim.scenario.sections.population import Group, Population
from catsim.scenario.sections.scale import ScaleSettings
from catsim.scenario.sections.screening import Flaws, Screens
from catsim.scenario.sections.test import AbilityPrior, Test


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
            if name.lower().partition(".")[0] in ("study", ""):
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
    """One testing programme. Make one with `catsim.load`, which also checks that it can run.

    Its figures are in logits, whatever its `scale`. Only the levels in `study.vary` stay as they were written.
    """

    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 1
    scale: ScaleSettings = ScaleSettings()
    population: Population = Population()
    bank: BankSettings | None = None
    test: Test | None = None
    field_test: FieldTest
    operations: Operations = Operations()
    calibration: CalibrationSettings = CalibrationSettings()
    rolling: Rolling | None = None
    repeaters: Repeaters | None = None
    behaviour: Behaviour = Behaviour()
    validity: ValidityRules = ValidityRules()
    flaws: Flaws = Flaws()
    screens: Screens | None = None
    study: Study = Study()

    @property
    def has_statements(self) -> bool:
        """Whether the new items measure a trait of their own, apart from the test's ability."""
        return isinstance(self.field_test.model, str) and CAPABILITIES[self.field_test.model].own_trait

    @property
    def new_items(self) -> FieldTest:
        """`field_test`, with the bank's models, slopes, guessing, categories and metric where it gives none."""
        own, bank = self.field_test, self.bank
        if bank is None or self.has_statements:
            return own
        metric = own.metric or bank.metric if own.discrimination else None  # inherited slopes are logistic already
        inherited = {key: value for key, value in bank.likeness.items() if getattr(own, key) is None}
        if own.contents:  # real items have only the attributes that their files give
            inherited.pop("attributes", None)
        return own.model_copy(update=inherited | {"metric": metric})

    @property
    def true_models(self) -> list[str]:
        """Those of the new items."""
        own = self.field_test
        return list((own if own.model or own.contents or self.bank is None else self.bank).shares)

    @property
    def top_score(self) -> int:
        """The highest that any new item offers."""
        pool = self.new_items
        if pool.contents and pool.contents.models:
            widths = set(zip(pool.contents.models, map(len, pool.contents.values), strict=True))
            return max(CAPABILITIES[name].categories(width) for name, width in widths) - 1
        return pool.stepped_categories - 1 if any(CAPABILITIES[name].steps for name in self.true_models) else 1

    def fitted_model(self, true_model: str) -> str:
        """`calibration.model` for a new item of its kind, with steps or without. Any other keeps its own."""
        model = self.calibration.model
        return model if model and CAPABILITIES[model].steps == CAPABILITIES[true_model].steps else true_model

    @property
    def fitted_models(self) -> list[str]:
        return list(dict.fromkeys(map(self.fitted_model, self.true_models)))

    @property
    def method(self) -> str:
        """The calibration method: unless given, the usual one for the models fitted, those with a slope first."""
        usual = max((CAPABILITIES[name] for name in self.fitted_models), key=lambda model: model.slope).methods[0]
        return self.calibration.method or usual

    @property
    def estimator(self) -> Estimator:
        """That of the scored test: unless given, EAP if the bank has slopes, and otherwise ML."""
        has_slopes = self.bank and any(CAPABILITIES[name].slope for name in self.bank.shares)
        return (self.test.estimator if self.test else None) or ("eap" if has_slopes else "ml")

    @property
    def has_blueprint(self) -> bool:
        """Whether anything but strands may restrict who gets which items. Only the items themselves can tell more."""
        pools = filter(None, (self.bank, self.field_test))
        if any(pool.set_size or pool.attributes or (pool.contents and pool.contents.further) for pool in pools):
            return True
        return any(group.items for group in self.population.members) or bool(
            self.test and (self.test.constraints or self.test.max_exposure)
        )

    def start_of(self, group: Group) -> AbilityPrior:
        return group.start or (self.test.prior if self.test else AbilityPrior())

    def default_prior_sd(self, start: AbilityPrior) -> float:
        """The root mean square distance from this `start` of those who have it, and at least 1.

        A narrower prior pulls EAP estimates towards the start by more than their posterior SDs admit.
        """
        groups = [group for group in self.population.members if self.start_of(group) == start]
        squares = sum(group.share * ((group.mean - start.mean) ** 2 + group.sd**2) for group in groups)
        return max(1.0, math.sqrt(squares / sum(group.share for group in groups)))

    @property
    def scored_items(self) -> tuple[int, int]:
        """The fewest and most in a sitting."""
        return (self.test.min_items, self.test.max_items) if self.test else (0, 0)

    @property
    def needs_scored_responses(self) -> bool:
        return self.method in ("fixed-item", "common-item") and not self.has_statements

    @property
    def every_response_counts(self) -> bool:
        return self.validity == ValidityRules() and self.behaviour.time_limit_minutes is None

    @property
    def slot_positions(self) -> tuple[int, int]:
        """The first and last at which a field-test item can be, counting from 1."""
        return self.field_test.positions or (1, self.scored_items[0] + self.field_test.per_examinee)
