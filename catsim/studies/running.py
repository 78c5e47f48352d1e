"""`study`: hand out the tasks that are not yet saved, and save them as they end."""

from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from os import PathLike
from time import monotonic

import loky

from calibration.progress import Progress, silent
from catsim.errors import CatsimError
from catsim.scenario import Scenario, load
from catsim.scenario.grid import conditions, simulations
from catsim.scenario.idle import warn_of_idle_settings
from catsim.store.reader import Database
from catsim.store.study_file import Rows, StudyFile
from catsim.studies.replication import Task, failure, replicate
from catsim.studies.workers import MAX_WORKERS, Workers, cluster_workers, local_workers

_SAVE_EVERY = 0.5  # seconds, which is about what a study that is stopped loses


def study(
    scenario: Scenario | str | PathLike[str],
    db: str | PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Database:
    """Replicate every condition of the scenario's `[study]` into `db`, by default the next file under `runs/`.

    It runs on `workers` processes (by default one a core), or on the Dask cluster at `scheduler`.
    `resume` finishes the study in `db`, by default the newest file.
    """
    name = "scenario" if isinstance(scenario, Scenario) else str(scenario)
    scenario = load(scenario)
    grid = conditions(scenario, name)
    if workers is not None and (scheduler or not 1 <= workers <= MAX_WORKERS):
        raise CatsimError(f"Give from 1 to {MAX_WORKERS} workers, or a scheduler, but not both.")
    if resume and overwrite:
        raise CatsimError("A study is either resumed or overwritten, not both.")
    warn_of_idle_settings([condition.scenario for condition in grid])
    shared = simulations(grid)
    _check_blueprints([group[0].scenario for group in shared])
    tasks = [Task(group, number) for number in range(1, scenario.study.replications + 1) for group in shared]
    with (
        cluster_workers(scheduler)
        if scheduler
        else local_workers(min(workers or loky.cpu_count(), len(tasks))) as pool,
        StudyFile.resume(db, scenario) if resume else StudyFile.create(db, overwrite, scenario, grid) as file,
    ):
        done = file.done()
        tasks = [task for task in tasks if (task.conditions[0].id, task.replication) not in done]
        _work(tasks, pool, file, progress or silent)
        file.finish()
    return Database(file.path)


def _check_blueprints(scenarios: list[Scenario]) -> None:
    """Only a study that has one loads the simulator in this process."""
    for scenario in filter(lambda scenario: scenario.has_blueprint, scenarios):
        from catsim.exam.pools import build_pools
        from catsim.exam.scored_tests import check_tests

        check_tests(scenario, build_pools(scenario))


def _work(tasks: list[Task], pool: Workers, file: StudyFile, progress: Progress) -> None:
    waiting, running, saved = iter(tasks), dict[Future[Rows], Task](), 0
    ended, saved_at = list[Rows](), -_SAVE_EVERY
    try:
        while saved < len(tasks):
            for task in islice(waiting, max(0, 3 * pool.size() - len(running))):
                running[pool.executor.submit(replicate, task)] = task
            for future in wait(running, timeout=_SAVE_EVERY, return_when=FIRST_COMPLETED).done:
                pool.size()  # a task that ended because the workers are gone has not failed
                task, error = running.pop(future), future.exception()
                if isinstance(error, BrokenExecutor):
                    raise error
                if isinstance(error, ImportError):  # the fault is the worker's, and not the replication's
                    raise CatsimError(f"{file.path}: {error} Then --resume goes on.")
                ended.append(failure(task, error) if error else future.result())
            if ended and (monotonic() >= saved_at + _SAVE_EVERY or saved + len(ended) == len(tasks)):
                file.add(ended)
                ended, saved, saved_at = [], saved + len(ended), monotonic()
            progress(saved / len(tasks), f"{saved:,} of {len(tasks):,} simulations")
    except BrokenExecutor:
        raise CatsimError(f"{file.path}: a worker was killed, perhaps for lack of memory. --resume goes on.") from None
