"""The adaptive test and `catsim run`, beside PyPI mirt's Rust path, PyPI catsim and R's mirtCAT."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import CATSIM, SCENARIOS, cost, peer, r_peer

import catsim
from catsim.exam.behaviour import full_effort
from catsim.exam.pools import build_pools
from catsim.exam.population import draw_people
from catsim.exam.respondents import ModelRespondent
from catsim.exam.scored_tests import ScoredTests
from catsim.exam.streams import Purpose, Streams
from catsim.programme.state import State

SEED150 = SCENARIOS / "seed150.toml"
ADMISSIONS = SCENARIOS / "admissions_3pl.toml"


def kernel_rate(scenario):
    """Examinees a CPU second in the sitting loop, best of three; the bank; some abilities; and the mean length."""
    pools, streams = build_pools(scenario), Streams(scenario.seed)
    state, effort = State.opening(scenario, pools, streams), full_effort(1024).scored
    test = ScoredTests(scenario, pools, streams, state.banked, state.operational)
    respondent = ModelRespondent.of(pools.truth, streams.key(Purpose.SCORED_ANSWER))
    blocks = [draw_people(scenario, streams, ids) for ids in np.arange(204_800).reshape(-1, 1024)]
    test.sit(respondent, blocks[0], effort)
    rates = []
    for _ in range(3):
        start = time.process_time()
        length = np.mean([test.sit(respondent, people, effort).length for people in blocks])
        rates.append(204_800 / (time.process_time() - start))
    return max(rates), state.banked.take(state.operational), blocks[0].true_theta, length


def main() -> None:
    kernel, bank, theta, length = kernel_rate(catsim.load(SEED150))
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        np.savez(job, b=bank.b, theta=theta, length=round(length))
        rust = peer("mirt_cat", "mirt==1.2.*", job)["per_cpu_second"]
        print(f"mirt, Rust path, {length:.0f} items: {rust:,.0f} examinees a CPU second")
        np.savetxt(Path(folder, "b.txt"), bank.b)
        print(
            "PyPI catsim:",
            peer("catsim_cat", "catsim", job),
            "mirtCAT:",
            r_peer("mirtcat", "r-mirtcat", Path(folder, "b.txt")),
        )
        print(f"kernel: {kernel:,.0f} a CPU second, {kernel / rust:.0f}× mirt")

        database = Path(folder, "run.duckdb")
        print("seed150, first run:", cost([*CATSIM, "run", SEED150], NUMBA_CACHE_DIR=folder))
        cost([*CATSIM, "run", SEED150, "--db", database])
        print("seed150:", cost([*CATSIM, "run", SEED150], repeats=5))
        print("--help:", cost([*CATSIM, "--help"], repeats=5))
        print("sql:", cost([*CATSIM, "sql", "FROM recovery", "--db", database], repeats=5))

    for examinees in (100_000, 1_000_000):
        spent = cost([*CATSIM, "run", SEED150, "--set", f"operations.examinees={examinees}"])
        rate = examinees / spent.cpu
        print(f"{examinees:,} examinees: {spent}; {rate:,.0f} a CPU second, {rate / rust:.0f}× mirt")

    three_parameter()


def three_parameter() -> None:
    """30 of 918 3PL items by EAP, among the five most informative. Give a bank's file to time it in place of ours."""
    changes = {"bank.size": 918, "bank.strands": 1, "field_test.per_examinee": 0, "operations.examinees": 1_000_000}
    changes |= {"calibration.valid_cases": ""} | ({"bank.model": "", "bank.file": sys.argv[1]} if sys.argv[1:] else {})
    kernel, bank, theta, _ = kernel_rate(catsim.load(ADMISSIONS, changes))
    rates = {}
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        for model, names in ("3PL", "abc"), ("2PL", "ab"):
            np.savez(job, **{name: bank.by_name()[name] for name in names}, theta=theta, length=30)
            rates[model] = peer("mirt_cat", "mirt==1.2.*", job)["per_cpu_second"]
    print(f"mirt, 30 items: {rates['3PL']:,.0f} a CPU second, and {rates['2PL']:,.0f} on its 2PL Rust path")
    print(f"3PL kernel: {kernel:,.0f} a CPU second, {kernel / rates['3PL']:.0f}× and {kernel / rates['2PL']:.0f}× mirt")
    command = [*CATSIM, "run", ADMISSIONS, *(f"--set={key}={value}" for key, value in changes.items())]
    cost([*command, "--set=operations.examinees=100"])
    spent = cost(command)
    rate = 1_000_000 / spent.cpu
    print(f"1,000,000 3PL examinees: {spent}; {rate:,.0f} a CPU second, {rate / rates['3PL']:.0f}× mirt")


if __name__ == "__main__":
    main()
