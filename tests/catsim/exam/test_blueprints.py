"""Constraints, passages and exposure. Tests are read back from the stored responses, and checked by plain Python."""

import csv
import itertools
import re
from collections import Counter, defaultdict
from contextlib import nullcontext

import numpy as np
import pytest
from support import columns, read_csv, small

import catsim
from catsim.errors import CatsimWarning
from catsim.programme import arrivals

ITEMS = {
    f"q{k}": {
        "b": round(4 * (k * 0.618 % 1) - 2, 3),
        "dok": k % 3 + 1,
        "topic": "abcd"[k % 4],
        "words": 10 + k * 7 % 23,
    }
    for k in range(120)
}
RULES = """CONSTRAINT_ID,TYPE,WHAT,CONDITION,LB,UB,ONOFF
C1,Number,Item,,12,12,
C2,Number,Item,TOPIC,2,4,
C3,Number,Item,"DOK >= 3 & TOPIC %in% c(""a"", ""b"")",3,3,
C4,Sum,Item,WORDS,200,230,
C5,Sum,Item,"WORDS, DOK == 1",0,45,
C6,Enemy,Item,"ID %in% c(""q4"", ""q17"", ""q25"")",,,
C7,Include,Item,"ID == ""q0""\",,,
C8,Exclude,Item,WORDS == 11,,,
C9,AllOrNone,Item,"ID %in% c(""q0"", ""q46"")",,,
C10,Order,Item,DOK,,,
C11,Number,Item,DOK == 2,12,12,OFF
C12,Mean,Item,DOK,2,2.5,
"""


@pytest.fixture
def blueprint(tmp_path):
    def load(rules=RULES, examinees=150, **changes):
        with (tmp_path / "bank.csv").open("w", newline="") as file:
            rows = [[name, *item.values()] for name, item in ITEMS.items()]
            csv.writer(file).writerows([["item", "b", "dok", "topic", "words"], *rows])
        (tmp_path / "rules.csv").write_text(rules if isinstance(rules, str) else "")
        test = {"min_items": 12, "max_items": 12, "cut_score": 0}
        test["constraints"] = str(tmp_path / "rules.csv") if isinstance(rules, str) else rules
        settings = {"bank": {"file": str(tmp_path / "bank.csv")}, "test": test, "population": {}}
        return small(examinees, **settings | {"field_test": {"per_examinee": 0}} | changes)

    return load


def given(database, where="NOT is_field_test"):
    """Each examinee's items, in order."""
    query = f"SELECT list(name ORDER BY position) FROM responses JOIN items USING (item_id) WHERE {where}"
    return [names for (names,) in database.sql(f"{query} GROUP BY examinee_id ORDER BY examinee_id").rows]


def meets_rules(names):
    items = [ITEMS[name] for name in names]
    levels = [item["dok"] for item in items]
    return (
        len(set(names)) == 12
        and all(2 <= sum(item["topic"] == topic for item in items) <= 4 for topic in "abcd")
        and sum(item["dok"] == 3 and item["topic"] in "ab" for item in items) == 3
        and 200 <= sum(item["words"] for item in items) <= 230
        and sum(item["words"] for item in items if item["dok"] == 1) <= 45
        and len({"q4", "q17", "q25"} & set(names)) <= 1
        and "q0" in names
        and all(item["words"] != 11 for item in items)
        and ("q0" in names) == ("q46" in names)
        and levels == sorted(levels)
        and 2 <= np.mean(levels) <= 2.5
    )


def test_every_test_meets_every_rule_and_still_adapts(blueprint, simulate):
    database = simulate(blueprint(test__randomesque=2))
    tests, (theta,) = given(database), columns(database, "SELECT true_theta FROM examinees ORDER BY examinee_id")
    assert len(tests) == 150 and all(map(meets_rules, tests))
    assert any("q17" in names for names in tests)
    assert np.corrcoef(theta, [np.mean([ITEMS[name]["b"] for name in names]) for names in tests])[0, 1] > 0.6


def test_a_rule_that_binds_nothing_leaves_the_most_informative_items(blueprint, simulate):
    free, ruled = (given(simulate(blueprint(rules))) for rules in ([], [{"max": 12}]))
    assert np.mean([len(set(one) & set(other)) for one, other in zip(free, ruled, strict=True)]) > 10


def test_a_test_stops_early_only_once_it_meets_the_rules(blueprint, simulate):
    rules = [{"where": "dok = 3 AND topic = 'a'", "min": 2}, {"per": "topic", "min": 1}]
    tests = given(simulate(blueprint(rules, test__min_items=3, test__confidence=0.6)))
    for items in ([ITEMS[name] for name in names] for names in tests):
        assert sum(item["dok"] == 3 and item["topic"] == "a" for item in items) >= 2
        assert len({item["topic"] for item in items}) == 4
    assert min(map(len, tests)) < 10 < max(map(len, tests))


def test_rules_that_conflict_are_named_before_any_file_is_made(blueprint, tmp_path):
    with pytest.raises(catsim.CatsimError, match=r"rules.csv: no test meets all of C3, C13$"):
        catsim.run(blueprint(RULES + "C13,Number,Item,DOK == 3,0,2,\n"), tmp_path / "run.duckdb")
    with pytest.raises(catsim.CatsimError, match=r"all of C1, test.max_items \(13\)$"):
        catsim.study(blueprint(test__max_items=13), tmp_path / "run.duckdb")
    assert not (tmp_path / "run.duckdb").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("C13,Numbr,Item,,1,2,", "row 14: TYPE is Numbr. Did you mean number"),
        ("C13,Number,Item,DOK == 1,3,2,", "row 14: LB is above UB"),
        ("C13,Number,Item,DOK == 1,,,", "row 14: LB and UB are missing"),
        ("C13,Enemy,Item,,,,", "row 14: its CONDITION is missing"),
        ("C13,Number,Item,DOC == 1,0,2,", "C13: no attribute is named DOC"),
        ("C13,Enemy,Item,DOK == 7,,,", "C13: no item meets it"),
        ("C13,Sum,Item,TOPIC,0,9,", "C13: TOPIC must be a number"),
        ("C13,Number,Stimulus,,1,2,", "C13: the items come in no sets"),
    ],
)
def test_a_faulty_rule_is_named(blueprint, simulate, row, cause):
    with pytest.raises(catsim.CatsimError, match=f"rules.csv, {cause}"):
        simulate(blueprint(f"{RULES}{row}\n"))


@pytest.mark.parametrize("behaviour", [{}, {"fatigue": 5, "rapid_guessers": 0.3}])
def test_a_passage_is_never_broken(simulate, behaviour, tmp_path):
    (tmp_path / "sets.csv").write_text("item,passage\n" + "".join(f"OP{k + 1:03},p{k // 6}\n" for k in range(120)))
    rules = [{"per": "set", "min": 3, "max": 5}, {"what": "sets", "where": "genre = 'poem'", "min": 1, "max": 1}]
    rules += [{"type": "order", "what": "sets", "of": "genre"}]
    bank = {"size": 120, "attributes": str(tmp_path / "sets.csv"), "set_attributes": {"genre": ["poem", "story"]}}
    test = {"min_items": 12, "max_items": 12, "constraints": rules}
    scenario = small(100, bank=bank, test=test, field_test={"size": 9, "per_examinee": 3}, behaviour=behaviour)
    starts, firsts, laters = set(), set(), set()
    for names in given(simulate(scenario), "true"):
        labels = [(int(name[2:]) - 1) // 6 if name.startswith("OP") else "new" for name in names]
        runs = [(label, len(list(run))) for label, run in itertools.groupby(labels)]
        assert len(runs) == len(set(labels)) and all(3 <= length <= 5 for _, length in runs)
        first, *others = [label for label, _ in runs if label != "new"]
        starts, firsts, laters = starts | {labels.index("new")}, firsts | {first}, laters | set(others)
    assert len(starts) > 3 and len(laters) > 4
    assert not firsts & laters  # the one poem comes first


def test_each_group_has_its_own_items_and_start(blueprint, simulate):
    young = {"name": "young", "share": 0.5, "mean": -1, "items": "dok <= 2", "start": {"mean": -1.5}}
    groups = [young, {"name": "old", "share": 0.5, "items": "dok BETWEEN 2 AND 3"}]
    database = simulate(blueprint([], population={"groups": groups}))
    for group, levels, start in ("young", {1, 2}, -1.5), ("old", {2, 3}, 0):
        tests = given(database, f"examinee_id IN (SELECT examinee_id FROM examinees WHERE group_name = '{group}')")
        assert {ITEMS[name]["dok"] for names in tests for name in names} == levels
        assert ITEMS[tests[0][0]]["b"] == pytest.approx(start, abs=0.2)
    with pytest.raises(catsim.CatsimError, match=r"groups.1.items: for young, a test of 12 takes 12 items, and only 6"):
        simulate(blueprint([], population={"groups": [young | {"items": "words = 10"}, groups[1]]}))


@pytest.mark.parametrize("rules", [[], [{"per": "topic", "min": 2}, {"type": "include", "where": "id = 'q0'"}]])
def test_exposure_is_held_whatever_the_size_of_a_block(blueprint, simulate, monkeypatch, rules):
    scenario = blueprint(rules, 4000, test__max_exposure=0.2)
    with pytest.warns(CatsimWarning, match=r"forces q0 \(100%\) above it") if rules else nullcontext():
        tests = given(simulate(scenario))
        monkeypatch.setattr(arrivals, "BLOCK_SIZE", 7)
        assert given(simulate(catsim.load(scenario, {"operations.examinees": 100}))) == tests[:100]
    counts = Counter(name for names in tests for name in names if not (rules and name == "q0"))
    assert 0.19 < max(counts.values()) / 4000 < 0.225  # 4,000 examinees add an error of 0.006


def test_a_cap_that_the_bank_is_too_small_for_is_refused(blueprint, simulate):
    with pytest.raises(catsim.CatsimError, match=r"A cap of 0.05 needs 240, and the bank has 120"):
        simulate(blueprint([], test__max_exposure=0.05))


@pytest.mark.parametrize(("pool", "length"), [("science_1000", 30), ("reading_303", 30), ("fatigue_95", 12)])
def test_real_blueprints_are_met(shared, simulate, pool, length):
    def file(kind):
        return shared / "blueprints" / f"{kind}_{pool}.csv"

    bank = {"file": str(file("itempool")), "attributes": str(file("itemattrib"))}
    bank |= {"set_attributes": str(file("stimattrib"))} if file("stimattrib").exists() else {}
    test = {"min_items": length, "max_items": length, "constraints": str(file("constraints"))}
    tests = given(simulate(small(25, bank=bank, test=test, field_test={"per_examinee": 0}, population={})))
    items = {
        row["ID"]: {name.upper(): _value(text) for name, text in row.items()} for row in read_csv(file("itemattrib"))
    }
    for rule in (rule for rule in read_csv(file("constraints")) if rule["ONOFF"] != "OFF"):
        for names in tests:
            assert _is_met(rule, [items[name] for name in names], list(items.values())), (rule, names)
    assert len(set(map(tuple, tests))) > 15


def _value(text):
    return float(text) if re.fullmatch(r"-?[\d.]+", text) else text


def _is_met(rule, test, bank):
    """A reading of TestDesign's rules that shares nothing with catsim's."""
    condition, kind = rule["CONDITION"], rule["TYPE"]
    if kind == "Order":
        return [item[condition] for item in test] == sorted(item[condition] for item in test)
    if rule["WHAT"] == "Stimulus" or condition == "Per Stimulus":
        runs = [len(list(run)) for _, run in itertools.groupby(item["STID"] for item in test)]
        counts = runs if condition else [len(runs), len({item["STID"] for item in test})]
    elif condition in bank[0]:
        by_level = defaultdict(int, Counter(item[condition] for item in test))
        counts = [by_level[item[condition]] for item in bank]
    else:
        python = re.sub(r"!is\.na\((\w+)\)", r"\1 != ''", condition or "True")
        code = compile(python.replace("%in% c", "in ").replace("&", "and"), "", "eval")
        counts = [sum(eval(code, {}, item) for item in test)]
        if kind != "Number":
            every = sum(eval(code, {}, item) for item in bank) if kind in ("Include", "AllOrNone") else None
            return counts[0] in {"Enemy": (0, 1), "Include": (every,), "Exclude": (0,), "AllOrNone": (0, every)}[kind]
    return all(float(rule["LB"]) <= count <= float(rule["UB"]) for count in counts)
