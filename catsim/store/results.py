"""The rows that describe a run's items, and those that each calibration adds."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from calibration.arrays import Floats
from catsim.exam.answers import FLAWS
from catsim.exam.pools import Pool, Pools
from catsim.scenario.forms import forms
from catsim.scenario.settings import Scenario
from catsim.store.records import Calibration, Estimates
from catsim.tables.columns import Columns, insert, one_row


def describe_items(connection: DuckDBPyConnection, scenario: Scenario, pools: Pools) -> None:
    for role, pool in zip(("operational", "field_test"), pools, strict=True):
        ids = pool.first_id + np.arange(len(pool))
        items: Columns = {"item_id": ids, "name": np.array(pool.names, object)}
        if isinstance(pool, Pool):
            items |= {"strand": np.array(pool.strand_names, object)[pool.strand], "true_b": pool.true_b}
            items["flaw"] = np.array(FLAWS, object)[pool.responses.flaw]
        insert(connection, "items", items, role=role)
        for parameter, values in pool.truth.items():
            insert(connection, "true_parameters", {"item_id": ids, "true_value": values}, parameter=parameter)
    for group, form in zip(scenario.population.members, forms(scenario) or [], strict=False):
        insert(connection, "forms", {"item_id": pools.field_test.first_id + np.array(form)}, group_name=group.name)


def calibration_rows(pools: Pools, calibration: Calibration) -> dict[str, Columns]:
    """By table, without the columns that say which calibration it is."""
    scenario, results, pool = calibration.scenario, calibration.results, pools.field_test
    truth = {parameter: values[calibration.items] for parameter, values in pool.truth.items()}
    ids, flaw = pool.first_id + calibration.items, np.zeros(len(calibration.items), int)
    if isinstance(pool, Pool):  # a flawed item has no one true difficulty
        flaw = pool.responses.flaw[calibration.items].astype(int)
        truth["b"] = np.where(flaw, np.nan, truth["b"])
    rows = {
        "calibrations": one_row(
            **_method(scenario),
            converged=results.converged,
            threshold=calibration.threshold or np.nan,
            triggered_at=np.datetime64(calibration.time, "us"),
            examinees=calibration.examinees,
        ),
        "estimates": _with_truth(results.items, truth) | {"item_id": ids[results.items.place]},
    }
    if results.groups:
        groups = scenario.population.members
        mean, sd = np.array([group.trait_distribution for group in groups]).T
        names = np.array([group.name for group in groups], object)[results.groups.place]
        rows["group_estimates"] = _with_truth(results.groups, {"mean": mean, "sd": sd}) | {"group_name": names}
    if results.item_fit:
        rows["item_fit"] = results.item_fit | {"item_id": ids, "flaw": np.array(FLAWS, object)[flaw]}
    return rows


def _method(scenario: Scenario) -> dict[str, Any]:
    """None for each setting that does not apply."""
    settings, method = scenario.calibration, scenario.method
    return {
        "method": method,
        "correction": settings.correction if method == "fixed-person" else None,
        "estimator": settings.estimator if method == "ggum" else None,
        "prior": settings.prior if method == "ggum" and settings.estimator != "mml" else None,
    }


def _with_truth(estimates: Estimates, truth: dict[str, Floats]) -> Columns:
    columns = estimates._asdict()
    place = columns.pop("place")
    true_value = np.select([estimates.parameter == name for name in truth], [v[place] for v in truth.values()])
    return columns | {"true_value": true_value}
