from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import chisquare
from support import ROOT, columns, one, small

import catsim
from catsim.programme.weighted import WeightedSeeding
from catsim.studies.replication import evaluate

TINY = {"bank": {"size": 40}, "test": {"min_items": 8, "max_items": 8}}


def seeded(weights, each, examinees):
    policy = WeightedSeeding(7, SimpleNamespace(weights=np.array(weights, float)), each)
    policy.publish(np.arange(len(weights), dtype=np.int32))
    return np.array([policy.choose(examinee, 0, np.zeros(each), np.arange(each)) for examinee in range(examinees)])


def weighted(tmp_path, weights, examinees=600, more=None, **changes):
    (tmp_path / "w.csv").write_text("Item,Weight\n" + "".join(f"FT{k},{w}\n" for k, w in enumerate(weights, 1)))
    field_test = {"size": 4, "per_examinee": 1, "seeding": "weighted", "weights": str(tmp_path / "w.csv")}
    return small(examinees, **TINY, field_test=field_test | (more or {}), **changes)


def test_items_are_drawn_one_by_one_by_weight_and_placed_at_random():
    w = np.array([5, 1, 0, 2, 0.5])
    pairs = list(permutations(np.flatnonzero(w), 2))
    chances = [w[i] * w[j] / w.sum() * (1 / (w.sum() - w[i]) + 1 / (w.sum() - w[j])) / 2 for i, j in pairs]
    drawn = seeded(w, 2, 8000)
    assert chisquare([(drawn == pair).all(axis=1).sum() for pair in pairs], 8000 * np.array(chances)).pvalue > 0.001


@pytest.mark.parametrize("weights", [[1e12, 1e-12, 1e-12, 1], [3, 0, 0, 1], [0, 0, 0, 0]])
def test_the_slots_are_filled_with_different_items_whatever_the_weights(weights):
    assert all(len(set(items)) == 3 for items in seeded(weights, 3, 200))


def test_a_run_follows_the_files_weights(tmp_path):
    database = catsim.run(weighted(tmp_path, [6, 0, 3, 1]), tmp_path / "a.duckdb")
    (given,) = columns(database, "SELECT responses FROM valid_cases")
    assert given[1] == 0
    assert given == pytest.approx([360, 0, 180, 60], abs=35)


def test_new_weights_take_over_from_the_file_after_one_period(tmp_path):
    scenario = weighted(tmp_path, [1, 1, 1, 0], None, {"reweight_every_days": 2}, calibration__valid_cases=100)
    database = catsim.run(scenario, tmp_path / "a.duckdb")
    first = "SELECT min(started_at)::DATE::VARCHAR FROM responses JOIN examinees USING (examinee_id) WHERE item_id = 44"
    assert one(database, first) == "2027-01-06"


def test_weekly_weights_need_under_a_third_of_the_examinees_of_random_seeding():
    def examinees(**field_test):
        changes = {f"field_test.{key}": value for key, value in field_test.items()}
        return evaluate(catsim.load(ROOT / "scenarios" / "precision.toml", changes), 1)["examinees"]

    assert examinees(seeding="weighted", reweight_every_days=7) < examinees(seeding="random") / 3


def test_a_plan_follows_the_weights(tmp_path):
    scenario = weighted(tmp_path, [6, 2, 3, 1], None, calibration__valid_cases=50)
    assert catsim.plan(scenario, assurance=0.5).table["examinees"] == [pytest.approx(50 * 12, rel=0.08)]


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([1, 2, 3], "no row for FT4"),
        ([1, -2, 3, 4], "row 3: a weight must be from 0"),
        ([1, "x", 3, 4], "row 3: Weight is x, not a number"),
        ([0, 0, 0, 0], "no item has a weight above 0"),
        ([1, 0, 1, 1], "FT2 would never reach the goal"),
    ],
)
def test_weights_that_cannot_serve_are_refused(tmp_path, weights, words):
    with pytest.raises(catsim.CatsimError, match=words):
        catsim.run(weighted(tmp_path, weights, None, calibration__valid_cases=10), tmp_path / "a.duckdb")
