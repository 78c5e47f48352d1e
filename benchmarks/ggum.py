"""GGUM calibration beside NumPyro's NUTS: effective draws of the worst parameter a CPU second.

Usage: python benchmarks/ggum.py [RESPONSES.csv TRUE-ITEMS.csv], by default ../shared/data/ggum/block-*.csv
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import CATSIM, HERE, cost, peer

from calibration import Responses, ggum


def main(responses_file: Path, truth_file: Path) -> None:
    matrix = np.genfromtxt(responses_file, delimiter=",", skip_header=1)
    truth = np.genfromtxt(truth_file, delimiter=",", skip_header=1)[:, 1:6]
    responses, group = Responses.wide(matrix[:, 1:]), matrix[:, 0].astype(int) - 1
    theta = ggum.calibrate(responses, group).theta

    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        columns = {name: getattr(responses, name) for name in ("person", "item", "score")}
        np.savez(job, **columns, group=group, truth=truth, theta=theta)
        nuts = peer("numpyro_ggum", "numpyro", job)
    print("NumPyro:", nuts)

    for settings in ({"prior": "pooled"}, {"prior": "beta"}, {"method": "mmap"}):
        runs = []
        for seed in range(5):
            wall, cpu = time.perf_counter(), time.process_time()
            fit = ggum.calibrate(responses, group, seed=seed, **settings)
            fewest = np.fmin.reduce(np.concatenate([np.ravel(ess) for ess in fit.ess]))
            runs.append((time.perf_counter() - wall, fewest / (time.process_time() - cpu)))
        seconds, rate = np.median(runs, axis=0)
        ratio = rate / max(nuts["plain"], nuts["rescaled"])
        print(f"{settings}: {seconds:.2f} s" + (f", {rate:.0f} a CPU second, {ratio:.0f}×" if fit.draws else ""))
    print("catsim calibrate ggum:", cost([*CATSIM, "calibrate", "ggum", responses_file, "--group", "group"], 3))


if __name__ == "__main__":
    shared = HERE.parents[1] / "shared" / "data" / "ggum"
    main(
        *[Path(name).resolve() for name in sys.argv[1:]]
        or [shared / "block-responses.csv", shared / "block-true-items.csv"]
    )
