"""Which columns of a wide file are items.

A column in the bank, or named like the items, is an item however it behaves: flat and miskeyed items must be reported.
Any other is judged by its heading, its values and its correlation with the score on the items. So is a second series
that is wholly unrelated to the first. A column that was worked out from the items is never one.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from calibration.choices import MAX_CATEGORIES
from catsim.readers.cells import MOST_CODES, key
from catsim.readers.layout import ATTEMPT, DATE, PERSON
from catsim.readers.roles import LEFT_OUT, Role, quoted
from catsim.readers.scores import Scores, Tally
from catsim.readers.sheet import Column

IN_A_SERIES = "named like the others"

_BACKGROUND = re.compile(
    "(is|has)?(sex|gender|female|male|girl|boy|age|grade|year|schoolyear|group|groupname|form|booklet|school|site|class"
    "|race|ethnicity|ell|lep|iep|frl|sped|ses|treat|treatment|control|cohort|accommodations?|language|country|weight"
    "|region|district|(parent|mother|father)?(education|educ|edu)(level)?|income|agegroup|gradelevel|marital"
    f"|{'|'.join((*ATTEMPT, *DATE, *PERSON))})\\d*"
)
_RESULT = re.compile("(is)?(pass|passed|result|theta|se|ability|measure|(total|sum|raw|mean)(score)?|score)")
_COVARIATE = re.compile(r"(cov|covariate|demo|is|has)[_.\d]", re.IGNORECASE)
_SCORED = re.compile(r"score[ds]?|correct|points", re.IGNORECASE)
_ITEM_LIKE = re.compile(r"\d|item|question", re.IGNORECASE)  # such a heading is not left out for its fit alone
_OTHER_VALUES = "other values than the items'"
_MOSTLY = 0.9  # of a column's cells; the others may be slips
_CLEARLY = 3  # SEs of a correlation
_WEAK = 0.1  # a correlation
_TYPICAL_OF = 50  # items
_SHOWN = 4  # doubts
_ENOUGH = 30  # rows; with fewer, one column may follow from others by chance
_SAMPLE = 2000  # rows, in which sums are looked for


class _Relation(NamedTuple):
    r: float
    se: float


def is_background(column: Column) -> bool:
    name = key(column.name)
    return bool(_BACKGROUND.fullmatch(name) or _RESULT.fullmatch(name) or _COVARIATE.match(column.name))


def series_of(name: str) -> str:
    """What Q1, Q2 and Q3a have in common."""
    return re.sub(r"\d+([a-z]$)?", "#", name.casefold())


def item_roles(scores: Scores, columns: Sequence[Column], banked: Collection[str], is_cumulative: bool) -> list[Role]:
    """For each column, whether it is an item. Scores on ideal-point items, which are not cumulative, have no sum."""
    tallies = {column.name: scores.tally(column) for column in columns}
    plain = [column for column in columns if not is_background(column)]
    families, options = _series(scores, plain, tallies)
    chosen, doubts = _twins(scores, families, tallies)
    options |= chosen
    families = [family for family in families if family[0].name not in {*chosen, *doubts}]
    doubts = {name: why for name, why in doubts.items() if name.casefold() not in banked}
    series = {column.name for family in families for column in family}
    known = dict.fromkeys(series, IN_A_SERIES)
    known |= {c.name: "in the bank" for c in columns if c.name.casefold() in banked}
    possible = [c for c in plain if c.name in known or _could_be_scores(scores, tallies[c.name])]
    possible = [column for column in possible if column.name not in chosen and column.name not in doubts]
    has_pattern = len(series) >= max(2, len(possible) / 2)
    core = [c for c in columns if c.name in known] if has_pattern else [c for c in possible if c.name not in options]
    left_out = dict.fromkeys(options, "the options chosen, beside their scores")
    if is_cumulative:
        main = families[0] if has_pattern else []
        top = {column.name: tallies[column.name].values.max(initial=0) for column in main}
        usual = np.median([*top.values()] or 0)  # a total may be numbered like the items, but it runs higher
        settled = (
            {name for name in top if top[name] <= usual}
            | {c.name for c in columns if c.name.casefold() in banked}
            | options
        )
        suspects = [column for column in possible if column.name not in settled]
        left_out |= dict.fromkeys(_derived(scores, core, suspects), "it follows from the scores on the items")
        full = {c.name for c in suspects if tallies[c.name].cells >= _MOSTLY * len(scores.sheet)} - set(left_out)
        doubts |= _unrelated(scores, main, [family for family in families[1:] if all(c.name in full for c in family)])
        core = [column for column in core if column.name not in left_out and column.name not in doubts]
    codes = _usual_codes(scores, [tallies[column.name] for column in core])
    roles, unsure = dict[str, Role](), list[Column]()
    for column in columns:
        name = column.name
        if name in left_out and name.casefold() not in banked:
            roles[name] = Role(LEFT_OUT, column, left_out[name])
        elif name in doubts:
            continue
        elif name in known:
            roles[name] = Role("item", column, known[name])
        elif why := _unlike_items(column, tallies[name], codes, has_pattern, is_cumulative and scores.highest > 1):
            roles[name] = Role(LEFT_OUT, column, why)
        else:
            unsure.append(column)
    typical, relations = _relations(scores, core, unsure) if unsure and is_cumulative else (np.nan, {})
    for column in unsure:
        tally = tallies[column.name]
        is_usual = tally.share(list(codes)) >= _MOSTLY
        role, why = _by_behaviour(
            column, relations.get(column.name), typical, has_pattern, is_usual, len(tally.values) > 2
        )
        roles[column.name] = Role(role or "item", column, why)
        if not role:
            doubts[column.name] = why
    if doubts:
        raise scores.sheet.error(
            f"{'; '.join(f'{name} {why}' for name, why in list(doubts.items())[:_SHOWN])}. "
            f"{'Is it an item' if len(doubts) == 1 else 'Are they items'}? Name background columns as in "
            f"--drop {quoted(','.join(doubts))} and items as in --items {quoted('+' + ',+'.join(doubts))}"
        )
    return [roles[column.name] for column in columns]


def _could_be_scores(scores: Scores, tally: Tally) -> bool:
    """Even if some cells are codes or slips, which are then refused by their row."""
    if tally.share(scores.allowed) >= _MOSTLY:
        return len(tally.values) <= MOST_CODES
    return len(tally.values) <= MOST_CODES and 2 * tally.words <= tally.cells and {0, 1} <= set(tally.values)


def _series(
    scores: Scores, columns: Sequence[Column], tallies: dict[str, Tally]
) -> tuple[list[list[Column]], set[str]]:
    """The numbered series of items, such as Q1, Q2, Q3a, longest first; and names like Q1_option beside Q1_score."""
    scored = {_stem_and_numbers(column.name) for column in columns if _SCORED.search(column.name)}
    families, options = defaultdict(list), set()
    for column in (column for column in columns if re.search(r"\d", column.name)):
        if _stem_and_numbers(column.name) in scored and not _SCORED.search(column.name):
            options.add(column.name)
        else:
            families[series_of(column.name)].append(column)

    def holds_scores(family: list[Column]) -> bool:
        filled = [tallies[column.name] for column in family if tallies[column.name].cells]
        return len(family) > 1 and 2 * sum(_could_be_scores(scores, tally) for tally in filled) >= len(filled)

    return sorted(filter(holds_scores, families.values()), key=len, reverse=True), options


def _twins(
    scores: Scores, families: Sequence[list[Column]], tallies: dict[str, Tally]
) -> tuple[set[str], dict[str, str]]:
    """Series that give a second fact about another's items: the options that their scores follow from, and doubts."""
    sheet, alike = scores.sheet, defaultdict(list)
    for family in (family for family in families if len(family) > 2):
        alike[tuple(re.sub(r"\D", "", column.name) for column in family)].append(family)

    def is_option(column: Column, score: Column) -> bool:
        has_more = len(tallies[column.name].values) > len(tallies[score.name].values) > 1
        return has_more and len(sheet) >= _ENOUGH and not sheet.varies_within(score, sheet.cells(column))

    options, doubts = set[str](), dict[str, str]()
    for items, twins in (pair for group in alike.values() for pair in permutations(group, 2)):
        if all(map(is_option, twins, items)):
            options |= {twin.name for twin in twins}
        elif twins[0].name.startswith(items[0].name):
            doubts |= {twin.name: f"may only describe {item.name}" for item, twin in zip(items, twins, strict=True)}
    return options, {} if options else doubts


def _stem_and_numbers(name: str) -> str:
    """Q12 for Q12_score."""
    return re.sub(r"(?<=\d)\D+$", "", name)


def _usual_codes(scores: Scores, tallies: Sequence[Tally]) -> set[float]:
    if scores.highest == 1 or not tallies:
        return set(scores.allowed)
    values, items = np.unique(np.concatenate([tally.values for tally in tallies]), return_counts=True)
    return set(values[items >= min(2, len(tallies))])


def _derived(scores: Scores, core: Sequence[Column], suspects: Sequence[Column]) -> Iterator[str]:
    """Subscores, which are sums of items; and levels and pass marks, which rise with the total and nothing else."""
    sheet, columns = scores.sheet, list(dict.fromkeys([*core, *suspects]))
    if not suspects or len(core) < 4 or min(len(sheet), _SAMPLE) < _ENOUGH + 2 * len(columns):
        return
    value = np.nan_to_num(np.where(scores.missing, 0, scores.value))
    cells = np.array([value[sheet.cells(column)[:: len(sheet) // _SAMPLE + 1]] for column in columns])
    is_item, top = np.arange(len(columns)) < len(core), cells.max(axis=1)
    places = [k for k in map(columns.index, suspects) if np.count_nonzero(cells[k] != np.median(cells[k])) >= 10]
    for highest in np.unique(top[places])[::-1]:
        parts, sums = cells[is_item & (top < highest)].T, [k for k in places if top[k] == highest]
        weights = np.linalg.lstsq(parts, cells[sums].T)[0].round()
        for k in np.array(sums)[(parts @ weights == cells[sums].T).all(axis=0) & (weights.sum(axis=0) > 1)]:
            is_item[k] = False
            places.remove(k)
            yield columns[k].name
    total = cells[is_item].sum(axis=0)
    for k in places:
        rest = total - is_item[k] * cells[k]
        order = np.lexsort((-cells[k], rest))
        if (np.diff(cells[k][order]) >= 0).all():
            yield columns[k].name


def _unrelated(scores: Scores, items: Sequence[Column], families: Sequence[list[Column]]) -> dict[str, str]:
    """A series is in doubt if none of its columns goes with the score on the `items`."""
    if not items or not families:
        return {}
    typical, relations = _relations(scores, items, [column for family in families for column in family])
    return {
        column.name: f"is unrelated to the score on {items[0].name} and its series"
        for family in families
        if typical > _WEAK and all(_is_unrelated(relations[column.name], typical) for column in family)
        for column in family
    }


def _is_unrelated(found: _Relation, typical: float) -> bool:
    return abs(found.r) < min(max(_CLEARLY * found.se, _WEAK / 2), typical / 2) and typical > 2 * found.se


def _unlike_items(column: Column, tally: Tally, codes: set[float], has_pattern: bool, has_steps: bool) -> str | None:
    """Under a model with steps, an essay may have other scores than the rest of the items."""
    is_apart, share = has_pattern or is_background(column), tally.share(list(codes))
    if 2 * tally.words > tally.cells:
        return "text"
    if len(tally.values) > MOST_CODES:
        return "many different values"
    if _RESULT.fullmatch(key(column.name)):
        return "its heading"
    if is_apart and len(tally.values) < 2:
        return "the same for everybody"
    if has_steps and len(tally.values) > 2 and tally.share(range(MAX_CATEGORIES)) == 1 and tally.values[0] <= 1:
        return None
    has_both = len(codes.intersection(tally.values)) > 1
    return _OTHER_VALUES if share < _MOSTLY and (is_apart or not has_both) else None


def _relations(scores: Scores, core: Sequence[Column], unsure: Sequence[Column]) -> tuple[float, dict[str, _Relation]]:
    """Correlations with people's mean deviation on the other `core` items: a typical item's, and the `unsure` ones."""

    def centred(column: Column) -> tuple[np.ndarray, np.ndarray]:
        rows, codes = scores.sheet.cells_except(column, scores.missing)
        valid = (scores.value[codes] >= 0) & (scores.value[codes] <= scores.highest)
        values = scores.value[codes[valid]]
        return rows[valid], values - values.sum() / max(len(values), 1)

    total, answered = np.zeros((2, len(scores.sheet)))
    for rows, values in map(centred, core):
        total[rows] += values
        answered[rows] += 1
    in_core = {column.name for column in core}

    def relation(column: Column) -> _Relation:
        (rows, values), own = centred(column), column.name in in_core
        rest = (total[rows] - own * values) / np.maximum(answered[rows] - own, 1)
        if len(rows) < 4 or rest.std() * values.std() < 1e-9:
            return _Relation(0.0, np.inf)
        return _Relation(float(np.corrcoef(values, rest)[0, 1]), (len(rows) - 3) ** -0.5)

    sampled = [r for r, se in map(relation, core[:: len(core) // _TYPICAL_OF + 1]) if se < np.inf]
    return float(np.median(sampled)) if sampled else 0.0, {column.name: relation(column) for column in unsure}


def _by_behaviour(
    column: Column, found: _Relation | None, typical: float, has_pattern: bool, is_usual: bool, is_graded: bool
) -> tuple[str | None, str]:
    """The role and why, or no role and what leaves it in doubt. `is_usual` says that it has the items' codes.

    A graded column outside the series is never taken unasked, since so many background variables go with ability.
    """
    if found is None:
        if is_background(column):
            return LEFT_OUT, "its heading"
        return (None, "is not named like the items") if has_pattern else ("item", "it holds scores")
    r, se = found
    figures = f"correlates {r:z.2f} with the score, and a typical item {typical:z.2f}"
    is_like_items = r > max(_CLEARLY * se, typical / 2, _WEAK)
    if is_background(column):
        return (
            (None, f"is headed like a background column, but {figures}") if is_like_items else (LEFT_OUT, "its heading")
        )
    if not has_pattern:  # an item that is only weak stays; one that may be no item at all is asked about
        is_unlike = r < min(2 * se, _WEAK) and typical - r > _CLEARLY * se and typical > _WEAK
        return (None, figures) if is_unlike else ("item", "it holds scores")
    if is_like_items and not is_graded:
        return "item", "it behaves like the items"
    if not is_usual and r < max(typical / 2, _WEAK):
        return LEFT_OUT, _OTHER_VALUES
    if _is_unrelated(found, typical) and not _ITEM_LIKE.search(column.name):
        return LEFT_OUT, "not named like the items, and unrelated to the score"
    return None, f"is not named like the items, and {figures}"
