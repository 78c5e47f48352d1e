"""Every scenario key changes some result. A new key needs an entry here.

All the scenarios are conditions of one study, which is far quicker than a run for each.
"""

import numpy as np
import pytest
from support import SEED150

import catsim
from catsim.scenario.loading import _keys

TINY = {
    "population": {},
    "bank": {"size": 60, "strands": 2, "difficulty": {"min": -4, "max": 4}},
    "test": {"min_items": 6, "max_items": 12, "cut_score": 0, "confidence": 0.7},
    "field_test": {"size": 8, "per_examinee": 4, "difficulty": {"min": -3, "max": 3}},
    "operations": {"examinees": 150},
    "calibration": {},
}
GROUPS = {"population.groups": [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "mean": 1}]}
GGUM = {"field_test.model": "ggum", "field_test.difficulty": None, "calibration.estimator": "mmap"}
GGUM |= {"field_test.categories": 2, "operations.examinees": 60}
ROLLING = {"operations.examinees": None, "operations.end": "2027-06-30", "operations.arrivals_per_day": 2}
ROLLING |= {"rolling.live": 5, "rolling.written_per_month": 1, "calibration.valid_cases": 10}
POEMS = {"where": "genre = 'poem'", "min": 3, "max": 4}

# The changes that make each setting for which a key matters.
BASES = {
    "plain": {},
    "real bank": {"bank.file": "items.csv"},
    "own slopes": {"field_test.model": "2pl", "field_test.discrimination.mean": 0.8},
    "screened strictly": {"screens.min_slope_z": 0},
    "screened slopes": {"field_test.model": "2pl", "screens.min_slope_z": -3},
    "groups": GROUPS,
    "graded": GROUPS | {"bank.attributes": {"grade": [1, 2]}, "population.groups.1.items": "grade = 1"},
    "passages": {"bank.set_size": 3, "bank.set_attributes": {"genre": ["poem", "story"]}, "test.constraints": [POEMS]},
    "slopes": {"bank.model": {"3pl": 0.5, "gpcm": 0.5}},
    "target": {"calibration.target_se": 0.5},
    "precision": {"calibration.target_se": 0.5, "field_test.seeding": "precision"},
    "weighted": {"field_test.seeding": "weighted", "field_test.reweight_every_days": 7, "calibration.valid_cases": 60},
    "fixed-item": {"calibration.method": "fixed-item"},
    "common-item": {"calibration.method": "common-item"},
    "tiring": {"behaviour.fatigue": 5},
    "ggum": GGUM,
    "ggum groups": GGUM | GROUPS,
    "forms": GGUM | GROUPS | {"field_test.seeding": "standard", "field_test.size": None, "field_test.anchors": 2},
    "beta": GGUM | {"calibration.prior": "beta"},
    "mcmc": GGUM | {"calibration.estimator": "mcmc", "calibration.chains": 1, "calibration.draws": 20},
    "rolling": ROLLING,
    "repeaters": {"repeaters.wait_days": 1, "operations.arrivals_per_day": 10},
    "guessers": {"behaviour.rapid_guessers": 0.5},
    "rapid": {"behaviour.rapid_guessers": 0.5, "validity.min_seconds": 5},
    "timed": {"behaviour.time_limit_minutes": 12},
    "screens": GROUPS | {"screens.min_slope_z": -3, "flaws.dif": 0.5, "flaws.dif_size": 3},
}

# For each base, a new value by key. A dictionary gives changes that have to be made together.
CHANGES = {
    "plain": {
        "seed": 2,
        "population.mean": 1,
        "population.sd": 0.5,
        "population.file": "abilities.csv",
        "bank.size": 40,
        "bank.strands": 3,
        "bank.difficulty.mean": 1,
        "bank.difficulty.sd": 2,
        "bank.difficulty.min": -2,
        "bank.difficulty.max": 2,
        "bank.file": "items.csv",
        "test.min_items": 8,
        "test.max_items": 10,
        "test.cut_score": 1,
        "test.confidence": 0.9,
        "test.target_se": 0.7,
        "test.randomesque": 3,
        "test.strand_shares": [0.8, 0.2],
        "test.estimator": "wle",
        "test.prior.mean": 1,
        "test.prior.sd": 2,
        "test.max_exposure": 0.3,
        "field_test.set_size": 2,
        "field_test.model": GGUM,
        "field_test.size": 6,
        "field_test.per_examinee": 3,
        "field_test.seeding": "balanced",
        "field_test.difficulty.mean": 1,
        "field_test.difficulty.sd": 0.5,
        "field_test.difficulty.min": -2,
        "field_test.difficulty.max": 2,
        "field_test.file": "items.csv",
        "operations.start": "2028-01-01",
        "operations.arrivals_per_day": 50,
        "operations.weekdays": [0, 1, 1, 1, 1, 1, 1],
        "operations.months": [0] + [1] * 11,
        "operations.hours": [9, 12],
        "operations.seats": 1,
        "operations.seconds_per_item": 30,
        "operations.examinees": 100,
        "operations.end": "2027-01-04",
        "operations.windows": [["2027-01-04", "2027-01-04"], ["2027-02-01", "2027-02-05"]],
        "calibration.method": "fixed-item",
        "calibration.correction": "none",
        "calibration.valid_cases": 20,
        "calibration.target_se": 0.5,
        "behaviour.rapid_guessers": 0.5,
        "behaviour.time_limit_minutes": 10,
        "behaviour.fatigue": 5,
        "flaws.miskeyed": 0.3,
        "flaws.flat": 0.3,
        "flaws.guessable": 0.3,
    },
    "real bank": {"population.responses": "answers.csv"},
    "slopes": {
        "bank.model": "2pl",
        "bank.discrimination.mean": 2,
        "bank.discrimination.sd": 0.1,
        "bank.guessing.mean": 0.3,
        "bank.guessing.sd": 0.1,
        "bank.categories": 3,
        "bank.metric": "normal",
        "field_test.discrimination.mean": 2,
        "field_test.discrimination.sd": 0.1,
        "field_test.guessing.mean": 0.3,
        "field_test.guessing.sd": 0.1,
        "calibration.model": "2pl",
        "calibration.prior": "none",
    },
    "screened strictly": {"screens.min_slope": 0},
    "screened slopes": {"screens.min_discrimination": 3},
    "own slopes": {"field_test.metric": "normal"},
    "groups": {
        "population.groups.share": {"population.groups.1.share": 0.8, "population.groups.2.share": 0.2},
        "population.groups.mean": {"population.groups.2.mean": -1},
        "population.groups.sd": {"population.groups.2.sd": 0.3},
        "population.groups.file": {"population.groups.2.file": "abilities.csv"},
        "calibration.multi_group": False,
        "validity.groups": ["a"],
        "flaws.dif": 0.5,
    },
    "graded": {
        "bank.attributes": {"bank.attributes": {"grade": [1, 2, 3]}},
        "population.groups.items": {"population.groups.2.items": "grade = 2"},
        "population.groups.start.mean": {"population.groups.2.start.mean": 1},
        "population.groups.start.sd": {"population.groups.2.start.sd": 3},
    },
    "passages": {
        "bank.set_size": 2,
        "bank.set_attributes": {"bank.set_attributes": {"genre": ["story", "poem"]}},
        "test.constraints": [POEMS | {"min": 6, "max": 6}],
    },
    "target": {"field_test.seeding": "precision", "calibration.max_cases": 10},
    "precision": {"field_test.random_share": 0.9},
    "weighted": {"field_test.weights": "weights.csv", "field_test.reweight_every_days": 1},
    "fixed-item": {"calibration.one_cycle": True},
    "common-item": {"calibration.link": "mean"},
    "tiring": {"field_test.positions": [7, 10]},
    "ggum": {
        "population.trait.mean": 1,
        "population.trait.sd": 2,
        "field_test.categories": 3,
        "field_test.statements.alpha": [1, 3],
        "field_test.statements.delta": [-1, 1],
        "field_test.statements.tau": [-2, -1],
        "calibration.estimator": "mml",
        "calibration.prior": "beta",
    },
    "ggum groups": {
        "population.groups.name": {"population.groups.2.name": "c"},
        "population.groups.trait.mean": {"population.groups.2.trait.mean": -1},
        "population.groups.trait.sd": {"population.groups.2.trait.mean": 1, "population.groups.2.trait.sd": 2},
    },
    "forms": {"field_test.anchors": 3},
    "beta": {
        "calibration.beta.alpha": [2, 5, 0.25, 4],
        "calibration.beta.delta": [4, 4, -4, 4],
        "calibration.beta.tau": [4, 4, -4, 4],
    },
    "mcmc": {"calibration.chains": 2, "calibration.draws": 30},
    "rolling": {
        "population.growth_per_year": 1,
        "rolling.live": 4,
        "rolling.written_per_month": 2,
        "rolling.publish_every_months": 3,
        "rolling.turnaround_days": 10,
        "rolling.promote": True,
    },
    "repeaters": {
        "repeaters.share": 0.5,
        "repeaters.wait_days": 5,
        "repeaters.max_attempts": 2,
        "repeaters.gain": 0.5,
        "validity.first_attempts_only": True,
    },
    "guessers": {"behaviour.rapid_rate": 0.8, "validity.min_seconds": 5},
    "rapid": {"validity.max_rapid_share": 0.1},
    "timed": {"validity.finishers_only": True},
    "screens": {
        "flaws.dif_size": 1,
        "screens.min_slope_z": 0,
        "screens.max_mean_square": 1,
        "screens.min_point_measure": 0.9,
        "screens.difficulty": [-0.1, 0.1],
        "screens.dif_class": "none",
    },
}
ENTRIES = [(base, key) for base, changes in CHANGES.items() for key in changes]
OF_THE_STUDY = {
    "field_test.attributes",
    "field_test.set_attributes",
    "scale.origin",  # which a study cannot vary; see test_school.py
    "scale.unit",
    "study.replications",
    "study.redraw_items",
    "study.vary",
}

# What was found, without the columns that only repeat a setting.
RESULTS = {
    "replications": "* EXCLUDE (condition_id)",
    "calibrations": "triggered_at, examinees",
    "estimates": "estimate, se, valid_cases",
    "group_estimates": "group_name, estimate",
    "item_fit": "rejected, failed_fit, failed_dif",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """By level: a base's name, or that and a key."""
    folder = tmp_path_factory.mktemp("keys")
    (folder / "abilities.csv").write_text("id,theta\n1,-1\n2,0.5\n3,2\n")
    (folder / "items.csv").write_text("item,b\n" + "".join(f"k{k},{k / 10 - 1}\n" for k in range(20)))
    (folder / "weights.csv").write_text("item,weight\n" + "".join(f"FT{k},{k}\n" for k in range(1, 9)))
    np.savetxt(
        folder / "answers.csv", np.random.default_rng(1).logistic(size=(150, 20)) > np.arange(20) / 10 - 1, "%d", ","
    )
    levels = BASES | {"control": {"calibration.link": "mean"}}
    for base, key in ENTRIES:
        value = CHANGES[base][key]
        changes = value if isinstance(value, dict) else {key: value}
        levels[f"{base}: {key}"] = BASES[base] | changes
    for level, changes in levels.items():
        levels[level] = changes | {
            key: str(folder / file) for key, file in changes.items() if str(file).endswith(".csv")
        }
    scenario = catsim.load(SEED150, TINY | {"study": {"replications": 1, "vary": {"level": levels}}})
    database = catsim.study(scenario, folder / "study.duckdb", workers=1)
    assert set(database.sql("FROM replications")["error"]) == {None}
    found = {level: [] for level in levels}
    for table, shown in RESULTS.items():
        for number, *row in database.sql(f"SELECT condition_id, {shown} FROM {table} ORDER BY ALL").rows:
            found[list(levels)[number - 1]].append(row)
    return found


def test_every_key_has_an_entry():
    keys = {".".join(key) for key in _keys(catsim.Scenario)}
    settings = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    assert settings == {key for _, key in ENTRIES} | OF_THE_STUDY


@pytest.mark.parametrize(("base", "key"), ENTRIES)
def test_a_key_changes_a_result(results, base, key):
    assert results[f"{base}: {key}"] != results[base]


def test_a_key_that_does_not_apply_changes_none(results):
    assert results["control"] == results["plain"]


def test_a_study_replicates_and_redraws_its_items(tmp_path):
    scenario = catsim.load(SEED150, TINY | {"study": {"replications": 3, "redraw_items": True}})
    database = catsim.study(scenario, tmp_path / "a.duckdb", workers=1)
    assert len(set(database.sql("FROM estimates WHERE item_id = 61")["true_value"])) == 3
