"""Every feature through the CLI and the API, at one size and at ten times that, with peak memory."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import CATSIM, SCENARIOS, cost

import catsim
from calibration import ggum

SEED150, NO_THRESHOLD = SCENARIOS / "seed150.toml", {"calibration.valid_cases": []}


def scenarios(k):
    """By name: the command, the scenario and its changes, at k times the small size."""
    some = NO_THRESHOLD | {"operations.arrivals_per_day": 5000, "operations.seats": 2000}
    pool = some | {"field_test.size": 500 * k, "operations.examinees": 5000 * k}
    precision = {"field_test.seeding": "precision", "calibration.target_se": 0.25}
    return {
        "run: examinees": ("run", SEED150, some | {"operations.examinees": 300_000 * k}),
        "run: bank": ("run", SEED150, some | {"bank.size": 2000 * k, "operations.examinees": 20_000}),
        "run: pool": ("run", SEED150, pool),
        "run: precision seeding": ("run", SEED150, pool | precision),
        "run: rolling": ("run", SCENARIOS / "rolling_programme.toml", {"operations.arrivals_per_day": 24 * k}),
        "run: statements": ("run", SCENARIOS / "ggum_anchors.toml", {"calibration.valid_cases": 400 * k}),
        "study": ("study", SCENARIOS / "rasch_sample_size.toml", {"study.replications": 3 * k}),
        "plan": ("plan", SEED150, {"field_test.size": 500 * k, "calibration.target_se": 0.25}),
    }


def write_statements(path, people):
    """300 statements on ten forms of 35, each sharing five with the next."""
    rng, group = np.random.default_rng(1), np.arange(people) % 10
    theta, matrix = rng.normal(group / 20), np.full((people, 300), np.nan)
    for j, delta in enumerate(np.tile(np.linspace(-2, 2, 5), 60) + rng.normal(0, 0.3, 300)):
        seen = (j - 30 * group) % 300 < 35
        below = ggum.probabilities(
            theta[seen], rng.uniform(0.5, 2), delta, rng.uniform(-1.5, -0.5) - np.array([0.5, 0.25, 0])
        )
        matrix[seen, j] = (rng.random((seen.sum(), 1)) > below.cumsum(axis=1)[:, :-1]).sum(axis=1)
    header = ",".join(["group", *(f"s{j}" for j in range(300))])
    np.savetxt(path, np.column_stack([group, matrix]), "%g", ",", header=header, comments="")


def jobs(folder, k):
    """Each feature's name, command and Python call."""
    for name, (command, path, changes) in scenarios(k).items():
        flags = [part for key, value in changes.items() for part in ("--set", f"{key}={value}")]
        yield name, [command, path, *flags], f"catsim.{command}(catsim.load({str(path)!r}, {changes}))"
    db, responses, statements = (str(folder / f"{k}.{suffix}") for suffix in ("duckdb", "csv", "ggum.csv"))
    database = catsim.run(catsim.load(SEED150, NO_THRESHOLD | {"operations.examinees": 100_000 * k}), db)
    yield "report: run", ["report", "--db", db, "--output", "a.html"], f"catsim.report({db!r}, 'a.html')"
    study = str(folder / f"{k}.study.duckdb")
    catsim.study(catsim.load(SCENARIOS / "rasch_sample_size.toml", {"study.replications": 3 * k}), study)
    yield "report: study", ["report", "--db", study, "--output", "a.html"], f"catsim.report({study!r}, 'a.html')"
    yield "sql", ["sql", "FROM exposure", "--db", db], f"catsim.Database({db!r}).sql('FROM exposure')"
    database.export(f"SELECT examinee_id, item_id, score FROM responses WHERE examinee_id <= {8200 * k}", responses)
    yield "calibrate rasch", ["calibrate", "rasch", responses], f"catsim.calibrate_rasch({responses!r})"
    write_statements(statements, 2000 * k)
    call = f"catsim.calibrate_ggum({statements!r}, catsim.Layout(group='group'))"
    yield "calibrate ggum", ["calibrate", "ggum", statements, "--group", "group"], call


def main():
    """Words on the command line pick features by name."""
    with tempfile.TemporaryDirectory() as folder:
        for small, large in zip(jobs(Path(folder), 1), jobs(Path(folder), 10), strict=True):
            if any(word in small[0] for word in sys.argv[1:] or [""]):
                print(small[0])
                for size, (_, command, call) in ("small", small), ("large", large):
                    api = cost([sys.executable, "-c", f"import catsim; {call}"])
                    print(f"    {size}: CLI {cost([*CATSIM, *command])}; API {api}", flush=True)


if __name__ == "__main__":
    main()
