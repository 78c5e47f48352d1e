"""Testing windows, growth, a scale of the programme's own, and the groups that count."""

import re
from datetime import date
from html import unescape

import numpy as np
import pytest
from scipy.stats import poisson
from support import SEED150, columns, one

import catsim
from catsim.cli.app import app
from catsim.forecasting import futures
from catsim.programme import arrivals

WINDOWS = [["2027-09-06", "2027-09-15"], ["2028-01-10", "2028-01-19"], ["2028-05-01", "2028-05-10"]]
SCHOOL = {
    "population": {},
    "bank": {"size": 120, "difficulty": {"mean": 1, "sd": 2}},
    "test": {"min_items": 8, "max_items": 8, "cut_score": 0},
    "field_test": {"size": 10, "per_examinee": 2},
    "operations": {"windows": WINDOWS, "arrivals_per_day": 30},
    "calibration": {},
}


def school(**changes):
    return catsim.load(SEED150, SCHOOL | {key.replace("__", "."): value for key, value in changes.items()})


def is_in_a_window(column):
    return " OR ".join(f"{column}::DATE BETWEEN '{first}' AND '{last}'" for first, last in WINDOWS)


def test_people_come_and_are_seated_only_in_the_windows_and_the_last_ends_the_run(simulate):
    run = simulate(school(calibration__valid_cases=10))
    assert one(run, f"SELECT count(*) FROM examinees WHERE {is_in_a_window('arrived_at')}") == pytest.approx(900, 0.1)
    assert one(run, "SELECT count(DISTINCT arrived_at::DATE) FROM examinees") == 30
    assert one(run, "SELECT min(occurred_at)::DATE, max(occurred_at)::DATE FROM events") == (
        date(2027, 9, 6),
        date(2028, 5, 11),
    )
    queued = simulate(school(operations__seats=1, operations__seconds_per_item=300, operations__end="2028-12-31"))
    assert one(queued, f"SELECT bool_and({is_in_a_window('started_at')}) FROM examinees")
    assert one(queued, "SELECT max(started_at - arrived_at) > INTERVAL 100 DAY FROM examinees")


def test_the_start_and_the_end_follow_new_windows_unless_they_were_given():
    later = {"operations.windows": [["2029-03-01", "2029-03-09"]]}
    operations = catsim.load(school(), later).operations
    assert (operations.start, operations.end) == (date(2029, 3, 1), date(2029, 3, 9))
    operations = catsim.load(school(operations__start="2027-01-04", operations__end="2030-01-01"), later).operations
    assert (operations.start, operations.end) == (date(2027, 1, 4), date(2030, 1, 1))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"operations__windows": WINDOWS[::-1]}, "in order and apart"),
        ({"operations__windows": [WINDOWS[0][::-1]]}, "closes before that"),
        ({"operations__windows": WINDOWS[0]}, "operations.windows.1"),
        ({"operations__months": [0, 1] + [0] * 10}, "none holds an open day"),
        ({"calibration__valid_cases": 300}, "about 900 examinees, and 300 valid cases an item take at least 1,500"),
        ({"validity__groups": ["home"]}, "none of population.groups is named home"),
        ({"scale__unit": 0}, "scale.unit .as changed.: should be greater"),
        ({"scale": {"origin": 200, "unit": 10}}, "should be greater than or equal to 50, not 1.0"),
    ],
)
def test_what_cannot_be_is_refused(changes, words):
    with pytest.raises(catsim.CatsimError, match=words):
        school(**changes)


def test_a_plan_counts_only_the_windows():
    scenario = school(field_test__size=2)  # so that an examinee is a case of each item
    plan = catsim.plan(scenario, valid_cases=[465, 910, 2000])
    assert plan.table["examinees"] == [465, 910, 2000]
    assert plan.table["median_date"] == [date(2028, 1, 15), None, None]
    assert plan.table["chance_by_end"] == pytest.approx(poisson.sf([464, 909, 1999], 900), abs=0.01)
    assert "ends too soon" in plan.recommendation and "the windows bring about 900" in plan.recommendation


def test_a_plan_with_a_queue_finds_the_examinees_even_beyond_the_windows(monkeypatch):
    monkeypatch.setattr("catsim.planning.plans._BUDGET", 1)
    plan = catsim.plan(school(field_test__size=2, operations__seats=2), valid_cases=[465, 1200])
    assert abs((plan.table["median_date"][0] - date(2028, 1, 15)).days) <= 1
    assert plan.table["chance_by_end"] == pytest.approx([1, 0], abs=0.01) and plan.table["p90_date"][1] is None


def test_a_forecast_takes_its_rate_from_the_windows_and_waits_for_the_next(simulate, tmp_path, monkeypatch):
    monkeypatch.setattr(futures, "_MOST", 8)
    run = simulate(school(field_test__size=2, operations__arrivals_per_day=60, operations__end="2028-01-12"))
    extract = """SELECT examinee_id AS id, if(examinee_id = 1, '2027-10-01', started_at::DATE) AS date,
        name AS item, score FROM responses JOIN examinees USING (examinee_id) JOIN items USING (item_id)"""
    run.export(extract, path := tmp_path / "so-far.csv")
    scenario = school(field_test__size=2, operations__arrivals_per_day=100, calibration__valid_cases=1480)
    found = catsim.forecast(scenario, path)
    assert abs((found.items["median_date"][-1] - date(2028, 5, 5)).days) <= 1  # the 25th day, at 60 a day
    assert "1 sitting outside the windows" in " ".join(finding.sentence for finding in found.findings)
    found = catsim.forecast(catsim.load(scenario, {"calibration.valid_cases": 2500}), path)
    assert found.items["median_date"][-1] is None and "more than the windows will bring" in found.findings[0].sentence
    assert found.items["median_examinees"][-1] == pytest.approx(found.items["cases_needed"][0], abs=10)


def test_people_grow_by_their_dates_whatever_the_block_and_each_year_brings_a_new_cohort(simulate, monkeypatch):
    windows = [*WINDOWS, ["2028-09-01", "2028-09-10"]]
    people = {"population": {"sd": 0, "mean": -1, "growth_per_year": 2}, "repeaters__wait_days": 3}
    scenario = school(operations__windows=windows, operations__arrivals_per_day=8, **people)
    run = simulate(scenario)
    years = "(epoch(arrived_at) - epoch(DATE '2027-09-06')) / 86400 / 365.25"
    cohort = "(min(arrived_at) OVER (PARTITION BY person_id) > '2028-08-01')::INTEGER"
    theta, years, cohort, attempt = columns(run, f"SELECT true_theta, {years}, {cohort}, attempt FROM examinees")
    assert theta == pytest.approx(-1 + 2 * (years - cohort), abs=1e-5)
    assert cohort.any() and (years - cohort > 0.98).any() and attempt.max() == 3
    monkeypatch.setattr(arrivals, "BLOCK_SIZE", 7)
    everybody = "FROM examinees ORDER BY examinee_id"
    assert simulate(scenario).sql(everybody).rows == run.sql(everybody).rows


def test_the_cap_on_exposure_holds_as_people_grow(simulate):
    growing = {"population": {"sd": 0.5, "growth_per_year": 4}, "operations__arrivals_per_day": 200}
    run = simulate(school(test__max_exposure=0.25, **growing))
    assert one(run, "SELECT max_exposure FROM outcomes") <= 0.27


def test_a_plan_for_an_se_sees_people_who_have_grown():
    """Nearly all of them come half a year in, when they are as able as the items are hard."""
    hard = {"field_test__difficulty": {"mean": 2, "sd": 0.1}, "operations__windows": [["2027-07-01", "2027-07-10"]]}
    hard |= {"operations__start": "2027-01-04", "test__max_items": 30, "test__min_items": 30}
    grown, able, young = (
        catsim.plan(school(population=people, **hard), se=0.3).table["valid_cases"][-1]
        for people in ({"growth_per_year": 4}, {"mean": 2}, {})
    )
    assert grown == pytest.approx(able, rel=0.05) and young > 1.4 * able


def twin(folder, origin, unit):
    """One programme, written on any scale. Its figures are exact in binary."""
    folder.mkdir()

    def at(logits):
        return origin + unit * logits

    (folder / "new.csv").write_text("item,b\n" + "".join(f"n{k},{at(k / 4 - 1)}\n" for k in range(8)))
    (folder / "old.csv").write_text("id,theta\n" + "".join(f"{k},{at(k / 8 - 1)}\n" for k in range(20)))
    (folder / "it.toml").write_text(f"""
        scale = {{ origin = {origin}, unit = {unit} }}
        flaws = {{ dif = 0.25, dif_size = {unit / 2} }}
        screens = {{ difficulty = [{at(-0.75)}, {at(3)}] }}
        repeaters = {{ gain = {unit / 4}, wait_days = 1 }}
        behaviour = {{ fatigue = {unit * 2} }}
        field_test = {{ file = "new.csv", per_examinee = 4 }}
        calibration = {{ target_se = {unit / 4} }}
        bank = {{ size = 80, difficulty = {{ mean = {at(0.5)}, sd = {unit * 1.5}, min = {at(-4)}, max = {at(4)} }} }}
        [test]
        min_items = 6
        max_items = 12
        cut_score = {at(-0.5)}
        target_se = {unit * 0.75}
        prior = {{ mean = {at(0.25)}, sd = {unit * 2} }}
        [population]
        growth_per_year = {unit * 4}
        groups = [
            {{ name = "a", share = 0.5, mean = {at(1)}, sd = {unit / 2}, start = {{ mean = {at(1)}, sd = {unit} }} }},
            {{ name = "b", share = 0.5, file = "old.csv" }},
        ]
        [study]
        replications = 1
        vary = {{ "test.cut_score" = [{at(0)}, {at(1)}] }}
    """)
    return folder / "it.toml"


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    return twin(folder / "logits", 0, 1), twin(folder / "rit", 200, 10)


@pytest.fixture(scope="module")
def twin_runs(twins, simulate):
    return [simulate(path) for path in twins]


def test_a_scenario_in_rit_stores_the_tables_of_its_twin_in_logits(twin_runs):
    for table in ("items", "examinees", "responses", "estimates", "item_fit", "outcomes"):
        logits, rit = (run.sql(f"FROM {table} ORDER BY ALL").rows for run in twin_runs)
        assert logits and rit == logits


def test_a_change_is_converted_once_and_nothing_else_again(twins, twin_runs):
    loaded = catsim.load(twins[1])
    stored = catsim.Scenario.model_validate_json(one(twin_runs[1], "SELECT scenario FROM run"))
    assert catsim.load(loaded) == catsim.load(stored) == loaded
    changes = {"population.groups.1.mean": 215, "screens.difficulty.2": "240", "bank.difficulty": {"sd": 20}}
    changed = catsim.load(loaded, changes)
    assert changed == catsim.load(twins[1], changes) and changed.test == loaded.test
    assert (changed.population.groups[0].mean, changed.screens.difficulty) == (1.5, (-0.75, 4))
    assert (changed.bank.difficulty.mean, changed.bank.difficulty.sd) == (0, 2)  # a default stays in logits
    assert catsim.load(twins[1], {"scale.origin": 190}).test.cut_score == 0.5
    with pytest.raises(catsim.CatsimError, match="only as that is loaded"):
        catsim.load(loaded, {"scale.origin": 190})


def test_findings_and_the_report_are_on_the_scale(twins, twin_runs, tmp_path):
    logits, rit = ({finding.topic: finding for finding in run.findings} for run in twin_runs)
    assert "an SE of 2.5 points" in rit["headline"].sentence and "scale" in rit.keys() - logits.keys()
    assert rit["recovery"].table["RMSE"] == pytest.approx(10 * np.array(logits["recovery"].table["RMSE"]))
    assert rit["test"].table["theta_rmse"] == pytest.approx(10 * np.array(logits["test"].table["theta_rmse"]))
    assert twin_runs[1].sql(rit["recovery"].sql).rows == rit["recovery"].table.rows

    page = catsim.report(twin_runs[1], tmp_path / "a.html").read_text(encoding="utf-8")
    assert "True difficulty (points)" in page and '"true_value": 190.0' in page and "(logits" not in page
    (tmp_path / "again.toml").write_text(unescape(re.findall("<pre>(seed = .*?)</pre>", page, re.DOTALL)[0]))
    again, first = catsim.load(tmp_path / "again.toml"), catsim.load(twins[1])
    assert again.model_dump() == first.model_dump()


def test_a_study_varies_figures_on_the_scale(twins, tmp_path):
    study = catsim.study(twins[1], tmp_path / "a.duckdb", workers=1)
    assert study.sql("SELECT scenario ->> '$.test.cut_score' FROM conditions ORDER BY 1").rows == [("0.0",), ("1.0",)]
    shown = next(finding.table for finding in study.findings if finding.topic == "outcomes")
    assert shown["cut_score"] == ["200", "210"]
    assert shown["rmse"] == pytest.approx(10 * np.array(study.sql("FROM outcomes")["rmse"]))


def test_a_plans_se_is_on_the_scale(twins):
    changes = {"repeaters": None, "population.growth_per_year": None}
    logits = catsim.plan(catsim.load(twins[0], changes), se=0.5)
    rit = catsim.plan(catsim.load(twins[1], changes), se=5)
    assert rit.table["examinees"] == logits.table["examinees"] and "an SE of 5 points" in rit.recommendation
    assert rit.table["difficulty"] == [190, 200, 207.5, None]


def test_calibrate_takes_the_scenarios_scale_unless_it_is_given_one(twins, twin_runs, tmp_path, capsys):
    run, path = twin_runs[0], tmp_path / "a.csv"
    run.export("SELECT examinee_id AS id, name AS item, score FROM responses JOIN items USING (item_id)", path)
    bank = "SELECT name AS item, {} + {} * true_b AS b FROM items WHERE role = 'operational'"
    rit = catsim.calibrate_rasch(path, bank=run.sql(bank.format(200, 10)), scenario=twins[1])
    logits = catsim.calibrate_rasch(path, bank=run.sql(bank.format(0, 1)), scenario=twins[1], scale=(0, 1))
    assert rit.items["b"] == pytest.approx(200 + 10 * np.array(logits.items["b"]), abs=1e-3)
    assert "200 + 10 × logits" in rit.notes[-1]
    app(["sql", "SELECT 1", "--db", str(twin_runs[1].path)], standalone_mode=False)
    assert "holds logits" in capsys.readouterr().err


def test_only_some_groups_count_in_a_run_in_its_extract_and_in_a_plan(simulate):
    groups = [{"name": "abroad", "share": 0.25}, {"name": "home", "share": 0.75}]
    scenario = school(population={"groups": groups}, validity__groups=["home"], field_test__size=2)
    reasons = "SELECT DISTINCT group_name, invalid_reason FROM responses JOIN examinees USING (examinee_id)"
    run = simulate(scenario)
    assert run.sql(f"{reasons} WHERE is_field_test ORDER BY 1").rows == [("abroad", "other group"), ("home", None)]
    extract = run.sql("""SELECT examinee_id AS id, group_name AS "Group", 'q' || item_id AS item, score
        FROM responses JOIN examinees USING (examinee_id) WHERE is_field_test""")
    cases = catsim.calibrate_rasch(extract, scenario=scenario).items["valid_cases"]  # whose groups it finds unasked
    assert cases == run.sql("FROM valid_cases")["valid_cases"]
    assert catsim.plan(scenario, valid_cases=[300], assurance=0.5).table["examinees"] == pytest.approx([400], abs=5)
