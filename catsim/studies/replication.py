"""One task of a study: one simulation, analysed for each condition that shares it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from calibration.progress import silent
from catsim.errors import CatsimError
from catsim.scenario.grid import Condition
from catsim.scenario.settings import Scenario
from catsim.store.outcomes import outcomes_of, replication_row
from catsim.store.study_file import Rows
from catsim.tables.columns import Columns, joined, one_row


class Task(NamedTuple):
    conditions: list[Condition]
    replication: int


def replicate(task: Task) -> Rows:
    """The rows that the task adds. Only workers call this, so only they load the simulator."""
    from catsim.exam.pools import build_pools
    from catsim.exam.scored_tests import groups_by_test
    from catsim.exam.streams import Streams
    from catsim.programme.model import Programme
    from catsim.store.memory import MemoryStore, theta_summary

    analyses = [condition.scenario for condition in task.conditions]
    scenario, streams = analyses[0], Streams(analyses[0].seed, task.replication)
    pools = build_pools(scenario, task.replication if scenario.study.redraw_items else 0)
    store = MemoryStore(pools, keep_scored=any(analysis.needs_scored_responses for analysis in analyses))
    programme = Programme(analyses, pools, streams, store)
    programme.run(silent)

    if not programme.finished:
        raise CatsimError("nobody finished a sitting before the end")
    people, events = store.examinees(), np.array(["opened", *store.events.elements(), "closed"], object)
    times = np.where(events == "closed", programme.now, programme.calendar.start).astype("datetime64[us]")
    tables = {"events": {"event": events, "occurred_at": times}, "item_use": store.item_use.columns()}
    tables["test_exposure"] = store.item_use.rates(groups_by_test(scenario))
    if scenario.calibration.target_se and (fits := list(enumerate(store.calibrations[0], 1))):
        tables["estimates"] = joined([_keyed(rows["estimates"], calibration_id=number) for number, rows in fits])
    outcome = replication_row(scenario, people, **tables)
    parts = defaultdict(list)
    for analysis, condition in enumerate(task.conditions):
        keys = {"condition_id": condition.id, "replication": task.replication}
        parts["replications"].append(_keyed(outcome, **keys))
        if scenario.test and not store.calibrations[analysis]:
            parts["abilities"].append(_keyed(theta_summary(people), **keys, calibration_id=0))
        for number, rows in enumerate(store.calibrations[analysis], 1):
            for table, columns in rows.items():
                parts[table].append(_keyed(columns, **keys, calibration_id=number))
    return {table: joined(columns) for table, columns in parts.items()}


def evaluate(scenario: Scenario, replication: int) -> dict[str, float | None]:
    """The row of `outcomes` that a study would hold for this replication, with no file."""
    return outcomes_of(replicate(Task([Condition(1, {}, scenario)], replication)))


def failure(task: Task, error: BaseException) -> Rows:
    cause = one_row(error=f"{type(error).__name__}: {error}", replication=task.replication)
    return {"replications": joined([_keyed(cause, condition_id=condition.id) for condition in task.conditions])}


def _keyed(columns: Columns, **keys: int) -> Columns:
    rows = len(next(iter(columns.values())))
    return columns | {name: np.full(rows, value, np.int32) for name, value in keys.items()}
