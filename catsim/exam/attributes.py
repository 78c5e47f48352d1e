"""What is known of items besides their parameters: their files' columns, and the sets that they come in."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calibration.arrays import Floats, Ints
from catsim.errors import CatsimError
from catsim.readers.cells import is_missing, key
from catsim.readers.layout import SET
from catsim.readers.matching import places_in
from catsim.scenario.conditions import Cells
from catsim.scenario.sections.blueprint import Generated
from catsim.scenario.sections.pools import Pool

_ALIKE_IN_A_SET = 0.6  # the correlation of a generated item's difficulty with its set's: a judgement


class Attributes(NamedTuple):
    """Columns of text by heading, with "" for an empty cell."""

    of_items: dict[str, Cells]
    item_set: Ints  # each item's place among the sets, or −1
    of_sets: dict[str, Cells]  # "set" holds their names

    @property
    def sets(self) -> int:
        return len(self.of_sets["set"])

    def take(self, rows: Ints) -> "Attributes":
        """Of these items. The sets keep their numbers."""
        of_items = {name: cells[rows] for name, cells in self.of_items.items()}
        return Attributes(of_items, self.item_set[rows], self.of_sets)

    def followed_by(self, more: "Attributes") -> "Attributes":
        item_set = np.append(self.item_set, np.where(more.item_set < 0, -1, self.sets + more.item_set))
        of_items = _stacked(self.of_items, len(self.item_set), more.of_items, len(more.item_set))
        return Attributes(of_items, item_set, _stacked(self.of_sets, self.sets, more.of_sets, more.sets))

    def with_those_of_sets(self) -> dict[str, Cells]:
        """Each item's own attributes, and after them its set's."""
        return self.of_items | {
            name: np.append(cells, "")[self.item_set]
            for name, cells in self.of_sets.items()
            if self.sets and key(name) not in map(key, self.of_items)
        }


def attributes_of(
    pool: Pool, section: str, names: list[str], b: Floats, seed: int, in_turn: bool = False
) -> Attributes:
    """Those of a pool's items, which have these `names` and difficulties. They may be written `in_turn`, set by set."""
    rng = np.random.default_rng([seed, 1])
    of_items = {name: _cells(texts) for name, texts in (pool.contents.further if pool.contents else {}).items()}
    of_items = _updated(of_items, _given(pool.attributes, pool.attributes_contents, names, b, rng))
    labels = next((cells for name, cells in of_items.items() if key(name) in SET), None)
    if pool.set_size:
        if labels is not None:
            raise CatsimError(f"{section}.set_size: a column of its files gives the sets. Leave out one or the other.")
        numbers = (np.arange(len(b)) if in_turn else _ranks(b, _ALIKE_IN_A_SET, rng)) // pool.set_size + 1
        labels = _cells([f"{'S' if section == 'bank' else 'N'}{n:0{len(str(numbers.max()))}}" for n in numbers])
    if labels is None:
        if pool.set_attributes:
            raise CatsimError(f"{section}.set_attributes: there are no sets. Give the items a column headed set.")
        return Attributes(of_items, np.full(len(names), -1), {"set": _cells([])})
    places = {name: place for place, name in enumerate(dict.fromkeys(filter(None, labels)))}
    item_set = np.array([places.get(label, -1) for label in labels])
    mean_b = np.bincount(item_set + 1, b)[1:] / np.bincount(item_set + 1)[1:]
    of_sets = _given(pool.set_attributes, pool.set_attributes_contents, list(places), mean_b, rng)
    return Attributes(of_items, item_set, _updated(of_sets, {"set": _cells(list(places))}))


def _given(
    setting: str | dict[str, Generated] | None,
    contents: Mapping[str, Sequence[str]],
    names: list[str],
    b: Floats,
    rng: np.random.Generator,
) -> dict[str, Cells]:
    """From a file, whose first column is matched to the `names`; or else generated."""
    if not isinstance(setting, str):
        return {
            name: _cells(own.levels)[_ranks(b, own.correlation, rng) * len(own.levels) // len(b)]
            for name, own in (setting or {}).items()
        }
    rows = places_in(next(iter(contents.values())), names)
    if (rows < 0).any():
        raise CatsimError(f"{Path(setting).name}: it has no row for {names[int(rows.argmin())]}")
    return {name: _cells(texts)[rows] for name, texts in contents.items()}


def _ranks(b: Floats, correlation: float, rng: np.random.Generator) -> Ints:
    """Of a normal variable with this correlation with the normal scores of `b`."""
    z = ndtri((np.argsort(np.argsort(b, kind="stable")) + 0.5) / len(b))
    return np.argsort(np.argsort(correlation * z + math.sqrt(1 - correlation**2) * rng.normal(size=len(b))))


def _cells(texts: Sequence[str]) -> Cells:
    return np.array(["" if is_missing(text) and text.lower() != "none" else text for text in texts], object)


def _updated(columns: dict[str, Cells], more: dict[str, Cells]) -> dict[str, Cells]:
    return {name: cells for name, cells in columns.items() if key(name) not in map(key, more)} | more


def _stacked(upper: dict[str, Cells], above: int, lower: dict[str, Cells], below: int) -> dict[str, Cells]:
    """Tables of so many rows, one under the other. Headings with no exact match match whatever their letter case."""
    spare = {key(name): name for name in upper if name not in lower}
    lower = {name if name in upper else spare.pop(key(name), name): cells for name, cells in lower.items()}
    return {
        name: np.append(upper.get(name, np.full(above, "", object)), lower.get(name, np.full(below, "", object)))
        for name in upper | lower
    }
