"""Which of a study's factors a chart runs along, and which tells its lines apart."""

from typing import NamedTuple

from catsim.scenario.grid import short_names
from catsim.tables.export import quoted

_SIZES = ("operations.examinees", "calibration.valid_cases")


class Axis(NamedTuple):
    sql: str  # over a view joined to `conditions`
    title: str


class Axes(NamedTuple):
    size: Axis
    series: Axis
    averaged: list[str]  # the factors that a chart does not show

    def over(self, view: str) -> str:
        """A subquery: the view's rows, each with its `series` and `size`."""
        columns = f"r.*, {self.series.sql} AS series, {self.size.sql} AS size"
        return f"(SELECT {columns} FROM {view} AS r JOIN conditions USING (condition_id))"


def choose_axes(factors: list[str], has_thresholds: bool) -> Axes:
    """Lines are the last factor that is not a sample size. They run along the sample size, or the factor before."""
    others = [factor for factor in factors if factor not in _SIZES]
    axis = factor_axes(factors)
    sized = len(others) < len(factors)
    series = axis[others.pop()] if others else Axis("'all'", "condition")
    if others and not sized:
        size = axis[others.pop()]
    elif has_thresholds and "operations.examinees" not in factors:
        size = Axis("threshold", "Valid cases")
    else:
        size = Axis("json_extract(scenario, '$.operations.examinees')::INTEGER", "Examinees")
    return Axes(size, series, others)


def factor_axes(factors: list[str]) -> dict[str, Axis]:
    return {factor: Axis(f"{quoted(factor)}::VARCHAR", name) for factor, name in short_names(factors).items()}
