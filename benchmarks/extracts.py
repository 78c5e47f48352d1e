"""Reading and calibrating a long extract: scored, with a key, and with a key under a scenario's validity rules."""

import sys
import tempfile
from pathlib import Path

import duckdb
from measure import CATSIM, SCENARIOS, cost

BANKED, NEW, LENGTH = 300, 100, 50
RULES = "\n[repeaters]\n[validity]\nfirst_attempts_only = true\nmin_seconds = 3\nmax_rapid_share = 0.1\n"


def write_files(folder: Path, responses: int) -> None:
    """Each person has one item from each block of eight. Draws are hashes, so that the files are always the same."""
    connection = duckdb.connect().execute("SET enable_progress_bar = false")
    connection.execute(
        f"""CREATE MACRO uniform(a, b) AS (hash(a * 1000 + b) % 1000003 + 0.5) / 1000003;
        CREATE MACRO logistic(a, b) AS ln(uniform(a, b) / (1 - uniform(a, b)));
        CREATE TABLE items AS SELECT range AS j, 'q' || range AS item, logistic(range, 999) / 2 AS b, range % 4 AS k
            FROM range({BANKED + NEW});
        CREATE VIEW extract AS SELECT 'p' || i AS id, 1 + (i % 20 = 0)::INT AS attempt,
            DATE '2027-01-04' + (i % 300)::INT AS date, item,
            (logistic(i, 998) / 2 - b > logistic(i, j + 100))::INT AS score,
            chr(65 + (k + (1 - score) * (1 + floor(3 * uniform(i, j + 500))::INT))::INT % 4) AS option,
            round(25 * exp(logistic(i + j, 997) / 2), 1) AS seconds
        FROM (SELECT range // {LENGTH} AS i, range % {LENGTH} * 8 + floor(8 * uniform(i, range % {LENGTH}))::INT AS j
            FROM range({responses})) JOIN items USING (j);
        COPY (SELECT id, item, score FROM extract) TO '{folder}/scores.csv';
        COPY (SELECT id, item, option FROM extract) TO '{folder}/options.csv';
        COPY (SELECT * EXCLUDE (score) FROM extract) TO '{folder}/timed.csv';
        COPY (SELECT item, chr(65 + k::INT) AS key FROM items) TO '{folder}/key.csv';
        COPY (SELECT item, b FROM items WHERE j < {BANKED}) TO '{folder}/bank.csv';"""
    )
    (folder / "rules.toml").write_text((SCENARIOS / "seed150.toml").read_text() + RULES)


def main(sizes: list[int]) -> None:
    for responses in sizes:
        with tempfile.TemporaryDirectory() as name:
            write_files(folder := Path(name), responses)
            command, key = [*CATSIM, "calibrate", "rasch", "--bank", folder / "bank.csv"], ["--key", folder / "key.csv"]
            for label, arguments in {
                "scored": [folder / "scores.csv"],
                "with a key": [folder / "options.csv", *key],
                "with a key, dates and rules": [folder / "timed.csv", *key, "--scenario", folder / "rules.toml"],
            }.items():
                print(f"{responses:,} responses, {label}: {cost([*command, *arguments])}", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000_000, 10_000_000])
