import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax
from scipy.stats import norm

from calibration import DataError, Items, Responses, rasch
from calibration.connectivity import UnlinkedError
from calibration.fixed_person.checks import scored_from_these
from calibration.result import Abilities

B = np.linspace(-1.5, 2, 10)


def sparse(rng, theta, b=B, missing=0.3):
    matrix = (rng.random((len(theta), np.shape(b)[-1])) < expit(theta[:, None] - b)).astype(float)
    matrix[rng.random(matrix.shape) < missing] = np.nan
    return matrix


@pytest.mark.parametrize("banked", [0, 4])
def test_em_finds_the_maximum_that_a_general_optimiser_does(banked):
    rng, group, nodes = np.random.default_rng(1), np.arange(600) % 2, np.linspace(-9, 9, 91)
    matrix = sparse(rng, rng.normal(0.5 * group, 1 + 0.4 * group))

    def loss(point):
        b = np.append(B[:banked], point[:-4])
        mean = point[-4:-2] * [bool(banked), 1]
        sd = np.exp(point[-2:])
        joint = (matrix == 1) @ log_expit(nodes - b[:, None]) + (matrix == 0) @ log_expit(b[:, None] - nodes)
        return -logsumexp(joint + norm.logpdf(nodes, mean[:, None], sd[:, None])[group], axis=1).sum()

    best = minimize(loss, np.zeros(14 - banked)).x
    data, bank = Responses.wide(matrix), np.where(np.arange(10) < banked, B, np.nan)
    fit = rasch.fixed_item(data, bank, group) if banked else rasch.free(data, group)
    assert fit.converged
    assert np.concatenate([fit.b[banked:], fit.groups["mean"].value, np.log(fit.groups["sd"].value)]) == pytest.approx(
        best, abs=1e-3
    )


@pytest.mark.parametrize(
    "method", [rasch.fixed_item, rasch.common_item, None], ids=["fixed-item", "common-item", "free"]
)
def test_errors_are_as_large_as_their_ses_say_even_through_a_weak_link(method):
    rng, b, z = np.random.default_rng(2), np.append([-0.5, 0.5], B), []
    for _ in range(250):
        data = Responses.wide(sparse(rng, rng.normal(0, 1.3, 400), b))
        fit = method(data, np.append(b[:2], B * np.nan)) if method else rasch.free(data)
        z.append(((fit.b - b) / fit.se)[2:])
    assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.1)


def test_one_cycle_sets_new_items_against_posteriors_from_the_bank_alone():
    rng, nodes = np.random.default_rng(3), np.linspace(-7, 9, 161)
    matrix = sparse(rng, rng.normal(1, 1, 3000), np.append(B, [-1, 3]), 0)
    data, bank, anchors = Responses.wide(matrix), np.append(B, [np.nan] * 2), matrix[:, :10]
    many, single = (rasch.fixed_item(data, bank, one_cycle=flag) for flag in (False, True))
    prior = norm.logpdf(nodes, single.groups["mean"].value, single.groups["sd"].value)
    joint = anchors @ log_expit(nodes - B[:, None]) + (1 - anchors) @ log_expit(B[:, None] - nodes) + prior
    at_nodes = softmax(joint, axis=1).mean(axis=0)
    assert expit(nodes - single.b[-2:, None]) @ at_nodes == pytest.approx(matrix[:, -2:].mean(axis=0), abs=1e-4)
    assert many.b[-2:] == pytest.approx([-1, 3], abs=0.15) and np.abs(many.b - single.b).max() > 1e-3


def test_each_link_makes_its_own_feature_agree():
    rng = np.random.default_rng(4)
    data, bank = Responses.wide(sparse(rng, rng.normal(size=2000))), B + np.linspace(-1, 1, 10) ** 2 / 4
    mean, curve = (rasch.common_item(data, bank, link=link).b for link in ("mean", "stocking-lord"))
    theta = bank.mean() + np.linspace(-4, 4, 41)[:, None]
    best = minimize(lambda shift: ((expit(theta - mean - shift) - expit(theta - bank)).sum(axis=1) ** 2).sum(), 0).x
    assert mean.mean() == pytest.approx(bank.mean()) and abs(best) > 0.002
    assert curve == pytest.approx(mean + best, abs=1e-5)


@pytest.mark.parametrize("link", ["stocking-lord", "mean"])
def test_drifted_anchors_are_set_aside(link):
    rng, drift = np.random.default_rng(4), np.array([0.8, 0.7] + [0] * 8)
    data = Responses.wide(sparse(rng, rng.normal(1, 1, 6000), np.append(B + drift, 0.3)))
    fit = rasch.common_item(data, np.append(B, np.nan), link=link)
    assert np.flatnonzero(fit.drifted).tolist() == [0, 1]
    assert fit.displacement.size[:10] == pytest.approx(drift, abs=0.15)
    assert (fit.b[-1], fit.groups["mean"].value[0]) == pytest.approx((0.3, 1), abs=0.08)


def test_extreme_items_and_a_bank_far_from_zero():
    rng = np.random.default_rng(5)
    matrix = np.column_stack([sparse(rng, rng.normal(size=300)), np.ones(300), np.full(300, np.nan)])
    fit = rasch.fixed_item(Responses.wide(matrix), np.append(B + 20, [np.nan] * 2))
    assert fit.converged and fit.extreme[10] and 10 < fit.b[10] < 15 and np.isnan(fit.b[11])
    assert fit.groups["mean"].value[0] == pytest.approx(20, abs=0.2)


def test_a_free_calibration_converges_despite_extreme_items():
    rng = np.random.default_rng(5)
    matrix = np.column_stack([sparse(rng, rng.normal(size=300)), np.ones((300, 3))])
    fit = rasch.free(Responses.wide(matrix))
    assert fit.converged and fit.b[:10] == pytest.approx(rasch.free(Responses.wide(matrix[:, :10])).b, abs=0.02)


def test_data_without_a_link_are_refused():
    data = Responses.wide([[1, 0, np.nan, np.nan], [np.nan, np.nan, 1, 0], [0, 1, np.nan, np.nan]])
    for call in (lambda: rasch.free(data), lambda: rasch.fixed_item(data, [0, np.nan, np.nan, np.nan])):
        with pytest.raises(UnlinkedError):
            call()
    with pytest.raises(DataError, match="nothing links"):
        rasch.common_item(data, np.full(4, np.nan))


@pytest.mark.parametrize("method", ["exact", "noisy", "marginal"])
def test_sound_items_fit_and_show_no_dif_though_groups_differ(method):
    rng, group, b = np.random.default_rng(6), np.arange(3000) % 2, np.tile(B, 30)
    theta, se = rng.normal(group - 0.5, 0.8), np.full(3000, 0.5 * (method == "noisy"))
    data = Responses.wide(sparse(rng, theta, b, 0.95))
    fit = (
        rasch.free(data, group)
        if method == "marginal"
        else rasch.fixed_person(data, rng.normal(theta, se), se, group=group)
    )
    statistics = rasch.item_fit(data, fit.b, fit.abilities)
    dif = rasch.dif(data, fit.b, fit.abilities, group)
    assert np.mean([statistics.infit, statistics.outfit, statistics.slope], axis=1) == pytest.approx(1, abs=0.05)
    for z in (statistics.slope_z, dif.size / dif.se):
        assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.2)


def test_dif_and_a_flat_item_have_their_true_sizes():
    rng, group = np.random.default_rng(7), np.arange(20_000) % 2
    theta = rng.normal(-0.5 * group)
    matrix = sparse(rng, theta, np.outer(group, [0, 0.52, -0.9, 0]), 0)
    matrix[:, 3] = rng.random(20_000) < 0.5
    data, exact = Responses.wide(matrix), Abilities(theta, 0 * theta, own=False)
    b = rasch.fixed_person(data, theta, correction="none").b
    dif, statistics = rasch.dif(data, b, exact, group), rasch.item_fit(data, b, exact)
    assert dif.size[:3, 0] == pytest.approx([0, 0.52, -0.9], abs=0.08) and dif.ets[:3, 0].tolist() == ["A", "B", "C"]
    assert statistics.slope_z[3] < -20 and abs(statistics.slope_z[0]) < 3
    assert statistics.point_measure[0] == pytest.approx(np.corrcoef(theta, matrix[:, 0])[0, 1])


def test_abilities_scored_from_the_same_items_are_noticed():
    rng = np.random.default_rng(8)
    theta, b = rng.normal(size=2000), np.tile(B, 4)
    matrix = sparse(rng, theta, b, 0)
    new = Responses.wide(matrix[:, :10])
    for first, expected in (0, True), (10, False):
        scored = rasch.fixed_person(Responses.wide(matrix[:, first:]).transposed(), b[first:], correction="none")
        assert scored_from_these(new, Items.of("rasch", b=B), scored.b) is expected


def test_reversed_rasch_items_leave_the_others_their_spread():
    rng, b = np.random.default_rng(1), np.linspace(-2, 2, 40)
    scores = rng.random((4000, 40)) < 1 / (1 + np.exp(b - rng.normal(size=(4000, 1))))
    is_reversed = np.arange(40) % 10 == 5
    fit = rasch.free(Responses.wide(scores ^ is_reversed))
    assert np.polyfit(b[~is_reversed], fit.b[~is_reversed], 1)[0] == pytest.approx(1, abs=0.025)  # 0.93 if they count
