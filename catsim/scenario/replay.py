"""Replay: real people's answers to the whole bank take the place of a model's.

The answers stay in their file. The scenario keeps a summary, and each process that simulates reads the file once.
"""

import hashlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from calibration.arrays import Floats
from calibration.choices import Estimator
from calibration.items import Items
from calibration.scoring.abilities import choose_scorer, score_patterns
from calibration.scoring.scorer import Priors
from catsim.errors import CatsimError, CatsimWarning
from catsim.readers.replays import read_answers
from catsim.scenario.distributions import true_items
from catsim.scenario.feasibility import Problem, examinees_needed
from catsim.scenario.sections.behaviour import Behaviour
from catsim.scenario.sections.population import Replayed
from catsim.scenario.sections.screening import Flaws
from catsim.scenario.settings import Scenario

_QUANTILES = 500  # of the whole-bank scores, which the scenario keeps
_CHUNK = 1024  # people who are scored at once
_REMEMBERED = 4  # files
_MISFIT = 0.1  # of the top score: a typical gap between items' observed and expected means that is not credible


class Replay:
    """A file's people, in its order."""

    def __init__(self, path: Path, names: list[str], items: Items, bank_size: int) -> None:
        self.persons, self.answers, self.notes = read_answers(path, names, (items.categories - 1).tolist(), bank_size)
        self.digest = hashlib.sha256(repr(self.answers.shape).encode() + self.answers.tobytes()).hexdigest()[:16]
        self._bank, self._to_bank = items.take(np.arange(bank_size)), self.answers[:, :bank_size]
        self._scores: dict[tuple[Estimator, Priors], Floats] = {}
        self.is_new = True  # until its notes have been given

    def scores(self, estimator: Estimator, priors: Priors) -> Floats:
        """Each person's whole-bank score, from all the answers that they gave to the bank."""
        if (estimator, priors) not in self._scores:
            scorer = choose_scorer(self._bank, estimator, priors, self._bank.size)
            theta, se = np.empty((2, len(self.persons)))
            for first in range(0, len(theta), _CHUNK):
                given = self._to_bank[rows := slice(first, first + _CHUNK)]
                items = np.argsort(given < 0, axis=1, kind="stable").astype(np.int32)
                length = (given >= 0).sum(axis=1, dtype=np.int32)
                score_patterns(scorer, items, np.take_along_axis(given, items, 1), length, theta[rows], se[rows])
            self._scores[estimator, priors] = theta
        return self._scores[estimator, priors]

    def summary(self, theta: Floats) -> Replayed:
        count = min(len(theta), _QUANTILES)
        return Replayed(
            digest=self.digest,
            people=len(theta),
            missing=float(np.mean(self._to_bank < 0)),
            new_items=int((self.answers[:, self._bank.size :] >= 0).any(axis=0).sum()),
            abilities=np.quantile(theta, (np.arange(count) + 0.5) / count, method="inverted_cdf").round(4).tolist(),
        )

    def doubts(self, theta: Floats) -> Iterator[str]:
        """Columns in another order, or scores that run the other way, put items' means far from the bank's."""
        rows = slice(None, None, 1 + len(theta) // _CHUNK)
        given = self._to_bank[rows].T
        residuals = np.where(given >= 0, given - self._bank.expected_scores(theta[rows]), 0).sum(axis=1)
        cases = np.maximum((given >= 0).sum(axis=1), 1)
        squares = (residuals / cases / (self._bank.categories - 1)) ** 2
        if squares.mean() - 0.5 * np.mean(1 / cases) > _MISFIT**2:  # chance adds at most half of what is taken off
            yield (
                f"the items' mean scores are typically {np.sqrt(squares.mean()):.0%} of the top score from what the "
                "bank expects. Check the order of the columns, and the coding."
            )


_replays: dict[object, Replay] = {}


def replay_of(scenario: Scenario) -> Replay:
    """That of a loaded scenario, whose file must be as it was."""
    replay, summary = _read(scenario), scenario.population.responses_contents
    if not summary or summary.digest != replay.digest:
        raise CatsimError(f"{scenario.population.responses}: it has changed since the scenario was read")
    return replay


def with_replay(scenario: Scenario) -> tuple[Scenario, list[Problem]]:
    """The scenario with a summary of its people, who end the run; and anything that forbids a replay."""
    if found := list(_meaningless(scenario)):
        return scenario, found
    assert scenario.test
    replay, prior = _read(scenario), scenario.test.prior
    # The prior's default SD follows from the population, and so cannot be used to find it.
    theta = replay.scores(scenario.estimator, Priors(prior.mean, prior.sd or 1.0, max(prior.sd or 1.0, 1.0)))
    for note in [*replay.notes, *replay.doubts(theta)] if replay.is_new else []:
        warnings.warn(f"{Path(str(scenario.population.responses)).name}: {note}", CatsimWarning, stacklevel=3)
    replay.is_new = False
    summary, before, asked = (
        replay.summary(theta),
        scenario.population.responses_contents,
        scenario.operations.examinees,
    )
    examinees = summary.people if asked is None or (before and asked == before.people) else asked
    changed = {
        "population": scenario.population.model_copy(update={"responses_contents": summary}),
        "operations": scenario.operations.model_copy(update={"examinees": examinees}),
    }
    scenario = scenario.model_copy(update=changed)
    return scenario, list(_beyond_the_file(scenario, summary))


def _meaningless(scenario: Scenario) -> Iterator[Problem]:
    if not (scenario.bank and scenario.bank.contents and scenario.test):
        yield "population.responses", "real answers need the real bank that they were given to: bank.file, and a test"
    if scenario.has_statements:
        yield "field_test.model", "a replay tells nothing of the trait that statements measure"
    if scenario.repeaters:
        yield "repeaters", "a replay has only one set of answers for each person"
    if scenario.behaviour != Behaviour():
        yield "behaviour", "replayed answers already hold their people's guessing, tiredness and haste"
    if scenario.rolling and scenario.rolling.promote:
        yield "rolling.promote", "a replay compares with the whole-bank score, so its bank cannot change"


def _beyond_the_file(scenario: Scenario, summary: Replayed) -> Iterator[Problem]:
    has = f"population.responses has {summary.people:,} people, who each sit once"
    if (scenario.operations.examinees or 0) > summary.people:
        yield "operations.examinees", f"{has}. Leave it out, or give fewer."
    if summary.new_items and scenario.flaws != Flaws():
        yield "flaws", "they cannot be planted in new items whose answers are real"
    field_test, thresholds = scenario.field_test, scenario.calibration.valid_cases
    is_seeded = 0 < field_test.per_examinee <= (field_test.size or 0)
    if is_seeded and thresholds and (needed := examinees_needed(scenario, thresholds[0])) > summary.people:
        yield "calibration.valid_cases", f"{thresholds[0]:,} take {needed:,} examinees or more, and {has}"


def _read(scenario: Scenario) -> Replay:
    path = Path(str(scenario.population.responses))
    pools = [pool for pool in (scenario.bank, scenario.field_test) if pool and pool.contents]
    names = [name for pool in pools if pool.contents for name in pool.contents.names]
    items = Items.joined(*(true_items(pool, np.empty(0), 0) for pool in pools))
    try:
        status = path.stat()
    except OSError as error:
        raise CatsimError(f"{path}: {error.strerror}") from None
    assert scenario.bank
    described = tuple(names), items.model.tobytes(), items.values.tobytes(), scenario.bank.size
    if (key := (path.absolute(), status.st_mtime_ns, status.st_size, described)) not in _replays:
        if len(_replays) == _REMEMBERED:
            del _replays[next(iter(_replays))]
        _replays[key] = Replay(path, names, items, scenario.bank.size)
    return _replays[key]
