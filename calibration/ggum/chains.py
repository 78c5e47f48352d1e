"""Running chains until they agree."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from calibration.arrays import Floats
from calibration.choices import MAX_CHAINS, MAX_DRAWS, MIN_DRAWS
from calibration.compiled import kernel
from calibration.convergence import MAX_RHAT, MIN_ESS, rhat_and_ess
from calibration.ggum.metric import Metric, full_metric, push
from calibration.ggum.moves import hamiltonian, sweep
from calibration.ggum.posterior import Posterior, State, new_state
from calibration.ggum.search import Point, fit_grid
from calibration.progress import Progress
from calibration.responses import DataError

_PILOT, _TUNING = 36, 50  # the two parts of the warm-up
_FIRST_CHECK = 400
_ACCEPTANCE = 0.8
_TRAJECTORY = 1.9  # in posterior SDs; a quarter turn of a normal orbit is π/2
_MAX_LEAPS = 16
_WORK_A_TURN = 2e8  # table cells: chains report back this often, so that Ctrl-C is prompt


class Sampling(NamedTuple):
    """Draws are counted for each chain, after its warm-up."""

    chains: int = 4
    draws: int | None = None  # None: until R̂ ≤ 1.01 and ESS ≥ 400 for every parameter
    max_draws: int = 5000  # sampling stops sooner if three times as many would plainly not do

    def check(self) -> None:
        if not 1 <= self.chains <= MAX_CHAINS or not MIN_DRAWS <= (self.draws or self.max_draws) <= MAX_DRAWS:
            raise DataError(
                f"sampling needs from 1 to {MAX_CHAINS} chains, and from {MIN_DRAWS} to {MAX_DRAWS:,} draws"
            )


class Sample(NamedTuple):
    draws: Floats  # chains × draws × the parameters of the items and groups
    rhat: Floats
    ess: Floats
    posterior: Posterior  # on the grid that was used


class _Chain:
    def __init__(self, posterior: Posterior, metric: Metric, start: Point, rng: Generator) -> None:
        self._rng, self._log_steps = rng, [math.log(1.2 / max(posterior.free.sum(), 1) ** 0.25)]
        self._state = new_state(posterior, *start)
        push(metric, 1.5 * rng.normal(size=len(start.x)), 1.0, self._state.x, np.empty(len(start.x)))
        self.visited: list[Point] = []
        self.kept: list[Floats] = []
        self.adopt(posterior, metric)

    def adopt(self, posterior: Posterior, metric: Metric) -> None:
        """Go on from here with this grid and metric, and begin tuning anew."""
        self._posterior, self._metric, self._log_steps = posterior, metric, self._log_steps[-1:]
        self._state = new_state(posterior, self._state.x, self._state.spreads)

    def warm_up(self, iterations: int) -> None:
        """Tune the step by Robbins–Monro. It settles at its mean over the later half."""
        for _ in range(iterations):
            chance, _ = self._advance(1, self._log_steps[-1])
            gain = 1 / (len(self._log_steps) + 4) ** 0.6
            self._log_steps.append(min(0.0, self._log_steps[-1] + gain * (chance - _ACCEPTANCE)))
            self.visited.append(Point(self._state.x.copy(), self._state.spreads.copy()))

    def draw(self, iterations: int) -> None:
        self.kept.append(self._advance(iterations, float(np.mean(self._log_steps[_TUNING // 2 :])))[1])

    def _advance(self, iterations: int, log_step: float) -> tuple[float, Floats]:
        return _advance(self._posterior, self._metric, self._state, math.exp(log_step), iterations, self._rng)


def sample(
    posterior: Posterior,
    modes: list[Point],
    sampling: Sampling,
    align: Callable[[Floats], Floats],
    threads: Executor,
    rng: Generator,
    progress: Progress,
) -> Sample:
    """Chains from about these modes, the best of which is first. `align` turns all draws one way.

    With many items the mode has a shrunken scale. So a pilot finds where the draws lie, to fit the grid and metric.
    """
    cells = (len(posterior.patterns.rows) + 20 * posterior.patterns.ones) * len(posterior.nodes)
    turn = int(np.clip(_WORK_A_TURN / cells / sampling.chains / _MAX_LEAPS * 8, 1, 50))
    target = sampling.draws or min(_FIRST_CHECK, sampling.max_draws)
    news = ""
    warm_up = _PILOT + _TUNING

    def metric_at(point: Point) -> Metric:
        return full_metric(posterior, new_state(posterior, *point), 40 + 4 * posterior.groups, rng)

    def run(work: Callable[[_Chain, int], None], done: int, end: int) -> None:
        for at in range(done, end, turn):
            progress((at + warm_up) / (target + warm_up), f"{at:,} draws a chain{news}" if at >= 0 else "warming up")
            list(threads.map(work, chains, [min(turn, end - at)] * len(chains)))

    metric = metric_at(modes[0])
    chains = [_Chain(posterior, metric, modes[c % len(modes)], own) for c, own in enumerate(rng.spawn(sampling.chains))]
    run(_Chain.warm_up, -warm_up, -_TUNING)
    centre = Point(*(np.mean(part, axis=0) for part in zip(*chains[0].visited[_PILOT // 3 :], strict=True)))
    posterior = fit_grid(posterior, centre)
    metric = metric_at(centre)
    for chain in chains:
        chain.adopt(posterior, metric)
    run(_Chain.warm_up, -_TUNING, 0)

    done = 0
    while True:
        run(_Chain.draw, done, target)
        done, draws = target, align(np.array([np.concatenate(chain.kept) for chain in chains]))
        parts = threads.map(rhat_and_ess, np.array_split(draws, len(chains), axis=2))
        rhat, ess = np.concatenate([np.array(part) for part in parts], axis=1)
        worst, fewest = np.nanmax(rhat, initial=1), np.nanmin(ess, initial=np.inf)
        shortfall = max((worst - 1) / (MAX_RHAT - 1), MIN_ESS / fewest)
        hopeless = done > _FIRST_CHECK and done * shortfall > 3 * sampling.max_draws
        if sampling.draws or shortfall <= 1 or done >= sampling.max_draws or hopeless:
            return Sample(draws, rhat, ess, posterior)
        target = min(sampling.max_draws, int(done * min(max(shortfall, 1.2), 2)))
        news = f", R̂ {worst:.3f}, ESS {fewest:,.0f}"


@kernel
def _advance(
    posterior: Posterior, metric: Metric, state: State, step: float, iterations: int, rng: Generator
) -> tuple[float, Floats]:
    """Alternate the two moves. Returns the last trajectory's chance of acceptance, and the draws."""
    draws = np.empty((iterations, posterior.first[-1] + 2 * posterior.groups), np.float32)
    leaps, chance = min(math.ceil(_TRAJECTORY / step), _MAX_LEAPS), 0.0
    for iteration in range(iterations):
        chance = hamiltonian(posterior, metric, state, step * (0.7 + 0.6 * rng.random()), leaps, rng)
        sweep(posterior, metric, state, 1, rng)
        for k in range(draws.shape[1]):
            draws[iteration, k] = state.value[k]
    return chance, draws
