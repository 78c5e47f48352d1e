"""Whatever a scenario says, it is refused by name or it runs."""

import math

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import ROOT, SEED150, one, statements

import catsim
from catsim.cli.summary import show_findings
from catsim.scenario.forms import ANCHOR_DESIGNS

UNSOUND_ESTIMATES = """SELECT count(*) FROM estimates
    WHERE flag ISNULL AND NOT coalesce(isfinite(estimate) AND se > 0, false)"""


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
        with pytest.raises(catsim.CatsimError, match=rf"scenario: {key.rstrip('.0123456789')}\b"):
            catsim.load(scenario, {section: settings[section], key: value})


def some(**options):
    return st.fixed_dictionaries({}, optional=options)


rates, logits = st.sampled_from([0, 0.2, 1]), st.sampled_from([-15, -1, 0, 2, 15])
spreads = st.fixed_dictionaries({"mean": logits, "sd": st.sampled_from([0, 1, 5])})
models = st.sampled_from(["pcm", {"rasch": 0.1, "2pl": 0.1, "3pl": 0.2, "gpcm": 0.3, "grm": 0.3}])
SCENARIOS = st.fixed_dictionaries(
    {
        "population": spreads
        | st.just({"groups": [{"name": "a", "share": 0.9}, {"name": "b", "share": 0.1, "mean": 3}]}),
        "bank": st.fixed_dictionaries(
            {"size": st.integers(12, 40), "strands": st.integers(1, 4), "difficulty": spreads},
            optional={"model": models},
        ),
        "test": st.fixed_dictionaries(
            {
                "min_items": st.integers(1, 4),
                "max_items": st.integers(4, 12),
                "cut_score": logits,
                "randomesque": st.integers(1, 50),
            },
            optional={
                "estimator": st.sampled_from(["wle", "eap"]),
                "prior": st.fixed_dictionaries({"mean": logits}),
            },
        ),
        "field_test": st.fixed_dictionaries(
            {"size": st.integers(3, 9), "per_examinee": st.integers(0, 3), "difficulty": spreads},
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


@settings(max_examples=25)
@given(SCENARIOS)
def test_any_scenario_that_validates_runs_with_its_invariants_intact(simulate, sections):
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
    assert one(database, UNSOUND_ESTIMATES) == 0
    show_findings(database.findings)


STATEMENTS = st.fixed_dictionaries(
    {
        "population.groups": st.integers(1, 4).flatmap(
            lambda count: st.tuples(
                *(
                    st.fixed_dictionaries(
                        {
                            "name": st.just(str(g)),
                            "share": st.just(1 / count),
                            "mean": logits,
                            "sd": st.sampled_from([0.1, 1, 5]),
                        }
                    )
                    for g in range(count)
                )
            ).map(list)
        ),
        "field_test": st.fixed_dictionaries(
            {
                "model": st.just("ggum"),
                "per_examinee": st.integers(1, 6),
                "anchors": st.just(2),
                "categories": st.sampled_from([2, 3, 10]),
                "statements": some(alpha=st.sampled_from([[0, 0], [4, 4]]), delta=st.sampled_from([[0, 0], [-15, 15]])),
            }
        ).flatmap(
            lambda pool: st.sampled_from([pool | {"size": 6}, *(pool | {"seeding": name} for name in ANCHOR_DESIGNS)])
        ),
        "operations.examinees": st.integers(1, 60),
        "calibration": st.fixed_dictionaries(
            {
                "estimator": st.sampled_from(["mcmc", "mmap", "mml"]),
                "prior": st.sampled_from(["pooled", "beta"]),
                "chains": st.just(1),
                "draws": st.just(20),
            }
        ),
    }
)


@settings(max_examples=8)
@given(STATEMENTS)
def test_any_pool_of_statements_that_validates_gets_estimates_or_flags(simulate, changes):
    try:
        scenario = catsim.load(statements(), changes)
    except catsim.CatsimError:
        assume(False)
    database = simulate(scenario)
    assert (
        one(database, "SELECT count(*) FROM responses")
        == changes["operations.examinees"] * scenario.field_test.per_examinee
    )
    assert one(database, UNSOUND_ESTIMATES) == 0
    show_findings(database.findings)
