import html
import re
import shutil

import numpy as np
import pytest
from support import ROOT, cli, ggum_answers, small, statements, tidy_items

import catsim
from catsim.scenario.grid import conditions

NASTY = "</script><b>x"


@pytest.fixture(scope="module")
def visit():
    """Open a file in headless Chromium; check that it draws every chart, with no error and no request."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=quiet)

        def open_page(path):
            page, faults = browser.new_page(offline=True), []
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("pageerror", faults.append)
            page.on(
                "request",
                lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url),
            )
            page.goto(path.as_uri())
            page.wait_for_function(
                "[...document.querySelectorAll('.chart')].every(c => c.querySelector('svg.marks .role-mark > *'))"
            )
            assert not faults and not page.locator("body b").count()
            return page

        yield open_page


def headings(page):
    return page.locator("h2").all_inner_texts()


def test_a_run(visit, paper_run, tmp_path):
    assert cli("report", "--db", paper_run.path, "--output", "a.html", cwd=tmp_path).returncode == 0
    page = visit(tmp_path / "a.html")
    assert "11,012 examinees" in page.locator(".answer").inner_text() and page.locator(".chart").count() == 8
    sections = ["Progress", "Estimates", "The scored test", "Use of the bank", "Sittings", "New items"]
    assert headings(page) == [*sections, "To run it again"]
    assert page.get_by_text("Save as PNG").count() == page.get_by_text("Save as SVG").count() == 8
    items = page.locator("table").last
    for _ in range(2):
        items.get_by_role("columnheader", name="estimate").click()
    values = list(map(float, items.locator("td:nth-child(5)").all_inner_texts()))
    assert len(values) == 150 and values == sorted(values, reverse=True)
    for query in page.locator(".source pre").all_text_contents():
        assert len(paper_run.sql(query))


def test_a_rolling_programme_and_its_scenario(visit, simulate, tmp_path):
    changes = {"operations.end": "2027-08-01", "operations.arrivals_per_day": 30, "calibration.valid_cases": 40}
    scenario = catsim.load(ROOT / "scenarios/rolling_programme.toml", changes)
    page = visit(catsim.report(simulate(scenario), tmp_path / "a.html"))
    assert {"The funnel", "Drift", "Screens"} < set(headings(page))
    (tmp_path / "again.toml").write_text(page.locator("body > pre").inner_text(), encoding="utf-8")
    assert catsim.load(tmp_path / "again.toml") == scenario


def test_statements(visit, simulate, tmp_path):
    database = simulate(statements(calibration__estimator="mcmc", calibration__draws=30))
    text = visit(catsim.report(database, tmp_path / "a.html")).inner_text("body")
    assert "15 anchors tie" in text and "fall short of R-hat" in text and "The scored test" not in text


def test_a_study(visit, small_study, tmp_path):
    page = visit(catsim.report(small_study, tmp_path / "a.html"))
    assert "120 replications over 6 conditions" in page.locator(".answer").inner_text()
    (tmp_path / "again.toml").write_text(page.locator("body > pre").inner_text(), encoding="utf-8")
    assert catsim.load(tmp_path / "again.toml").study.vary["operations.examinees"] == [200, 470]


@pytest.mark.parametrize(
    ("name", "words"), [("precision", "needed to reach the target SE"), ("short_tests", "at length")]
)
def test_a_study_answers_its_own_question(visit, tmp_path, name, words):
    scenario = catsim.load(ROOT / f"scenarios/{name}.toml", {"study.replications": 2})
    database = catsim.study(scenario, tmp_path / "a.duckdb")
    assert words in visit(catsim.report(database, tmp_path / "a.html")).inner_text("body")


@pytest.mark.parametrize("model", ["rasch", "ggum"])
def test_an_items_name_is_shown_as_text(visit, tmp_path, model):
    rng = np.random.default_rng(1)
    matrix = ggum_answers(rng, rng.normal(size=100), tidy_items(rng, [2] * 6))
    np.savetxt(tmp_path / "a.csv", matrix, "%d", ",", header=f"{NASTY},b,c,d,e,f", comments="")
    cli("calibrate", model, "a.csv", "--report", "a.html", *["--draws", "30"] * (model == "ggum"), cwd=tmp_path)
    assert NASTY in visit(tmp_path / "a.html").locator("td").all_inner_texts()


def test_one_examinee_still_gives_a_report(simulate, tmp_path):
    text = html.unescape(catsim.report(simulate(small(1)), tmp_path / "a.html").read_text(encoding="utf-8"))
    assert re.search("Only 15 new items of 150 could be calibrated after 1 examinee", text)


def test_results_hand_over_to_data_frames_and_notebooks(paper_run):
    table = paper_run.sql(f"SELECT threshold, rmse, '{NASTY}' AS name FROM recovery")
    assert pytest.importorskip("pandas") and table.to_pandas()["rmse"].tolist() == table["rmse"]
    assert pytest.importorskip("polars") and table.to_polars()["threshold"].to_list() == table["threshold"]
    assert html.escape(NASTY) in table._repr_html_() and "<table>" in paper_run._repr_html_()


def test_a_study_keeps_its_factors_apart_and_in_order(tmp_path):
    vary = {
        "sample": {"able": {"population.sd": 1}},
        "population.mean": [0.5],
        "field_test.difficulty.mean": [-0.25],
        "test.target_se": [None],
    }
    scenario = small(20, study={"replications": 1, "vary": vary})
    database = catsim.study(scenario, tmp_path / "a.duckdb")
    text = html.unescape(catsim.report(database, tmp_path / "a.html").read_text(encoding="utf-8"))
    assert ">population.mean</th>" in text and ">field_<wbr>test.difficulty.mean</th>" in text
    (tmp_path / "again.toml").write_text(re.search("<pre>(seed = .*?)</pre>", text, re.DOTALL)[1], encoding="utf-8")
    ((again,), (first,)) = conditions(catsim.load(tmp_path / "again.toml")), conditions(scenario)
    assert again.scenario == first.scenario and list(again.levels) == list(vary)
