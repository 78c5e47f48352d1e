"""The items: a bank of operational ones, and then a pool of new ones.

Everywhere in the simulator an item is its place in that one list, counted from 0. Its stored `item_id` is one more.
"""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from catsim.errors import CatsimError
from catsim.exam.attributes import Attributes, attributes_of
from catsim.exam.respondents import Flaw, Truth
from catsim.exam.streams import Purpose, Streams
from catsim.readers.cells import key
from catsim.scenario.conditions import Cells, ConditionError, matching
from catsim.scenario.distributions import true_items
from catsim.scenario.forms import pool_size
from catsim.scenario.sections.pools import PoolFile
from catsim.scenario.sections.screening import Flaws
from catsim.scenario.settings import Scenario


class Pools(NamedTuple):
    names: list[str]
    strand: Ints  # a place in `strand_names`; −1 for a statement
    strand_names: list[str]
    truth: Truth
    bank_size: int
    attributes: Attributes
    eligible: Bools  # groups × items: those that a group's members may get

    @property
    def new(self) -> Ints:
        """The field-test items."""
        return np.arange(self.bank_size, len(self.names), dtype=np.int32)

    @property
    def new_truth(self) -> Truth:
        return self.truth.take(self.new)

    def cut_to(self, new_items: int) -> "Pools":
        """With only the first few field-test items."""
        return self.take(np.arange(self.bank_size + new_items))

    def take(self, rows: Ints) -> "Pools":
        """With only these items, which include the whole bank."""
        names, attributes = [self.names[row] for row in rows.tolist()], self.attributes.take(rows)
        parts = self.strand[rows], self.strand_names, self.truth.take(rows), self.bank_size
        return Pools(names, *parts, attributes, self.eligible[:, rows])

    def columns(self) -> dict[str, Cells]:
        """What a condition on items can name: their attributes, and unless those have one, an id, strand and model."""
        own = {"strand": np.array([*self.strand_names, ""], object)[self.strand]}
        own |= dict.fromkeys(("id", "item", "name"), np.array(self.names, object))
        own |= {"model": np.array(self.truth.items.model_names, object)}
        given = self.attributes.with_those_of_sets()
        return given | {name: cells for name, cells in own.items() if name not in map(key, given)}


def build_pools(scenario: Scenario, draw: int = 0) -> Pools:
    """`draw` numbers a fresh draw of the field-test pool. At 0, difficulties lie at their distribution's quantiles."""
    pool, size, streams = scenario.new_items, pool_size(scenario), Streams(scenario.seed, draw)
    levels = np.sort(streams.uniforms(Purpose.ITEMS, np.arange(size))) if draw else _evenly(size)
    if scenario.rolling:  # items are not written in order of difficulty
        levels = levels[np.argsort(streams.uniforms(Purpose.WRITING, np.arange(size)))]
    items = true_items(pool, levels, streams.key(Purpose.ITEMS))
    names, flaw = _names("FT", size, pool.contents), _plant_flaws(scenario.flaws, size, streams)
    strand_names, strand = [], np.full(size, -1)
    attributes = attributes_of(pool, "field_test", names, items.b, streams.key(Purpose.ITEMS), bool(scenario.rolling))

    if (bank := scenario.bank) and scenario.test:
        strand_names, equal = bank.strand_names, np.ones(bank.strands)
        if not scenario.has_statements:
            strand_names, strand = _strands(items.b, pool.contents, strand_names, scenario.test.strand_shares or equal)
        seed, bank_names = Streams(scenario.seed).key(Purpose.BANK), _names("OP", bank.size, bank.contents)
        operational = true_items(bank, _evenly(bank.size), seed)
        strand = np.append(_strands(operational.b, bank.contents, strand_names, equal)[1], strand)
        attributes = attributes_of(bank, "bank", bank_names, operational.b, seed).followed_by(attributes)
        items, names = Items.joined(operational, items), bank_names + names
        flaw = np.append(np.zeros(bank.size, np.int8), flaw)
    average = sum(group.share * group.mean for group in scenario.population.members)
    truth = Truth(items, flaw, scenario.flaws.dif_size, average)
    everybody = np.ones((len(scenario.population.members), items.size), bool)
    pools = Pools(names, strand, strand_names, truth, items.size - size, attributes, everybody)
    for number, group in enumerate(scenario.population.members):
        if group.items:
            try:
                pools.eligible[number] = matching(group.items, pools.columns())
            except ConditionError as error:
                raise CatsimError(f"population.groups.{number + 1}.items: {error}") from None
    return pools


def _evenly(size: int) -> Floats:
    return (np.arange(size) + 0.5) / size


def _names(prefix: str, size: int, given: PoolFile | None) -> list[str]:
    return list(given.names) if given else [f"{prefix}{number:0{len(str(size))}}" for number in range(1, size + 1)]


def _strands(
    b: Floats, given: PoolFile | None, names: list[str], shares: Floats | tuple[float, ...]
) -> tuple[list[str], Ints]:
    """A file's, which may add to `names`. Or else dealt by `shares` in order of `b`, so that each spans the scale."""
    if given and given.strands:
        places = {name: place for place, name in enumerate(dict.fromkeys([*names, *given.strands]))}
        return list(places), np.array([places[name] for name in given.strands])
    counts = np.ceil(len(b) * np.array(shares) / np.sum(shares)).astype(int)
    turns = np.concatenate([(np.arange(count) + 0.5) / share for count, share in zip(counts, shares, strict=True)])
    strands = np.repeat(np.arange(len(shares)), counts)[np.argsort(turns, kind="stable")]
    return names, strands[np.argsort(np.argsort(b, kind="stable"))]


def _plant_flaws(flaws: Flaws, size: int, streams: Streams) -> Ints:
    """Each item's `Flaw`, at random, in numbers as near to the rates as can be."""
    edges = np.cumsum([flaws.miskeyed, flaws.flat, flaws.guessable, flaws.dif])
    rank = np.argsort(np.argsort(streams.uniforms(Purpose.FLAW, np.arange(size))))
    return ((1 + np.searchsorted(edges, (rank + 0.5) / size)) % len(Flaw)).astype(np.int8)
