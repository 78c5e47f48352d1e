"""Shadow tests on TestDesign's pools, beside HiGHS at every item: `python benchmarks/blueprints.py FOLDER [PATHS]`.

FOLDER holds the CSV files of that package's inst/extdata. Speed is that of the whole `run` command, tuning included.
For information, the solver and catsim's search both follow the same examinees' ability estimates, so that luck in the
answers does not hide a small difference. Each test's information is then taken at the true ability.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tomlkit
from measure import CATSIM, cost
from scipy.optimize import Bounds, LinearConstraint, milp

import catsim
from catsim.exam.behaviour import full_effort
from catsim.exam.blueprint import blueprint_of
from catsim.exam.pools import build_pools
from catsim.exam.population import draw_people
from catsim.exam.respondents import ModelRespondent
from catsim.exam.scored_tests import ScoredTests
from catsim.exam.streams import Streams

EXAMINEES, LENGTH = 20_000, 30
JOBS = [("science_1000", None, 3.3), ("science_1000", 0.25, 3.5), ("reading_303", None, 0.52)]  # TestDesign's rates


def settings(folder, pool, cap):
    def file(kind):
        return str(Path(folder, f"{kind}_{pool}.csv").resolve())

    bank = {"file": file("itempool"), "attributes": file("itemattrib")}
    test = {"min_items": LENGTH, "max_items": LENGTH, "constraints": file("constraints")}
    return {
        "bank": bank | ({"set_attributes": file("stimattrib")} if Path(file("stimattrib")).exists() else {}),
        "test": test | ({"max_exposure": cap} if cap else {}),
        "field_test": {"per_examinee": 0},
        "operations": {"examinees": EXAMINEES},
    }


def information(items, tests, theta):
    """That of each test, at its own ability."""
    return items.take(tests.ravel()).curves(np.repeat(theta, LENGTH)[:, None]).information.reshape(-1, LENGTH).sum(1)


def exact_test(blueprint, items, estimates):
    """The items that shadow tests give, if each is the very best at that position's ability estimate."""
    sets, item_set, given = blueprint.weights.shape[1] - items.size, blueprint.item_set, []
    length = LinearConstraint(np.append(np.ones(items.size), np.zeros(sets)), LENGTH, LENGTH)
    rules = [LinearConstraint(blueprint.weights, blueprint.low, blueprint.high), length]
    for theta in estimates:
        value, is_given = items.curves([theta]).information[:, 0], np.isin(np.arange(items.size), given)
        current = item_set[given[-1]] if given else -1
        closed = np.isin(item_set, item_set[given]) & (item_set >= 0) & (item_set != current)
        allowed = is_given | (~closed & (blueprint.turn >= blueprint.turn[given].max(initial=0)))
        bounds = Bounds(np.append(is_given, np.zeros(sets)), np.append(allowed, np.ones(sets)))
        x = milp(-np.append(value, np.zeros(sets)), constraints=rules, integrality=1, bounds=bounds).x
        ahead = (x[: items.size] > 0.5) & ~is_given
        if current >= 0 and (ahead & (item_set == current)).any():
            ahead &= item_set == current
        ahead &= blueprint.turn == blueprint.turn[ahead].min()
        given.append(int(np.where(ahead, value, -1).argmax()))
    return given


def against_exact(scenario, paths):
    pools, streams = build_pools(scenario), Streams(scenario.seed)
    items, people = pools.truth.items, draw_people(scenario, streams, np.arange(1, paths + 1))
    tests = ScoredTests(scenario, pools, streams, items, items.known)
    ours = tests.sit(ModelRespondent.of(pools.truth, 1), people, full_effort(paths).scored)
    blueprint = blueprint_of(scenario.test, pools, items.known)
    exact = np.array([exact_test(blueprint, items, estimates) for estimates in ours.provisional])
    own, best = (information(items, test, people.true_theta) for test in (ours.item, exact))
    return f"{own.sum() / best.sum():.1%} ± {(own - best).std(ddof=1) / best.mean() / paths**0.5:.1%} of exact"


def main(folder, paths=60):
    for pool, cap, peer in JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            file, run = Path(scratch, "test.toml"), Path(scratch, "run.duckdb")
            file.write_text(tomlkit.dumps(settings(folder, pool, cap)))
            cost([*CATSIM, "run", file, "--set", "operations.examinees=10", "--set", "test.max_exposure="])
            rate = EXAMINEES / cost([*CATSIM, "run", file, "--db", run]).cpu
            scenario, database = catsim.load(file), catsim.Database(run)
            tests = np.array(database.sql("SELECT item_id - 1 AS item FROM responses ORDER BY examinee_id")["item"])
            true, theta = np.array(database.sql("SELECT true_theta, theta FROM examinees ORDER BY examinee_id").rows).T
            error, top = np.sqrt(np.mean((theta - true) ** 2)), np.sort(np.bincount(tests))[::-1][:5] / EXAMINEES
            mean = information(build_pools(scenario).truth.items, tests, true).mean()
            print(
                f"{pool}, cap {cap}: {rate:,.0f} a CPU second, {rate / peer:.0f}× TestDesign; information {mean:.2f}, "
                f"RMSE {error:.3f}, top rates {top.round(3)}",
                flush=True,
            )
            if not cap:
                print("   ", against_exact(scenario, int(paths)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
