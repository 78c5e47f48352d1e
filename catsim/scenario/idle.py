"""Settings that were given and have no effect. A setting at its default value does not count as given."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from catsim.errors import CatsimWarning
from catsim.scenario.capabilities import CAPABILITIES
from catsim.scenario.forms import ANCHOR_DESIGNS
from catsim.scenario.sections.screening import Flaws
from catsim.scenario.settings import Scenario

_WEIGHTS = "field_test.weights field_test.reweight_every_days"
_SEEDED = "field_test.seeding field_test.random_share field_test.positions field_test.anchors validity flaws screens"
_STATEMENTS = (
    "field_test.statements field_test.anchors population.trait "
    "calibration.estimator calibration.beta calibration.chains calibration.draws"
)


def warn_of_idle_settings(scenarios: Sequence[Scenario]) -> None:
    """Name each setting that has no effect in any of these scenarios that gives it: a run's, or a study's."""
    settings = [scenario.model_dump(exclude_defaults=True) for scenario in scenarios]
    idle = [_idle(scenario) for scenario in scenarios]
    for key in dict.fromkeys(key for causes in idle for key in causes):
        causes = [found.get(key) for given, found in zip(settings, idle, strict=True) if _is_given(given, key)]
        if causes and None not in causes:
            warnings.warn(f"{key} has no effect: {causes[0]}.", CatsimWarning, stacklevel=3)


def _is_given(settings: Any, key: str) -> bool:
    try:
        for part in key.split("."):
            settings = settings[int(part) - 1 if part.isdecimal() else part]
    except LookupError:
        return False
    return True


def _idle(scenario: Scenario) -> dict[str, str]:
    """By key, the first reason why it could have no effect."""
    found: dict[str, str] = {}
    for is_idle, keys, cause in _rules(scenario):
        if is_idle:
            found = dict.fromkeys(keys.split(), cause) | found
    return found


def _rules(scenario: Scenario) -> Iterator[tuple[bool, str, str]]:
    """When, which keys, and why."""
    field_test, calibration, method = scenario.field_test, scenario.calibration, scenario.method
    test, behaviour, groups = scenario.test, scenario.behaviour, scenario.population.groups
    calibrating = " ".join(f"calibration.{name}" for name in type(calibration).model_fields)
    traits = " ".join(f"population.groups.{number}.trait" for number in range(1, len(groups) + 1))

    yield not field_test.per_examinee, f"{_SEEDED} {_WEIGHTS} {calibrating}", "field_test.per_examinee is 0"
    statements, new = scenario.has_statements, scenario.true_models
    yield not statements, f"{_STATEMENTS} {traits}", f"it is for statements, and the new items are {_named(new)}"
    ranges = "field_test.difficulty field_test.discrimination field_test.guessing field_test.metric"
    yield statements, ranges, "the new items are statements, which field_test.statements describes"
    for key, needs in (
        ("discrimination", "slope"),
        ("metric", "slope"),
        ("guessing", "guessing"),
        ("categories", "steps"),
    ):
        lacks = not any(getattr(CAPABILITIES[name], needs) for name in new)
        yield lacks, f"field_test.{key}", f"the new items are {_named(new)}, with no {needs}"
        inherited = not (lacks or statements or getattr(field_test, key))
        if (bank := scenario.bank) and not inherited:
            lacks = not any(getattr(CAPABILITIES[name], needs) for name in bank.shares)
            yield lacks, f"bank.{key}", f"the bank's items are {_named(bank.shares)}, with no {needs}"
    own_slopes = field_test.discrimination or field_test.contents
    yield not own_slopes, "field_test.metric", "field_test gives no discrimination or file of its own"
    fitted = scenario.fitted_models
    has_slopes = any(CAPABILITIES[name].slope for name in fitted)
    yield not has_slopes, "screens.min_discrimination", f"{_named(fitted)} items have no slope to estimate"
    yield not any(CAPABILITIES[name].priors for name in fitted), "calibration.prior", "Rasch items take no prior"
    yield not calibration.target_se, "calibration.max_cases", "it is for a calibration.target_se"
    yield field_test.seeding != "precision", "field_test.random_share", "it is for precision seeding"
    yield field_test.seeding != "weighted", _WEIGHTS, "it is for weighted seeding"
    yield field_test.seeding not in ANCHOR_DESIGNS, "field_test.anchors", "it is for anchor designs"
    drawn = not field_test.contents or scenario.flaws != Flaws()
    yield not drawn, "study.redraw_items", "the new items are those of field_test.file"
    for key, its_method in ("correction", "fixed-person"), ("one_cycle", "fixed-item"), ("link", "common-item"):
        yield method != its_method, f"calibration.{key}", f"it is for the {its_method} method, not {method}"
    yield calibration.estimator == "mml", "calibration.prior calibration.beta", "the mml estimator has no prior"
    yield calibration.prior != "beta", "calibration.beta", 'it is for calibration.prior = "beta"'
    yield calibration.estimator != "mcmc", "calibration.chains calibration.draws", "it is for the mcmc estimator"
    yield len(groups) < 2, "calibration.multi_group field_test.anchors screens.dif_class", "there is one group"
    uncorrected = method == "fixed-person" and calibration.correction != "full"
    yield uncorrected, "calibration.multi_group", f"the correction {calibration.correction} assumes no population"
    if test:
        yield test.min_items == test.max_items, "test.confidence test.target_se", "the test has a fixed length"
        yield test.max_exposure == 1, "test.max_exposure", "no item can be given to more than everybody"
        every_start = bool(groups) and all(group.start for group in groups)
        yield every_start, "test.prior", "every group has a start of its own"
        yield test.target_se is not None, "test.confidence", "test.target_se stops the test"
    yield not test, "scale population.growth_per_year", "it is for ability, and there is no scored test"
    everybody = {group.name for group in scenario.population.members} <= set(scenario.validity.groups)
    yield everybody, "validity.groups", "it names every group"
    yield not behaviour.rapid_guessers, "behaviour.rapid_rate", "behaviour.rapid_guessers is 0"
    yield not behaviour.rapid_rate, "behaviour.rapid_guessers", "behaviour.rapid_rate is 0"
    yield not scenario.flaws.dif, "flaws.dif_size", "flaws.dif is 0"
    nobody_repeats = not (scenario.repeaters and scenario.repeaters.share and scenario.repeaters.max_attempts > 1)
    yield nobody_repeats, "validity.first_attempts_only repeaters.wait_days repeaters.gain", "nobody repeats the test"


def _named(models: Iterable[str]) -> str:
    return " and ".join("Rasch" if name == "rasch" else name.upper() for name in models)
