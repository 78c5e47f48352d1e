import csv
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import nbinom
from support import SEED150, read_csv

import catsim
from catsim.cli.app import app
from catsim.forecasting import futures

START = date(2027, 1, 4)
BANK = np.linspace(-2, 2, 20)


@pytest.fixture(autouse=True)
def fewer_replications(monkeypatch):
    for name, value in {"_MOST": 30, "_LEAST_WORK": 4000, "_MOST_WORK": 18_000}.items():
        monkeypatch.setattr(futures, name, value)


def planned(tmp_path, size=4, slots=2, **changes):
    (tmp_path / "bank.csv").write_text("item,b\n" + "".join(f"old{k},{b}\n" for k, b in enumerate(BANK)))
    settings = {
        "population": {},
        "bank": {"file": str(tmp_path / "bank.csv")},
        "test": {"min_items": 20, "max_items": 20},
        "field_test": {"size": size, "per_examinee": slots},
        "operations": {"arrivals_per_day": 20},
        "calibration": {"valid_cases": 200},
    }
    return catsim.load(SEED150, settings | {key.replace("__", "."): value for key, value in changes.items()})


def extract(tmp_path, b=(0, 0, 0, 0), slots=2, people=300, per_day=20, mean=0, rapid=0, dates=True, items=None):
    """Rasch answers to the whole bank, and to `slots` new items at random, or to the `items` of each person."""
    rng, path = np.random.default_rng(3), tmp_path / "so-far.csv"
    with path.open("w", newline="") as file:
        write = csv.writer(file).writerow
        write(["id", "item", "score", "seconds", "date"][: 4 + dates])
        for person in range(people):
            theta, seconds = rng.normal(mean), 1 if person % 10 < 10 * rapid else 40
            new = items(person) if items else rng.choice(len(b), slots, replace=False)
            for name, location in [*((f"old{k}", v) for k, v in enumerate(BANK)), *((f"new{k}", b[k]) for k in new)]:
                chance = expit(theta - location) if location is not None else expit(-2 * theta)
                row = [
                    f"p{person}",
                    name,
                    int(rng.random() < chance),
                    seconds + len(name) % 2,
                    START + timedelta(person // per_day),
                ]
                write(row[: 4 + dates])
    return path


def by_item(result):
    return {row["item"]: row for row in result.items}


def said(result, topic):
    return " ".join(finding.sentence for finding in result.findings if finding.topic == topic)


def test_an_item_takes_a_negative_binomial_number_of_examinees(tmp_path):
    result = catsim.forecast(planned(tmp_path), extract(tmp_path))
    *items, whole = result.items
    assert " ".join(result.items.columns) == (
        "item status valid_cases b se cases_needed median_examinees p90_examinees median_date p90_date"
    )
    for item in items:
        needed = 200 - item["valid_cases"]
        assert item["cases_needed"] == needed
        assert item["median_examinees"] == pytest.approx(needed + nbinom.ppf(0.5, needed, 0.5), abs=7)
        assert item["p90_examinees"] == pytest.approx(needed + nbinom.ppf(0.9, needed, 0.5), abs=10)
    assert (whole["item"], whole["valid_cases"]) == ("all items", 600)
    assert whole["median_examinees"] >= max(item["median_examinees"] for item in items)
    assert (whole["median_date"] - START).days == pytest.approx(14.5 + whole["median_examinees"] / 20, abs=1)
    assert [finding.topic for finding in result.findings] == ["forecast", "p90", "status", "method"]


def test_arrivals_and_the_invalid_share_come_from_the_data(tmp_path):
    scenario = planned(tmp_path, 2, 2, validity={"min_seconds": 5})
    result = catsim.forecast(scenario, extract(tmp_path, (0, 0), people=200, per_day=10, rapid=0.5))
    whole = by_item(result)["all items"]
    assert whole["median_examinees"] == pytest.approx(200, rel=0.08)
    assert (whole["median_date"] - START).days == pytest.approx(39.5, abs=2.5)
    assert "Lately 10.0 new examinees" in said(result, "arrivals")
    assert "50.0% of the responses to new items do not count" in said(result, "validity")


def test_an_se_is_forecast_for_the_real_people_and_with_the_items_uncertainty(tmp_path):
    groups = [{"name": name, "share": 0.5, "start": {"mean": mean}} for name, mean in (("a", -0.2), ("b", 0.2))]
    scenario = planned(tmp_path, 1, 1, calibration={"target_se": 0.12}, population={"groups": groups})
    result = catsim.forecast(scenario, extract(tmp_path, (-1,), 1, people=100, mean=1))
    item, theta = by_item(result)["new0"], np.random.default_rng(0).normal(1, 1, 10_000)
    information = np.mean(expit(theta - item["b"]) * expit(item["b"] - theta))
    assert 100 + item["median_examinees"] == pytest.approx(1 / information / 0.12**2, rel=0.2)
    assert item["p90_examinees"] > 1.15 * item["median_examinees"]  # for a known item it would be 1.08
    assert "Abilities have a mean of" in said(result, "population")


def test_items_are_done_collecting_unseen_or_to_be_withdrawn(tmp_path):
    responses = extract(tmp_path, (0, None, 0, 0), items=lambda person: [0, 1 + person % 3])
    result = catsim.forecast(planned(tmp_path, 5), responses)
    items, weights = by_item(result), dict(result.weights.rows)
    assert result.items["status"] == ["done", "withdraw", "collecting", "collecting", "collecting", "collecting"]
    assert (items["new0"]["median_examinees"], items["new1"]["median_examinees"]) == (0, None)
    assert items["unseen 1"]["median_examinees"] == pytest.approx(200 * 5 / 2, rel=0.05)
    assert weights["unseen 1"] > weights["new2"] > 100 > 1 > weights["new0"] > weights["new1"] == 0
    assert "Withdraw new1." in said(result, "withdraw")
    assert "too uneven for random seeding" in said(result, "seeding")


def test_balanced_seeding_first_levels_the_items(tmp_path):
    result = catsim.forecast(planned(tmp_path, 5, field_test__seeding="balanced"), extract(tmp_path))
    assert by_item(result)["all items"]["median_examinees"] == pytest.approx((5 * 200 - 600) / 2, abs=3)


def test_the_weights_that_it_writes_are_those_that_it_can_follow(tmp_path):
    responses, weights = extract(tmp_path, items=lambda person: [person % 2, 2 + (person % 6 == 0)]), tmp_path / "w.csv"
    at_random = catsim.forecast(planned(tmp_path), responses)
    at_random.weights.export(weights)
    scenario = planned(tmp_path, field_test__seeding="weighted", field_test__weights=str(weights))
    assert catsim.forecast(scenario, responses).items["median_examinees"][-1] < 200
    assert at_random.items["median_examinees"][-1] == pytest.approx(300, rel=0.05)

    weights.write_text("item,weight\nnew0,1\nnew1,1\nnew2,1\nnew3,0\n")
    stuck = catsim.forecast(catsim.load(scenario, {"field_test.weights": str(weights)}), responses)
    assert stuck.items["median_examinees"][-1] is None
    assert "a weight of 0: new3" in said(stuck, "never")


def test_a_rolling_programme_is_forecast_for_its_live_items(tmp_path):
    rolling = {"rolling": {"live": 4, "written_per_month": 4}, "operations__end": "2027-12-31"}
    responses = extract(tmp_path, (0,) * 8, people=800, items=lambda p: 4 * (p >= 560) + np.array([p % 2, 2 + p % 2]))
    result = catsim.forecast(planned(tmp_path, **rolling), responses)
    assert sorted(result.items["status"][:-1]) == ["collecting"] * 4 + ["done"] * 4
    assert sorted(result.weights["item"]) == ["new4", "new5", "new6", "new7"]
    assert by_item(result)["new4"]["median_examinees"] == pytest.approx(160, rel=0.06)


def test_repeaters_who_have_yet_to_come_back_are_counted(tmp_path):
    scenario = planned(
        tmp_path,
        2,
        2,
        test__cut_score=0,
        repeaters={"wait_days": 5, "max_attempts": 2},
        validity={"first_attempts_only": True},
    )
    whole = by_item(catsim.forecast(scenario, extract(tmp_path, (0, 0), people=100)))["all items"]
    assert whole["median_examinees"] == pytest.approx(150, rel=0.1)  # half of the first hundred, and the next hundred


def test_beyond_the_longest_replication_items_go_on_at_their_rate(tmp_path, monkeypatch):
    monkeypatch.setattr(futures, "_LONGEST_STEADY", 1000)
    result = catsim.forecast(planned(tmp_path, calibration__valid_cases=5150), extract(tmp_path))
    assert result.items["median_examinees"] == pytest.approx([10_000] * 5, rel=0.03)


def test_a_finished_test_needs_nobody_and_an_early_end_is_named(tmp_path):
    responses = extract(tmp_path, dates=False)
    done = catsim.forecast(planned(tmp_path, calibration__valid_cases=100), responses)
    assert done.items.rows[-1][:2] == ("all items", "done")
    assert "no more examinees" in said(done, "forecast")
    short = catsim.forecast(planned(tmp_path, operations__end="2027-01-20"), responses)
    assert "on 2027-01-20, which is probably too soon" in said(short, "end")
    assert "no dates" in said(short, "undated")


@pytest.mark.parametrize(
    "changes",
    [
        {"bank.model": {"3pl": 0.5, "gpcm": 0.5}, "calibration": {"target_se": 0.25, "max_cases": 300}},
        {"field_test.model": "ggum", "calibration": {"valid_cases": 100, "estimator": "mmap"}},
    ],
    ids=["3pl and gpcm", "statements"],
)
def test_a_simulated_test_of_other_models_ends_as_forecast(tmp_path, changes):
    tiny = {"bank": {"size": 60}, "test": {"min_items": 15, "max_items": 15}, "population": {}}
    scenario = catsim.load(SEED150, tiny | {"field_test": {"size": 12, "per_examinee": 8}} | changes)
    database = catsim.run(scenario, tmp_path / "a.duckdb")
    database.export(
        "SELECT examinee_id AS id, name AS item, score FROM responses JOIN items USING (item_id) "
        f"WHERE id <= 120 AND (is_field_test OR {not scenario.has_statements})",
        tmp_path / "so-far.csv",
    )
    whole = by_item(catsim.forecast(scenario, tmp_path / "so-far.csv"))["all items"]
    assert 120 + whole["median_examinees"] == pytest.approx(len(database.sql("FROM examinees")), rel=0.12)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"calibration": {}, "operations__examinees": 50}, "needs a goal"),
        ({"bank": {"size": 30}}, "none is in the scenario's bank. That bank is generated"),
        ({"bank": {"size": 30}, "calibration": {"target_se": 0.2}}, "an SE needs the bank's scale"),
    ],
)
def test_what_cannot_be_forecast_is_refused(tmp_path, changes, words):
    with pytest.raises(catsim.CatsimError, match=words):
        catsim.forecast(planned(tmp_path, **changes), extract(tmp_path))


def test_the_command_gives_the_answer_first_and_writes_its_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    planned(tmp_path)
    (tmp_path / "plan.toml").write_text(
        'bank.file = "bank.csv"\ntest = { min_items = 20, max_items = 20 }\n'
        "field_test = { size = 4, per_examinee = 2 }\ncalibration.valid_cases = 200\n"
    )
    command = ["forecast", "plan.toml", extract(tmp_path, (-1, 0, 0, 1)).name, "--scale", "200,10"]
    app([*command, "--seeding-output", "w.csv", "--report", "r.html"], standalone_mode=False)
    first, *rest = capsys.readouterr().out.splitlines()
    assert first.startswith("Every item will have 200 valid cases after about")
    assert float(next(line for line in rest if line.startswith("new3")).split()[2]) == pytest.approx(210, abs=5)
    assert [list(row) for row in read_csv(tmp_path / "w.csv")] == [["item", "weight"]] * 4
    assert first in (tmp_path / "r.html").read_text(encoding="utf-8").partition("<h2>")[0]
    with pytest.raises(catsim.CatsimError, match="never overwritten"):
        app([*command, "--seeding-output", "bank.csv"], standalone_mode=False)


def test_scored_items_that_the_bank_lacks_do_not_pass_for_new_ones(tmp_path):
    scenario = planned(tmp_path)
    (tmp_path / "short.csv").write_text("item,b\n" + "".join(f"old{k},{b}\n" for k, b in enumerate(BANK[:-1])))
    short = catsim.load(scenario, {"bank.file": str(tmp_path / "short.csv"), "test": {"min_items": 9, "max_items": 9}})
    with pytest.raises(catsim.CatsimError, match="If some are scored, such as old19"):
        catsim.forecast(short, extract(tmp_path))
