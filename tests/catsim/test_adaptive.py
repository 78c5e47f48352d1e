import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import chisquare, kstest
from support import small

from calibration.rasch import ability
from catsim.exam.pools import build_pools
from catsim.exam.sitting import Exam
from catsim.exam.streams import Purpose, Streams

ESTIMATORS = ["ml", "wle", "eap"]


def sit(examinees=200, **changes):
    scenario = small(**changes)
    pools = build_pools(scenario)
    return pools.bank, Exam(scenario, pools, Streams(scenario.seed)).sit_block(np.arange(1, examinees + 1))


def sittings(block):
    scored = block.scored
    for row, n in enumerate(scored.length):
        yield scored.item[row, :n], scored.score[row, :n], scored.provisional[row, :n].astype(float)


def ranks(bank, block):
    """By brute force: how many unused items of its strand were more informative than each item given."""
    for items, _, provisional in sittings(block):
        unused = np.ones(len(bank), bool)
        for item, theta in zip(items, provisional, strict=True):
            assert unused[item]
            distance = abs(bank.true_b - theta)
            yield (unused & (bank.strand == bank.strand[item]) & (distance < distance[item] - 1e-5)).sum()
            unused[item] = False


def test_pools_have_the_papers_moments():
    bank, new = build_pools(small())
    assert (bank.true_b.mean(), bank.true_b.std()) == pytest.approx((-0.266, 1.76), abs=0.002)
    assert (new.true_b.mean(), new.true_b.std()) == pytest.approx((-0.340, 1.817), abs=0.002)
    assert -4.418 < bank.true_b.min() < bank.true_b.max() < 3.301


def test_randomesque_draws_evenly_from_its_top_k_only():
    counts = np.bincount(list(ranks(*sit(60))))
    assert len(counts) == 5
    assert chisquare(counts).pvalue > 0.001


@given(st.integers(1, 5), st.integers(1, 8), st.integers(0, 10), st.integers(1, 20), st.floats(0, 3))
def test_selection_holds_in_banks_that_are_nearly_used_up(strands, each, spare, k, sd):
    size = strands * each
    bank, block = sit(
        8,
        bank={"size": size + spare, "strands": strands, "difficulty": {"sd": sd}},
        test={"min_items": size, "max_items": size, "randomesque": k},
    )
    assert max(ranks(bank, block)) < k


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_wrong_answer_never_raises_the_estimate_in_a_hard_bank(estimator):
    hard = {"mean": 3, "sd": 0.5, "min": 2, "max": 4}
    _, block = sit(bank__difficulty=hard, population__mean=1.5, test__estimator=estimator)
    for _, scores, provisional in sittings(block):
        assert (np.diff(provisional) * (2 * scores[:-1] - 1) >= 0).all()


def test_selection_follows_the_ml_estimate():
    bank, block = sit(20)
    for items, scores, provisional in sittings(block):
        for n in range(20, len(items), 7):
            assert provisional[n] == pytest.approx(ability(bank.true_b[items[:n]], scores[:n]).theta, abs=1e-3)


def test_shares_of_90_5_5_are_met():
    bank, block = sit(bank__strands=3, test__strand_shares=[0.9, 0.05, 0.05])
    for items, _, _ in sittings(block):
        assert np.bincount(bank.strand[items]) == pytest.approx(len(items) * np.array([0.9, 0.05, 0.05]), abs=1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("mean", [-15, 15])
def test_all_right_and_all_wrong_end_finite(estimator, mean):
    _, block = sit(20, population__mean=mean, test__estimator=estimator)
    assert any(scores.min() == scores.max() for _, scores, _ in sittings(block))
    assert np.isfinite([block.scored.theta, block.scored.se]).all()
    assert (block.scored.theta * np.sign(mean) > 2).all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("target_se", [None, 0.2])
def test_the_test_stops_as_soon_as_its_rule_is_met(estimator, target_se):
    bank, block = sit(60, test__estimator=estimator, test__target_se=target_se)

    def margin(theta, se):
        return target_se - se if target_se else abs(theta + 0.55) - 1.959964 * se

    for row, (items, scores, _) in enumerate(sittings(block)):
        final = ability(bank.true_b[items], scores, estimator)
        assert final == pytest.approx((block.scored.theta[row], block.scored.se[row]), abs=1e-6)
        assert len(items) == 250 or (len(items) >= 60 and margin(*final) > 0)
        for n in range(len(items) - 1, 59, -15):
            assert margin(*ability(bank.true_b[items[:n]], scores[:n], estimator)) < 1e-4


def test_answers_follow_the_rasch_model():
    bank, block = sit(1000, test__randomesque=150, test__max_items=60)
    p = expit(block.people.true_theta[:, None] - bank.true_b[block.scored.item])
    for band in (p < 0.3, p > 0.7):
        assert abs((block.scored.score - p)[band].sum()) < 3.5 * (p * (1 - p))[band].sum() ** 0.5


def test_slots_are_spread_evenly_over_the_shortest_test():
    _, block = sit(2000)
    counts = np.bincount(block.slots.ravel())
    assert len(counts) == 75 and (np.diff(block.slots) > 0).all()
    assert chisquare(counts).pvalue > 0.001


def test_streams_are_uniform_and_unrelated():
    ids = np.arange(20_000)
    draws = [Streams(*seed).uniforms(use, ids) for seed in [(1, 0), (1, 1), (2, 0)] for use in Purpose]
    draws.append(np.roll(draws[0], 1))
    assert min(kstest(row, "uniform").pvalue for row in draws) > 1e-4
    assert abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 4.5 / 20_000**0.5
