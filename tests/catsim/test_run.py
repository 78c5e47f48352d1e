import numpy as np
import pytest
from support import columns, one, seed150, small

from calibration import Responses
from calibration.rasch import ability, fixed_person
from catsim.programme import arrivals

TABLES = ["run", "items", "true_parameters", "examinees", "responses", "calibrations", "estimates", "events"]


def test_seed150_has_the_papers_length_and_precision(paper_run):
    assert one(paper_run, "SELECT avg(test_length) FROM examinees") == pytest.approx(107, abs=4)
    assert one(paper_run, "SELECT rmse FROM recovery WHERE threshold = 250") == pytest.approx(0.19, abs=0.03)
    assert paper_run.complete


def test_every_sitting_is_whole(paper_run):
    whole = """SELECT bool_and(seeded = 15 AND given = different AND given = test_length + 15 AND last = given)
        FROM examinees FULL JOIN (
            SELECT examinee_id, count(*) FILTER (is_field_test) AS seeded, count(*) AS given,
                count(DISTINCT item_id) AS different, max(position) AS last
            FROM responses GROUP BY ALL) USING (examinee_id)"""
    assert one(paper_run, whole)
    roles = "SELECT bool_and(is_field_test = (role = 'field_test')) FROM responses JOIN items USING (item_id)"
    assert one(paper_run, roles)


def test_abilities_follow_from_the_stored_responses(paper_run):
    rows = paper_run.sql(
        """SELECT theta, se, passed, list(true_b), list(score) FROM examinees
        JOIN responses USING (examinee_id) JOIN items USING (item_id)
        WHERE NOT is_field_test AND examinee_id % 10 = 0 GROUP BY examinee_id, theta, se, passed"""
    ).rows
    assert len(rows) > 1000
    for theta, se, passed, b, scores in rows:
        assert ability(b, scores) == pytest.approx((theta, se), abs=1e-6)
        assert passed == (theta >= -0.55)


def test_a_threshold_fires_exactly_when_the_last_item_reaches_it(paper_run):
    fired = paper_run.sql("SELECT threshold, triggered_at, examinees FROM calibrations").rows
    assert [row[0] for row in fired] == [30, 60, 120, 250, 500, 1000]
    for threshold, time, examinees in fired:
        reached = f"""SELECT max(finished_at) FROM (
            SELECT finished_at FROM responses JOIN examinees USING (examinee_id) WHERE is_field_test
            QUALIFY row_number() OVER (PARTITION BY item_id ORDER BY finished_at) = {threshold})"""
        assert one(paper_run, reached) == time
        assert one(paper_run, f"SELECT count(*) FROM examinees WHERE finished_at <= '{time}'") == examinees
    assert one(paper_run, "SELECT count(*) FROM examinees") == fired[-1][2]


@pytest.mark.parametrize("correction", ["full", "none", "stbias"])
def test_what_sql_shows_is_what_was_calibrated(simulate, correction):
    database = simulate(small(calibration__correction=correction))
    person, item, score = columns(
        database, "SELECT examinee_id - 1, item_id - 1603, score FROM responses WHERE is_field_test"
    )
    theta, se = columns(database, "SELECT theta, se FROM examinees ORDER BY examinee_id")
    fit = fixed_person(Responses.long(person, item, score), theta, se, correction)
    b, error, extreme = columns(database, "SELECT estimate, se, flag IS NOT NULL FROM estimates ORDER BY item_id")
    assert np.allclose([b, error, extreme], [fit.b, fit.se, fit.extreme])


@pytest.mark.parametrize("estimator", ["ml", "wle", "eap"])
def test_the_default_correction_is_unbiased_after_a_short_test(simulate, estimator):
    test = {"min_items": 20, "max_items": 20, "estimator": estimator}
    database = simulate(small(40_000, test=test, population__mean=0.7))
    outward = "SELECT avg((estimate - true_value) * sign(true_value - 0.7)), avg(estimate - true_value) FROM estimates"
    assert one(database, outward) == pytest.approx((0, 0), abs=0.02)


@pytest.mark.parametrize("estimator", ["ml", "wle"])
def test_ten_items_in_a_wide_population_do_not_shrink_the_scale(simulate, estimator):
    test = {"min_items": 10, "max_items": 10, "estimator": estimator}
    database = simulate(small(20_000, test=test, population__sd=1.5, field_test__per_examinee=30))
    assert one(database, "SELECT regr_slope(estimate, true_value) FROM estimates") == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("seeding", ["random", "balanced"])
def test_the_same_seed_gives_the_same_tables_at_any_block_size(simulate, monkeypatch, seeding):
    scenario = seed150(calibration__valid_cases=[5, 15], operations__seats=10, field_test__seeding=seeding)
    first = simulate(scenario)
    monkeypatch.setattr(arrivals, "BLOCK_SIZE", 7)
    second = simulate(scenario)
    for table in TABLES:
        assert first.sql(f"FROM {table}") == second.sql(f"FROM {table}")


def test_seeding_never_alters_the_scored_test_but_the_seed_does(simulate):
    scored = "SELECT examinee_id, item_id, position, score FROM responses WHERE NOT is_field_test ORDER BY 1, 3"
    plain = simulate(small(50)).sql(scored)
    assert simulate(small(50, field_test__seeding="balanced")).sql(scored) == plain
    assert simulate(small(50, seed=1)).sql(scored) != plain


def test_a_headcount_ends_with_one_calibration_of_everybody(simulate):
    query = "SELECT threshold, examinees FROM calibrations"
    balanced = {"field_test__seeding": "balanced", "operations__seats": 1}
    assert simulate(small(35, **balanced, calibration__valid_cases=[2, 9])).sql(query).rows == [(2, 20), (None, 35)]
    assert simulate(small(20, **balanced, calibration__valid_cases=[2])).sql(query).rows == [(2, 20)]


def test_one_examinee_runs(simulate):
    database = simulate(small(1))
    assert one(database, "SELECT count(estimate), count(*) FILTER (flag = 'no cases') FROM estimates") == (15, 135)


def test_one_item_runs(simulate):
    tiny = seed150(
        bank={"size": 1},
        test={"min_items": 1, "max_items": 1},
        field_test={"size": 1, "per_examinee": 1},
        calibration__valid_cases=10,
    )
    database = simulate(tiny)
    assert one(database, "SELECT count(*) FROM responses") == 20
    assert np.isfinite(one(database, "SELECT estimate, se FROM estimates")).all()


def test_views_agree_with_the_tables(paper_run):
    examinees = one(paper_run, "SELECT count(*) FROM examinees")
    last_day = "SELECT examinees, min_valid_cases, mean_valid_cases FROM progress ORDER BY day DESC LIMIT 1"
    assert one(paper_run, last_day) == pytest.approx((examinees, 1000, examinees / 10))
    assert one(paper_run, "SELECT min(valid_cases), sum(responses) FROM valid_cases") == (1000, 15 * examinees)
    assert one(paper_run, "SELECT sum(rate) FROM exposure WHERE role = 'field_test'") == pytest.approx(15)
    true, passed = columns(paper_run, "SELECT true_theta, passed FROM examinees")
    rates = one(paper_run, "SELECT accuracy, false_pass_rate FROM decision_accuracy")
    assert rates == pytest.approx((np.mean(passed == (true >= -0.55)), np.mean(passed & (true < -0.55))))
