"""Timing whole processes, and the separate environments that peers run in."""

import json
import os
import subprocess
import sys
import tempfile
import timeit
import venv
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
SCENARIOS = HERE.parent / "scenarios"
CATSIM = [sys.executable, "-m", "catsim"]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} CPU s, {self.megabytes:,.0f} MB"


# A small parent for the command, since a child's peak memory starts from that of its parent.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabyte = 2**20 if sys.platform == "darwin" else 2**10
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / megabyte)
"""


def cost(command: Sequence[object], repeats: int = 1, **environment: str) -> Cost:
    """The median cost of a command, each time run in an empty folder. Needs Linux or macOS."""
    launch, costs = [sys.executable, "-c", _LAUNCHER, *map(str, command)], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            result = subprocess.run(launch, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stderr)
        costs.append(map(float, result.stdout.split()))
    return Cost(*map(median, zip(*costs, strict=True)))


def r_peer(script: str, package: str, *arguments: object) -> Any:
    """Run `peers/<script>.R`, which prints a name and numbers on each line, with its package from conda-forge."""
    home = HERE / ".peers" / package
    if not home.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", package, "r-mass"], check=True)
    command = [home / "bin" / "Rscript", HERE / "peers" / f"{script}.R", *map(str, arguments)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return {name: list(map(float, numbers)) for name, *numbers in map(str.split, lines)}


def best_time(call: Callable[[], object], repeats: int = 5) -> float:
    """The least wall time of a call in this process."""
    return min(timeit.repeat(call, number=1, repeat=repeats))


def peer(script: str, requirement: str, *arguments: object) -> Any:
    """Run `peers/<script>.py` in an environment of its own, and return the JSON that it prints."""
    home = HERE / ".peers" / requirement.partition("=")[0]
    python = home / "bin" / "python"
    if not python.exists():
        venv.create(home, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
    command = [python, "-I", HERE / "peers" / f"{script}.py", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
