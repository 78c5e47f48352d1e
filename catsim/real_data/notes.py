"""What a user should know about a calibration of their files, in sentences."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from calibration import Calibration, Settings
from calibration.mcmc.diagnostics import MAX_RHAT, MIN_ESS
from catsim.errors import counted, listed
from catsim.readers.inputs import Inputs
from catsim.readers.scale import Scale

WARNINGS = _NOT_CONVERGED, _NO_SCALE = "NOT CONVERGED", "NOT ONE SCALE"  # how a note begins that casts doubt on all

_FEW_STATEMENTS = 4
_NO_SPREAD = 0.055  # logits
_CAUSES = {
    "no cases": "Nobody answered these, so they have no estimate",
    "all agree": "Nearly everybody agreed fully with these, so the data hardly place them",
    "all disagree": "Nearly everybody disagreed fully with these, so the data hardly place them",
    "unused category": "These have a category that nobody chose, so the data hardly place its thresholds",
    "at bound": "These press on a bound of some parameter, which cuts off their estimates and intervals",
    "drifted": "Set aside as drifted, and calibrated as new",
}


def notes_on(inputs: Inputs, result: Calibration, settings: Settings, scale: Scale) -> Iterator[str]:
    file, new = inputs.file, ~result.held
    if not result.converged:
        yield _not_converged(inputs, result)
    if is_split(result):
        against = result.flags["negative correlation"]
        yield (
            f"{_NO_SCALE}: {against.sum():,} of {len(new):,} items run against the others, so trust no estimate. "
            f"Score options by their key, and recode items that are worded in reverse: {listed(file.items, against)}."
        )
    yield from inputs.notes
    if len(models := Counter(result.items.model_names)) > 1:
        yield f"Each item keeps its own model: {', '.join(f'{count:,} {name}' for name, count in models.items())}."
    yield from result.notes
    yield from (_of_statements if "ggum" in models else _of_populations)(inputs, result, settings, scale)
    for flag, cause in _CAUSES.items():
        if flag in result.flags and (raised := result.flags[flag] & new).any():
            yield f"{cause}: {listed(file.items, raised, 50)}."
    if result.dif:
        references = " and ".join(f"{g.variable} {g.names[0]}" for g in file.groupings if len(g.names) > 1)
        yield f"DIF is against {references}; a positive size, or a negative delta, is harder for the other group."


def is_split(result: Calibration) -> bool:
    """Whether so many items run backwards that the scale itself is in doubt."""
    return bool(np.sum(result.flags.get("negative correlation", 0)) >= max(result.items.size / 4, 2))


def _not_converged(inputs: Inputs, result: Calibration) -> str:
    if "delta" not in result.estimates:
        return f"{_NOT_CONVERGED}: the fit did not converge, and the estimates were still moving when it stopped."
    short = np.any([(e.rhat > MAX_RHAT) | (e.ess < MIN_ESS) for e in result.groups.values()], axis=0)
    names = [*inputs.file.items, *(f"group {name}" for name in inputs.file.groups)]
    goal = f"R-hat ≤ {MAX_RHAT} and ESS ≥ {MIN_ESS}. Try more --draws" if result.draws else "a maximum. Try mcmc"
    return f"{_NOT_CONVERGED}: {listed(names, np.append(result.flags['not converged'], short))} did not reach {goal}."


def _reference(inputs: Inputs) -> str:
    return f"group {inputs.file.groups[0]}" if len(inputs.file.groups) > 1 else "the sample"


def _of_populations(inputs: Inputs, result: Calibration, settings: Settings, scale: Scale) -> Iterator[str]:
    groups, forms, sets = inputs.file.groups, result.populations.forms, result.populations.by_background
    if settings.method == "free":
        unit = ", and its unit their SD" if result.items.estimated[:, 0].all() else ""
        yield f"The scale's origin is the mean ability of {_reference(inputs)}{unit}."
    if result.groups and not result.given:
        means, sds = scale.from_logits(result.groups["mean"].value), scale.unit * result.groups["sd"].value
        for name, mean, sd in zip(groups, means, sds, strict=True):
            yield f"Abilities{f' in {name}' if len(groups) > 1 else ''} have mean {mean:z.3f} and SD {sd:.3f}."
        if result.groups["sd"].value.min() < _NO_SPREAD:
            yield "These responses show no spread of ability, so that SD stands at its lower bound."
    if forms > 1 and sets == 1:
        yield f"Found {forms} forms. People's responses chose among them, so they share one population."
    elif forms > 1:
        which = "Each was" if sets == forms else f"Responses chose among some, which leaves {sets} sets. Each was"
        yield f"Found {forms} forms. {which} given a population of its own."


def _of_statements(inputs: Inputs, result: Calibration, settings: Settings, scale: Scale) -> Iterator[str]:
    file, persons = inputs.file, np.bincount(inputs.file.group)
    if result.held.all():
        yield "People were scored with the prior N(0, 1), whatever their group."
    if not result.held.any():
        if len(file.items) < _FEW_STATEMENTS:
            yield "With so few items, the estimates rest mostly on the prior."
        if 4 * persons[0] < persons.max():
            yield "The reference group is small, which makes every estimate less sure. Try --reference."
        rule = "delta tends to rise from the first item to the last"
        if settings.positive is not None:
            rule = f"{file.items[settings.positive]} is positive"
        yield f"On this scale {_reference(inputs)} has mean 0 and SD 1, and {rule}."
    named = [line.column for line in file.reading if str(line.column).lower() in ("group", "group_name", "form")]
    if not file.groupings and named:
        yield f"Everybody was taken as one group. To tell them apart, use --group {named[0]}."
    if result.draws:
        (chains, draws, _), every = result.draws["alpha"].shape, [*result.estimates.values(), *result.groups.values()]
        rhat, ess = np.concatenate([e.rhat for e in every]), np.concatenate([e.ess for e in every])
        yield (
            f"{counted(chains, 'chain')} of {draws:,} draws: "
            f"R-hat at most {np.nanmax(rhat):.3f}, ESS at least {np.nanmin(ess):,.0f}."
        )
