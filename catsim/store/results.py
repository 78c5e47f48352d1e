"""The rows that describe a run's items, and those that each calibration adds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from scipy.special import ndtri

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from calibration.mcmc.diagnostics import MAX_RHAT, MIN_ESS
from calibration.models import GGUM
from calibration.result import Calibration, Estimates
from catsim.exam.pools import Pools
from catsim.exam.respondents import Flaw
from catsim.scenario.distributions import abilities
from catsim.scenario.forms import forms
from catsim.scenario.settings import Scenario
from catsim.store.records import CalibrationRecord
from catsim.tables.columns import Columns, insert, joined, one_row

_LEVELS = 40  # quantiles of each group's abilities, at which curves are compared
# The flags that are stored, the gravest last. Fit and DIF have a table of their own.
_ITEM_FLAGS = ("unused category", "at bound", "max cases", "extreme", "not converged", "not linked", "no cases")
_STATEMENT_FLAGS = ("at bound", "not converged", "not linked", "no cases")
_FLAWS = np.array([flaw.name.lower() if flaw else None for flaw in Flaw], object)


def describe_items(connection: DuckDBPyConnection, scenario: Scenario, pools: Pools) -> None:
    true, ids = pools.truth.items, np.arange(len(pools.names)) + 1
    items = {
        "item_id": ids,
        "name": np.array(pools.names, object),
        "role": np.where(ids > pools.bank_size, "field_test", "operational").astype(object),
        "strand": np.array([*pools.strand_names, None], object)[pools.strand],
        "true_b": np.where(true.model == GGUM, np.nan, true.b),
        "flaw": _FLAWS[pools.truth.flaw],
        "model": np.array(true.model_names, object),
    }
    insert(connection, "items", items)
    for parameter, values in _parameters(true).items():
        has = ~np.isnan(values)
        insert(connection, "true_parameters", {"item_id": ids[has], "true_value": values[has]}, parameter=parameter)
    for group, form in zip(scenario.population.members, forms(scenario) or [], strict=False):
        insert(connection, "forms", {"item_id": pools.new[form] + 1}, group_name=group.name)


def describe_people(connection: DuckDBPyConnection, scenario: Scenario) -> None:
    if scenario.population.responses and scenario.bank:
        from catsim.scenario.replay import replay_of

        replay = replay_of(scenario)
        people = {"person_id": np.arange(len(replay.persons)) + 1, "person": np.array(replay.persons, object)}
        missing = (replay.answers[:, : scenario.bank.size] < 0).sum(axis=1)
        insert(connection, "replayed_people", people | {"missing": missing})


def _parameters(items: Items) -> dict[str, Floats]:
    """By name, with NaN for one that an item's model lacks or holds. With several steps, b is their mean."""
    b = np.where(items.model == GGUM, np.nan, items.b)
    return items.by_name(np.where(items.estimated, items.values, np.nan)) | {"b": b}


def calibration_rows(pools: Pools, record: CalibrationRecord) -> dict[str, Columns]:
    """By table, without the columns that say which calibration it is."""
    scenario, (result, items, count, screened) = record.scenario, record.calibrated
    due, fitted = items[:count], record.calibrated.estimates
    true, flaw, *_ = pools.truth.take(due)
    # A flawed item has no true values, nor has one that is fitted by another model than its own.
    truth = {
        name: np.where((flaw > 0) | (true.model != fitted.model), np.nan, v) for name, v in _parameters(true).items()
    }
    has = _parameters(fitted._replace(values=np.ones(fitted.values.shape)))
    places = {name: np.flatnonzero(~np.isnan(marks)) for name, marks in has.items() if not np.isnan(marks).all()}
    flags = _STATEMENT_FLAGS if scenario.has_statements else _ITEM_FLAGS
    raised = {flag: result.flags[flag] for flag in flags if flag in result.flags}
    estimates = _long(result.estimates, places, truth, result.valid_cases, raised)
    rows = {
        "calibrations": one_row(
            **_method(scenario),
            converged=result.converged,
            threshold=record.threshold or np.nan,
            triggered_at=np.datetime64(record.time, "us"),
            examinees=record.examinees,
        ),
        "estimates": {"item_id": due[estimates.pop("place")] + 1} | estimates,
    }
    if scenario.has_statements and result.groups:
        rows["group_estimates"] = _group_rows(scenario, result)
    if result.fit:
        figures = {name: v[:count] for name, v in (result.fit._asdict() | screened).items() if name != "departure"}
        error = np.where(flaw > 0, np.nan, _curve_errors(scenario, fitted, true))
        rows["item_fit"] = figures | {"item_id": due + 1, "flaw": _FLAWS[flaw], "curve_error": error}
    return rows


def trait_rows(record: CalibrationRecord, ids: Ints) -> Columns:
    """What a calibration of statements found of these examinees, who come first among its people. Otherwise nothing."""
    mean, variance, *_ = record.calibrated.result.abilities
    if not (record.scenario.has_statements and len(mean)):
        return {}
    return {"examinee_id": ids, "estimate": mean[: len(ids)], "se": np.sqrt(variance[: len(ids)])}


def _method(scenario: Scenario) -> dict[str, Any]:
    """None for each setting that does not apply."""
    settings, statements = scenario.calibration, scenario.has_statements
    has_prior = settings.estimator != "mml" if statements else scenario.fitted_models != ["rasch"]
    return {
        "method": scenario.method,
        "correction": settings.correction if scenario.method == "fixed-person" else None,
        "estimator": settings.estimator if statements else None,
        "prior": settings.prior if has_prior else None,
    }


def _group_rows(scenario: Scenario, result: Calibration) -> Columns:
    groups, count = scenario.population.members, len(result.groups["mean"].value)
    mean, sd = np.array([group.trait_distribution for group in groups]).T
    people = np.bincount(result.populations.of_person, minlength=count)
    unconverged = np.any([(each.rhat > MAX_RHAT) | (each.ess < MIN_ESS) for each in result.groups.values()], axis=0)
    places, flags = (
        dict.fromkeys(result.groups, np.arange(count)),
        {"not converged": unconverged, "no cases": people == 0},
    )
    columns = _long(result.groups, places, {"mean": mean, "sd": sd}, people, flags)
    return {"group_name": np.array([group.name for group in groups], object)[columns.pop("place")]} | columns


def _long(
    estimates: dict[str, Estimates],
    places: Mapping[str, Ints],
    truth: dict[str, Floats],
    cases: Ints,
    flags: dict[str, Bools],
) -> Columns:
    """A row for each parameter, at each of the `places` that have it. Of several flags, the last is kept."""
    flag = np.full(len(cases), None)
    for name, raised in flags.items():
        flag[raised] = name
    parts = []
    for name, place in places.items():
        figures = {key: np.where(cases > 0, v, np.nan)[place] for key, v in estimates[name]._asdict().items()}
        true_value = truth[name][place] if name in truth else np.full(len(place), np.nan)
        named = {"place": place, "parameter": np.full(len(place), name, object), "estimate": figures.pop("value")}
        parts.append(named | figures | {"true_value": true_value, "valid_cases": cases[place], "flag": flag[place]})
    columns = joined(parts)
    order = np.argsort(columns["place"], kind="stable")
    return {name: values[order] for name, values in columns.items()}


def _curve_errors(scenario: Scenario, fitted: Items, true: Items) -> Floats:
    """Each item's root mean square error of expected score over the population, as a share of its top score."""
    groups, levels = scenario.population.members, (np.arange(_LEVELS) + 0.5) / _LEVELS
    squares = np.zeros(true.size)
    for group in groups:
        mean, sd = group.trait_distribution
        theta = mean + sd * ndtri(levels) if scenario.has_statements else abilities(group, levels)
        squares += group.share * np.mean((fitted.expected_scores(theta) - true.expected_scores(theta)) ** 2, axis=1)
    return np.where(
        fitted.known, np.sqrt(squares / sum(group.share for group in groups)) / (true.categories - 1), np.nan
    )
