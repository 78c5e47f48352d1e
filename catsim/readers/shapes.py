"""Finding the responses in a sheet that is long (a row a response) or wide (a row a person)."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import combinations
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from catsim.errors import CatsimError, listed, suggestion
from catsim.readers.cells import MOST_CODES, key
from catsim.readers.counts import find_count, people_of_rows
from catsim.readers.ids import Ids, counts_up, find_person, id_candidates, is_row_numbers
from catsim.readers.item_columns import IN_A_SERIES, is_background, item_roles, series_of
from catsim.readers.keys import Key, key_in_column, label_of
from catsim.readers.layout import CHOICE, ITEM, KEY, OPTION, PERSON, SCORE, Layout
from catsim.readers.matching import places_by_name
from catsim.readers.roles import LEFT_OUT, Evidence, Role, decide, first_cells, headed, required
from catsim.readers.scores import Scores
from catsim.readers.sheet import Column, Sheet
from catsim.readers.sittings import REPEATERS, Sittings, find_sittings, repeats

UNSCORED = "Give the key with --key FILE, or score them first, in whole numbers from 0."

_MAXIMA = ("maximum", "maxscore", "maxpoints", "maxmarks", "pointspossible", "possiblepoints")
_FEW_ITEMS = 4  # as many as a long file's other columns might pass for
_REPEATED = 0.2  # the share of a long file's rows that may be repeaters'


class Others(NamedTuple):
    """What the other files can tell about a response file's columns."""

    ids: Sequence[Ids] = ()  # the columns of the abilities that may name people
    items: Collection[str] = ()  # the bank's names, in lower case
    key: Key | None = None


class Rows(NamedTuple):
    """An entry for each row of a long file."""

    item: Ints  # −1 for one that the user left out
    is_answered: Bools


class Cells(NamedTuple):
    """The arrays have an entry for each response."""

    scores: Scores
    sittings: Sittings
    items: list[str]
    roles: list[Role]
    rows: Ints
    person: Ints
    item: Ints
    codes: Ints
    skipped: tuple[tuple[str, int], ...] = ()  # why rows were left out, and how many
    by_row: Rows | None = None
    key: Key | None = None
    scored: Ints | None = None  # where `codes` are options, those of the scores beside them


def is_long(sheet: Sheet, layout: Layout) -> bool:
    return bool({"item", "score", "option"} & layout.columns.keys() or headed(sheet, ITEM)) and not sheet.is_declared


def long_cells(sheet: Sheet, taken: Sequence[Column], layout: Layout, others: Others, highest: int) -> Cells:
    if "count" in layout.columns:
        raise sheet.error("--column count is for a file with a row a pattern, but this has a row a response")
    names = [column.name for column in sheet.columns]
    dropping = [pattern for pattern in layout.drop if pattern in names]
    free = [column for column in sheet.columns if column.name not in dropping and column not in taken]

    def in_bank(column: Column) -> int:
        return sum(sheet.texts[code].casefold() in others.items for code in sheet.different(column).tolist())

    evidence = [Evidence("the bank has these names", in_bank)]
    candidates = [column for column in headed(sheet, ITEM) if column in free]
    item = required(sheet, "item", decide(sheet, "item", candidates, layout.columns, evidence, sheet.divide_alike))
    shared = [column for column in headed(sheet, [key(ids.column.name) for ids in others.ids]) if column in free]
    candidates = [c for c in free if c in shared and not is_row_numbers(sheet, c) and c not in headed(sheet, PERSON)]
    candidates = [column for column in headed(sheet, PERSON) if column in free] + candidates
    person = required(sheet, "person", find_person(sheet, candidates, layout.columns, others.ids, is_long=True))
    items, item_of_row = sheet.labels(item.column)
    sittings = find_sittings(sheet, person.column, layout.columns, item_of_row, dropping)
    free = [c for c in free if c is not item.column and c is not person.column and c is not sittings.column]
    free = [c for c in free if c.name not in (layout.columns.get("seconds"), layout.columns.get("date"))]
    answers, roles = others.key, [person, item]
    if not answers and (keys := _key_column(sheet, free, item_of_row, layout)):
        answers = key_in_column(sheet, keys, items, item_of_row)
        roles.append(Role("key", keys, "its heading"))
    found, scores = _find_answers(sheet, free, item.column, sittings.of_row, layout, highest, answers)
    rows, codes = sheet.cells_except(found[0].column, scores.absent)
    scored = None
    if found[1:]:
        codes, scored = (sheet.cells(role.column) for role in found)
        rows = np.flatnonzero(~scores.absent[codes] | ((codes == 0) & ~scores.absent[scored])).astype(np.int32)
        codes, scored = codes[rows], scored[rows]
        scores.omitted[0] = True  # a row with a score and no option
    is_answered = np.zeros(len(sheet), bool)
    is_answered[rows] = True
    skipped = [("no answer: not administered, or not reached", len(sheet) - len(rows))]
    wanted = _matching(sheet, items, layout.items, True) & ~_matching(sheet, items, set(layout.drop) - set(dropping))
    wanted &= ~np.isin(items, dropping)
    if not wanted.all():
        kept = wanted[item_of_row[rows]]
        skipped.append((f"responses to {listed(items, ~wanted)}, as asked", len(rows) - int(kept.sum())))
        rows, codes, scored = rows[kept], codes[kept], None if scored is None else scored[kept]
        item_of_row = (wanted * np.cumsum(wanted, dtype=np.int32) - 1)[item_of_row]
        items = [name for name, keep in zip(items, wanted, strict=True) if keep]
    who, what = (of_row if len(rows) == len(sheet) else of_row[rows] for of_row in (sittings.of_row, item_of_row))
    cells = Cells(scores, sittings, items, [*roles, *found], rows, who, what, codes, tuple(skipped))
    return cells._replace(by_row=Rows(item_of_row, is_answered), key=answers, scored=scored)


def _key_column(sheet: Sheet, free: Sequence[Column], item: Ints, layout: Layout) -> Column | None:
    """One that gives each item's key beside the option chosen, in a file without scores."""
    keys = [column for column in headed(sheet, KEY) if column in free and not sheet.varies_within(column, item)]
    if not keys or "option" in layout.columns:
        return next(iter(keys), None)
    if "score" in layout.columns or any(c in free and c not in keys for c in headed(sheet, set(SCORE) - {"resp"})):
        return None
    offered = {label for column in headed(sheet, (*OPTION, "resp")) for label in _labels(sheet, column)}
    names_options = len(_labels(sheet, keys[0]) & offered) > 2  # unlike the ±1 that gives a rating's direction
    return keys[0] if names_options or headed(sheet, CHOICE) else None


def _labels(sheet: Sheet, column: Column) -> set[str | float]:
    return set(map(label_of, filter(None, sheet.texts_of(sheet.different(column)))))


def _find_answers(
    sheet: Sheet, free: Sequence[Column], item: Column, person: Ints, layout: Layout, highest: int, answers: Key | None
) -> tuple[list[Role], Scores]:
    """The column of scores. With a key, that of the options chosen, and then any of scores."""
    chosen = layout.columns
    if not answers:
        if "option" in chosen or ("score" not in chosen and not headed(sheet, (*SCORE, *OPTION))):
            for column in [sheet.named(chosen["option"])] if "option" in chosen else headed(sheet, CHOICE):
                raise sheet.error(f"{column.name} holds the options chosen. Give their key with --key FILE.")
        score, scores = _find_score(sheet, free, item, person, layout, highest)
        return [score], scores
    keys = {label for entry in answers.entries for label in entry.points}
    named = [sheet.named(chosen["score"])] if "score" in chosen else []
    candidates = [column for column in headed(sheet, (*CHOICE, *OPTION, *SCORE)) if column in free]
    candidates = [column for column in candidates if column not in named] or named
    evidence = [
        Evidence("the other is the same in all of an item's rows", lambda c: sheet.varies_within(c, sheet.cells(item))),
        Evidence("it holds the keys", lambda c: len(_labels(sheet, c) & keys)),
        Evidence("its heading", lambda c: key(c.name) not in SCORE),
    ]
    option = required(sheet, "option", decide(sheet, "option", candidates, chosen, evidence))
    others = [c for c in named or headed(sheet, SCORE) if c in free and c is not option.column]
    scores = Scores.of(sheet, [option.column, *others], layout, highest)
    others = [c for c in others if named or (not scores.tally(c).words and sheet.varies_within(c, sheet.cells(item)))]
    if not others:
        return [option], scores
    return [option, _find_score(sheet, others, item, person, layout, highest)[0]], scores


def _find_score(
    sheet: Sheet, free: Sequence[Column], item: Column, person: Ints, layout: Layout, highest: int
) -> tuple[Role, Scores]:
    """The option that was chosen is no score, and nor is a person's total."""
    candidates = [column for column in headed(sheet, (*SCORE, *OPTION)) if column in free]
    if "score" in layout.columns:
        candidates = [sheet.named(layout.columns["score"])]
    elif candidates and all(key(column.name) in OPTION for column in candidates):
        candidates += [c for c in free if c not in candidates and _could_score(sheet, c, item, candidates[0])]
    scores = Scores.of(sheet, candidates, layout, highest)

    def holds_scores(column: Column) -> bool:
        return (tally := scores.tally(column)).cells > 0 and tally.share(scores.allowed) > 0.6

    def may_score(column: Column) -> bool:
        """An item's most points are no scores. But if `correct` holds keys, the other column holds options."""
        return key(column.name) == "correct" or sheet.varies_within(column, sheet.cells(item))

    has_scored = any(key(column.name) in SCORE for column in candidates)
    evidence = [
        Evidence("the other is the same in all of a person's rows", lambda c: sheet.varies_within(c, person)),
        Evidence("the other holds no scores", holds_scores),
        Evidence("the other is headed as the option chosen", lambda c: has_scored and key(c.name) in SCORE),
        Evidence("the other is the same in all of an item's rows", may_score),
    ]

    def agree(one: Column, other: Column) -> bool:
        return np.array_equal(scores.value[sheet.cells(one)], scores.value[sheet.cells(other)], equal_nan=True)

    return required(sheet, "score", decide(sheet, "score", candidates, layout.columns, evidence, agree)), scores


def _could_score(sheet: Sheet, column: Column, item: Column, option: Column) -> bool:
    """Whether it follows from the item and the option, and from neither alone."""
    if len(sheet.different(column)) > MOST_CODES:
        return False
    cells, items, options = (sheet.cells(c)[:100_000].tolist() for c in (column, item, option))

    def follows_from(*causes: list[int]) -> bool:
        return len(set(zip(cells, *causes, strict=True))) == len(set(zip(*causes, strict=True)))

    return follows_from(items, options) and not follows_from(items) and not follows_from(options)


def wide_cells(
    sheet: Sheet, taken: Sequence[Column], layout: Layout, others: Others, highest: int, is_cumulative: bool
) -> Cells:
    names = [column.name for column in sheet.columns]
    added = [name[1:] for name in layout.items if name.startswith("+") and name not in names]
    only = [name for name in layout.items if name in names or not name.startswith("+")]
    named, dropped = _matching(sheet, names, [*only, *added]), _matching(sheet, names, layout.drop)
    roles = [Role(LEFT_OUT, sheet.columns[k], "named by --drop") for k in np.flatnonzero(dropped)]
    taken = [
        *taken,
        *(sheet.named(layout.columns[role]) for role in ("person", "attempt", "date") if role in layout.columns),
    ]
    free = [c for c, is_free in zip(sheet.columns, ~dropped & ~named, strict=True) if is_free and c not in taken]
    ids = sheet.columns[:1] if sheet.is_declared else headed(sheet, PERSON)
    unnamed = [column for column in sheet.columns if column not in ids and column not in taken]
    scores = Scores.of(sheet, unnamed, layout, highest)
    stated = [c for c, is_named in zip(sheet.columns, named & ~dropped, strict=True) if is_named and c not in taken]
    entries = others.key.of_items(names) if others.key else [None] * len(names)
    in_key = {name for name, entry in zip(names, entries, strict=True) if entry} - {column.name for column in ids}
    keyed = [column for column in free if column.name in in_key]
    if others.key and not any(entries):
        raise others.key.unshared(sheet, names)
    free = [column for column in free if column.name not in in_key]
    count = None if sheet.is_declared else find_count(scores, [*free, *keyed, *stated, *taken], layout.columns)
    free = [column for column in free if not count or column is not count.column]
    candidates = ids if sheet.is_declared else id_candidates(sheet, _unlike_scores(scores, free, others), others.ids)
    candidates = [column for column in candidates if not dropped[names.index(column.name)]]
    person = None if count else find_person(sheet, candidates, layout.columns, others.ids)
    _refuse_maxima(sheet, person)
    sittings = _one_a_row(sheet, person, layout, names if sheet.is_declared else [role.column.name for role in roles])
    roles += filter(None, (count, person))
    used = {column.name for column in (sittings.column, *(role.column for role in roles)) if column}
    roles += [Role("item", column, "named by --items") for column in stated if column.name not in used]
    free = [column for column in free if column.name not in used]
    spare = [c for c in free if c in candidates and (key(c.name) in PERSON or is_row_numbers(sheet, c))]
    roles += [Role(LEFT_OUT, column, "another id, or row numbers") for column in spare]
    free = [column for column in free if column not in spare]
    if only:
        roles += [Role(LEFT_OUT, column, "not named by --items") for column in [*free, *keyed]]
    elif sheet.is_declared:
        roles += [Role("item", column, "the file's format") for column in [*free, *keyed]]
    elif others.key and any(others.key.written):
        roles += _keyed_roles(keyed, free, others.items)
    else:  # a key that scores nothing only describes its items
        known = {*others.items, *(column.name.casefold() for column in keyed)}
        found = item_roles(scores, [*free, *keyed], known, is_cumulative)
        roles += [role._replace(why="in the key") if role.column.name in in_key else role for role in found]
    chosen = {role.column.name for role in roles if role.name == "item"}
    columns = [column for column in sheet.columns if column.name in chosen]
    has_series = any(role.why == IN_A_SERIES for role in roles)
    if len(columns) <= _FEW_ITEMS and not (only or has_series or count or keyed or sheet.is_declared):
        _refuse_long(sheet)
    if not any(column.says_anything for column in columns):
        raise _no_items(scores, [column for column in free if not is_background(column)])
    parts = [sheet.cells_except(column, scores.absent) for column in columns]
    item = np.repeat(np.arange(len(columns), dtype=np.int32), [len(rows) for rows, _ in parts])
    rows, codes = map(np.concatenate, zip(*parts, strict=True))
    cells = Cells(scores, sittings, [column.name for column in columns], roles, rows, rows, item, codes, key=others.key)
    return _repeated(cells, people_of_rows(sheet, count.column)) if count else cells


def _keyed_roles(keyed: Sequence[Column], others: Sequence[Column], banked: Collection[str]) -> Iterator[Role]:
    """A key lists the items, but for those of the bank. One that is named like them is no less an item without it."""
    series = {series_of(column.name) for column in keyed}
    yield from (Role("item", column, "in the key") for column in keyed)
    for column, place in zip(others, places_by_name(list(banked), [column.name for column in others]), strict=True):
        if place >= 0 or column.name.casefold() in banked:
            yield Role("item", column, "in the bank")
        elif series_of(column.name) in series or (column.name.isdecimal() and banked):
            yield Role("item", column, IN_A_SERIES)
        else:
            yield Role(LEFT_OUT, column, "not in the key")


def _unlike_scores(scores: Scores, columns: Sequence[Column], others: Others) -> list[Column]:
    """The full columns that could hold ids under an unusual heading."""
    sheet = scores.sheet

    def is_unlike(column: Column) -> bool:
        codes = sheet.different(column)
        if len(codes) < len(sheet) or scores.missing[codes].any():
            return False
        is_first = column is sheet.columns[0] and len(codes) > 3
        return bool(np.mean(scores.value[codes] <= MOST_CODES) < 0.5) or (is_first and counts_up(sheet, column))

    full = [c for c in columns if len(c.codes) + 1 >= len(sheet) and c.name.casefold() not in others.items]
    return [
        column for column in full if is_row_numbers(sheet, column) or (not is_background(column) and is_unlike(column))
    ]


def _refuse_long(sheet: Sheet) -> None:
    """Under unusual headings, a long file shows by two columns whose cells repeat, though no pair of them does."""
    if len(sheet) < 2 * MOST_CODES:
        return
    repeating = [column for column in sheet.columns[:MOST_CODES] if 2 < len(sheet.different(column)) <= len(sheet) / 2]
    for one, other in combinations(repeating, 2):
        if repeats(*(np.unique(sheet.cells(c), return_inverse=True)[1] for c in (one, other))).mean() < _REPEATED:
            raise sheet.error(
                f"is this a row a response, with people and items in {one.name} and {other.name}? If so, use --column "
                "person=NAME --column item=NAME --column score=NAME. If not, name the items with --items."
            )


def _refuse_maxima(sheet: Sheet, person: Role | None) -> None:
    column = person.column if person else sheet.columns[0]
    if key(name := sheet.texts[sheet.cells(column)[0]]) in _MAXIMA:
        raise sheet.error(f"the row {name} describes the items, and is no person. Delete it.", 0)


def _no_items(scores: Scores, columns: Sequence[Column]) -> CatsimError:
    sheet = scores.sheet
    coded = [column for column in columns if 1 < len(sheet.different(column)) <= MOST_CODES]
    if len(coded) > 1 and 3 * len(coded) >= 2 * len(columns):
        found = f"{coded[-1].name} holds {first_cells(sheet, coded[-1])}"
        ratings = " Ratings need a model with steps, such as pcm." * (scores.highest == 1)
        return sheet.error(f"the cells are unscored, or not {scores.in_words}: {found} {UNSCORED}{ratings}")
    return sheet.error("no column holds scores. For a row a response, use --column item=NAME --column score=NAME.")


def _one_a_row(sheet: Sheet, person: Role | None, layout: Layout, dropped: Collection[str]) -> Sittings:
    if person is None:
        return Sittings([str(row + 1) for row in range(len(sheet))], None, np.arange(len(sheet), dtype=np.int32))
    sittings = find_sittings(sheet, person.column, layout.columns, np.zeros(len(sheet), np.int32), dropped)
    sheet.refuse(
        sittings.of_row != np.arange(len(sheet)),
        lambda row: f"{person.column.name} {sittings.ids[sittings.of_row[row]]} is there twice. {REPEATERS}",
    )
    return sittings


def _repeated(cells: Cells, people: Ints) -> Cells:
    """Each pattern once for each of its people, who are numbered in turn."""
    times = people[cells.rows]
    which = np.repeat(np.arange(len(times)), times)
    turn = np.arange(len(which)) - np.repeat(np.cumsum(times) - times, times)
    person = (np.cumsum(people) - people)[cells.rows[which]] + turn
    sittings = Sittings([str(k + 1) for k in range(people.sum())], None, np.repeat(np.arange(len(people)), people))
    return cells._replace(
        sittings=sittings, rows=cells.rows[which], person=person, item=cells.item[which], codes=cells.codes[which]
    )


def _matching(sheet: Sheet, names: list[str], patterns: Collection[str], otherwise: bool = False) -> Bools:
    found = np.full(len(names), otherwise and not patterns)
    for pattern in patterns:
        matches = [name == pattern or fnmatchcase(name.lower(), pattern.lower()) for name in names]
        if not any(matches):
            raise sheet.error(f"nothing is named {pattern}. {suggestion(pattern, names[:50])}")
        found |= matches
    return found
