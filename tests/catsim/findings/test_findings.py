"""What casts doubt on a result is the first thing said, in the terminal and in the report."""

import html
import json
import re
import shutil

import duckdb
import pytest
from support import ROOT, SEED150, one, seed150, small, statements
from typer.testing import CliRunner

import catsim
from catsim.cli.app import app
from catsim.cli.summary import show_findings

PRECISION = ROOT / "scenarios/precision.toml"
SMALL_POOL = {"field_test.size": 30, "calibration.valid_cases": [], "field_test.difficulty.sd": 0.5}


@pytest.fixture
def said(capsys, tmp_path):
    """The terminal's text, and the report's without its scripts. Checks that both open with the same warning."""

    def read(database, warning=None):
        show_findings(database.findings)
        screen = capsys.readouterr().out
        page = catsim.report(database, tmp_path / "a.html").read_text(encoding="utf-8")
        page = html.unescape(re.sub("<[^>]*>", "", page[page.index("</h1>") : page.index("<h2>To run it")])).strip()
        if warning:
            assert warning in screen.splitlines()[0] and screen.splitlines()[0] == page.splitlines()[0]
        else:
            assert "warning" not in {finding.severity for finding in database.findings}
        return screen, page

    return read


def precision(changes):
    return catsim.load(PRECISION, SMALL_POOL | {"study.replications": 2} | changes)


def test_a_run_that_missed_its_target_se(said, simulate):
    database = simulate(precision({"operations.examinees": 145}))
    screen, page = said(database, "did not reach the target SE of 0.25 within the cap of 145 examinees")
    short, largest = one(database, "SELECT count(*) FILTER (se > 0.25), max(se) FROM estimates")
    assert f"{short} of 30 items fell short, with SEs up to {largest:.3f}" in screen and "reached" not in screen
    assert "It took" not in page


def test_a_run_that_went_on_past_its_target_se_says_when_it_got_there(said, simulate):
    database = simulate(precision({"operations.examinees": 400}))
    first = one(database, "SELECT min(examinees) FROM calibrations")
    assert first < 400
    assert all(
        text.startswith(f"30 new items reached an SE of 0.25 or less after {first} examinees")
        for text in said(database)
    )


def test_a_run_that_ended_before_its_thresholds(said, simulate):
    database = simulate(seed150(operations__end="2027-01-05", calibration__valid_cases=[5, 100, 200]))
    screen, _ = said(database, "did not reach 200 valid cases an item by the end on 2027-01-05")
    assert "Thresholds not reached: 100; 200." in screen


def test_a_rolling_run_in_which_no_item_finished(said, simulate):
    scenario = catsim.load(ROOT / "scenarios/rolling_programme.toml", {"operations.end": "2027-01-02"})
    said(simulate(scenario), "did not reach 500 valid cases an item by the end on 2027-01-02")


def test_the_numbers_on_a_rolling_runs_screen(said, simulate):
    changes = {"operations.end": "2027-12-31", "operations.arrivals_per_day": 6, "calibration.valid_cases": 20}
    changes |= {"rolling.live": 100, "field_test.size": 150, "rolling.written_per_month": 20}
    database = simulate(catsim.load(ROOT / "scenarios/rolling_programme.toml", changes))
    screen, page = said(database)
    people, events, fit, estimates = (
        database.sql(f"FROM {table}").to_pandas() for table in ("examinees", "events", "item_fit", "estimates")
    )
    n = events.event.value_counts()
    calibrated = n.survived + n.rejected
    times = events.pivot_table("occurred_at", "item_id", "event", "min")
    days = ((times.survived.fillna(times.rejected) - times.seeded).dt.total_seconds() / 86400).mean()
    near_cut = people[(people.rescored_theta + 0.55).abs() < 0.25]
    drift = (near_cut.theta - near_cut.rescored_theta).mean()
    error, sound = estimates.estimate - estimates.true_value, fit.flaw.isna()
    for words in (
        f"{n.survived} new items survived, of {calibrated} calibrated, from {len(people):,} examinees in 52 weeks.",
        f"Of {n.written} items written, {n.seeded} went live, and those calibrated averaged {days:.0f} days",
        f"typically {(error**2).mean() ** 0.5:.2f} logits from the truth",
        f"passing was {abs(drift):.3f} logits {'easier' if drift > 0 else 'harder'}",
        f"caught {fit.rejected[~sound].mean():.1%} of flawed items",
        f"wrongly rejected {fit.rejected[sound].mean():.1%}",
        f"{people.passed.mean():.1%} passed",
    ):
        assert words in screen and words in page
    rows = [line.split() for line in screen.splitlines()]
    assert ["2027", *map(str, (n.written, n.seeded, calibrated, n.survived, n.promoted)), f"{days:.0f}"] in rows
    assert [f"{error.mean():+.3f}", f"{(error**2).mean() ** 0.5:.3f}"] in [row[:2] for row in rows]
    assert ["1", f"{drift:+z.4f}"] in [row[:2] for row in rows]


@pytest.mark.parametrize("name", ["paper_run", "small_study"])
def test_python_gets_each_sentence_with_the_query_that_gives_its_table(request, name):
    database = request.getfixturevalue(name)
    findings = database.findings
    assert findings[0].topic == "headline" and findings[0].sentence in database._repr_html_()
    for finding in findings:
        rows = database.sql(finding.sql)
        for column in set(rows.columns) & set(finding.table.columns if finding.table else ()) - {"examinees"}:
            assert finding.table[column] == pytest.approx(rows[column])
    table = next(finding.table for finding in findings if finding.topic in ("recovery", "conditions"))
    assert table["RMSE"] == pytest.approx(database.sql("FROM recovery WHERE parameter = 'b'")["rmse"])


def test_a_rolling_study_has_a_row_a_condition(said, tmp_path):
    changes = {"operations.end": "2027-05-31", "operations.arrivals_per_day": 6, "rolling.live": 60}
    changes |= {"study": {"replications": 2, "vary": {"calibration.valid_cases": [10, 20]}}}
    database = catsim.study(catsim.load(ROOT / "scenarios/rolling_programme.toml", changes), tmp_path / "a.duckdb")
    survived = one(database, "SELECT round(avg(survived)) FROM replications WHERE condition_id = 2")
    rmse = one(database, "SELECT rmse FROM recovery WHERE condition_id = 2 AND parameter = 'b'")
    assert re.search(rf"^ +20 .* {rmse:.3f} ± .* {survived:.0f} ", said(database)[0], re.MULTILINE)


def test_fits_that_did_not_converge(said, simulate, tmp_path):
    quick = {"calibration__estimator": "mcmc", "calibration__draws": 20, "calibration__valid_cases": 40}
    said(simulate(statements(**quick)), "The calibration did not converge")
    database = catsim.study(statements(**quick, study={"replications": 2}), tmp_path / "a.duckdb")
    said(database, "2 of 2 calibrations did not converge")


def altered(database, folder, change):
    with duckdb.connect(shutil.copy(database.path, folder / "a.duckdb")) as connection:
        connection.execute(change)
    return catsim.Database(folder / "a.duckdb")


def test_a_fit_that_could_not_be_linked(said, simulate, tmp_path):
    change = """UPDATE calibrations SET converged = calibration_id > 1;
        UPDATE estimates SET flag = 'not linked', estimate = NULL, se = NULL WHERE calibration_id = 1"""
    database = altered(simulate(seed150(calibration__valid_cases=[3, 6])), tmp_path, change)
    screen, _ = said(database, "1 of 2 calibrations, not including the last, could not be linked")
    assert "did not converge" not in screen


def test_drifted_bank_items_are_named(said, simulate, tmp_path):
    change = "INSERT INTO events SELECT triggered_at, 'drifted', unnest([3, 7]), calibration_id FROM calibrations"
    database = altered(simulate(small(50)), tmp_path, change)
    names = ", ".join(database.sql("SELECT name FROM items WHERE item_id IN (3, 7) ORDER BY item_id")["name"])
    assert all(f"set aside 2 bank items as drifted: {names}." in text for text in said(database))


def test_no_condition_is_said_to_need_the_cap(said, tmp_path):
    changes = {"operations.examinees": 400, "study.vary": {"calibration.target_se": [0.05, 0.25]}}
    database = catsim.study(precision(changes), tmp_path / "a.duckdb")
    screen, page = said(database, "2 of 4 replications did not reach the target SE of 0.05 within the cap of 400")
    needed = one(database, "SELECT avg(examinees) FROM calibrations WHERE condition_id = 2 AND calibration_id = 1")
    assert needed < 400 and "Examinees" in page
    for text in screen, page:
        assert f"averaged {needed:.0f} for 0.25." in text and 'how many examinees the target takes for "0.05"' in text


def test_the_error_with_so_many_examinees_leaves_out_earlier_thresholds(said, tmp_path):
    study = {"replications": 1, "vary": {"operations.examinees": [150, 300]}}
    database = catsim.study(small(calibration__valid_cases=2, study=study), tmp_path / "a.duckdb")
    rmse = one(database, "SELECT rmse FROM recovery WHERE condition_id = 2 AND parameter = 'b' AND threshold ISNULL")
    assert f"RMSE of difficulty is {rmse:.3f} with 300 examinees" in said(database)[1]


def test_a_baseline_without_new_items_has_no_goal_to_miss(said, simulate, tmp_path):
    with pytest.warns(UserWarning, match="no effect"):
        database = simulate(seed150(field_test__per_examinee=0, operations__examinees=50))
    assert all(text.startswith("No new item was seeded. The scored test had 50 examinees") for text in said(database))
    study = {"replications": 1, "vary": {"field_test.per_examinee": [0, 15]}}
    screen, _ = said(catsim.study(small(150, calibration__valid_cases=2, study=study), tmp_path / "a.duckdb"))
    assert re.search(r"^ +0 +150$", screen, re.MULTILINE)


@pytest.mark.parametrize("command", ["run", "study"])
def test_under_json_it_is_said_on_standard_error(tmp_path, command):
    changes = ["--set", "operations.end=2027-01-04", "--set", "study.replications=1"]
    result = CliRunner().invoke(app, [command, str(SEED150), *changes, "--format", "json", "--db", f"{tmp_path}/a"])
    assert json.loads(result.stdout) and "did not reach 1,000 valid cases" in result.stderr


def test_a_factor_may_have_any_columns_name(said, tmp_path):
    plain = catsim.study(small(10, study={"replications": 1}), tmp_path / "plain.duckdb")
    names = set(plain.sql("SELECT column_name FROM duckdb_columns WHERE NOT internal")["column_name"])
    names = {name for name in names | {"series", "size", "value", "rowid", "RMSE"} if "." not in name}
    vary = {name: {"same": {}} for name in sorted(names - {"seed", "bias", "threshold"})}
    vary["bias"] = {"less": {"calibration.correction": "full"}, "more": {"calibration.correction": "none"}}
    vary["threshold"] = {"low": {"test.cut_score": -1}, "high": {"test.cut_score": 1}}
    database = catsim.study(small(60, study={"replications": 1, "vary": vary}), tmp_path / "a.duckdb")
    assert all(database.sql(f"FROM {name}").columns for name in database.contents()["name"])
    screen, page = said(database)
    bias = one(database, "SELECT bias FROM recovery WHERE condition_id = 4 AND parameter = 'b'")
    assert "bias (factor)" in screen and re.search(rf"more +high +60 +{re.escape(f'{bias:+.3f}')}", screen)
    assert "By threshold, the mean RMSE" in page
