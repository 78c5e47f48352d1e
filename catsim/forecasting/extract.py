"""The responses so far, read and calibrated as the scenario would calibrate them."""

from contextlib import suppress
from typing import Any

import numpy as np

from catsim.errors import CatsimError
from catsim.exam.pools import Pools
from catsim.readers.banks import bank_of
from catsim.readers.layout import Layout
from catsim.readers.reading import Given, as_data, read_sheet
from catsim.real_data.calibrating import calibrate
from catsim.real_data.result import FileCalibration
from catsim.scenario import Scenario
from catsim.scenario.capabilities import CAPABILITIES


def calibrate_extract(
    scenario: Scenario, planned: Pools, responses: Given, layout: Layout | None, options: dict[str, Any]
) -> FileCalibration:
    """`options` are those of `calibrate`. The scenario's bank goes in if the file names any of its items."""
    sheet, names = read_sheet(as_data(responses, "responses")), planned.names[: planned.bank_size]
    written = {text.casefold().removesuffix(".0") for text in (*sheet.texts, *(c.name for c in sheet.columns))}
    has_bank = not scenario.has_statements and any(name.casefold().removesuffix(".0") in written for name in names)
    bank = bank_of(names, planned.truth.items.take(np.arange(len(names))), "the scenario's bank") if has_bank else None
    if bank:  # for its keys
        columns = planned.attributes.of_items.items()
        bank = bank._replace(further={name: cells[: len(names)].tolist() for name, cells in columns})
    has_persons, model = options.get("persons") is not None, _model(scenario)
    if scenario.calibration.target_se and not (has_bank or has_persons):
        raise sheet.error(f"an SE needs the bank's scale, and the file names no item of {_how_to_link(scenario)}")
    options = _method(scenario, model, has_bank, has_persons) | options | {"bank": bank, "scenario": scenario}
    found = calibrate(model, sheet, layout, **options)
    _check_new_items(scenario, len(planned.new), found)

    # Early on, an item's top category may still be unused. To drop it would understate the item's SE.
    planned_categories = set(planned.new_truth.items.categories.tolist())
    categories = set(found.calibration.items.categories[found.inputs.bank_row < 0].tolist())
    if len(categories) > 1 and planned_categories == {max(categories)} and not {"codes", "key"} & options.keys():
        for lowest in (0, 1):
            with suppress(CatsimError):
                return calibrate(model, sheet, layout, **options, codes=(lowest, lowest + max(categories) - 1))
    return found


def _model(scenario: Scenario) -> str:
    """Of a mixed pool, the fullest right-or-wrong model, under which items with partial credit get one of their own."""
    models = {name: CAPABILITIES[name] for name in scenario.fitted_models}
    return max(models, key=lambda name: (not models[name].steps, models[name].slope, models[name].guessing))


def _method(scenario: Scenario, model: str, has_bank: bool, has_persons: bool) -> dict[str, Any]:
    """The scenario's `[calibration]`, as far as these files allow it."""
    settings = scenario.calibration
    if scenario.has_statements:
        chosen = settings.beta.resolved() if settings.prior == "beta" else settings.prior
        return {"method": settings.estimator, "prior": None if settings.estimator == "mml" else chosen}
    method = "fixed-person" if has_persons else scenario.method if has_bank else "free"
    own = {"fixed-person": "correction", "fixed-item": "one_cycle", "common-item": "link"}.get(method)
    prior = settings.prior if CAPABILITIES[model].slope else None
    return {"method": method, "prior": prior} | ({own: getattr(settings, own)} if own else {})


def _check_new_items(scenario: Scenario, pool_size: int, found: FileCalibration) -> None:
    """Scored items that the bank does not know would pass for a huge pool."""
    file, slots = found.file, scenario.field_test.per_examinee
    assert file.cases
    if not file.responses.by_item[found.inputs.bank_row < 0].any():
        raise file.sheet.error("it holds no valid response to a new item, so there is nothing to forecast from yet")
    usual, scored = np.median(file.cases.given), scenario.scored_items[0]
    if found.inputs.bank is None and scored and usual >= slots + scored:
        raise file.sheet.error(
            f"a sitting has about {usual:.0f} items, and field_test.per_examinee is {slots}. If the others are scored, "
            f"none is in {_how_to_link(scenario)} With --persons, --items can pick out the new ones."
        )
    is_new, mean = found.inputs.bank_row < 0, file.cases.given.mean()
    if found.inputs.bank is not None and mean > 1.03 * slots and is_new.sum() > pool_size:
        most = [file.items[j] for j in np.argsort(-file.responses.by_item * is_new, kind="stable")[:3]]
        raise file.sheet.error(
            f"it has {is_new.sum():,} items outside the bank, {mean:.1f} to a sitting, and the scenario has "
            f"{pool_size:,} and {slots}. If some are scored, such as {', '.join(most)}, add them to bank.file. "
            "If all are new, change field_test.size and field_test.per_examinee."
        )


def _how_to_link(scenario: Scenario) -> str:
    is_real = scenario.bank and scenario.bank.contents
    advice = "Check the names in bank.file" if is_real else "That bank is generated, so give yours as bank.file"
    return f"the scenario's bank. {advice}, or give abilities with --persons."
