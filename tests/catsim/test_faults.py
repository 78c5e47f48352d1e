"""Real processes and files, going wrong."""

import math
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import duckdb
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from support import CATSIM, RASCH_STUDY, ROOT, SEED150, cli, one

import catsim

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
LONG = ["run", str(SEED150), "--set", "operations.examinees=2000000"]
SHORT = ["run", str(SEED150), "--set", "calibration.valid_cases=3"]
WHOLE = """SELECT coalesce(bool_and(n IS NOT DISTINCT FROM test_length + 15), true)
    FROM examinees FULL JOIN (SELECT examinee_id, count(*) AS n FROM responses GROUP BY 1) USING (examinee_id)"""


def start(arguments, folder, **options):
    """A command in a process group of its own, once its database exists."""
    process = subprocess.Popen(
        [*CATSIM, *arguments, "--db", "a.duckdb"], cwd=folder, start_new_session=True, stderr=subprocess.PIPE, **options
    )
    while not (folder / "a.duckdb").exists() and process.poll() is None:
        time.sleep(0.01)
    return process


@posix
@pytest.mark.parametrize("delay", [0.02, 0.9, 1.6])
def test_a_killed_run_holds_whole_examinees_and_says_that_it_is_incomplete(paper_run, tmp_path, delay):
    process = start(LONG, tmp_path)
    time.sleep(delay)
    process.kill()
    process.communicate()
    database = catsim.Database(tmp_path / "a.duckdb")
    assert not database.complete and one(database, WHOLE)
    assert "is incomplete" in cli("sql", "--db", "a.duckdb", cwd=tmp_path).stderr
    assert "is incomplete" in catsim.report(database, tmp_path / "a.html").read_text(encoding="utf-8")


@posix
@pytest.mark.parametrize(
    ("arguments", "name"),
    [(LONG, "SIGINT"), (["study", str(RASCH_STUDY)], "SIGINT"), (["study", str(RASCH_STUDY)], "SIGKILL")],
)
def test_stopping_leaves_no_worker_behind(paper_run, tmp_path, arguments, name):
    process = start(arguments, tmp_path)
    time.sleep(2)
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
    _, errors = process.communicate(timeout=30)  # the workers hold the pipe open for as long as they live
    assert process.returncode != 0 and b"Traceback" not in errors
    assert not catsim.Database(tmp_path / "a.duckdb").complete


@posix
@pytest.mark.parametrize("megabytes", [0.1, 6])
def test_a_full_disk_gives_a_message_and_damages_nothing(paper_run, tmp_path, megabytes):
    import resource

    process = start(
        LONG, tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (int(megabytes * 2**20),) * 2)
    )
    errors = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 1 and errors.startswith("Error: a.duckdb") and errors.count("\n") == 1
    assert not list(tmp_path.iterdir()) if megabytes < 1 else one(catsim.Database(tmp_path / "a.duckdb"), WHOLE)


def test_a_locked_database_and_a_folder_that_cannot_be_written(paper_run, tmp_path):
    shutil.copy(paper_run.path, tmp_path / "a.duckdb")
    with duckdb.connect(tmp_path / "a.duckdb"):
        for arguments in (["sql"], [*SHORT, "--overwrite"]):
            assert "in use by another program" in cli(*arguments, "--db", "a.duckdb", cwd=tmp_path).stderr
    assert catsim.Database(tmp_path / "a.duckdb").complete
    with pytest.raises(catsim.CatsimError, match=r"b\.duckdb"):
        catsim.run(SEED150, tmp_path / "a.duckdb" / "b.duckdb")


def test_two_runs_at_once_get_two_files_on_a_console_that_is_not_utf_8(tmp_path):
    (folder := tmp_path / "it's a földer").mkdir()
    command = [*CATSIM, *SHORT, "--set", 'population={groups=[{name="θ",share=1}]}']
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    processes = [subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(path.name for path in (folder / "runs").iterdir()) == ["0001.duckdb", "0002.duckdb"]
    assert subprocess.check_output(
        [*CATSIM, "sql", "SELECT min(group_name) FROM examinees"], cwd=folder, env=environment
    ).endswith(b"?\n")


def test_compiled_code_is_never_stale_and_needs_no_writable_home(tmp_path):
    shutil.copytree(ROOT / "calibration", tmp_path / "calibration")
    (tmp_path / "calibration/inner.py").write_text("FACTOR = 2\n")
    (tmp_path / "calibration/outer.py").write_text(
        "from calibration.compiled import kernel\nfrom calibration.inner import FACTOR\n"
        "@kernel\ndef f(): return FACTOR\n"
    )

    def answer(cache):
        command = [sys.executable, "-B", "-c", "from calibration.outer import f; print(f())"]
        return int(subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"NUMBA_CACHE_DIR": str(cache)}))

    assert answer(tmp_path / "cache") == 2 and list((tmp_path / "cache").rglob("*.nbc"))
    (tmp_path / "calibration/inner.py").write_text("FACTOR = 3\n")
    assert answer(tmp_path / "cache") == answer(tmp_path / "calibration/inner.py/no such folder") == 3


def test_a_format_1_database_opens_whole(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/format-1.zip") as archive:
        archive.extractall(tmp_path)
    for name, estimates in {"run": 20, "study": 80}.items():
        database = catsim.Database(tmp_path / f"{name}.duckdb")
        counts = {table: len(database.sql(f"FROM {table}")) for table in database.contents()["name"]}
        assert database.complete and counts["estimates"] == estimates and counts["recovery"]
        assert catsim.report(database, tmp_path / f"{name}.html").exists()


def numeric_keys(value, key=""):
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from numeric_keys(inner, f"{key}.{name}".lstrip("."))
    elif type(value) in (int, float):
        yield key


@pytest.mark.parametrize("value", [math.nan, math.inf, -1e9, 1e30])
def test_absurd_numbers_are_refused_by_name(value):
    scenario = catsim.load(ROOT / "scenarios/rolling_programme.toml")
    settings = scenario.model_dump(mode="json")
    for key in numeric_keys(settings):
        section = key.split(".")[0]
        name = next(part for part in key.split(".")[::-1] if not part.isdigit())
        with pytest.raises(catsim.CatsimError, match=name):
            catsim.load(scenario, {section: settings[section], key: value})


def some(**options):
    return st.fixed_dictionaries({}, optional=options)


rates, logits = st.sampled_from([0, 0.2, 1]), st.sampled_from([-15, -1, 0, 2, 15])
spreads = st.fixed_dictionaries({"mean": logits, "sd": st.sampled_from([0, 1, 5])})
SCENARIOS = st.fixed_dictionaries(
    {
        "population": spreads
        | st.just({"groups": [{"name": "a", "share": 0.9}, {"name": "b", "share": 0.1, "mean": 3}]}),
        "bank": st.fixed_dictionaries(
            {"size": st.integers(12, 40), "strands": st.integers(1, 4), "difficulty": spreads}
        ),
        "test": st.fixed_dictionaries(
            {
                "min_items": st.integers(1, 4),
                "max_items": st.integers(4, 12),
                "cut_score": logits,
                "randomesque": st.integers(1, 50),
            },
            optional={"estimator": st.sampled_from(["wle", "eap"]), "prior": st.fixed_dictionaries({"mean": logits})},
        ),
        "field_test": st.fixed_dictionaries(
            {"size": st.integers(3, 9), "per_examinee": st.integers(1, 3), "difficulty": spreads},
            optional={"seeding": st.sampled_from(["balanced", "precision"])},
        ),
        "operations": st.fixed_dictionaries(
            {"end": st.sampled_from(["2027-01-04", "2027-04-02"]), "arrivals_per_day": st.sampled_from([0.5, 3])},
            optional={"seats": st.just(1), "examinees": st.integers(1, 99)},
        ),
        "calibration": st.fixed_dictionaries(
            {
                "valid_cases": st.integers(1, 5),
                "method": st.sampled_from(["fixed-person", "fixed-item", "common-item"]),
            },
            optional={"target_se": st.just(1), "correction": st.just("none")},
        ),
    },
    optional={
        "rolling": st.fixed_dictionaries(
            {"live": st.integers(3, 5), "written_per_month": st.integers(0, 3), "promote": st.booleans()}
        ),
        "repeaters": st.just({"wait_days": 1}),
        "behaviour": some(rapid_guessers=rates, time_limit_minutes=st.sampled_from([1, 5]), fatigue=st.just(5)),
        "validity": some(
            min_seconds=st.sampled_from([5, 3600]), first_attempts_only=st.just(True), finishers_only=st.just(True)
        ),
        "flaws": some(miskeyed=rates, flat=rates),
        "screens": st.just({}),
    },
)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(SCENARIOS)
def test_any_scenario_that_validates_runs_with_its_invariants_intact(simulate, sections):
    from catsim.cli.summary import show_run

    try:
        scenario = catsim.load(SEED150, sections)
    except catsim.CatsimError:
        assume(False)
    database, each = simulate(scenario), scenario.field_test.per_examinee
    broken = f"""SELECT count(*) FROM examinees FULL JOIN (
            SELECT examinee_id, count(*) AS n, count(DISTINCT item_id) AS items,
                count(*) FILTER (is_field_test) AS seeded
            FROM responses GROUP BY 1) USING (examinee_id)
        WHERE NOT coalesce(n = test_length + {each} AND items = n AND seeded = {each} AND isfinite(theta) AND se > 0
            AND arrived_at <= started_at AND started_at < finished_at, false)"""
    assert database.complete and one(database, broken) == 0
    assert (
        one(
            database,
            "SELECT count(*) FROM estimates WHERE flag ISNULL AND NOT coalesce(isfinite(estimate) AND se > 0, false)",
        )
        == 0
    )
    show_run(scenario, database)
