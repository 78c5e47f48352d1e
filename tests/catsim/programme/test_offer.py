"""Seeding that is limited by groups, sets and enemies, checked from the stored responses."""

import itertools
from collections import Counter

import numpy as np
import pytest
from support import columns, one, seed150

import catsim

SHORT = {"bank": {"size": 90, "attributes": {"grade": [1, 2, 3]}}, "test": {"min_items": 6, "max_items": 6}}
GRADES = [
    {"name": "young", "share": 0.7, "items": "grade <= 2"},
    {"name": "old", "share": 0.3, "items": "grade >= 2"},
]
UNLIMITED = [{"name": name, "share": 0.5} for name in "ab"]
SEEDINGS = {
    "random": {},
    "balanced": {},
    "precision": {"calibration": {"target_se": 0.5}},
    "weighted": {"field_test__reweight_every_days": 1},
}
SIZES = [4, 3, 3, 2, 1, 1]
SETS = {f"n{s}_{k}": s for s, size in enumerate(SIZES) for k in range(size)}


def scenario(pool, **changes):
    return seed150(**SHORT | {"population": {}, "field_test": pool, "calibration": {"valid_cases": 30}} | changes)


def sittings(database):
    """Each one's group and items, in order."""
    return database.sql(
        """SELECT any_value(group_name), list(name ORDER BY position), list(position ORDER BY position)
        FROM responses JOIN items USING (item_id) JOIN examinees USING (examinee_id) GROUP BY examinee_id"""
    ).rows


@pytest.fixture
def passages(tmp_path):
    rows = "".join(f"{name},0,{f'p{s}' * (SIZES[s] > 1)},{1 + s % 3}\n" for name, s in SETS.items())
    (tmp_path / "new.csv").write_text(f"item,b,passage,grade\n{rows}")
    return {"file": str(tmp_path / "new.csv"), "per_examinee": 5}


@pytest.mark.parametrize("seeding", SEEDINGS)
def test_sets_are_seeded_whole_and_only_to_their_groups(simulate, passages, seeding):
    changes = {"population": {"groups": GRADES}, "validity": {"min_seconds": 1}} | SEEDINGS[seeding]
    database, lengths = simulate(scenario(passages | {"seeding": seeding}, **changes)), set()
    for group, names, positions in sittings(database):
        runs = [(s, len(list(run))) for s, run in itertools.groupby(map(SETS.get, names)) if s is not None]
        assert all(length == SIZES[s] and 1 + s % 3 != {"young": 3, "old": 1}[group] for s, length in runs)
        assert positions == list(range(1, len(names) + 1))
        lengths.add(len(names))
    assert max(lengths) == 11 > min(lengths)
    timed = "SELECT examinee_id, sum(seconds) AS seconds FROM responses GROUP BY ALL"
    gap = "max(abs(epoch(finished_at - started_at) - seconds))"
    assert one(database, f"SELECT {gap} FROM ({timed}) JOIN examinees USING (examinee_id)") < 0.01


def test_no_enemy_of_a_scored_item_is_seeded(simulate, passages):
    free = Counter(name for _, names, _ in sittings(simulate(scenario(passages))) for name in names if name not in SETS)
    (often, _), (sometimes, _) = free.most_common(6)[4:]
    pairs = [(often, "n1_0"), (sometimes, "n4_0"), ("n2_0", "n5_0")]
    rules = [{"type": "enemy", "where": f"id IN {pair}"} for pair in pairs]
    tests = [set(names) for _, names, _ in sittings(simulate(scenario(passages, test__constraints=rules)))]
    for pair in pairs:
        assert not any(set(pair) <= names for names in tests)
        assert all(any(name in names for names in tests) for name in pair)


def test_a_rolling_pool_takes_sets_in_and_out_whole(simulate):
    pool = {"size": 12, "per_examinee": 4, "set_size": 4}
    rolling = {
        "rolling": {"live": 10, "written_per_month": 3},
        "operations": {"end": "2027-09-30", "arrivals_per_day": 3},
    }
    database = simulate(scenario(pool, **rolling))
    query = "SELECT (item_id - 91) // 4, event, occurred_at FROM events WHERE event IN ('seeded', 'withdrawn')"
    moves = Counter(database.sql(query).rows)
    assert set(moves.values()) == {4} and len(moves) > 8


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"field_test__per_examinee": 3}, "it is 3, and the set p0 is seeded whole, with 4 items"),
        ({"population": {"groups": [GRADES[0] | {"share": 1}]}}, "no group's items include n2_0"),
        ({"test__constraints": [{"type": "enemy", "where": "id IN ('n0_0', 'n0_1')"}]}, "enemies in one set"),
    ],
)
def test_an_item_that_could_never_be_seeded_is_refused(passages, changes, cause, simulate):
    for command in simulate, catsim.plan:
        with pytest.raises(catsim.CatsimError, match=cause):
            command(scenario(passages, **changes))


@pytest.mark.parametrize(
    ("pool", "changes"),
    [
        ({"size": 24, "per_examinee": 8, "set_size": 6}, {"population": {"groups": UNLIMITED}}),
        ({"size": 18, "per_examinee": 4, "seeding": "balanced"}, {"population": {"groups": GRADES}}),
    ],
)
def test_a_plan_counts_the_slots_that_sets_and_groups_leave(tmp_path, pool, changes):
    designed = scenario(pool, study={"replications": 30}, **changes)
    (planned,) = catsim.plan(designed).table["examinees"]
    (took,) = columns(catsim.study(designed, tmp_path / "study.duckdb", workers=1), "SELECT examinees FROM outcomes")
    assert np.mean(took <= planned) >= 0.85 and planned < 1.15 * took.max()


def test_a_forecast_that_would_overlook_the_sets_is_refused(passages):
    with pytest.raises(catsim.CatsimError, match="cannot follow this scenario's sets"):
        catsim.forecast(scenario(passages), "responses.csv")
