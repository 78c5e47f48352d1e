"""Attributes, exposure and error by ability, against brute force from the stored responses."""

import csv
import html
from collections import Counter, defaultdict
from itertools import combinations

import duckdb
import numpy as np
import pytest
from support import SEED150, columns, one

import catsim
from catsim.exam.pools import build_pools
from catsim.exam.streams import Streams
from catsim.programme.model import Programme
from catsim.store.reader import Database
from catsim.store.writer import RunStore
from catsim.studies.replication import evaluate

SMALL = {
    "population": {},
    "bank": {"size": 90, "attributes": {"grade": [1, 2, 3]}},
    "test": {"min_items": 5, "max_items": 9, "target_se": 0.8},
    "field_test": {"size": 9, "per_examinee": 2, "attributes": {"grade": [1, 2, 3]}},
    "operations": {"examinees": 240},
    "calibration": {},
}
GROUPS = [
    {"name": "a", "share": 0.3, "items": "grade = 1"},
    {"name": "b", "share": 0.3, "items": "grade >= 2", "mean": 1},
    {"name": "c", "share": 0.4, "items": "grade = 1"},
]


@pytest.mark.parametrize(("groups", "sizes"), [([], {"all": 90}), (GROUPS, {"a, c": 30, "b": 60})])
def test_the_use_of_the_bank_is_within_each_test(tmp_path, groups, sizes):
    scenario = catsim.load(SEED150, SMALL | {"population.groups": groups})
    with RunStore(tmp_path / "a.duckdb", False, scenario, pools := build_pools(scenario)) as store:
        Programme([scenario], pools, Streams(scenario.seed, 1), store).run(lambda *_: None)
    database = Database(store.path)
    query = "SELECT group_name, list(item_id) FROM responses JOIN examinees USING (examinee_id) WHERE NOT is_field_test"
    sittings = database.sql(f"{query} GROUP BY examinee_id, group_name").rows
    found = database.sql("FROM bank_use")
    assert dict(zip(found["group_names"], found["items"], strict=True)) == sizes
    for row in found:
        tests = [set(items) for group, items in sittings if group in row["group_names"].split(", ")]
        times = Counter(item for test in tests for item in test)
        shared = np.mean([len(first & second) for first, second in combinations(tests, 2)])
        assert (row["max_rate"], row["overlap"], row["unused"]) == pytest.approx(
            (max(times.values()) / len(tests), shared / np.mean(list(map(len, tests))), 1 - len(times) / row["items"])
        )
    highest = max(found["max_rate"])
    assert one(database, "SELECT max_exposure FROM outcomes") == highest == evaluate(scenario, 1)["max_exposure"]
    assert f"{highest:.1%} of sittings" in {f.topic: f.sentence for f in database.findings}["exposure"]


def test_a_rate_beyond_the_cap_and_chance_is_a_warning(simulate):
    path = simulate(catsim.load(SEED150, SMALL | {"test.randomesque": 2})).path
    highest = one(Database(path), "SELECT max_rate FROM bank_use")
    for cap, is_warned in (highest - 0.05, False), (highest - 0.15, True):
        with duckdb.connect(path) as connection:
            capped = catsim.load(SEED150, SMALL | {"test.max_exposure": cap})
            connection.execute("UPDATE run SET scenario = ?", [capped.model_dump_json()])
        found = {finding.topic: finding.sentence for finding in Database(path).findings}
        assert ("over cap" in found, "by chance" in found["exposure"]) == (is_warned, not is_warned)


def test_error_by_ability(paper_run):
    bands = defaultdict(list)
    for true, theta in paper_run.sql("SELECT true_theta, theta FROM examinees").rows:
        bands[round(2 * true) / 2].append(theta - true)
    expected = [(at, len(e), np.mean(e), np.sqrt(np.mean(np.square(e)))) for at, e in sorted(bands.items())]
    found = columns(paper_run, "SELECT true_theta, examinees, bias, rmse FROM error_by_ability")
    assert np.transpose(found) == pytest.approx(np.array(expected))


def test_any_heading_is_a_column_and_text_stays_text(simulate, tmp_path):
    nasty = "x\"'; DROP TABLE run; $$<b>"
    given = {
        "DOK": ["1", "2"],
        "dok": ["low", "high"],
        "dok_2": ["0.5", "2"],
        "set_name": ["007", "7"],
        "level": ["1.10", ""],
        nasty: ["</td><b>", "'"],
    }
    with (tmp_path / "attributes.csv").open("w", newline="") as file:
        rows = [[f"OP{k + 1:02}", *(cells[k % 2] for cells in given.values())] for k in range(90)]
        csv.writer(file).writerows([["ID", *given], *rows])
    changes = {"bank.attributes": str(tmp_path / "attributes.csv"), "field_test.attributes": {"Item_ID": ["p", "q"]}}
    database = simulate(catsim.load(SEED150, SMALL | changes))
    first, second = database.sql("SELECT * EXCLUDE (ID) FROM item_attributes WHERE item_id <= 2")
    assert list(first) == ["item_id", "set_name", "DOK", "dok_3", "dok_2", "set_name_2", "level", nasty, "Item_ID_2"]
    assert list(first.values()) == [1, None, 1, "low", 0.5, "007", "1.10", "</td><b>", None]
    assert list(second.values()) == [2, None, 2, "high", 2, "7", None, "'", None]
    text = catsim.report(database, tmp_path / "a.html").read_text(encoding="utf-8")
    assert html.escape(nasty) in text and nasty not in text and "</td><b>" not in text
    share = one(database, "SELECT avg(item_id % 2) FROM responses WHERE NOT is_field_test")
    new = "item_summary JOIN items USING (name) JOIN item_attributes USING (item_id) WHERE Item_ID_2 = 'p'"
    rmse = one(database, f"SELECT sqrt(avg(pow(estimate - true_value, 2))) FROM {new}")
    assert f'low</td><td class="number">45</td><td class="number">{share:.3f}<' in text and f">{rmse:.3f}<" in text
