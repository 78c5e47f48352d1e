"""The files that a scenario names. What they hold is copied into the scenario, which then stands alone."""

import warnings
from pathlib import Path
from typing import Any, Literal

from catsim.errors import CatsimError, CatsimWarning
from catsim.scenario.sections.fields import MAX_ITEMS, MAX_LOGIT, MAX_SLOPE
from catsim.scenario.sections.scale import ScaleSettings

# The settings that a file takes the place of.
_OF_ITEMS = ("size", "difficulty", "discrimination", "guessing", "categories")
REPLACED = {"bank": (*_OF_ITEMS, "strands"), "field_test": (*_OF_ITEMS, "statements")}
POPULATION = ("mean", "sd")
# Other settings that can name a file. What it holds is kept beside the setting, as its name and `_contents`.
SIDE_FILES = (
    *(f"{pool}.{name}" for pool in REPLACED for name in ("attributes", "set_attributes")),
    "field_test.weights",
    "test.constraints",
)
_PATHS = {"file", "responses", *(key.partition(".")[2] for key in SIDE_FILES)}

_MAX_ABILITIES = 5000  # a longer file is kept as this many quantiles


def with_paths_from(folder: Path, value: Any, key: str = "") -> Any:
    """The settings with each file's path made absolute."""
    if isinstance(value, dict):
        return {name: with_paths_from(folder, inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [with_paths_from(folder, inner, key) for inner in value]
    return (
        str((folder / value).absolute())
        if value and isinstance(value, str) and key.rpartition(".")[2] in _PATHS
        else value
    )


def without_contents(value: Any) -> Any:
    """The reverse of `fill_in`: settings with what was read from a file left to that file."""
    if isinstance(value, dict):
        read = ("contents", *REPLACED["field_test"], *POPULATION) if "contents" in value else ()
        kept = (name for name in value if name not in read and not name.endswith("_contents"))
        return {name: without_contents(value[name]) for name in kept}
    return list(map(without_contents, value)) if isinstance(value, list) else value


def fill_in(settings: dict[str, Any], scale: ScaleSettings) -> None:
    """Read each file that has not been read yet, from this `scale` into logits."""
    population = settings.get("population")
    groups = population.get("groups") if isinstance(population, dict) else None
    sections = [(name, settings.get(name)) for name in ("bank", "field_test", "population")]
    for name, section in sections + [("population", group) for group in (groups if isinstance(groups, list) else [])]:
        if isinstance(section, dict) and isinstance(section.get("file"), str) and "contents" not in section:
            path = Path(section["file"])
            if clash := [key for key in REPLACED.get(name, POPULATION) if key in section and key != "strands"]:
                raise CatsimError(f"{name}.{clash[0]}: {path.name} gives this. Leave out one or the other.")
            if name == "population":
                section |= _abilities(path, scale)
            elif str(section.get("model")).lower() == "ggum":
                section |= _statements(path)
            else:
                bank = settings["bank"] if isinstance(settings.get("bank"), dict) else {}
                metric = str(section.get("metric") or bank.get("metric")).lower()
                model = section.get("model")
                section |= _items(path, name, model, "normal" if metric == "normal" else "logistic", scale)
    for name, setting in (key.split(".") for key in SIDE_FILES):
        named = section.get(setting) if isinstance(section := settings.get(name), dict) else None
        if isinstance(section, dict) and isinstance(named, str) and named and not section.get(f"{setting}_contents"):
            section[f"{setting}_contents"] = _side_file(setting, Path(named))


def _side_file(setting: str, path: Path) -> Any:
    from catsim.readers.blueprints import read_attributes, read_constraints
    from catsim.readers.weights import read_weights

    if setting.endswith("attributes"):
        return read_attributes(path, of_sets=setting == "set_attributes")
    return read_weights(path) if setting == "weights" else read_constraints(path)


def _abilities(path: Path, scale: ScaleSettings) -> dict[str, Any]:
    import numpy as np

    from catsim.readers.abilities import read_persons
    from catsim.readers.scale import Scale

    persons = read_persons(path, scale=Scale(scale.origin, scale.unit))
    persons.sheet.refuse(np.isnan(persons.value) & ~persons.unusable, lambda row: "the ability is missing")
    theta = np.sort(persons.value[~persons.unusable])
    if not len(theta):
        raise CatsimError(f"{path}: no ability in it is usable")
    if len(theta) > _MAX_ABILITIES:
        theta = np.quantile(theta, (np.arange(_MAX_ABILITIES) + 0.5) / _MAX_ABILITIES)
    return {"contents": theta.tolist(), "mean": float(theta.mean()), "sd": float(theta.std())}


def _items(
    path: Path, section: str, model: Any, metric: Literal["logistic", "normal"], scale: ScaleSettings
) -> dict[str, Any]:
    """A file states its models. `model` says which is meant where its steps could be those of several."""
    import numpy as np

    from calibration.items import Items
    from catsim.readers.banks import read_bank
    from catsim.readers.cells import is_missing
    from catsim.readers.scale import Scale

    if isinstance(model, dict):
        raise CatsimError(f"{section}.model: {path.name} gives the models' shares. Leave out one or the other.")
    model = str(model).lower() if model else None
    bank = read_bank(path, scale=Scale(scale.origin, scale.unit), metric=metric, model=model)
    for wrong, cause in (
        (np.isnan(bank.b), "the difficulty is missing"),
        (np.array(bank.model) == "ggum", 'this is a statement, which needs field_test.model = "ggum"'),
        (np.abs(bank.b) > MAX_LOGIT, f"the difficulty is beyond ±{MAX_LOGIT} logits"),
        ((bank.a <= 0) | (bank.a > MAX_SLOPE), f"a simulated item needs a slope above 0, and of {MAX_SLOPE} at most"),
    ):
        bank.sheet.refuse(wrong & ~bank.unusable, lambda row, cause=cause: cause)  # type: ignore[misc]
    bank.sheet.refuse(np.array(list(map(is_missing, bank.strands or [])), bool), lambda row: "the strand is missing")
    kept = np.flatnonzero(~bank.unusable)
    if not 1 <= len(kept) <= MAX_ITEMS:
        raise CatsimError(f"{path}: it holds {len(kept):,} usable items, not from 1 to {MAX_ITEMS:,}")
    names, models, strands = (
        [column[row] for row in kept if column] for column in (bank.labels, bank.model, bank.strands or [])
    )
    strands = _dealt(path, strands, bank.b[kept].tolist())
    if model and model not in models:
        held = " and ".join(sorted(set(models)))
        raise CatsimError(f"{section}.model: {path.name} holds {held} items, not {model}. Leave the model out.")
    steps = bank.steps[kept] if bank.steps.size else None
    items = Items.of(models, a=bank.a[kept], b=bank.b[kept], c=bank.c[kept], steps=steps)
    values = [row[estimated].tolist() for row, estimated in zip(items.values, items.estimated, strict=True)]
    contents = {"names": names, "values": values, "strands": strands, "models": models * (set(models) != {"rasch"})}
    contents["further"] = {name: [cells[row] for row in kept] for name, cells in bank.further.items()}  # type: ignore[assignment]
    filled: dict[str, Any] = {"contents": contents, "size": len(kept)}
    if section == "bank" and strands:
        filled["strands"] = len(set(strands))
    return filled


def _dealt(path: Path, strands: list[str], difficulties: list[float]) -> list[str]:
    """Items that joined a bank without a strand go to the others in turn, in order of difficulty."""
    from catsim.readers.banks import UNASSIGNED

    names = sorted(set(strands) - {UNASSIGNED})
    rows = sorted((row for row, name in enumerate(strands) if name == UNASSIGNED), key=difficulties.__getitem__)
    if not rows or not names:
        return strands
    words = f"{path.name}: items whose strand is {UNASSIGNED} ({len(rows):,}) were dealt to the other strands."
    warnings.warn(words, CatsimWarning, stacklevel=2)
    dealt = {row: names[turn % len(names)] for turn, row in enumerate(rows)}
    return [dealt.get(row, name) for row, name in enumerate(strands)]


def _statements(path: Path) -> dict[str, Any]:
    """In order of delta, as forms and the scale's direction take them to be."""
    import numpy as np

    from catsim.readers.banks import read_bank_of

    bank = read_bank_of("ggum", path)
    names, items = bank.labels, bank.statements
    order = np.argsort(items.delta, kind="stable")[: np.isfinite(items.delta).sum()]
    if len(set(items.categories[order].tolist())) != 1:
        raise CatsimError(f"{path}: a simulated pool needs statements that all have the same number of categories")
    categories = int(items.categories[order[0]])
    contents = {"names": [names[k] for k in order], "values": np.column_stack(items)[order, : categories + 1].tolist()}
    return {"contents": contents, "size": len(order), "categories": categories}
