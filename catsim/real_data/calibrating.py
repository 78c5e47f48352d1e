"""`calibrate`: read the files, hand them to the one calibration, and put its result in their names and units."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

import calibration
from calibration import DataError, Settings
from calibration.choices import AbilityKind, Correction, FormsBy, Link, Method, Prior, ScaleMethod
from calibration.connectivity import UnlinkedError
from calibration.drift import NoMajorityError
from calibration.estimation import default_method
from calibration.models import MODELS
from calibration.populations import UnclearFormsError
from calibration.progress import Progress
from catsim.errors import CatsimError, suggestion
from catsim.readers.banks import Metric
from catsim.readers.groups import heading_of_groups
from catsim.readers.inputs import GivenBank, Inputs, read_inputs
from catsim.readers.layout import Layout
from catsim.readers.matching import places_in
from catsim.readers.reading import Given, as_data, read_sheet
from catsim.readers.rows import noting_files
from catsim.readers.scale import Scale
from catsim.real_data.ability_kinds import Reading, question_abilities
from catsim.real_data.bank_doubts import question_direction, question_metric
from catsim.real_data.item_models import group_numbers, items_in, with_forms_as_groups
from catsim.real_data.notes import notes_on
from catsim.real_data.result import FileCalibration, tabulate

if TYPE_CHECKING:
    from calibration.ggum import BetaPrior, Sampling
    from catsim.scenario import Scenario

_NAMES = [model.name for model in MODELS]
_SLOPES = ("2pl", "3pl", "gpcm", "grm")
_STEPS = ("pcm", "gpcm", "grm")
_NO_GROUPS = "The scenario's groups get different items. Without --group, estimates lean towards the overall mean."


def calibrate(
    model: str,
    responses: Given,
    layout: Layout | None = None,
    *,
    persons: Given | None = None,
    bank: GivenBank | None = None,
    key: Given | None = None,
    scenario: "str | PathLike[str] | Scenario | None" = None,
    method: ScaleMethod | Method | None = None,
    correction: Correction | None = None,
    link: Link | None = None,
    one_cycle: bool = False,
    prior: "Prior | BetaPrior | None" = None,
    forms_by: FormsBy | None = None,
    abilities: AbilityKind | None = None,
    eap_prior: tuple[float, float] | None = None,
    scale: tuple[float, float] | None = None,
    metric: Metric | None = None,
    codes: tuple[int, int] | None = None,
    sampling: "Sampling | None" = None,
    positive: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    once_read: Callable[[Inputs, calibration.Items, Scale, Metric], None] | None = None,
) -> FileCalibration:
    """Calibrate the new items in a file or frame under `model`: rasch, 2pl, 3pl, pcm, gpcm, grm or ggum.

    They go on the scale of the `persons` (fixed-person) or of the `bank` (fixed-item), or else on their own (free).
    A `layout` says what the headings do not. The other arguments are the command's options of the same names, with a
    pair for `eap_prior` (mean, SD), `scale` (origin, unit) and `codes` (lowest, highest).
    `once_read` may refuse the files before any work is spent on them.
    """
    if model not in _NAMES:
        raise CatsimError(f"No model is named {model}. {suggestion(model, _NAMES)}")
    given: dict[str, Any] = {"--persons": persons is not None, "--correction": correction, "--link": link}
    given |= {
        "--one-cycle": one_cycle,
        "--abilities": abilities,
        "--eap-prior": eap_prior,
        "--scale": scale,
        "--metric": metric,
        "--key": key is not None,
        "--omitted": layout and layout.omitted,
    }
    _refuse_strays(model, given | {"--codes": codes, "--draws": sampling and sampling.draws, "--positive": positive})
    _check_prior(model, prior)
    (plan, rules), is_ggum, of_plan = _under(scenario), model == "ggum", []
    if plan and not (scale or is_ggum or plan.scale.is_logits):
        scale = plan.scale.origin, plan.scale.unit
        of_plan = [f"Abilities, difficulties and their errors are in the scenario's {plan.scale.definition}."]
    units = Scale(*scale or ())
    reading = Reading.of(persons is not None, abilities, eap_prior, unit_is_stated=scale is not None)
    files: dict[str, Any] = {"persons": persons, "bank": bank, "key": key}
    with noting_files() as read:
        if plan and not (layout and layout.group) and _groups_matter(plan):
            responses, layout = read_sheet(as_data(responses, "responses")), layout or Layout()
            heading = heading_of_groups(responses, [group.name for group in plan.population.members])
            layout = replace(layout, group=None if heading in layout.drop else heading)
            of_plan.append(f"The scenario's groups are those of {heading}." if layout.group else _NO_GROUPS)
        inputs = read_inputs(responses, layout, model=model, scale=units, metric=metric or "logistic", **files, **rules)
    read += [Path(scenario).absolute()] if isinstance(scenario, str | PathLike) else []
    read += _files_in(plan.model_dump(exclude_defaults=True)) if plan else []
    inputs, items = items_in(inputs._replace(files=read), model, codes, plan.top_score if plan else 1)
    if is_ggum:
        inputs = with_forms_as_groups(inputs, forms_by)
    else:
        method = method or default_method(items, persons is not None)
    _check_method(is_ggum, method, given | {"--bank": bank is not None})
    chosen: dict[str, Any] = {
        "estimator" if method in get_args(Method) else "method": method,
        "positive": _place_of(inputs, positive),
    }
    chosen |= {"correction": correction, "link": link, "one_cycle": one_cycle, "prior": prior, "forms_by": forms_by}
    settings = _settings(chosen | {"sampling": sampling, "seed": seed})
    if once_read:
        once_read(inputs, items, units, metric or "logistic")

    question_metric(inputs, items, is_normal=metric == "normal")

    def calibrated(people: calibration.GivenAbilities | None, **changes: Any) -> calibration.Calibration:
        file, changed = inputs.file, replace(settings, **changes)
        group = file.group if is_ggum else group_numbers(file)
        return calibration.calibrate(file.responses, items, changed, group=group, persons=people, progress=progress)

    with _in_the_files_terms(inputs, units, "the bank" if bank is not None and method != "common-item" else None):
        result = calibrated(inputs.abilities and reading.applied_to(inputs.abilities))
        question_direction(inputs, items, result)
        if inputs.abilities:
            question_abilities(inputs, reading, result, calibrated)
    inputs, notes = _accounted_for(inputs, result), [*notes_on(inputs, result, settings, units), *of_plan]
    return tabulate(inputs, result, units, metric or "logistic", notes, plan)


def calibrate_rasch(responses: Given, layout: Layout | None = None, **options: Any) -> FileCalibration:
    """`calibrate`, for right-or-wrong items under the Rasch model."""
    return calibrate("rasch", responses, layout, **options)


def calibrate_ggum(responses: Given, layout: Layout | None = None, **options: Any) -> FileCalibration:
    """`calibrate`, for ideal-point statements."""
    return calibrate("ggum", responses, layout, **options)


def _under(given: "str | PathLike[str] | Scenario | None") -> tuple["Scenario | None", dict[str, Any]]:
    """The scenario, and what `read_inputs` takes to apply its validity rules. Without one, no simulator is loaded."""
    if given is None:
        return None, {}
    from catsim.real_data.valid_cases import needs_seconds, valid_cases
    from catsim.scenario import Scenario, load

    scenario = given if isinstance(given, Scenario) else load(given)
    wanted = "seconds" if needs_seconds(scenario) else "sittings"
    return scenario, {"wanted": wanted, "judge": partial(valid_cases, scenario=scenario)}


def _groups_matter(scenario: "Scenario") -> bool:
    """Whether they decide who counts or who gets which items. Groups' items overlap, so forms do not show them all."""
    return bool(scenario.validity.groups) or len({group.items for group in scenario.population.members}) > 1


def _files_in(settings: Any) -> Iterator[Path]:
    """Those that a scenario names."""
    for name, value in settings.items() if isinstance(settings, dict) else enumerate(settings):
        if name in ("file", "weights") and isinstance(value, str):
            yield Path(value)
        elif name != "contents" and isinstance(value, dict | list | tuple):
            yield from _files_in(value)


def _accounted_for(inputs: Inputs, result: calibration.Calibration) -> Inputs:
    """The reading table also counts the responses that a fixed-person calibration could not use."""
    if not result.given:
        return inputs
    file = inputs.file
    unusable = int(file.responses.by_person[np.isnan(result.given.theta)].sum())
    extreme = len(file.rows) - unusable - int(result.valid_cases.sum())
    lines = file.accounting({"of people without a usable ability": unusable, "of people with extreme scores": extreme})
    return inputs._replace(reading=replace(inputs.reading, rows=[*lines, *inputs.reading.rows[len(file.reading) :]]))


def _settings(chosen: dict[str, Any]) -> Settings:
    return Settings(**{f.name: chosen[f.name] for f in fields(Settings) if chosen.get(f.name) is not None})


def _refuse_strays(model: str, given: dict[str, Any]) -> None:
    """An option that the model has no use for is a sign of a misunderstanding."""
    owners = {
        "--metric": (*_SLOPES, "rasch", "pcm"),
        "--codes": (*_STEPS, "ggum"),
        "--link": _NAMES,
        "--draws": ("ggum",),
        "--positive": ("ggum",),
    }
    for flag, value in given.items():
        if value and model not in (models := owners.get(flag, _NAMES[:-1])):
            raise CatsimError(f"{flag} is for {', '.join(models)} items, not for {model}.")


def _check_prior(model: str, prior: "Prior | BetaPrior | None") -> None:
    allowed = (
        ("pooled", "beta", "none")
        if model == "ggum"
        else ("pooled", "textbook", "none")
        if model in _SLOPES
        else ("none",)
    )
    if prior and (prior if isinstance(prior, str) else "beta") not in allowed:
        raise CatsimError(f"The prior for {model} items must be {' or '.join(allowed)}.")


def _check_method(is_ggum: bool, method: str | None, given: dict[str, Any]) -> None:
    if method not in (allowed := (None, *get_args(Method), "common-item") if is_ggum else get_args(ScaleMethod)):
        raise CatsimError(f"The method must be one of {', '.join(filter(None, allowed))}.")
    persons, bank = given["--persons"], given["--bank"]
    needs = {
        "fixed-person": (persons or bank, "--persons, or a --bank to score them on"),
        "fixed-item": (bank and not persons, "--bank, and no --persons"),
        "common-item": (is_ggum or (bank and not persons), "--bank, and no --persons"),
        "free": (not persons and not bank, "neither --persons nor --bank"),
    }
    for name, (has, files) in needs.items():
        if method == name and not has:
            raise CatsimError(f"The {method} method takes {files}.")
    for flag, owner in {"--correction": "fixed-person", "--link": "common-item", "--one-cycle": "fixed-item"}.items():
        if given[flag] and method != owner:
            raise CatsimError(f"{flag} belongs to the {owner} method, but this calibration is {method}.")


def _place_of(inputs: Inputs, item: str | None) -> int | None:
    if item is None:
        return None
    if (place := int(places_in(inputs.file.items, [item])[0])) < 0:
        raise inputs.file.sheet.error(f"no item is named {item}. {suggestion(item, inputs.file.items[:50])}")
    return place


@contextmanager
def _in_the_files_terms(inputs: Inputs, units: Scale, scale: str | None) -> Iterator[None]:
    file = inputs.file
    try:
        yield
    except UnlinkedError as error:
        raise file.unlinked(error, scale) from None
    except UnclearFormsError as error:
        raise file.sheet.error(
            f"why did people get different items? The data cannot tell, and it moves an item by {error.shift:.2f} "
            "logits. Use --forms-by background if it was by grade or the like, or --forms-by responses if by routing."
        ) from None
    except NoMajorityError as error:
        gap = units.unit * error.gap
        low, high = np.nanargmin(gap), np.nanargmax(gap)
        raise (inputs.bank or file).sheet.error(
            f"no majority of its {np.count_nonzero(~np.isnan(gap))} anchors agrees on the scale. Against their banked "
            f"values, {file.items[high]} is {gap[high] - gap[low]:.2f} harder than {file.items[low]} in {file.sheet}. "
            "Check the bank's unit (--scale, --metric), or keep in it only the anchors that you trust."
        ) from None
    except DataError as error:
        raise file.sheet.error(str(error)) from None
