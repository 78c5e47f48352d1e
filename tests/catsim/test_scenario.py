import math

import pydantic
import pytest
from support import SEED150, seed150

import catsim
from catsim.scenario.loading import parse_change


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"test.min_item": 5}, "test.min_item .*Did you mean min_items?"),
        ({"fieldtest.size": 5}, "Did you mean field_test?"),
        ({"test.seats": 5}, "Did you mean operations.seats?"),
        ({"bank.difficulty.meen": 5}, "Did you mean mean?"),
        ({"population": {"groups": [{"name": "a", "shar": 1}]}}, "groups.1.shar.*Did you mean share?"),
        ({"field_test.per_examinee": 151}, "more than the pool's size"),
        ({"bank.size": 200}, "strand 1 would run dry"),
        ({"test.strand_shares": [0.1] * 8}, "sum to 0.8, not 1"),
        ({"test.strand_shares": [0.5, 0.5]}, "2 shares for 8 strands"),
        ({"population": {"groups": [{"name": "a", "share": 0.5}]}}, "sum to 0.5, not 1"),
        ({"operations.examinees": 100}, "no threshold can be reached"),
        ({"calibration.valid_cases": []}, "nothing would end the run"),
        ({"calibration.valid_cases": 10**7}, "the limit is"),
        ({"operations.arrivals_per_day": 0.01}, "over 100 years"),
        ({"operations.seats": 1, "operations.examinees": 10**7}, "seats.*over 100 years"),
        ({"operations.weekdays": [0] * 7}, "above 0"),
        ({"operations.weekdays": [1] * 5}, "should have 7 values"),
        ({"operations.hours": [9, 9]}, "closing hour"),
        ({"test.min_items": 300}, "more than max_items"),
        ({"test.cut_score": None}, "needs a cut_score or a target_se"),
        ({"bank.difficulty.sd": 4}, "sd must be under 3.85"),
        ({"population.sd": math.nan}, "population.sd.*finite"),
        ({"field_test.size": True}, "field_test.size.*not true"),
        ({"operations.start": 0}, "a date such as"),
        ({"field_test.seeding": "rnd"}, "'random'.*not 'rnd'"),
        ({"bank.size": None}, "bank.size.*missing"),
        ({"test": None}, "test.*missing"),
        ({"calibration.method": "ggum"}, "cannot calibrate"),
        ({"seed.x": 1}, "seed has no part named x"),
    ],
)
def test_a_bad_scenario_is_refused_by_name(changes, words):
    with pytest.raises(catsim.CatsimError, match=words):
        catsim.load(SEED150, changes)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"seed = \n", "line 1"), ("seed = 1".encode("utf-16"), "UTF-8"), (b"", "field_test: missing")],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, words):
    path = tmp_path / "bad.toml"
    path.write_bytes(content)
    with pytest.raises(catsim.CatsimError, match=f"bad.toml.*{words}"):
        catsim.load(path)


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    path = tmp_path / "copy.toml"
    path.write_text(
        SEED150.read_text("utf-8").replace('"random"', '"Random"').replace("= 8 ", '= "8" '),
        "utf-8-sig",
        newline="\r\n",
    )
    assert catsim.load(path) == seed150()


def test_a_change_is_toml_or_a_bare_word():
    texts = ["a.b=3", "a=[1, 2]", "a=balanced", 'a="x=y"']
    assert [parse_change(text) for text in texts] == [("a.b", 3), ("a", [1, 2]), ("a", "balanced"), ("a", "x=y")]


def test_a_change_can_be_a_bare_list_or_nothing():
    assert [parse_change("a=30,60"), parse_change("a=")] == [("a", [30, 60]), ("a", None)]


def test_changing_a_scenario_leaves_the_original():
    original = seed150(population={"groups": [{"name": "a", "share": 1}]})
    changed = catsim.load(original, {"population.groups.1.mean": 2, "operations.examinees": 1e4})
    assert (changed.population.groups[0].mean, changed.operations.examinees) == (2, 10_000)
    assert original.population.groups[0].mean == 0
    with pytest.raises(pydantic.ValidationError):
        original.seed = 3
