"""`report`: choose the sections, and end with what is needed to run it again."""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catsim.reporting.page import Page
from catsim.reporting.run import add_run
from catsim.reporting.study import add_study
from catsim.scenario import Scenario
from catsim.store.reader import Database
from catsim.tables.export import check_output
from catsim.version import __version__

if TYPE_CHECKING:
    from catsim.calibrating.ggum import GgumCalibration
    from catsim.calibrating.rasch import RaschCalibration


def report(
    source: "Database | RaschCalibration | GgumCalibration | str | PathLike[str]", output: str | PathLike[str]
) -> Path:
    """Write one HTML file, which works offline, about a run, a study or a calibration of real data."""
    check_output(Path(output), [])
    source = Database(source) if isinstance(source, str | PathLike) else source
    if isinstance(source, Database):
        page = _about_database(source)
    else:
        from catsim.reporting.calibrations import add_calibration

        page = Page("Item calibration")
        add_calibration(page, source)
        page.text(f"Made by catsim {__version__}.", "note")
    page.save(output)
    return Path(output)


def _about_database(database: Database) -> Page:
    page = Page("Field-test study" if database.is_study else "Field-test simulation", database)
    ((settings, seed, version),) = page.query("SELECT scenario, seed, product_version FROM run").rows
    scenario = Scenario.model_validate_json(settings)
    if not database.complete:
        page.text("This file is incomplete: it holds what had finished when it was cut short.", "warning")
    (add_study if database.is_study else add_run)(page, scenario)
    page.section("To run it again")
    command = "study" if database.is_study else "run"
    page.text(f"catsim {version}, seed {seed}. Save this as again.toml, and type: catsim {command} again.toml")
    page.code(as_toml(scenario))
    return page


def as_toml(scenario: Scenario) -> str:
    """Every setting, defaults included. What was read from a file is left to that file."""
    sections = scenario.model_dump(mode="json", exclude_none=True)
    lines = [f"seed = {sections.pop('seed')}"]
    for name, settings in sections.items():
        lines += ["", f"[{name}]", *(f"{key} = {_toml(value)}" for key, value in _unread(settings).items())]
    return "\n".join(lines)


def _unread(settings: dict[str, Any]) -> dict[str, Any]:
    from_file = ("contents", "size", "difficulty", "statements", "categories", "mean", "sd")
    return {key: value for key, value in settings.items() if "contents" not in settings or key not in from_file}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(
                f"{k if k.isidentifier() and k.isascii() else _toml(k)} = {_toml(v)}" for k, v in _unread(value).items()
            )
            + " }"
        )
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
