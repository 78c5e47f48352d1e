import csv
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import duckdb
import pytest
from support import ROOT, one, small

import catsim
from catsim.store import files
from catsim.store.schema import create_schema


@pytest.fixture(params=["paper_run", "small_study"])
def database(request):
    return request.getfixturevalue(request.param)


def test_every_table_and_column_is_documented(database):
    assert None not in database.contents()["about"]
    assert one(database, "SELECT count(*) > 80, count(*) = count(comment) FROM duckdb_columns") == (True, True)


def test_the_file_is_in_duckdb_1_storage(paper_run):
    tags = one(paper_run, "SELECT tags FROM duckdb_databases WHERE path IS NOT NULL")
    assert tags["storage_version"].startswith("v1.0.0")
    assert one(paper_run, "SELECT format_version, seed, status FROM run") == (2, 2015, "complete")


@pytest.mark.skipif("OLD_DUCKDB_PYTHON" not in os.environ, reason="needs a Python with DuckDB 1.0; see .ci/run")
def test_duckdb_1_0_reads_every_table_and_view(database):
    names = database.contents()["name"]
    code = f"""import duckdb
connection = duckdb.connect({str(database.path)!r}, read_only=True)
print([len(connection.sql(f"FROM {{name}} LIMIT 2000").fetchall()) for name in {names}])"""
    counts = subprocess.check_output([os.environ["OLD_DUCKDB_PYTHON"], "-c", code], text=True)
    assert json.loads(counts) == [len(database.sql(f"FROM {name}", limit=2000)) for name in names]


def test_the_stored_scenario_is_the_one_that_ran(simulate):
    scenario = small(5)
    assert catsim.Scenario.model_validate_json(one(simulate(scenario), "SELECT scenario FROM run")) == scenario


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM responses",
        "SELECT 1; DROP TABLE run",
        "COPY items TO '{folder}/out.csv'",
        "COPY (PIVOT items ON role) TO '{database}'",
        "EXPLAIN ANALYZE COPY items TO '{database}'",
        "FROM read_text('{folder}/other.txt')",
        "ATTACH '{folder}/new.duckdb'",
        "SET enable_external_access = true",
        "",
    ],
)
def test_sql_changes_nothing_and_reads_no_other_file(paper_run, tmp_path, query):
    (tmp_path / "other.txt").write_text("private")
    before = paper_run.path.read_bytes()
    with pytest.raises(catsim.CatsimError):
        paper_run.sql(query.format(folder=tmp_path, database=paper_run.path))
    assert paper_run.path.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["other.txt"]


def test_pivot_and_describe_are_queries(paper_run):
    assert one(paper_run, "PIVOT (SELECT role FROM items) ON role;") == (150, 1602)
    assert paper_run.sql("DESCRIBE items")["column_name"] == paper_run.sql("FROM items").columns
    assert (
        len(paper_run.sql("SELECT 'é' FROM items; -- all", limit=3))
        == len(paper_run.sql("FROM items -- all", limit=3))
        == 3
    )


def test_exports_round_trip_and_keep_text_as_text(paper_run, tmp_path):
    query = "SELECT '=1+1' AS name, '-2' AS code, -0.5::DOUBLE AS b, 'nan'::DOUBLE AS se"
    for suffix in ("csv", "json", "parquet"):
        paper_run.export(query, tmp_path / f"it's.{suffix}")
    assert list(csv.reader((tmp_path / "it's.csv").read_text().splitlines()))[1] == ["'=1+1", "-2", "-0.5", "nan"]
    assert json.loads((tmp_path / "it's.json").read_text()) == [{"name": "=1+1", "code": "-2", "b": -0.5, "se": None}]
    assert duckdb.read_parquet(str(tmp_path / "it's.parquet")).fetchall()[0][:3] == ("=1+1", "-2", -0.5)


def test_a_failed_export_leaves_the_old_file(paper_run, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("old")
    with pytest.raises(catsim.CatsimError, match="late"):
        paper_run.export("SELECT if(examinee_id < 9000, 'x', error('late')) FROM responses", output)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"
    with pytest.raises(catsim.CatsimError, match="never overwritten"):
        paper_run.export("FROM run", paper_run.path, "csv")


def test_only_a_database_of_ours_is_overwritten_and_only_when_asked(tmp_path):
    path, notes = tmp_path / "run.duckdb", tmp_path / "notes.csv"
    catsim.run(small(2), path)
    with pytest.raises(catsim.CatsimError, match="exists already"):
        catsim.run(small(3), path)
    assert one(catsim.run(small(4), path, overwrite=True), "SELECT count(*) FROM examinees") == 4
    notes.write_text("format_version,status\n1,mine\n")
    with pytest.raises(catsim.CatsimError, match="not a catsim database"):
        catsim.run(small(2), notes, overwrite=True)
    assert notes.read_text().endswith("mine\n")


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize("db", [None, "runs/0001.duckdb"])
def test_a_database_is_whole_from_the_moment_that_it_has_a_name(tmp_path, monkeypatch, db, hard_links):
    def refuse(*_):
        raise PermissionError

    def interrupt_once_named(frame, event, argument):
        if event == "c_return" and os.path.exists("runs/0001.duckdb"):  # noqa: PTH110
            raise KeyboardInterrupt

    def fill(connection):
        create_schema(connection, "run", "{}", 1)
        sys.setprofile(interrupt_once_named)

    monkeypatch.chdir(tmp_path)
    if not hard_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(KeyboardInterrupt):
        files.create(db, False, fill)
    assert [path.name for path in Path("runs").iterdir()] == ["0001.duckdb"] and not catsim.Database().complete


def test_a_newer_format_is_refused(simulate):
    path = simulate(small(1)).path
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE run SET format_version = 99")
    with pytest.raises(catsim.CatsimError, match="newer catsim"):
        catsim.Database(path)


def test_an_interrupted_run_keeps_its_finished_examinees(tmp_path):
    def interrupt(share, words):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        catsim.run(small(5000), tmp_path / "cut.duckdb", progress=interrupt)
    database = catsim.Database(tmp_path / "cut.duckdb")
    assert not database.complete
    assert one(
        database, "SELECT count(*), sum(test_length + 15) = (SELECT count(*) FROM responses) FROM examinees"
    ) == (512, True)


def test_duckdb_1_0_opens_a_killed_run(tmp_path):
    path = tmp_path / "killed.duckdb"
    code = f"""import os, time, catsim
def stall_then_die(share, words):
    time.sleep(1.1 * (words == "512 examinees"))
    if share > 0.3:
        os._exit(1)
catsim.run({str(ROOT / "scenarios/seed150.toml")!r}, {str(path)!r}, progress=stall_then_die)"""
    subprocess.run([sys.executable, "-c", code])
    assert list(tmp_path.iterdir()) == [path]
    assert rows_in_old_duckdb(path, "examinees") == one(catsim.Database(path), "SELECT count(*) FROM examinees") > 512


def test_opening_a_killed_study_folds_its_log_in(small_study, tmp_path):
    path = tmp_path / "killed.duckdb"
    path.write_bytes(small_study.path.read_bytes())
    change = "UPDATE run SET status = 'incomplete'; DELETE FROM replications WHERE replication > 1"
    code = f"import os, duckdb; file = duckdb.connect({str(path)!r}); file.execute({change!r}); os._exit(1)"
    subprocess.run([sys.executable, "-c", code])
    assert len(list(tmp_path.iterdir())) == 2 and not catsim.Database(path).complete
    assert list(tmp_path.iterdir()) == [path] and rows_in_old_duckdb(path, "replications") == 6


def rows_in_old_duckdb(path, table):
    """In DuckDB 1.0 if there is one at hand."""
    code = f"import duckdb; print(len(duckdb.connect({str(path)!r}, True).execute('FROM {table}').fetchall()))"
    return int(subprocess.check_output([os.environ.get("OLD_DUCKDB_PYTHON", sys.executable), "-c", code]))


@pytest.mark.parametrize("name", ["run", "study"])
def test_a_file_of_format_2_opens_and_reports(tmp_path, name):
    with zipfile.ZipFile(ROOT / "tests/format-2.zip") as archive:
        old = catsim.Database(archive.extract(f"{name}.duckdb", tmp_path))
    assert one(old, "SELECT min(rmse) FROM outcomes") > 0
    assert old.findings[0].sentence in catsim.report(old, tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "fresh"), [("run", "paper_run"), ("study", "small_study")])
def test_an_old_file_is_read_through_todays_views_and_left_alone(tmp_path, request, name, fresh):
    with zipfile.ZipFile(ROOT / "tests/format-1.zip") as archive:
        path = tmp_path / archive.extract(f"{name}.duckdb", tmp_path)
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE calibrations SET correction = 'none'")
        connection.execute("UPDATE estimates SET flag = 'extreme', estimate = true_value + 9 WHERE item_id % 2 = 0")
    before, old = path.read_bytes(), catsim.Database(path)
    with old.held_open("recovery") as sql:
        ((bias, lost),) = sql("SELECT avg(bias), min(lost_items) FROM recovery WHERE parameter = 'b'").rows
    assert bias == pytest.approx(one(old, "SELECT avg(estimate - true_value) FROM estimates")) and lost > 0
    assert sorted(old.contents()["name"]) == sorted(request.getfixturevalue(fresh).contents()["name"])
    assert name == "study" or len(old.sql("FROM position_bias"))
    assert old.findings[0].sentence in catsim.report(old, tmp_path / "a.html").read_text(encoding="utf-8")
    assert path.read_bytes() == before
