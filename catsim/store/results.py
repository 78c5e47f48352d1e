"""Writing what is known before a run (its items), and what each calibration finds."""

import numpy as np
from duckdb import DuckDBPyConnection

from calibration.arrays import Floats, Ints
from catsim.exam.pools import Pools
from catsim.scenario.forms import forms
from catsim.scenario.settings import Scenario
from catsim.store.records import Calibration, Estimates
from catsim.tables.columns import Columns, insert


def describe_items(connection: DuckDBPyConnection, scenario: Scenario, pools: Pools) -> None:
    for role, pool in zip(("operational", "field_test"), pools, strict=True):
        ids = pool.first_id + np.arange(len(pool))
        items = {"item_id": ids, "name": np.array(pool.names, object)}
        if pool.strand is not None:
            items |= {"strand": pool.strand + 1, "true_b": pool.truth["b"]}
        insert(connection, "items", items, role=role)
        for parameter, values in pool.truth.items():
            insert(connection, "true_parameters", {"item_id": ids, "true_value": values}, parameter=parameter)
    for group, form in zip(scenario.population.members, forms(scenario) or [], strict=False):
        insert(
            connection,
            "forms",
            {"item_id": pools.field_test.first_id + np.array(form)},
            group_name=group.name,
        )


def write_calibration(
    connection: DuckDBPyConnection, scenario: Scenario, pools: Pools, number: int, calibration: Calibration
) -> None:
    time, threshold, examinees, items, results = calibration
    connection.execute(
        "INSERT INTO calibrations VALUES (?, ?, ?, ?, ?, ?, ?, make_timestamp(?), ?)",
        [number, *method_settings(scenario), results.converged, threshold, time, examinees],
    )
    connection.execute("INSERT INTO events VALUES (make_timestamp(?), 'calibrated', NULL, ?)", [time, number])
    tables = {
        "estimates": item_rows(pools, items, results.items),
        "group_estimates": results.groups and group_rows(scenario, results.groups),
        "trait_estimates": results.traits,
        "item_fit": results.item_fit and results.item_fit | {"item_id": pools.field_test.first_id + items},
    }
    for table, columns in tables.items():
        if columns:
            insert(connection, table, columns, calibration_id=number)


def method_settings(scenario: Scenario) -> tuple[str, str | None, str | None, str | None]:
    """The method, correction, estimator and prior; None where one does not apply."""
    settings = scenario.calibration
    if scenario.method == "ggum":
        return (
            scenario.method,
            None,
            settings.estimator,
            None if settings.estimator == "mml" else settings.prior,
        )
    return scenario.method, settings.correction if scenario.method == "fixed-person" else None, None, None


def item_rows(pools: Pools, items: Ints, estimates: Estimates) -> Columns:
    pool = pools.field_test
    truth = {parameter: values[items] for parameter, values in pool.truth.items()}
    return _with_truth(estimates, truth) | {"item_id": pool.first_id + items[estimates.place]}


def group_rows(scenario: Scenario, estimates: Estimates) -> Columns:
    groups = scenario.population.members
    mean, sd = np.array([group.trait_distribution for group in groups]).T
    names = np.array([group.name for group in groups], object)
    return _with_truth(estimates, {"mean": mean, "sd": sd}) | {"group_name": names[estimates.place]}


def _with_truth(estimates: Estimates, truth: dict[str, Floats]) -> Columns:
    columns = estimates._asdict()
    place = columns.pop("place")
    true_value = np.select(
        [estimates.parameter == name for name in truth], [v[place] for v in truth.values()]
    )
    return columns | {"true_value": true_value}
