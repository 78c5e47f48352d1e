"""Helpers that several test files use."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np

import catsim

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
SEED150 = ROOT / "scenarios" / "seed150.toml"
CATSIM = [sys.executable, "-m", "catsim"]


def _dotted(changes):
    return {key.replace("__", "."): value for key, value in changes.items()}


def seed150(**changes):
    """The paper's scenario. `test__min_items=5` sets test.min_items."""
    return catsim.load(SEED150, _dotted(changes))


def small(examinees=300, **changes):
    """The same, stopped after a number of examinees."""
    return seed150(**{"operations__examinees": examinees, "calibration__valid_cases": []} | changes)


def one(database, query):
    """The single value, or single row, that a query gives."""
    (row,) = database.sql(query).rows
    return row[0] if len(row) == 1 else row


def columns(database, query):
    return [np.array(column) for column in zip(*database.sql(query).rows, strict=True)]


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cli(*arguments, cwd):
    return subprocess.run([*CATSIM, *map(str, arguments)], cwd=cwd, capture_output=True, encoding="utf-8")
