"""`[repeaters]`, `[behaviour]` and `[validity]`: what examinees do, and which of their responses count."""

from typing import Annotated

from pydantic import Field

from catsim.scenario.sections.fields import Days, Number, OneOrMore, Rate, Section, Whole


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


class ValidityRules(Section):
    first_attempts_only: bool = False
    finishers_only: bool = False
    min_seconds: Annotated[Number, Field(ge=0, le=3600)] = 0.0
    max_rapid_share: Rate = 1.0
    groups: Annotated[tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...], OneOrMore] = ()  # none means all
