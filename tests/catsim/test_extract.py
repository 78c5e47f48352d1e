"""An extract as it comes: options and keys, omissions, and the validity rules of a scenario."""

from collections import Counter

import numpy as np
import pandas
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support import small

import catsim
from catsim import CatsimError, Layout
from catsim.readers.inputs import read_inputs
from catsim.real_data.valid_cases import valid_cases

LONG = "id,item,option\np1,q1,A\np1,q2,b\np1,q3,C\np2,q1,C\np2,q2,D\np2,q3,A\np3,q1,B\np3,q2,B\np3,q3,D\n"
WIDE = "id,sex,q1,q2,q3\np1,F,A,b,C\np2,M,C,D,A\np3,F,B,B,D\n"
KEY = "item,key\nq1,A|C\nq2,B\nq3,A=2|C=1\n"
SCORES = {"p1": [1, 1, 1], "p2": [1, 0, 2], "p3": [0, 1, 0]}


@pytest.fixture
def save(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def scores(file):
    found = {}
    for person, score in zip(file.responses.person, file.responses.score.tolist(), strict=True):
        found.setdefault(file.persons[person], []).append(score)
    return found


def read(save, text, key=KEY, layout=None, **files):
    return read_inputs(save(text), layout, model="rasch", key=key and save(key, "key.csv"), **files)


def as_digits(text):
    return text.translate(str.maketrans("ABCDb", "12342"))


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (LONG, KEY),
        (WIDE, KEY),
        (as_digits(LONG).replace("option", "resp"), as_digits(KEY).replace("2\n", "2.0\n")),
        (WIDE.replace("\n", "\nKEY,,A|C,B,A=2|C=1\n", 1), None),
        ("id,note,q1,q2,q3\nKEY,see me,A|C,B,A=2|C=1\np1,,A,b,C\np2,late,C,D,A\np3,,B,B,D\n", None),
        (WIDE + "Answer key,,A|C,B,A=2|C=1\n", None),
        (WIDE.replace("\n", "\nKEY,,D,D,D\n", 1), KEY),
        (WIDE, "Item ID;Correct answer\nQ03;a = 2 | c = 1\nQ02;B\nQ01;C|A\nQ04;D\n"),
    ],
)
def test_options_are_scored_by_the_key(save, text, key):
    assert scores(read(save, text, key).file) == SCORES


def test_a_long_file_may_give_the_key_in_each_row(save):
    keys = dict(line.split(",") for line in KEY.splitlines())
    text = "".join(f"{line},{keys[line.split(',')[1]]}\n" for line in LONG.splitlines())
    assert scores(read(save, text, None).file) == SCORES


def test_the_options_say_what_each_response_chose(save):
    options = read(save, LONG.replace("p3,q3,D", "p3,q3,-"), layout=Layout(omitted=["-"])).file.options
    assert [options.label[k] for k in options.chosen] == [*"ABCCDABB", "omitted"]
    of_q3 = [(options.label[k], options.score[k], options.is_omitted[k]) for k in np.flatnonzero(options.item == 2)]
    assert of_q3 == [("A", 2, False), ("C", 1, False), ("omitted", 0, True)]


def test_an_omission_is_wrong_and_an_item_that_was_not_reached_is_left_out(save):
    text = WIDE.replace("C,D,A", "8,,9")
    assert scores(read(save, text, layout=Layout(omitted=["8"], missing=["9"])).file)["p2"] == [0]
    assert scores(read(save, text, layout=Layout(omitted=["8", "blank"], missing=["9"])).file)["p2"] == [0, 0]
    assert scores(read(save, "id,q1,q2\na,1,O\nb,0,1\n", None, Layout(omitted=["o"])).file)["a"] == [1, 0]


def test_an_omitted_rubric_gets_its_lowest_score():
    rng = np.random.default_rng(1)
    rubrics = np.clip((rng.normal(size=(300, 1)) + rng.normal(size=(300, 4)) + 2.5).round(), 1, 4)
    omitted = pandas.DataFrame(np.where((rubrics == 1) & (rng.random((300, 4)) < 0.3), 9, rubrics)).add_prefix("q")
    found = catsim.calibrate("pcm", omitted, Layout(omitted=["9"])).file.responses
    assert found.score.tolist() == (rubrics - 1).T.ravel().tolist()


def test_the_key_overrules_scores_beside_the_options_which_serve_for_other_items(save):
    text = "id,item,response,score\np1,q1,A,0\np1,q2,,0\np1,essay,long,1\np2,q1,B,1\np2,q2,B,1\np2,essay,,0\np3,q2,,\n"
    inputs = read(save, text, "item,key\nq1,A\nq2,B\n")
    assert scores(inputs.file) == {"p1": [1, 0, 1], "p2": [0, 1, 0]}
    assert any(note.startswith("2 scores in the file gave way") for note in inputs.notes)


def test_items_may_come_scored_beside_a_key_or_have_their_key_in_the_bank(save):
    text = "id,q1,q2,q3\np1,A,1,D\np2,B,0,C\n"
    bank = save("item,b,key\nq1,0,B\nq2,0,C\n", "bank.csv")
    assert scores(read(save, text, "item,key\nq3,D\n", bank=bank).file) == {"p1": [0, 1, 1], "p2": [1, 0, 0]}
    assert read(save, "id,q1,q2\np1,1,0\np2,0,1\n", "item,key\nq1,1\nq2,3\n").file.options.label == []
    mixed = read(save, "id,q1,q2\np1,1,3\np2,0,2\n", "item,key\nq1,3\nq2,3\n")
    assert scores(mixed.file) == {"p1": [1, 1], "p2": [0, 0]}


def test_the_key_gives_partial_credit_and_each_items_model():
    rng = np.random.default_rng(1)
    theta = rng.normal(size=(400, 1))
    level = (theta + rng.logistic(size=(400, 6)) > 0).astype(int) + (theta + rng.logistic(size=(400, 6)) > 0)
    options = pandas.DataFrame(np.array(list("DCA"))[level]).add_prefix("q")
    key = {"item": options.columns, "key": ["A", "A", "A|C", *["A=2|C=1"] * 3], "model": ["", "2PL", "", "", "grm", ""]}
    result = catsim.calibrate("rasch", options, key=pandas.DataFrame(key))
    assert result.items["model"] == ["rasch", "2pl", "rasch", "pcm", "grm", "pcm"]
    assert result.items["p_correct"][2:4] == pytest.approx([(level[:, 2] > 0).mean(), level[:, 3].mean() / 2])


@pytest.mark.parametrize(
    ("text", "key", "words"),
    [
        (LONG, None, "option holds the options chosen. Give their key with --key"),
        (WIDE, None, "unscored.*--key"),
        (LONG.replace("option", "resp"), None, "row 2: q1 has the score A.*--key"),
        (LONG, "item,key\nx,A\n", "key.csv: it shares no item"),
        (WIDE, "item,key\nx,A\n", "key.csv: it shares no item"),
        (WIDE, KEY.replace("q2,", "q2x,"), r"no key for q2. Did you mean q2x\?"),
        (as_digits(LONG), "item,key\nq1,1\nq3,4\n", "no key for q2"),
        (LONG, as_digits(KEY), r"key.csv, row 2: q1 has the key 1\|3, which nobody chose. Its options are A, B, C"),
        (as_digits(LONG), KEY, "which nobody chose. Its options are 1, 2, 3"),
        (LONG.replace("q1,B", "q1,9"), KEY, "row 8: q1 has the option 9.*--missing=9.*--omitted=9"),
        (LONG.replace("q2,D", "q2,9"), KEY, "q2 has the option 9"),
        (as_digits(LONG).replace("q1,2", "q1,99"), as_digits(KEY), "q1 has the option 99"),
        (LONG, KEY + "q1,B\n", "row 5: item q1 is there twice"),
        (LONG, KEY.replace("A|C", "A|"), r"row 2: q1 has the key A\|. Write keys as"),
        (LONG, KEY.replace("C=1", "C=0.5"), "points are whole numbers"),
        (LONG, KEY.replace("|C=1", ""), "no option earns 1"),
        (LONG, "item,key,model\nq3,A=2|C=1,3pl\n", "partial credit, so its model must be"),
        (LONG, "item,key,model\nq3,A,gpmc\n", "Did you mean gpcm"),
        (LONG, "q1,q2,q3\nA,B,C\n", "a key needs the columns item and key"),
        (LONG, KEY.replace("q2,B", "q2,"), "row 3: q2 has the score b.*--key"),
        (WIDE.replace("\n", "\nKEY,,A,B,C\nKEY,,B,B,B\n", 1), None, "row 3: this is a second key"),
    ],
)
def test_a_fault_in_the_options_or_the_key_is_named(save, text, key, words):
    with pytest.raises(CatsimError, match=words):
        read(save, text, key)


RULES = {
    "validity__first_attempts_only": True,
    "validity__finishers_only": True,
    "validity__min_seconds": 4,
    "validity__max_rapid_share": 0.25,
}


def test_a_runs_export_is_judged_as_the_run_judged_it(simulate, tmp_path):
    behaviour = {"behaviour__rapid_guessers": 0.3, "behaviour__time_limit_minutes": 120, "repeaters__wait_days": 1}
    groups = [{"name": "home", "share": 0.8}, {"name": "abroad", "share": 0.2}]
    behaviour |= {"population": {"groups": groups}, "validity__groups": "home"}
    scenario = small(300, operations__arrivals_per_day=100, field_test__size=20, **RULES, **behaviour)
    run = simulate(scenario)
    extract = """SELECT person_id AS id, attempt, started_at, upper(group_name) AS site, name AS item, score, seconds
        FROM responses JOIN examinees USING (examinee_id) JOIN items USING (item_id) ORDER BY hash(position, item_id)"""
    bank = run.sql("SELECT name AS item, true_b AS b FROM items WHERE role = 'operational'")
    run.export(extract, tmp_path / "a.parquet")
    with pytest.raises(catsim.CatsimError, match="groups needs each person's group"):
        catsim.calibrate_rasch(tmp_path / "a.parquet", catsim.Layout(drop=["site"]), bank=bank, scenario=scenario)
    result = catsim.calibrate_rasch(tmp_path / "a.parquet", catsim.Layout(group="site"), bank=bank, scenario=scenario)

    judged = dict(run.sql("SELECT invalid_reason, count(*) FROM responses WHERE is_field_test GROUP BY 1").rows)
    assert judged.pop(None) and len(judged) == 6 and result.file.cases.by_reason() == judged
    valid = "SELECT name, count(*) FROM responses JOIN items USING (item_id) WHERE is_valid GROUP BY 1"
    assert dict(zip(result.items["item"], result.items["valid_cases"], strict=True)) == dict(run.sql(valid).rows)
    days = Counter(str(day.date()) for day in run.sql("SELECT started_at FROM examinees")["started_at"])
    assert Counter(map(str, result.file.cases.dates)) == days


def judged(save, text, layout=None, **rules):
    scenario = small(**rules)
    inputs = read_inputs(
        save(text), layout, model="rasch", wanted="seconds", judge=lambda *read: valid_cases(*read, scenario)
    )
    return inputs.file


@pytest.mark.parametrize(
    ("heading", "cells", "repeats"),
    [
        ("attempt", "1 2 2", [0, 1, 1]),
        ("attempt", "0 1 0", [0, 1, 0]),
        ("retake", "N Y Y", [0, 1, 1]),
        ("wave", "3 2 3", [1, 0, 0]),
        ("date", "46447 46391.5 46447", [1, 0, 0]),
        ("date", "2027-03-01 2027-01-04 2027-03-01", [1, 0, 0]),
    ],
)
def test_a_repeat_is_a_later_attempt_or_a_persons_later_sitting(save, heading, cells, repeats):
    rows = "".join(f"{person},{cell},q1,1\n" for person, cell in zip("aab", cells.split(), strict=True))
    file = judged(save, f"id,{heading},item,score\n{rows}", validity__first_attempts_only=True)
    assert file.cases.by_sitting().tolist() == repeats


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,item,score,Response time\na,q1,1,3.9\na,q2,0,4\nb,q1,0,\nb,q2,1,0\n", {}),
        ("id,item,score,rt_ms\na,q1,1,3999\na,q2,0,4000\nb,q1,0,NA\nb,q2,1,10\n", {}),
        ("id,item,score,t\na,q1,1,0:03\na,q2,0,1:00:02\nb,q1,0,0:09\nb,q2,1,0:00\n", {"seconds": "t"}),
        ("id,q1,q2,q1_time,q2_time\na,1,0,3.9,20.5\nb,0,1,33,2\n", {}),
        ("id,q1,q2,Zeit q1,Zeit q2\na,1,0,3,5\nb,0,1,4,2\n", {"seconds": "Zeit *"}),
    ],
)
def test_times_in_each_shape(save, text, columns):
    file = judged(save, text, Layout(columns), validity__min_seconds=4)
    assert file.items == ["q1", "q2"] and scores(file) == {"a": [0], "b": [0]}


@pytest.mark.parametrize(
    ("text", "columns", "rule", "words"),
    [
        ("id,item,score\na,q1,1\n", {}, "first_attempts_only", "needs attempts or dates"),
        ("id,item,score\na,q1,1\n", {}, "min_seconds", "needs response times"),
        ("id,q1,q2\na,1,0\nb,0,\n", {}, "finishers_only", "does not show who ran out of time"),
        ("id,item,score,rt\na,q1,1,9000\na,q2,1,8000\n", {}, "min_seconds", "too long.*rt_ms"),
        ("id,item,score,rt\na,q1,1,9\na,q2,1,slow\n", {}, "min_seconds", "row 3: rt is slow, not a time"),
        ("id,item,score,rt\na,q1,1,1\na,q2,1,2\n", {}, "min_seconds", "leave no response to a new item: 2 rapid"),
        ("id,item,score,on\na,q1,1,01/02/2027\nb,q1,1,03/02/2027\n", {"date": "on"}, "min_seconds", "day or the month"),
    ],
)
def test_a_rule_that_cannot_be_applied_stops_the_work(save, text, columns, rule, words):
    asked = {f"validity__{rule}": RULES[f"validity__{rule}"]}
    with pytest.raises(CatsimError, match=words):
        judged(save, text, Layout(columns), behaviour__time_limit_minutes=120, **asked)


@settings(max_examples=12, phases=[Phase.generate])
@given(seed=st.integers(0, 999), is_wide=st.booleans(), has_rules=st.booleans(), drops=st.booleans())
def test_every_row_is_used_or_left_out_for_a_reason(tmp_path_factory, seed, is_wide, has_rules, drops):
    rng, people, names = np.random.default_rng(seed), 60, [f"q{k}" for k in range(6)]
    theta = rng.normal(size=people)
    cells = np.where(rng.random((people, 6)) < expit(theta[:, None]), "A", "B")
    cells = np.where(rng.random((people, 6)) < 0.1, rng.choice(["", "8", "9"], (people, 6)), cells)
    sittings = pandas.DataFrame({"id": np.arange(people) + 100, "attempt": 1 + (rng.random(people) < 0.2)})
    times = pandas.DataFrame(rng.lognormal(2.5, 1, (people, 6)).round(1), columns=names)
    table = sittings.join(pandas.DataFrame(cells, columns=names))
    if is_wide:
        key = pandas.DataFrame([{"id": "KEY"} | dict.fromkeys(names, "A")])
        table = pandas.concat([key, table.join(times.add_suffix("_seconds"))])
    else:
        table = table.melt(["id", "attempt"], var_name="item", value_name="option")
        table = table.assign(seconds=times.melt()["value"], key="A").sample(frac=0.9, random_state=seed)
    lines = table.to_csv(index=False).splitlines(keepends=True)
    lines.insert(rng.integers(2, 20), "\n")
    (path := tmp_path_factory.mktemp("rows") / "a.csv").write_text("".join(lines))
    persons = pandas.DataFrame({"id": sittings["id"], "theta": np.where(rng.random(people) < 0.1, np.inf, theta)})
    rules = small(**RULES, behaviour__time_limit_minutes=3) if has_rules else None
    layout = Layout(missing=["9"], omitted=["8"], drop=["q5"] * drops)
    result = catsim.calibrate_rasch(path, layout, persons=persons, scenario=rules)

    count = Counter()
    for row in (row for row in result.reading if row["file"] == str(path) and row["number"]):
        count[row["role"]] += row["number"]
    assert count["rows"] == len(lines) - 1 and count["responses"] == sum(result.items["valid_cases"])
    assert count["rows"] == count["persons" if is_wide else "responses"] + count["rows left out"]
    if is_wide:
        answered = np.isin(cells[:, : 6 - drops], ["A", "B", "8"]).sum()
        assert count["responses"] + count["responses left out"] == answered


def test_a_scenarios_screens_and_goal_decide_whatever_the_scale(save):
    rng = np.random.default_rng(1)
    theta, b = rng.normal(size=300), np.array([-1, 0, 2])
    answers = pandas.DataFrame(1 * (rng.random((300, 3)) < expit(theta[:, None] - b))).add_prefix("q")
    persons = pandas.DataFrame({"theta": 200 + 10 * theta})

    def decisions(**settings):
        scenario = small(10_000, **settings)
        return catsim.calibrate_rasch(answers, persons=persons, scale=(200, 10), scenario=scenario).items["decision"]

    lenient = {"screens__min_slope_z": -5}
    assert decisions(**lenient) == ["accept"] * 3
    assert decisions(**lenient, screens__difficulty=[-1.5, 1.5]) == ["accept", "accept", "reject"]
    assert decisions(**lenient, calibration__valid_cases=301) == ["review"] * 3
    assert decisions(**lenient, calibration__target_se=0.155) == ["accept", "accept", "review"]


def test_a_key_that_overrules_the_banks_is_named(save):
    inputs = read(save, LONG, "item,key\nq1,A\nq2,B\nq3,D\n", bank=save("item,b,key\nq1,0,A\nq2,1,D\n", "bank.csv"))
    assert any("differ for q2." in note for note in inputs.notes)


@pytest.mark.parametrize("attempts", [("First", "First", "First", "Second"), (0, 1, 1, 2)])
def test_attempts_that_cannot_be_read_do_not_pass_for_first_ones(save, attempts):
    rows = "".join(f"p{p},q{j},{(p + j) % 2},{attempt}\n" for p, attempt in enumerate(attempts) for j in range(3))
    with pytest.raises(CatsimError, match="attempts numbered 1, 2"):
        scenario = small(validity={"first_attempts_only": True})
        catsim.calibrate("rasch", save(f"id,item,score,attempt\n{rows}"), scenario=scenario)


def test_a_quick_retake_does_not_pass_for_one_long_sitting(save):
    rows = [f"p{p},q{j},{(p + j) % 2},2027-01-04" for p in range(5) for j in range(15)]
    rows += [f"p0,r{j},{j % 2},2027-01-07" for j in range(15)]
    path = save("\n".join(["id,item,score,date", *rows]))
    with pytest.raises(CatsimError, match="p0 has 30 responses on several days"):
        catsim.calibrate("rasch", path, scenario=small())
