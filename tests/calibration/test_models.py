"""Every model and method against the truth, on ordinary data and on data that break the assumptions."""

import numpy as np
import pytest
from answers import random_items, scores_on
from scipy.optimize import minimize

from calibration import DataError, GivenAbilities, Items, Responses, Settings, calibrate
from calibration.coordinates import Coordinates
from calibration.drift import NoMajorityError
from calibration.linking import link
from calibration.marginal import standard_errors
from calibration.marginal.priors import PriorLearner

MIXED = ["3pl", "gpcm", "2pl", "grm"]
SLOPES = ["2pl", "3pl", "gpcm", "grm"]


def z_scores(fit, truth):
    true = truth.by_name() | {"b": truth.b}
    z = np.concatenate([(estimate.value - true[name]) / estimate.se for name, estimate in fit.estimates.items()])
    return z[np.isfinite(z)]


def after(items, banked):
    return items.unknown(np.arange(items.size) >= banked)


@pytest.mark.parametrize("model", [*SLOPES, "pcm", MIXED], ids=str)
@pytest.mark.parametrize("method", ["free", "fixed-item", "common-item", "fixed-person"])
def test_errors_are_as_large_as_their_ses_say(model, method):
    rng, z = np.random.default_rng(1), []
    settings = Settings(method)
    for _ in range(6):
        truth = random_items(rng, model, 32)
        theta = rng.normal(size=700) if method == "free" else rng.normal(0.4, 1.2, 700)
        fit = calibrate(
            Responses.wide(scores_on(rng, truth, theta, 0.1)), after(truth, 22 * (method != "free")), settings
        )
        assert fit.converged and fit.flags["misfit"].sum() <= 1
        z.append(z_scores(fit, truth))
    assert 0.8 < np.sqrt(np.mean(np.concatenate(z) ** 2)) < 1.2


@pytest.mark.parametrize("model", SLOPES)
def test_fixed_person_allows_for_the_error_that_flattens_slopes(model):
    rng = np.random.default_rng(2)
    truth, theta = random_items(rng, model, 10), rng.normal(0.5, 1.1, 6000)
    data = Responses.wide(scores_on(rng, truth, theta))
    persons = GivenAbilities(rng.normal(theta, 0.5), np.full(6000, 0.5))
    full, plain = (calibrate(data, truth.unknown(), Settings(correction=c), persons=persons) for c in ("full", "none"))
    assert np.mean(full.items.a / truth.a) == pytest.approx(1, abs=0.04) and np.mean(plain.items.a / truth.a) < 0.8
    with pytest.raises(DataError, match="no SEs"):
        calibrate(data, truth.unknown(), persons=GivenAbilities(persons.theta))


def test_recalibrated_anchors_learn_a_prior_of_their_own():
    items, is_anchor = Items.of("2pl", a=np.repeat([2.0, 0.8], 200), b=0), np.arange(400) < 200
    x, certain = Coordinates(items).of(items), np.zeros((400, 3, 3))
    slopes = np.exp(PriorLearner(items, 0.0, None, is_anchor).prior(x, certain).centre[:, 0])
    assert slopes == pytest.approx(items.a, rel=0.02)


def test_exact_abilities_give_the_maximum_of_a_general_optimiser():
    rng = np.random.default_rng(3)
    truth, theta = random_items(rng, "grm", 1), rng.normal(size=800)
    scores, settings = scores_on(rng, truth, theta), Settings(correction="none", prior="none")

    def loss(values):
        return -np.log(
            truth._replace(values=values[None]).probabilities(theta)[0, scores[:, 0].astype(int), range(800)]
        ).sum()

    fit = calibrate(Responses.wide(scores), truth.unknown(), settings, persons=GivenAbilities(theta))
    assert fit.items.values[0] == pytest.approx(minimize(loss, truth.values[0]).x, abs=2e-3)


@pytest.mark.parametrize("method", ["fixed-item", "common-item"])
@pytest.mark.parametrize("model", ["2pl", "gpcm", MIXED], ids=str)
def test_unequal_forms_and_drifted_anchors(model, method):
    rng, form = np.random.default_rng(4), np.arange(4000) % 2
    truth = random_items(rng, model, 32)
    scores = scores_on(rng, truth, rng.normal(1.4 * form - 0.7, 0.9))
    scores[:, 16:][np.repeat([0, 1], 8) != form[:, None]] = np.nan
    drifted = np.isin(np.arange(32), [1, 6, 8, 15])
    bank = after(truth.with_values(drifted, truth.take(drifted).rescaled(1, -0.7)), 16)
    fit = calibrate(Responses.wide(scores), bank, Settings(method))
    assert fit.drifted.tolist() == drifted.tolist() and fit.populations.by_background == 2
    assert abs(np.mean((fit.b - truth.b)[16:])) < 0.05
    half = np.arange(32) % 2 == 0
    with pytest.raises(NoMajorityError):
        calibrate(Responses.wide(scores), after(truth.with_values(half, truth.take(half).rescaled(1, 1.2)), 16))


def test_groups_have_their_means_and_dif_its_size():
    rng, group = np.random.default_rng(5), np.arange(8000) % 2
    truth, theta = random_items(rng, MIXED, 24), rng.normal(-0.8 * group, 1 + 0.3 * group)
    scores = scores_on(rng, truth, theta)
    scores[:, 1] = scores_on(rng, truth, theta - 0.8 * group)[:, 1]
    fit = calibrate(Responses.wide(scores), truth.unknown(), group=group)
    assert fit.groups["mean"].value == pytest.approx([0, -0.8], abs=0.12)
    assert fit.groups["sd"].value == pytest.approx([1, 1.3], abs=0.08)
    assert np.flatnonzero(fit.flags["DIF"]).tolist() == [1] and fit.dif.size[1, 0] == pytest.approx(0.8, abs=0.15)


@pytest.mark.parametrize("prior", ["pooled", "none"])
@pytest.mark.parametrize("model", [*SLOPES, "pcm"])
def test_odd_items_get_a_finite_estimate_and_a_flag(model, prior):
    rng = np.random.default_rng(6)
    truth = random_items(rng, model, 20)
    scores, top = scores_on(rng, truth, rng.normal(size=400)), truth.categories[0] - 1
    scores[:, 15], scores[:, 16], scores[20:, 17], scores[:, 19] = top - scores[:, 15], top, np.nan, np.nan
    scores[:, 18] = np.where(scores[:, 18] == 1, 0, scores[:, 18])
    for items in truth.unknown(), after(truth, 12):
        fit = calibrate(Responses.wide(scores), items, Settings(prior=prior))
        assert fit.items.known[:19].all() and np.isfinite(fit.se[12:19]).all() and np.isnan(fit.b[19])
        expected = [
            "negative correlation",
            "extreme",
            "few cases",
            "unused category" if top > 1 else "extreme",
            "no cases",
        ]
        assert all(fit.flags[flag][item] for item, flag in enumerate(expected, 15))
        assert fit.items.categories.tolist() == truth.categories.tolist()
        assert np.abs(fit.b - truth.b)[12:15].max() < (0.6 if prior == "pooled" else 2)


@pytest.mark.parametrize("prior", ["pooled", "textbook", "none"])
def test_a_3pl_with_50_cases_is_finite_and_flagged(prior):
    rng = np.random.default_rng(7)
    truth = random_items(rng, "3pl", 40)
    fit = calibrate(Responses.wide(scores_on(rng, truth, rng.normal(size=50))), after(truth, 25), Settings(prior=prior))
    assert fit.items.known.all() and np.isfinite(fit.se[25:]).all() and fit.flags["few cases"][25:].all()


def test_the_pooled_prior_learns_from_the_bank_and_gives_way_to_the_new_items():
    rng = np.random.default_rng(8)
    for new_slope, ratio in (2.0, 0.85), (0.7, 1.05):
        a = np.append(rng.lognormal(np.log(2), 0.1, 30), rng.lognormal(np.log(new_slope), 0.1, 60))
        truth = Items.of("2pl", a=a, b=rng.normal(size=90))
        samples = [Responses.wide(scores_on(rng, truth, rng.normal(size=100))) for _ in range(6)]
        pooled, textbook = (
            np.array([calibrate(data, after(truth, 30), Settings(prior=prior)).items.a - a for data in samples])[:, 30:]
            for prior in ("pooled", "textbook")
        )
        assert np.linalg.norm(pooled) < ratio * np.linalg.norm(textbook) and abs(pooled.mean()) < 0.1


def test_one_cycle_flattens_the_slopes_that_mem_recovers():
    rng = np.random.default_rng(8)
    truth = random_items(rng, "2pl", 16)
    data = Responses.wide(scores_on(rng, truth, rng.normal(size=8000)))
    many, single = (
        calibrate(data, after(truth, 8), Settings(one_cycle=flag)).items.a / truth.a for flag in (False, True)
    )
    assert many[8:].mean() == pytest.approx(1, abs=0.03) and single[8:].mean() < 0.7


def test_a_short_tests_sound_curves_fit_however_many_sit_it():
    rng = np.random.default_rng(9)
    truth = random_items(rng, "2pl", 8)
    fit = calibrate(Responses.wide(scores_on(rng, truth, rng.normal(size=20_000))), truth.unknown()).fit
    assert fit.fit_p.min() > 0.005


def test_a_curve_of_the_wrong_shape_misfits():
    rng = np.random.default_rng(9)
    truth, theta = random_items(rng, "2pl", 30), rng.normal(size=3000)
    scores = scores_on(rng, truth, theta)
    scores[:, 29] = scores_on(rng, Items.of("3pl", a=4, b=1, c=0.35), theta)[:, 0]
    fit = calibrate(Responses.wide(scores), after(truth, 20))
    assert np.flatnonzero(fit.flags["misfit"]).tolist() == [29] and 0.3 < np.mean(fit.fit.fit_p[:29]) < 0.7


@pytest.mark.parametrize("model", ["rasch", "2pl", "gpcm"])
def test_large_problems_ses_agree_with_the_whole_inverse(model, monkeypatch):
    rng, group = np.random.default_rng(10), np.arange(1000) % 2
    truth = random_items(rng, model, 40, 3)
    data, found = Responses.wide(scores_on(rng, truth, rng.normal(group), 0.4)), []
    for work in (0, 1e15):
        monkeypatch.setattr(standard_errors, "_MAX_WORK", work)
        found.append(np.concatenate([e.se for e in calibrate(data, truth.unknown(), group=group).estimates.values()]))
    assert found[0] == pytest.approx(found[1], rel=0.08)


class TestLinks:
    BANK = random_items(np.random.default_rng(11), MIXED, 8)
    NOISY = BANK._replace(values=BANK.values * np.random.default_rng(12).uniform(0.9, 1.1, BANK.values.shape))

    @pytest.mark.parametrize("method", ["mean", "mean-sigma", "haebara", "stocking-lord"])
    def test_each_undoes_a_change_of_scale(self, method):
        assert link(self.BANK.rescaled(1 / 1.7, -3 / 1.7), self.BANK, method) == pytest.approx((1.7, 3), abs=1e-5)

    def test_the_moment_links_are_their_formulas(self):
        ours, bank = (items.take(np.array([0, 2, 4, 6])) for items in (self.NOISY, self.BANK))
        for method, stretch in ("mean", ours.a.mean() / bank.a.mean()), ("mean-sigma", bank.b.std() / ours.b.std()):
            assert link(ours, bank, method) == pytest.approx(
                (stretch, bank.b.mean() - stretch * ours.b.mean()), abs=1e-5
            )

    @pytest.mark.parametrize("method", ["haebara", "stocking-lord"])
    def test_the_curve_links_minimise_their_criteria(self, method):
        theta = self.BANK.b.mean() + np.linspace(-4, 4, 41)

        def criterion(pair):
            gap = self.NOISY.rescaled(*pair).probabilities(theta) - self.BANK.probabilities(theta)
            return np.sum(gap**2 if method == "haebara" else (np.arange(4) @ gap).sum(axis=0) ** 2)

        assert link(self.NOISY, self.BANK, method) == pytest.approx(minimize(criterion, [1, 0]).x, abs=1e-4)


@pytest.mark.parametrize("model", ["2pl", "3pl", "grm"])
def test_flat_and_miskeyed_items_do_not_keep_the_others_from_converging(model):
    rng = np.random.default_rng(1)
    truth = random_items(rng, model, 100)
    scores = scores_on(rng, truth, rng.normal(size=600))
    scores[:, 20:27] = scores[:, 20:27].max() - scores[:, 20:27]
    scores[:, 27:34] = rng.permuted(scores[:, 27:34], axis=0)
    fit = calibrate(Responses.wide(scores), after(truth, 20))
    slopes, a = fit.estimates["a"], truth.a
    assert fit.converged and fit.flags["negative correlation"][20:27].all()
    assert ((slopes.lower < a) & (a < slopes.upper))[34:].mean() > 0.88
