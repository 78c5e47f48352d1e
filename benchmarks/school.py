"""Whether growth_k8's grade-targeted pool is calibrated rightly by default, overall and by the items' grade.

python benchmarks/school.py [replications] [cases, by a word of their names]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import catsim
from catsim.exam.pools import build_pools

SCENARIO = Path(__file__).parents[1] / "scenarios" / "growth_k8.toml"
SMALLER = {"operations.arrivals_per_day": 80, "calibration.valid_cases": [], "screens": None}
CASES = {
    "Rasch, fixed-person": {},
    "2PL, fixed-item": {"bank.model": "2pl"},
    "2PL, no prior": {"bank.model": "2pl", "calibration.prior": "none"},
    "Rasch, precision seeding": {"field_test.seeding": "precision", "calibration.target_se": 2},
    "Rasch, one population": {"calibration.multi_group": False},
}
ERRORS = """SELECT item_id, replication, error, covered FROM item_errors WHERE parameter = '{}' AND error NOTNULL
QUALIFY calibration_id = max(calibration_id) OVER (PARTITION BY replication)"""


def check(name, changes, replications, folder):
    scenario = catsim.load(SCENARIO, SMALLER | changes | {"study.replications": replications})
    study = catsim.study(scenario, Path(folder) / "school.duckdb", overwrite=True, workers=1)
    grades = build_pools(scenario).columns()["grade"]
    for parameter, unit in ("b", scenario.scale.unit), ("a", 1):
        if not (rows := study.sql(ERRORS.format(parameter)).rows):
            continue
        item, replication, error, covered = map(np.array, zip(*rows, strict=True))
        print(f"{name}: {parameter}\n  grade    bias    mcse    RMSE  coverage")
        for grade in ["all", *sorted(set(grades))]:
            own = (grades[item - 1] == grade) | (grade == "all")
            means = [unit * error[own & (replication == number)].mean() for number in set(replication)]
            mcse, rmse = np.std(means, ddof=1) / np.sqrt(len(means)), unit * np.sqrt(np.mean(error[own] ** 2))
            print(f"  {grade:>5} {np.mean(means):+7.3f} {mcse:7.3f} {rmse:7.3f} {covered[own].mean():9.1%}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, changes in CASES.items():
            if any(word in name for word in sys.argv[2:] or [""]):
                check(name, changes, int(sys.argv[1]) if sys.argv[1:] else 30, folder)
