"""Figures on a scenario's scale. A database holds logits, and they are converted here alone, as views are queried."""

import re
from functools import cache

from catsim.findings.finding import Finding
from catsim.scenario import Scenario
from catsim.tables.table import Query, Table

# A query that reads one of these views gets their columns of these names in the scale's units.
_OF_ANY = (
    "items exposure goals replications decision_accuracy pass_rates error_by_ability position_bias drift final_drift"
)
_BY_PARAMETER = "estimates latest_estimates recovery final_recovery recovery_by_difficulty error_by_difficulty"
_OF_NEW_ITEMS = "item_summary outcomes"  # which are not on the scale if they are statements
_LOCATIONS = "estimate true_value lower upper true_b true_theta band"
_DISTANCES = (
    "se mean_se max_se target_se bias abs_bias abs_bias_without_lost mae rmse theta_bias theta_rmse "
    "drift drift_at_cut mean_drift"
)
_ON_SCALE = ("b", "step", "theta")  # parameters


class OnScale:
    """A `Query` that gives abilities, difficulties and their errors on the scale of the `scenario`."""

    def __init__(self, sql: Query, scenario: Scenario) -> None:
        self._sql, self.scale = sql, scenario.scale
        self._views = f"{_OF_ANY} {_BY_PARAMETER} {'' if scenario.has_statements else _OF_NEW_ITEMS}".split()
        self._converted = cache(self._convert)

    def __call__(self, query: str, limit: int | None = None) -> Table:
        return self._sql(self.in_full(query), limit)

    def in_full(self, query: str) -> str:
        """The query as it is run, so that a reader who runs it gets the figures that were shown."""
        heading = f"-- In {self.scale.definition}\n"
        views = [view for view in dict.fromkeys(re.findall(r"(?:FROM|JOIN) (\w+)", query)) if view in self._views]
        if self.scale.is_logits or query.startswith(heading) or not views:
            return query
        return heading + "WITH " + ",\n".join(map(self._converted, views)) + f"\nFROM (\n{query}\n)"

    def name(self, parameter: str = "b") -> str:
        """Of the unit of a parameter that is a location."""
        return "points" if parameter in _ON_SCALE and not self.scale.is_logits else "logits"

    def per_logit(self, parameter: str = "b") -> float:
        return self.scale.unit if parameter in _ON_SCALE else 1.0

    def place(self, location: float, parameter: str = "b") -> str:
        """In words, as in "+1.5" or "215 points"."""
        return f"{location:+}" if self.name(parameter) == "logits" else f"{location:g} points"

    @property
    def findings(self) -> list[Finding]:
        words = f"Abilities, difficulties and their errors are in {self.scale.definition}."
        note = Finding("scale", "note", f"{words} Slopes are per logit, and the database holds logits.")
        return [] if self.scale.is_logits else [note]

    def _convert(self, view: str) -> str:
        origin, unit, changes = self.scale.origin, self.scale.unit, []
        for column in self._sql(f"DESCRIBE {view}")["column_name"]:
            figure = column.removesuffix("_mcse")
            factor = unit**2 if figure == "mse" else unit
            if figure in f"{_LOCATIONS} {_DISTANCES} mse".split():
                value = f"{f'{origin!r} + ' * (figure in _LOCATIONS.split())}{factor!r} * {column}::DOUBLE"
                if view in _BY_PARAMETER.split():
                    value = f"if(split_part(parameter, '_', 1) IN {_ON_SCALE}, {value}, {column})"
                changes.append(f"\n    {value} AS {column}")
        return f"{view} AS (SELECT * REPLACE ({','.join(changes)}\n) FROM {view})"
