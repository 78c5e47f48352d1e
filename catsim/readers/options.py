"""Scoring the options that people chose by a key."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from catsim.errors import CatsimError, listed, suggestion
from catsim.readers.cells import MOST_CODES
from catsim.readers.keys import Entry, Key, Label, label_of
from catsim.readers.roles import quoted
from catsim.readers.shapes import Cells

OMITTED = "omitted"  # no option's label, since those are in capitals

_DENSE = 20_000_000  # items × labels, up to which a table finds the pairs that occur faster than sorting does
_ENOUGH = 20  # responses, among which somebody would have chosen the key


class Options(NamedTuple):
    """An entry for each item and each option that somebody chose or that the key names, in order of item and label."""

    item: Ints
    label: list[str]
    score: Ints
    is_omitted: Bools
    chosen: Ints  # for each response, its place among these; −1 if its item came scored


class _Choices(NamedTuple):
    """What was chosen for each item, and how often. Pair k of `item` and `label` is what `of_response` counts in."""

    times: list[dict[Label, int]]
    item: Ints
    label: list[Label]
    of_response: Ints


def read_options(cells: Cells, key: Key) -> tuple[Options, list[str]]:
    """The options of the items that the key scores, and notes. The other items' cells must be scores."""
    entries, choices = key.of_items(cells.items), _choices(cells)
    if not any(entries):
        raise key.unshared(cells.scores.sheet, cells.items)
    points = _points(entries, choices)
    _refuse_unkeyed(cells, key, entries, points, choices)
    _refuse_keys_of_no_option(entries, points, choices)
    _refuse_codes(cells, points, choices)
    pairs = [
        (item, label)
        for item, earned in enumerate(points)
        for label in sorted({*earned, *choices.times[item]} if earned else (), key=lambda x: (isinstance(x, str), x))
    ]
    place = {pair: k for k, pair in enumerate(pairs)}
    of_choice = [place.get(pair, -1) for pair in zip(choices.item.tolist(), choices.label, strict=True)]
    options = Options(
        item=np.array([item for item, _ in pairs], np.int32),
        label=[_shown(label) for _, label in pairs],
        score=np.array([points[item].get(label, 0) for item, label in pairs], np.int8),
        is_omitted=np.array([label == OMITTED for _, label in pairs], bool),
        chosen=np.array(of_choice, np.int32)[choices.of_response],
    )
    return options, list(_notes(cells, key, entries, points, choices))


def _choices(cells: Cells) -> _Choices:
    sheet, omitted = cells.scores.sheet, cells.scores.omitted
    used, labels = np.zeros(len(sheet.texts), bool), dict[Label, int]()
    used[cells.codes] = True
    label_of_code = np.zeros(len(used), np.int32)
    for code in np.flatnonzero(used).tolist():
        label_of_code[code] = labels.setdefault(OMITTED if omitted[code] else label_of(sheet.texts[code]), len(labels))
    size = len(cells.items) * len(labels)
    pair: Ints = cells.item.astype(np.int32 if size < _DENSE else np.int64)
    pair = pair * len(labels) + label_of_code[cells.codes]
    if size < _DENSE:
        counts = np.bincount(pair)
        pairs, of_response = np.flatnonzero(counts), (np.cumsum(counts > 0, dtype=np.int32) - 1)[pair]
        counts = counts[pairs]
    else:
        pairs, of_response, counts = np.unique(pair, return_inverse=True, return_counts=True)
    names, (item, place) = list(labels), np.divmod(pairs, len(labels))
    label, times = [names[k] for k in place.tolist()], [dict[Label, int]() for _ in cells.items]
    for j, name, count in zip(item.tolist(), label, counts.tolist(), strict=True):
        times[j][name] = count
    return _Choices(times, item, label, of_response)


def _points(entries: Sequence[Entry | None], choices: _Choices) -> list[dict[Label, int]]:
    """What each item's options earn; nothing for an item that has been scored, though it has a key.

    That shows where its cells are points, and could not be its options: the key is a word, or they include a 0 that is
    no item's key, or no keyed item has any other cells.
    """
    points = [entry.points if entry else {} for entry in entries]
    are_scores = [
        bool(earned and times) and set(times) <= {0, OMITTED, *earned.values()}
        for earned, times in zip(points, choices.times, strict=True)
    ]
    keyed = [j for j, earned in enumerate(points) if earned and choices.times[j]]
    if all(are_scores[j] for j in keyed) and any(not points[j].keys() & {0, *points[j].values()} for j in keyed):
        return [{} for _ in points]
    from_one = not any(0 in earned for earned in points)

    def is_scored(earned: dict[Label, int], times: dict[Label, int]) -> bool:
        key_is_no_score = not earned.keys() & earned.values()
        return all(isinstance(label, str) for label in earned) or (from_one and 0 in times and key_is_no_score)

    return [{} if are_scores[j] and is_scored(earned, choices.times[j]) else earned for j, earned in enumerate(points)]


def _refuse_unkeyed(
    cells: Cells, key: Key, entries: Sequence[Entry | None], points: Sequence[dict[Label, int]], choices: _Choices
) -> None:
    """An item that the key lacks is taken as scored only if its cells could not be options like the others'."""
    offered = {label for earned, times in zip(points, choices.times, strict=True) if earned for label in times}
    for name, entry, times in zip(cells.items, entries, choices.times, strict=True):
        chosen = times.keys() - {OMITTED}
        could_be_options = any(isinstance(label, str) for label in chosen) or (chosen and chosen <= offered)
        if entry is None and could_be_options and cells.scored is None and chosen != {1}:
            spare = set(key.names) - {entry.name for entry in entries if entry}
            near = hint if (hint := suggestion(name, spare)).startswith("Did") else ""
            raise CatsimError(
                f"{key.source}: it has no key for {name}. {near + ' ' if near else ''}Add the item, with a blank key "
                f"if its cells are scores, or use --drop {quoted(name)}"
            )


def _refuse_keys_of_no_option(
    entries: Sequence[Entry | None], points: Sequence[dict[Label, int]], choices: _Choices
) -> None:
    """A key that nobody chose for any item is spelt otherwise than the options are."""
    offered = set(choices.label)
    shares_none = not any(earned.keys() & offered for earned in points)
    for entry, earned, times in zip(entries, points, choices.times, strict=True):
        if (
            entry
            and earned
            and times
            and not earned.keys() & offered
            and (shares_none or sum(times.values()) >= _ENOUGH)
        ):
            shown = sorted(_shown(label) for label in times if label != OMITTED)
            raise CatsimError(
                f"{entry.place}: {entry.name} has the key {entry.written}, which nobody chose. Its options are "
                f"{listed(shown, shown, 6)}." + " Write several keys as A|C." * (len(entry.written) > 2)
            )


def _refuse_codes(cells: Cells, points: Sequence[dict[Label, int]], choices: _Choices) -> None:
    """Beside options A to D, or 1 to 4, a 9 or an X is a code. It would count as a wrong answer, perhaps unseen."""
    simple = [j for j, earned in enumerate(points) if earned and all(len(_shown(label)) == 1 for label in earned)]
    simple = [j for j in simple if len(choices.times[j]) <= MOST_CODES and choices.times[j].keys() - {0, 1, OMITTED}]
    marks = {_shown(label) for j in simple for label in choices.times[j]}
    run = {_shown(label) for earned in points for label in earned if len(_shown(label)) == 1}
    while more := {mark for mark in marks - run if any(_are_neighbours(mark, other) for other in run)}:
        run |= more
    for k, (j, label) in enumerate(zip(choices.item.tolist(), choices.label, strict=True)):
        text = _shown(label)
        parts = [mark for mark in text if mark not in " ,;|+&/."] if text[0] in run else [text]  # several were marked
        if label != OMITTED and not (set(parts) <= run and len(set(parts)) == len(parts)) and j in simple:
            row = cells.rows[choices.of_response == k].min()
            raise cells.scores.sheet.error(
                f"{cells.items[j]} has the option {text}, which is unlike the others. If it means not administered or "
                f"not reached, use --missing={quoted(text)}, and if it earns 0, --omitted={quoted(text)}",
                row,
            )


def _are_neighbours(mark: str, other: str) -> bool:
    """Lettered options may skip I or O, and F goes with T as N does with Y. A 0 is seldom an option."""
    if len(mark) > 1 or mark == "0" or mark.isalpha() != other.isalpha() or not mark.isalnum():
        return False
    return abs(ord(mark) - ord(other)) <= 1 + mark.isalpha() or {mark, other} in ({"T", "F"}, {"Y", "N"})


def _shown(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:.15g}"


def _notes(
    cells: Cells, key: Key, entries: Sequence[Entry | None], points: Sequence[dict[Label, int]], choices: _Choices
) -> Iterator[str]:
    scored = [bool(times) and not earned for earned, times in zip(points, choices.times, strict=True)]
    if any(points):
        others = f" These came already scored: {listed(cells.items, scored)}." * any(scored)
        yield f"Options were scored by {key.source}.{others}"
    else:
        yield f"The responses came already scored, so the keys in {key.source} were not applied."
    found = {entry.name for entry in entries if entry}
    if any(spare := [name not in found for name in key.names]):
        yield f"In {key.source}, but not among the items read: {listed(key.names, spare)}."
    unchosen = [
        f"{name} ({_shown(label)})"
        for name, earned, times in zip(cells.items, points, choices.times, strict=True)
        for label in earned
        if earned[label] and label not in times and sum(times.values()) >= _ENOUGH
    ]
    if unchosen:
        yield f"Nobody chose these keys: {listed(unchosen, unchosen)}."
