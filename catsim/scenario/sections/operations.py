"""`[operations]` and `[rolling]`: the calendar, the volume, the seats, and the flow of new items."""

from contextlib import suppress
from datetime import date
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError, ValidationInfo, field_validator, model_validator

from catsim.scenario.sections.fields import (
    Day,
    Days,
    Headcount,
    Number,
    PoolSize,
    Section,
    Weight,
    Whole,
)

Windows = Annotated[tuple[tuple[Day, Day], ...], Field(max_length=2000)]  # the first and last day of each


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
    windows: Windows = ()

    @model_validator(mode="before")
    @classmethod
    def _dates_of_windows(cls, given: Any) -> Any:
        """Unless given, the start and the end are those of the windows."""
        if isinstance(given, dict) and given.get("windows"):
            with suppress(ValidationError):  # the field then says what is wrong
                windows = TypeAdapter(Windows).validate_python(given["windows"])
                return {"start": windows[0][0]} | given | {"end": given.get("end") or windows[-1][1]}
        return given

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

    @field_validator("windows")
    @classmethod
    def _in_order(cls, windows: Windows) -> Windows:
        for first, last in windows:
            if last < first:
                raise ValueError(f"the window that opens on {first} closes before that, on {last}")
        for (_, last), (first, _) in pairwise(windows):
            if first <= last:
                raise ValueError(f"give them in order and apart: one closes on {last}, and the next opens on {first}")
        return windows

    @field_validator("hours")
    @classmethod
    def _opens_then_closes(cls, hours: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= hours[0] <= hours[1] - 0.01 <= 23.99:
            raise ValueError("give an opening hour and a later closing hour, between 0 and 24")
        return hours


class Rolling(Section):
    """`field_test.size` is then the backlog at the start."""

    live: PoolSize
    written_per_month: Annotated[Whole, Field(ge=0, le=10_000)] = 0
    publish_every_months: Annotated[Whole, Field(ge=1, le=120)] = 1
    turnaround_days: Days = 0.0
    promote: bool = False
