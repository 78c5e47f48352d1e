"""Mantel-Haenszel DIF, and the abilities on which it matches people.

`python tests/calibration/test_dif.py FILE` writes the counts, and `Rscript benchmarks/peers/mantel_haenszel.R FILE`
then prints reference/mantel-haenszel.csv, from stats::mantelhaen.test and coin::lbl_test.
"""

import sys
from pathlib import Path

import numpy as np
import pytest
from answers import abilities, answers, random_items, save, scores_on
from support import REFERENCE, read_csv

from calibration import GivenAbilities, Items, Responses, calibrate
from calibration.mantel_haenszel import compare, mantel_haenszel
from calibration.rest_abilities import rest_abilities


def counts(rng, items, people, shift):
    """Groups × items × strata × scores, for groups a logit apart. Items are harder by `shift` for the second."""
    theta, tables = np.linspace(-2, 2, 9), []
    for group in (0, 1):
        chances = items.probabilities(theta - group * shift[:, None]).swapaxes(1, 2)
        sizes = np.rint(people * np.exp(-((theta + group - 0.5) ** 2) / 2)).astype(int)
        tables.append([[rng.multinomial(n, p) for n, p in zip(sizes, own, strict=True)] for own in chances])
    return np.array(tables)


def for_r():
    items = Items.of(["rasch"] * 4 + ["pcm", "grm"] * 2, a=1.5, b=[-2, 0, 0.5, 1] * 2, steps=[[-1, 0.2, 1]])
    return counts(np.random.RandomState(1), items, 25, np.array([0, 0, 0.8, -1] * 2))  # its stream never changes


def test_against_r():
    delta, se, p = compare(*for_r())
    rows = read_csv(REFERENCE / "mantel-haenszel.csv")
    odds_ratio, log_se, expected = ([float(row[name]) for row in rows] for name in ("odds_ratio", "log_se", "p"))
    assert delta == pytest.approx(-2.35 * np.log(odds_ratio), rel=1e-6) and p == pytest.approx(expected, rel=1e-5)
    assert se[:4] / 2.35 == pytest.approx(log_se[:4], rel=1e-6)


@pytest.mark.parametrize("shift", [0, 0.7])
def test_the_se_for_partial_credit_is_the_spread_of_delta(shift):
    items = Items.of(["grm"] * 1500, a=1, steps=[[-1, 0.2, 1]])
    delta, se, _ = compare(*counts(np.random.default_rng(2), items, 30, np.full(1500, shift)))
    assert delta.mean() == pytest.approx(-2.35 * shift, abs=0.05) and se.mean() == pytest.approx(delta.std(), rel=0.05)


def test_a_rest_ability_is_the_posterior_mean_without_that_item():
    rng = np.random.default_rng(3)
    truth = random_items(rng, ["3pl", "gpcm"], 10)
    scores = scores_on(rng, truth, rng.normal(size=300)).astype(int)
    fit, nodes = calibrate(responses := Responses.wide(scores), truth), np.linspace(-6, 6, 121)
    logs = np.log(truth.probabilities(nodes)[np.arange(10), scores])
    mean, sd = (figure.value[0] for figure in fit.groups.values())
    posterior = np.exp(logs.sum(axis=1, keepdims=True) - logs - ((nodes - mean) / sd) ** 2 / 2)
    exact = (posterior @ nodes / posterior.sum(axis=2)).ravel()
    assert np.std(rest_abilities(responses, fit) - exact) < 0.02 < 0.1 < np.std(fit.abilities.mean.repeat(10) - exact)


@pytest.mark.parametrize("source", ["these items", "scored from these items", "another test"])
def test_groups_a_logit_apart_show_no_dif_after_a_short_test(source):
    rng, group, b = np.random.default_rng(4), np.arange(8000) % 2, np.linspace(-2, 2, 10)
    theta = rng.normal(0.5 - group)
    scores, persons = answers(rng, theta, b), None
    if source == "another test":
        persons = GivenAbilities(*abilities(rng, theta, items=10)[0])
    elif source == "scored from these items":
        nodes = np.linspace(-8, 8, 801)
        curve = Items.of("rasch", b=b).expected_scores(nodes).sum(axis=0)
        persons = GivenAbilities(np.interp(scores.sum(axis=1).clip(0.3, 9.7), curve, nodes))
    fit = calibrate(responses := Responses.wide(scores), Items.of(["rasch"] * 10), group=group, persons=persons)
    dif, _, cases = mantel_haenszel(responses, rest_abilities(responses, fit, group), group[None])
    assert abs(dif.size.mean()) < 0.12 and (dif.ets == "A").all() and (cases == 4000).all()
    by_rest_score = (scores.sum(axis=1, keepdims=True) - scores).ravel() / 2  # the control
    assert mantel_haenszel(responses, by_rest_score, group[None])[0].size.mean() < -0.5


if __name__ == "__main__":
    places = np.indices(for_r().shape).reshape(4, -1)
    save(
        Path(sys.argv[1]),
        **dict(zip(("group", "item", "stratum", "score"), places, strict=True)),
        people=for_r().ravel(),
    )
