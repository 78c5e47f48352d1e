"""Replay, against the file itself."""

import html

import numpy as np
import pytest
from support import SEED150, columns, one

import catsim
from calibration.scoring.abilities import ability
from catsim.errors import CatsimWarning
from catsim.studies.replication import evaluate

B = np.linspace(-2, 2, 34).round(2)[np.random.default_rng(0).permutation(34)]
NAMES = [f"k{k}" for k in range(30)] + [f"n{k}" for k in range(4)]
THETA = np.random.default_rng(1).normal(0.5, 1, 120)
ANSWERS = (np.random.default_rng(2).logistic(size=(120, 34)) < THETA[:, None] - B).astype(int)


def write(path, rows):
    path.write_text("".join(",".join(map(str, row)).replace("-1,", ",") + "\n" for row in rows))
    return str(path)


def wide(answers):
    return [[*NAMES[: answers.shape[1]][::-1], "id"], *([*row[::-1], f"p{p}"] for p, row in enumerate(answers))]


@pytest.fixture
def replay(tmp_path):
    for name, part in ("bank", slice(30)), ("new", slice(30, None)):
        write(tmp_path / f"{name}.csv", [("item", "b"), *zip(NAMES[part], B[part], strict=True)])

    def scenario(rows, **changes):
        settings = {
            "population": {"responses": write(tmp_path / "answers.csv", rows)},
            "bank": {"file": str(tmp_path / "bank.csv")},
            "test": {"min_items": 10, "max_items": 10, "cut_score": 0, "estimator": "wle", "randomesque": 3},
            "field_test": {"file": str(tmp_path / "new.csv"), "per_examinee": 2},
            "operations": {},
            "calibration": {},
        }
        return catsim.load(SEED150, settings | {key.replace("__", "."): value for key, value in changes.items()})

    return scenario


def stored(database):
    query = "SELECT person_id - 1, item_id - 1, score FROM responses JOIN examinees USING (examinee_id)"
    return columns(database, query)


LONG = [("person", "item", "score"), *((f"p{p}", NAMES[j], x) for (p, j), x in np.ndenumerate(ANSWERS))]


@pytest.mark.parametrize("rows", [ANSWERS, wide(ANSWERS), LONG], ids=["bare", "wide", "long"])
def test_each_person_sits_once_and_answers_as_in_the_file(simulate, replay, rows):
    database = simulate(replay(rows))
    person, item, score = stored(database)
    assert np.bincount(person).tolist() == [12] * 120 and (score == ANSWERS[person, item]).all()
    (whole,) = columns(database, "SELECT true_theta FROM examinees ORDER BY person_id")
    assert whole == pytest.approx([ability(B[:30], row[:30], "wle").theta for row in ANSWERS], abs=1e-3)
    assert "answers to 4 new items are real" in {f.topic: f.sentence for f in database.findings}["replay"]


def test_what_the_file_lacks_is_simulated_from_the_whole_bank_score(simulate, replay, tmp_path):
    answers = np.where(np.random.default_rng(3).random((120, 30)) < 0.3, -1, ANSWERS[:, :30])
    answers[0] = -1
    with pytest.warns(CatsimWarning, match="1 person answered nothing in the bank"):
        database = simulate(replay(wide(answers)))
    (tmp_path / "answers.csv").unlink()
    answers, (person, item, score) = np.pad(answers[1:], [(0, 0), (0, 4)], constant_values=-1), stored(database)
    real = answers[person, item] >= 0
    assert (score == answers[person, item])[real].all()
    (whole,) = columns(database, "SELECT true_theta FROM examinees ORDER BY person_id")
    assert whole == pytest.approx([ability(B[row >= 0], row[row >= 0], "wle").theta for row in answers], abs=1e-3)
    p = 1 / (1 + np.exp(B[item] - whole[person]))[~real]
    assert abs(np.sum((score[~real] - p) * (p - 0.5))) < 3 * np.sqrt(np.sum(p * (1 - p) * (p - 0.5) ** 2))
    assert one(database, "FROM replayed_people LIMIT 1") == (1, "p1", (answers[0, :30] < 0).sum())
    assert database.findings[0].topic == "missing answers" and database.findings[0].severity == "warning"
    text = html.unescape(catsim.report(database, tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "decisions agreed with the whole-bank score" in text and "true ability" not in text.lower()


def test_a_test_of_the_whole_bank_gives_the_whole_bank_score(simulate, replay):
    scenario = replay(ANSWERS, test={"min_items": 30, "max_items": 30, "estimator": "eap"}, operations__examinees=50)
    database = simulate(scenario)
    assert one(database, "SELECT count(*), max(abs(theta - true_theta)) < 1e-3 FROM examinees") == (50, True)
    assert scenario.population.members[0].mean == pytest.approx(THETA.mean(), abs=0.15)


def test_a_worker_reads_the_file_and_notices_a_change(replay, tmp_path, monkeypatch):
    scenario = catsim.Scenario.model_validate_json(replay(ANSWERS).model_dump_json())
    monkeypatch.setattr("catsim.scenario.replay._replays", {})
    assert evaluate(scenario, 1)["examinees"] == 120
    write(tmp_path / "answers.csv", ANSWERS[:90])
    with pytest.raises(catsim.CatsimError, match="has changed since"):
        evaluate(scenario, 1)
    assert catsim.load(scenario).operations.examinees == 90


def test_columns_in_another_order_are_doubted(replay):
    with pytest.warns(CatsimWarning, match="order of the columns"):
        replay(ANSWERS[:, ::-1])


@pytest.mark.parametrize(
    ("rows", "changes", "words"),
    [
        (ANSWERS[:, :29], {}, "29 columns of scores, and the bank has 30"),
        (wide(ANSWERS[:, :29]), {}, "nobody answered k29"),
        (wide(ANSWERS + 1), {}, "the score 2.*count from 0"),
        (wide(ANSWERS * 9), {}, "takes no flags"),
        (ANSWERS, {"population__responses": "absent.csv"}, "absent.csv"),
        (ANSWERS, {"population__mean": 1}, "leave out mean"),
        (ANSWERS, {"population__groups": [{"name": "a", "share": 1}]}, "leave out groups"),
        (ANSWERS, {"bank": {"size": 30}}, "bank.file"),
        (ANSWERS, {"repeaters__share": 0.5}, "repeaters: a replay"),
        (ANSWERS, {"behaviour__fatigue": 1}, "behaviour: replayed"),
        (ANSWERS, {"flaws__flat": 0.5}, "flaws: they cannot"),
        (ANSWERS, {"operations__examinees": 121}, "has 120 people"),
        (ANSWERS, {"calibration__valid_cases": 61}, "122 examinees or more"),
    ],
)
def test_what_has_no_meaning_is_refused(replay, rows, changes, words):
    with pytest.raises(catsim.CatsimError, match=words):
        replay(rows, **changes)


def test_a_replay_is_not_planned_or_forecast(replay, tmp_path):
    scenario = replay(ANSWERS, calibration__valid_cases=20)
    for work in (lambda: catsim.plan(scenario), lambda: catsim.forecast(scenario, tmp_path / "answers.csv")):
        with pytest.raises(catsim.CatsimError, match="replay"):
            work()


def test_a_study_of_the_scored_test_alone_compares_with_the_whole_bank_score(replay, tmp_path):
    lengths = {f"{n} items": {"test.min_items": n, "test.max_items": n} for n in (10, 30)}
    scenario = replay(ANSWERS, field_test__per_examinee=0, study={"replications": 1, "vary": {"form": lengths}})
    found = {finding.topic: finding for finding in catsim.study(scenario, tmp_path / "a.duckdb", workers=1).findings}
    (short, whole), length = found["conditions"].table["RMSE theta"], found["conditions"].table["length"]
    assert "whole-bank score" in found["replay"].sentence and short > 0.3 and whole < 1e-3 and length == [10, 30]
