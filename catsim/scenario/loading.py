"""From a TOML file and overrides to a checked scenario, or to a message that names what is wrong."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from catsim.errors import CatsimError, suggestion
from catsim.scenario.feasibility import Problem, problems
from catsim.scenario.sections.fields import Section
from catsim.scenario.sections.scale import ScaleSettings
from catsim.scenario.settings import Scenario, Study
from catsim.scenario.shipped import shipped
from catsim.scenario.sources import POPULATION, REPLACED, SIDE_FILES, fill_in, with_paths_from

_MAX_BYTES = 1_000_000
_READ_BY = {  # the pools whose files must be read again when one of these changes
    "bank.model": ("bank",),
    "bank.metric": ("bank", "field_test"),
    "field_test.model": ("field_test",),
    "field_test.metric": ("field_test",),
}


def load(source: str | PathLike[str] | Scenario, changes: Mapping[str, Any] | None = None) -> Scenario:
    """A scenario from a TOML file or from another scenario, with `changes` by dotted key.

    `load("seed150.toml", {"field_test.seeding": "balanced"})`. A value of None or "" restores the default.
    A file and the `changes` are in the units of the scenario's `[scale]`, and the result is in logits.
    """
    changes = changes or {}
    if isinstance(source, Scenario):
        name, settings = "scenario", _settings_of(source)
        if (scale := _scale(name, settings, changes)) != source.scale:
            raise CatsimError(f"{name}: scale: it says how the file is read, so it can change only as that is loaded")
    else:
        name, settings = str(source), with_paths_from(Path(source).parent, _read(Path(source)))
        scale = _scale(name, settings, changes)
        settings = scale.to_logits(settings)
    for key, value in changes.items():
        _assign(settings, key, scale.to_logits(deepcopy(_pin(settings, key, value)), key))
        for section in _READ_BY.get(key, ()):
            if isinstance(pool := settings.get(section), dict) and "contents" in pool and "file" in pool:
                _assign(settings, f"{section}.file", pool["file"])
    fill_in(settings, scale)
    try:
        scenario = Scenario.model_validate(settings)
        scenario, found = _with_any_replay(scenario)
        found = found or problems(scenario)
    except ValidationError as error:
        found = _explain(error.errors(), scale)
    if found:
        raise _refusal(name, found, changes)
    return scenario


def _settings_of(scenario: Scenario) -> dict[str, Any]:
    """Those that were given. A start or an end that only repeats the windows' own is left to follow them."""
    settings, operations = scenario.model_dump(mode="json", exclude_defaults=True), scenario.operations
    if windows := operations.windows:
        for key, day, implied in ("start", operations.start, windows[0][0]), ("end", operations.end, windows[-1][1]):
            _assign(settings, f"operations.{key}", None if day == implied else day)
    return settings


def _scale(name: str, settings: dict[str, Any], changes: Mapping[str, Any]) -> ScaleSettings:
    """With its changes. It comes first, since every other figure is read by it."""
    own = {"scale": deepcopy(settings.get("scale", {}))}
    for key, value in changes.items():
        if key.partition(".")[0] == "scale":
            _assign(own, key, deepcopy(value))
    try:
        return ScaleSettings.model_validate(own.get("scale", {}))
    except ValidationError as error:
        errors = error.errors()
        for each in errors:
            each["loc"] = ("scale", *each["loc"])
        raise _refusal(name, _explain(errors, ScaleSettings()), changes) from None


def _refusal(name: str, found: list[Problem], changes: Mapping[str, Any]) -> CatsimError:
    return CatsimError("\n".join(f"{name}: {key}{_origin(key, changes)}: {cause}" for key, cause in found[:5]))


def _with_any_replay(scenario: Scenario) -> tuple[Scenario, list[Problem]]:
    if scenario.population.responses:
        from catsim.scenario.replay import with_replay

        return with_replay(scenario)
    population = scenario.population.model_copy(update={"responses_contents": None})
    return scenario.model_copy(update={"population": population}), []


def parse_change(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML, a list without its brackets, a bare word, or nothing for the default."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise CatsimError(f"--set {text}: write KEY=VALUE, as in field_test.size=200")
    for toml in (value, f"[{value}]"):
        with suppress(ValueError, RecursionError):
            return key.strip(), tomllib.loads(f"value = {toml}")["value"] if value.strip() else None
    return key.strip(), value.strip()


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise CatsimError(f"{path}: a scenario is limited to 1 MB")
        return tomllib.loads(text)
    except FileNotFoundError:
        hint = f" `catsim init {path.stem}` writes one." if path.stem in shipped() else ""
        raise CatsimError(f"{path}: no such file.{hint}") from None
    except OSError as error:
        raise CatsimError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise CatsimError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise CatsimError(f"{path}: not valid TOML: {error}") from None


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. A number in it picks from a list, counting from 1."""
    place: Any = settings
    parts = key.split(".")
    if key in SIDE_FILES:
        _assign(settings, f"{key}_contents", None)
    for depth, part in enumerate(parts, 1):
        index: Any = part
        if isinstance(place, list) and part.isdecimal() and 1 <= int(part[:9]) <= len(place):
            index = int(part) - 1
        elif not isinstance(place, dict):
            raise CatsimError(f"{key}: {'.'.join(parts[: depth - 1])} has no part named {part}")
        if depth < len(parts):
            place = place[index] if isinstance(place, list) else place.setdefault(index, {})
        elif part == "file" and isinstance(place, dict):  # a new file takes the place of what was there
            for replaced in ("file", "contents", *REPLACED.get(parts[0], POPULATION)):
                place.pop(replaced, None)
            place |= {"file": value} if value else {}
        elif value in (None, "") and isinstance(place, dict):
            place.pop(index, None)
        else:
            place[index] = value


def _pin(settings: dict[str, Any], key: str, value: Any) -> Any:
    """Changing a key that the study varies replaces its levels. Returns the value for the scenario itself."""
    with suppress(KeyError, ValidationError):
        factors = Study.model_validate(settings["study"]).vary
        if isinstance(factors[key], list) and value not in (None, []):
            are_levels = isinstance(value, list) and not isinstance(factors[key][0], list)
            settings["study"]["vary"] = factors | {key: value if are_levels else [value]}
            return value[0] if are_levels else value
    return value


def _origin(key: str, changes: Mapping[str, Any]) -> str:
    """A mark for a key whose value is not the file's."""
    return " (as changed)" if any(f"{key}.".startswith(f"{changed}.") for changed in changes) else ""


def _explain(errors: list[ErrorDetails], scale: ScaleSettings) -> list[Problem]:
    """Pydantic's errors in the scenario's terms. An unknown key hides the missing one that it stands for."""
    unknown = [error for error in errors if error["type"] == "extra_forbidden"]
    found: dict[str, str] = {}
    for error in unknown or errors:
        key = ".".join(str(part + 1) if isinstance(part, int) else part for part in _place(error))
        if not any(known.startswith(f"{key}.") for known in found):
            found[key] = _cause(_on_scale(error, key, scale))
    return list(found.items())


def _on_scale(error: ErrorDetails, key: str, scale: ScaleSettings) -> ErrorDetails:
    """With the figure as it was written, and any limit in the same units."""
    message = error["msg"]
    for limit in (value for name, value in error.get("ctx", {}).items() if name in ("gt", "ge", "lt", "le")):
        if (shown := scale.from_logits(limit, key)) != limit:
            message = f"{message.rpartition(' ')[0]} {shown:g}"
    return {**error, "msg": message, "input": scale.from_logits(error["input"], key)}


def _place(error: ErrorDetails) -> list[int | str]:
    return [part for part in error["loc"] if part not in ("(path)", "(given)")]


def _cause(error: ErrorDetails) -> str:
    match error["type"]:
        case "extra_forbidden":
            *section, word = [part for part in _place(error) if isinstance(part, str)]
            keys = list(_keys(Scenario))
            neighbours = [key[-1] for key in keys if list(key[:-1]) == section]
            elsewhere = [".".join(key) for key in keys if key[-1] == word]
            hint = f"Did you mean {' or '.join(elsewhere)}?" if elsewhere else suggestion(word, neighbours)
            return f"unknown key. {hint}"
        case "missing":
            return "missing"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type":
            return "should be a table of settings"
        case "too_long":
            return f"should have at most {error['ctx']['max_length']} values"
    message = error["msg"].removeprefix("Input ").replace("a valid tuple", "a list")
    return f"{message}, not {error['input']!r:.60}"


def _keys(section: type[Section]) -> Iterator[tuple[str, ...]]:
    """Every key at or below a section."""
    for name, field in section.model_fields.items():
        if name.endswith("contents"):
            continue
        yield (name,)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from ((name, *key) for key in _keys(kind))
