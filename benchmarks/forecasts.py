"""How well forecasts hold, and how long they take.

python benchmarks/forecasts.py check [FIELD_TESTS [FIRST]]    cut simulated field tests part-way, and forecast each
python benchmarks/forecasts.py time                           the whole command, on three large extracts
python benchmarks/forecasts.py weights                        weekly weights against random seeding
"""

import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import CATSIM, SCENARIOS, cost

import catsim
from catsim.studies.replication import evaluate

MODELS = ("rasch", "rasch", "rasch", "2pl", "3pl", "pcm", "gpcm", "grm", "mixed", "ggum")
TARGETS = {"rasch": 0.25, "2pl": 0.3, "3pl": 0.35, "pcm": 0.14, "gpcm": 0.16, "grm": 0.2, "mixed": 0.3}
SITTINGS = "(FROM examinees ORDER BY finished_at LIMIT {cut})"
EXTRACT = """
    SELECT person_id AS id, attempt, finished_at::DATE AS date, group_name AS "group", name AS item, score, seconds
    FROM {sittings} JOIN responses USING (examinee_id) JOIN items USING (item_id)
    WHERE {kept} ORDER BY finished_at, position
"""
ABILITIES = "SELECT person_id AS id, attempt, theta AS theta_ml, se AS se_ml FROM {sittings}"
# The sitting, in order of finishing, that gave each item its goal of cases.
REACHED = """
    SELECT name, place, finished_at::DATE FROM (
        SELECT *, row_number() OVER (ORDER BY finished_at) AS place FROM examinees
    ) JOIN responses USING (examinee_id) JOIN items USING (item_id) WHERE is_field_test AND is_valid
    QUALIFY row_number() OVER (PARTITION BY item_id ORDER BY place) = {goal}
"""

# Scenarios with changes, the share of each run that is forecast from, and whether abilities replace scored responses.
_ROLLING = {"operations.arrivals_per_day": 720, "operations.seats": 400, "calibration.valid_cases": 1500}
_ROLLING |= {"field_test.size": 2500, "rolling.live": 1500, "rolling.written_per_month": 400, "rolling.promote": False}
_3PL = {"operations.arrivals_per_day": 822, "field_test.size": 1700, "calibration.valid_cases": 2000}
LARGE = [
    ("seed150", {}, 0.5, False),
    ("rolling_programme", _ROLLING | {"operations.end": "2027-12-31", "validity.max_rapid_share": 1}, 1, True),
    ("admissions_3pl", _3PL | {"operations.end": "2028-01-03"}, 1, False),
]


class Outcome(NamedTuple):
    kinds: list[str]
    examinees: tuple[int, int, int]  # what it took, and the forecast's median and p90
    days: tuple[int, int, int]
    items: list[tuple[int, int, int]]  # the examinees of single items, where cases are the goal


def design(number: int) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """A scenario's settings, the changes that make reality differ from it, and the kinds of design that it is."""
    rng, model = np.random.default_rng(number), MODELS[number % len(MODELS)]
    by_se = model != "ggum" and rng.random() < 0.5
    seeding = str(rng.choice(["random", "balanced", "weighted", *["precision"] * by_se]))
    slots, length, cases = int(rng.integers(4, 9)), int(rng.integers(15, 26)), int(rng.integers(100, 250))
    plan: dict[str, Any] = {
        "seed": number,
        "population": {"sd": rng.uniform(0.7, 1.1)},
        "bank": {"size": 100, "difficulty": {"sd": 1.3}, "categories": 3},
        "test": {"min_items": length, "max_items": length, "cut_score": 0, "randomesque": 3},
        "field_test": {"size": int(slots * rng.uniform(3, 5)), "per_examinee": slots, "seeding": seeding},
        "operations": {"arrivals_per_day": rng.uniform(15, 50)},
        "calibration": {"target_se": TARGETS[model] * rng.uniform(0.8, 1.1)} if by_se else {"valid_cases": cases},
        "field_test.reweight_every_days": 7 if seeding == "weighted" else None,
    }
    real: dict[str, Any] = {}
    kinds = [model, f"{seeding} seeding", "a goal of SE" if by_se else "a goal of cases"]
    if model == "ggum":
        groups = [{"name": "a", "share": 0.6}, {"name": "b", "share": 0.4}]
        plan |= {"bank": None, "test": None, "population": {"groups": groups}, "field_test.model": "ggum"}
        plan |= {"calibration.estimator": "mmap", "field_test.per_examinee": 10, "field_test.size": 25}
        if number % 20 < 10:
            plan |= {"field_test.seeding": "standard", "field_test.size": None, "field_test.reweight_every_days": None}
            kinds[1] = "anchor design"
    else:
        plan["bank.model"] = {"3pl": 0.7, "gpcm": 0.3} if model == "mixed" else model
        if rng.random() < 0.35:
            plan |= {"behaviour.rapid_guessers": 0.05, "validity": {"min_seconds": 5, "max_rapid_share": 0.1}}
            real["behaviour.rapid_guessers"] = rng.uniform(0.02, 0.3)
            kinds.append("invalid cases")
        if rng.random() < 0.2:
            plan |= {"repeaters": {"share": 0.7, "wait_days": 10}, "validity.first_attempts_only": True}
            kinds.append("repeaters")
        if rng.random() < 0.5:
            real |= {"population.mean": rng.uniform(-0.6, 0.6), "field_test.difficulty.sd": rng.uniform(0.6, 1.2)}
            real["test.prior.sd"] = plan["test.prior.sd"] = 1.0
            kinds.append("other people and items")
        if not by_se and rng.random() < 0.3:
            live = plan["field_test"]["size"]
            plan |= {"rolling": {"live": live, "written_per_month": live}, "operations.end": "2027-06-30"}
            plan["operations.arrivals_per_day"] = cases * live / slots / 40
            kinds.append("rolling")
    if rng.random() < 0.5:
        rate = plan.get("operations.arrivals_per_day", plan["operations"]["arrivals_per_day"])
        real |= {"operations.arrivals_per_day": rate * rng.uniform(0.7, 1.5), "operations.weekdays": [1] * 5 + [0.5, 0]}
        kinds.append("other arrivals")
    return plan, real, kinds


def trial(number: int, folder: Path) -> Outcome | None:
    """The cut is at 25 to 75% of another run's length, and so says nothing of this run's. None if it is too late."""
    (plan, changes, kinds), rng = design(number), np.random.default_rng([number, 1])
    scenario = catsim.load(SCENARIOS / "seed150.toml", plan)
    if scenario.calibration.target_se and scenario.bank and {"rasch", "pcm"}.isdisjoint(scenario.bank.shares):
        scenario = catsim.load(scenario, {"calibration.max_cases": 500})
    real = catsim.load(scenario, changes)
    usual = evaluate(real, 1)["examinees"] or 0
    cut = int(usual * rng.uniform(0.25, 0.75) * (0.6 if real.rolling else 1))
    database = catsim.run(real, folder / "run.duckdb", overwrite=True)
    ((total, ended),) = database.sql("SELECT count(*), max(finished_at)::DATE FROM examinees").rows
    if total <= cut:
        return None

    sittings, options = SITTINGS.format(cut=cut), {}
    with_abilities = kinds[0] == "rasch" and "invalid cases" not in kinds and number % 10 == 0
    database.export(
        EXTRACT.format(sittings=sittings, kept=f"is_field_test OR {not with_abilities}"), folder / "so-far.csv"
    )
    if with_abilities:
        database.export(ABILITIES.format(sittings=sittings), folder / "abilities.csv")
        options["persons"] = folder / "abilities.csv"
    layout = catsim.Layout(group="group" if real.has_statements else None)
    *items, whole = catsim.forecast(scenario, folder / "so-far.csv", layout, **options).items

    singles = []
    if not real.calibration.target_se:
        reached = {
            name: rest for name, *rest in database.sql(REACHED.format(goal=real.calibration.valid_cases[0])).rows
        }
        waiting = [item for item in items if item["status"] == "collecting"]
        singles = [(reached[i["item"]][0] - cut, i["median_examinees"], i["p90_examinees"]) for i in waiting]
        if real.rolling:
            if not waiting:
                return None
            total, ended = max(reached[item["item"]] for item in waiting)
    ((today,),) = database.sql(f"SELECT max(finished_at)::DATE FROM {sittings}").rows
    dates: list[date] = [ended, whole["median_date"] or today, whole["p90_date"] or today]
    took, median, late = ((day - today).days for day in dates)
    return Outcome(
        kinds, (total - cut, whole["median_examinees"], whole["p90_examinees"]), (took, median, late), singles
    )


def summary(figures: list[tuple[int, int, int]]) -> str:
    took, median, late = np.array(figures, float).T
    error = np.log(np.maximum(median, 0.5) / np.maximum(took, 0.5))
    centre, typical = np.expm1(np.median(error)), np.median(np.abs(np.expm1(error)))
    return (
        f"{len(took):,} | {centre:+.1%} | {np.expm1(error.mean()):+.1%} | {typical:.0%} | {np.mean(took <= late):.1%}"
    )


def check(count: int = 200, first: int = 1) -> None:
    warnings.simplefilter("ignore", catsim.errors.CatsimWarning)
    outcomes, number, began = list[Outcome](), first, time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        while len(outcomes) < count:
            outcome = trial(number, Path(folder))
            print(number, outcome and outcome[:3], f"{time.process_time() - began:.0f} s", file=sys.stderr, flush=True)
            outcomes += [outcome] if outcome else []
            number += 1
    by_kind = defaultdict(list)
    for outcome in outcomes:
        for kind in outcome.kinds:
            by_kind[kind].append(outcome.examinees)
    print("| forecast of | n | median error | geometric mean error | typical miss | within p90 |\n" + "|---" * 6 + "|")
    print(f"| examinees, whole pool | {summary([outcome.examinees for outcome in outcomes])} |")
    print(f"| days, whole pool | {summary([outcome.days for outcome in outcomes])} |")
    print(f"| examinees, single items | {summary([item for outcome in outcomes for item in outcome.items])} |")
    for kind, figures in sorted(by_kind.items()):
        print(f"| {kind} | {summary(figures)} |")
    print(f"{number - first - count} more had ended before their cut. {time.process_time() - began:.0f} CPU s.")


def large_extracts(folder: Path) -> Iterator[tuple[str, list[object]]]:
    """Each one's description, and the command that forecasts it."""
    for name, changes, share, with_abilities in LARGE:
        database = catsim.run(catsim.load(SCENARIOS / f"{name}.toml", changes), folder / f"{name}.duckdb")
        cut = int(share * database.sql("SELECT count(*) FROM examinees").rows[0][0])
        sittings, extract, abilities = SITTINGS.format(cut=cut), folder / f"{name}.csv", folder / "abilities.csv"
        database.export(EXTRACT.format(sittings=sittings, kept=f"is_field_test OR {not with_abilities}"), extract)
        command: list[object] = [*CATSIM, "forecast", SCENARIOS / f"{name}.toml", extract]
        command += [f"--set={key}={str(value).lower()}" for key, value in changes.items()]
        if with_abilities:
            database.export(ABILITIES.format(sittings=sittings), abilities)
            command += ["--persons", abilities]
        yield f"{name}: {cut:,} sittings, {extract.stat().st_size / 1e6:,.0f} MB", command


def timings(repeats: int = 3) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for words, command in large_extracts(Path(folder)):
            print(f"{words}: {cost(command, repeats)}", flush=True)


def weights(replications: int = 20) -> None:
    weekly = {"field_test.seeding": "weighted", "field_test.reweight_every_days": 7}
    for changes in {"field_test.seeding": "random"}, weekly:
        scenario = catsim.load(SCENARIOS / "precision.toml", changes)
        took = np.array([evaluate(scenario, number)["examinees"] for number in range(1, replications + 1)], float)
        print(
            f"{scenario.field_test.seeding}: {took.mean():,.0f} ± {took.std(ddof=1) / replications**0.5:,.0f} examinees"
        )


if __name__ == "__main__":
    parts: dict[str, Any] = {"check": check, "time": timings, "weights": weights}
    for part in sys.argv[1:2] or parts:
        parts[part](*map(int, sys.argv[2:]))
