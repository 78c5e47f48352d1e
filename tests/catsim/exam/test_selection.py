"""Selection by information, against brute force and against the Rasch selector."""

import numpy as np
import pytest
from scipy.stats import chisquare
from support import small

from calibration import Items
from calibration.scoring.abilities import ability
from catsim.exam.behaviour import full_effort
from catsim.exam.pools import build_pools
from catsim.exam.population import draw_people
from catsim.exam.respondents import ModelRespondent
from catsim.exam.scored_tests import ScoredTests
from catsim.exam.streams import Streams

MIXED = {"3pl": 0.5, "2pl": 0.1, "rasch": 0.1, "pcm": 0.1, "gpcm": 0.1, "grm": 0.1}


def sit(examinees, banked=lambda items: items, **changes):
    scenario = small(field_test={"per_examinee": 0}, **changes)
    pools, streams = build_pools(scenario), Streams(1)
    items, people = banked(pools.truth.items), draw_people(scenario, streams, np.arange(examinees))
    test = ScoredTests(scenario, pools, streams, items, items.known)
    return pools, people, test.sit(ModelRespondent.of(pools.truth, 1), people, full_effort(examinees).scored)


@pytest.mark.parametrize(
    ("bank", "population", "estimator"),
    [
        ({"size": 900, "strands": 3}, {}, "eap"),
        ({"size": 24, "strands": 2}, {}, "wle"),
        ({"size": 200, "difficulty": {"mean": 3, "sd": 3}, "discrimination": {"mean": 3, "sd": 1}}, {"mean": 1}, "ml"),
    ],
)
def test_each_item_is_among_the_most_informative_at_the_estimate(bank, population, estimator):
    test = {"min_items": 21, "max_items": 21, "randomesque": 4, "estimator": estimator, "prior": {"sd": 1.5}}
    pools, _, scored = sit(40, bank=bank | {"model": MIXED}, population=population, test=test)
    items, ranks = pools.truth.items, []
    for given, provisional in zip(scored.item, scored.provisional, strict=True):
        assert len(set(given)) == 21
        information = items.curves(provisional).information
        for n, item in enumerate(given):
            rivals = (pools.strand == pools.strand[item]) & ~np.isin(np.arange(items.size), given[:n])
            ranks.append((information[rivals, n] > information[item, n] * (1 + 1e-5)).sum())
    assert max(ranks) == 3 and (bank["size"] < 100 or chisquare(np.bincount(ranks)).pvalue > 0.001)
    for row in range(10):
        so_far, whole = (
            ability(items.take(scored.item[row, :n]), scored.score[row, :n], estimator, (0, 1.5)) for n in (15, 21)
        )
        assert scored.provisional[row, 15] == pytest.approx(so_far.theta, abs=2e-3)
        assert (scored.theta[row], scored.se[row]) == pytest.approx(whole, abs=1e-5)


def test_the_rasch_selector_agrees_with_the_general_one():
    changes = {"test__estimator": "map", "test__prior": {"mean": 0.1}}
    _, _, fast = sit(100, **changes)
    _, _, general = sit(100, lambda items: Items.of("2pl", a=1, b=items.b), **changes)
    given = np.arange(250) < fast.length[:, None]
    assert (fast.length == general.length).all() and (fast.item[given] == general.item[given]).all()


def test_equal_items_are_used_equally():
    bank = {"size": 20, "model": "2pl", "difficulty": {"sd": 0}, "discrimination": {"sd": 0}}
    _, _, scored = sit(2000, bank=bank, test={"min_items": 3, "max_items": 3})
    assert chisquare(np.bincount(scored.item.ravel(), minlength=20)).pvalue > 0.001


@pytest.mark.parametrize("estimator", ["eap", "map", "ml", "wle"])
@pytest.mark.parametrize("side", [-1, 1])
def test_people_far_from_the_start_are_measured_well_and_honestly(side, estimator):
    bank = {"size": 2000, "model": "3pl", "difficulty": {"sd": 4}}
    test = {"min_items": 40, "max_items": 40, "estimator": estimator}
    _, people, scored = sit(1000, bank=bank, population={"mean": 5 * side, "sd": 1.5}, test=test)
    for centre, sd in (scored.theta, scored.se), (scored.likelihood_centre, scored.likelihood_sd):
        error = centre - people.true_theta
        assert np.median(abs(error)) < 0.25 and np.mean(abs(error) < 1.96 * sd) == pytest.approx(0.95, abs=0.025)


def test_an_answer_depends_on_the_item_and_not_on_when_it_came():
    answers = []
    for randomesque in (1, 8):
        _, _, scored = sit(50, bank={"size": 30}, test={"min_items": 30, "max_items": 30, "randomesque": randomesque})
        answers.append((scored.item, np.take_along_axis(scored.score, np.argsort(scored.item), 1)))
    assert (answers[0][0] != answers[1][0]).any() and (answers[0][1] == answers[1][1]).all()
