"""`report`: choose the sections, and end with what is needed to run it again."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomlkit

from catsim.findings import find
from catsim.findings.units import OnScale
from catsim.reporting.forecast import add_forecast
from catsim.reporting.page import Page
from catsim.reporting.run import add_run
from catsim.reporting.study import add_study
from catsim.scenario import Scenario
from catsim.scenario.sources import without_contents
from catsim.store.reader import Database
from catsim.tables.staging import check_output
from catsim.tables.table import Query
from catsim.version import __version__

if TYPE_CHECKING:
    from catsim.forecasting.forecasts import Forecast
    from catsim.real_data.result import FileCalibration

_STUDY_VIEWS = ("recovery", "recovery_by_difficulty")


def report(source: "Database | FileCalibration | Forecast | str | PathLike[str]", output: str | PathLike[str]) -> Path:
    """Write one HTML file, which works offline, about a run, a study, a calibration of real data or a forecast."""
    check_output(Path(output), [])
    source = Database(source) if isinstance(source, str | PathLike) else source
    if isinstance(source, Database):
        with source.held_open(*(_STUDY_VIEWS if source.is_study else ("test_exposure",))) as sql:
            page = _about_database(source, sql)
    else:
        from catsim.real_data.result import FileCalibration
        from catsim.reporting.calibrations import add_calibration

        if isinstance(source, FileCalibration):
            add_calibration(page := Page("Item calibration"), source)
        else:
            add_forecast(page := Page("Field-test forecast"), source)
        page.text(f"Made by catsim {__version__}.", "note")
    page.save(output)
    return Path(output)


def _about_database(database: Database, sql: Query) -> Page:
    ((settings, seed, version),) = sql("SELECT scenario, seed, product_version FROM run").rows
    scenario = Scenario.model_validate_json(settings)
    page = Page("Field-test study" if database.is_study else "Field-test simulation", OnScale(sql, scenario))
    (add_study if database.is_study else add_run)(page, scenario, page.lead(find(sql, database.is_study)))
    page.section("To run it again")
    command = "study" if database.is_study else "run"
    page.text(f"catsim {version}, seed {seed}. Save this as again.toml, and type: catsim {command} again.toml")
    page.code(_as_toml(scenario))
    return page


def _as_toml(scenario: Scenario) -> str:
    """Every setting, defaults included, in the units of its scale."""
    sections = scenario.scale.from_logits(without_contents(scenario.model_dump(mode="json", exclude_none=True)))
    settings = {"seed": sections.pop("seed")} | {
        name: _inline(keys, tomlkit.table()) for name, keys in sections.items()
    }
    return tomlkit.dumps(settings)


def _inline(value: Any, table: Any = None) -> Any:
    """Tables within a section are inline, since others would go last, and so reorder a study's factors."""
    if isinstance(value, dict):
        table = tomlkit.inline_table() if table is None else table
        table.update({key: _inline(inner) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return "" if value is None else value  # "" also restores a default
