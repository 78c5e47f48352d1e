"""Response files, checked and numbered."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from calibration import Responses
from calibration.arrays import Bools, Ints
from calibration.choices import MAX_CATEGORIES
from catsim.errors import CatsimError, counted, listed
from catsim.readers.cases import Cases
from catsim.readers.conduct import Conduct, read_conduct
from catsim.readers.groups import Grouping, read_groupings
from catsim.readers.keys import Key, key_in_row
from catsim.readers.layout import Layout
from catsim.readers.options import Options, read_options
from catsim.readers.reading import read_sheet
from catsim.readers.roles import LEFT_OUT, Line, Role, lines, quoted
from catsim.readers.shapes import UNSCORED, Cells, Others, is_long, long_cells, wide_cells
from catsim.readers.sheet import Data, Sheet
from catsim.readers.sittings import REPEATERS, repeats

if TYPE_CHECKING:
    from calibration.connectivity import UnlinkedError

Wanted = Literal["scores", "sittings", "seconds"]  # each with those before it

_ALONE = Others()
_LOWEST_CODE = 7  # a smaller number is far more often a category or an option than a code for not administered


class ResponseFile(NamedTuple):
    """`responses.score` holds the codes as written. A repeater is a person for each attempt."""

    sheet: Sheet
    responses: Responses
    rows: Ints  # each response's row of the sheet
    persons: list[str]
    attempts: list[str] | None
    person_column: str | None  # None if the file has no ids, so that persons go by their rows' numbers
    is_wide: bool
    items: list[str]
    groupings: list[Grouping]
    notes: list[str]  # on this file alone; `read_inputs` gives them all
    reading: list[Line]
    key: Key | None = None
    options: Options | None = None
    omitted: Bools | None = None  # for each response; None if none was
    conduct: Conduct | None = None  # until validity rules have turned it into `cases`
    cases: Cases | None = None

    @property
    def person_columns(self) -> dict[str, Any]:
        """What names each person in a table."""
        return {"person": self.persons} | ({"attempt": self.attempts} if self.attempts else {})

    @property
    def group_numbers(self) -> Ints | None:
        """Grouping variables × persons."""
        return np.array([grouping.of_person for grouping in self.groupings]) if self.groupings else None

    @property
    def group(self) -> Ints:
        """Each person's place in `groups`."""
        return self.groupings[0].of_person if self.groupings else np.zeros(len(self.persons), np.int32)

    @property
    def groups(self) -> list[str]:
        """Those of the first grouping variable, the reference first."""
        return [*self.groupings[0].names, "(blank)"][: self.group.max() + 1] if self.groupings else ["all"]

    def where(self, kept: Bools) -> "ResponseFile":
        """Only these responses. Persons and items keep their numbers."""
        if kept.all():
            return self
        return self._replace(
            responses=self.responses.where(kept),
            rows=self.rows[kept],
            options=self.options and self.options._replace(chosen=self.options.chosen[kept]),
            omitted=None if self.omitted is None else self.omitted[kept],
        )

    def without(self, left_out: Mapping[str, Bools]) -> "ResponseFile":
        """Without the responses that these reasons mark, each of which the reading table then counts."""
        file = self.where(~np.any(list(left_out.values()), axis=0))
        return file._replace(reading=self.accounting({why: int(marked.sum()) for why, marked in left_out.items()}))

    def accounting(self, left_out: Mapping[str, int]) -> list[Line]:
        """The reading table, with so many of the responses that it counts as used left out for each reason."""
        *others, used = self.reading
        role = f"{'responses' if self.is_wide else 'rows'} {LEFT_OUT}"
        added = [Line(used.file, None, role, count, why) for why, count in left_out.items() if count]
        return [*others, *added, used._replace(number=(used.number or 0) - sum(left_out.values()))]

    def refuse(self, wrong: Bools, cause: str) -> None:
        """Raise an error about the first response that is `wrong`. `cause` may name {person}, {item} and {score}."""
        if wrong.any():
            r = int(np.flatnonzero(wrong)[self.rows[wrong].argmin()])
            person = self.persons[self.responses.person[r]]
            item = self.items[self.responses.item[r]]
            raise self.sheet.error(cause.format(person=person, item=item, score=self.responses.score[r]), self.rows[r])

    def unlinked(self, error: "UnlinkedError", scale: str | None) -> CatsimError:
        """The error in this file's names. `scale` is what they should be tied to, if not each other."""
        if error.groups is None:
            items = listed(self.items, np.isin(range(len(self.items)), np.asarray(error.items)))
            cause = f"nobody's answers connect {items} to {scale or 'the other items'}"
            if len(set(self.persons)) < len(self.persons):
                cause += (
                    " within one sitting, and a repeater's ability may change between attempts. "
                    f"If you know that it did not, use --column attempt={self.person_column}."
                )
            return self.sheet.error(cause)
        names = ", ".join(self.groups[group] for group in error.groups)
        link = f"connects group {names} to {scale or f'the reference group, {self.groups[0]}'}"
        if error.anchor is None:
            return self.sheet.error(f"no anchor item {link}")
        return self.sheet.error(f"only {self.items[error.anchor]} {link}. It takes two anchors to fix the direction.")


def read_responses(
    path: Data,
    layout: Layout,
    highest: int,
    others: Others = _ALONE,
    is_cumulative: bool = True,
    wanted: Wanted = "scores",
) -> ResponseFile:
    """The responses in a file, whose scores are whole numbers from 0 to `highest`."""
    sheet = read_sheet(path)
    is_wide, notes = not is_long(sheet, layout), []
    variables = list(filter(None, [layout.group] if isinstance(layout.group, str) else layout.group or []))
    if is_wide:
        no_items = [*variables, *layout.columns.values()]
        sheet, in_row = key_in_row(sheet, layout.columns.get("person"), no_items)
        notes += [f"The key row was passed over for {others.key.source}."] if in_row and others.key else []
        others = others._replace(key=others.key or in_row)
    groups = list(dict.fromkeys(map(sheet.named, variables)))
    cells = (
        wide_cells(sheet, groups, layout, others, highest, is_cumulative)
        if is_wide
        else long_cells(sheet, groups, layout, others, highest)
    )
    sittings, role = cells.sittings, {role.name: role for role in cells.roles}
    if not len(cells.codes):
        raise sheet.error("there are no responses")
    options, said = read_options(cells, cells.key) if cells.key else (None, [])
    scores, omitted = _scores(cells, options, is_wide)
    notes += [*said, *_rescored(cells, options, scores)]
    responses = Responses.long(cells.person, cells.item, scores, persons=len(sittings.ids), items=len(cells.items))
    if "count" in role:  # then `of_row` is each person's row
        groupings = read_groupings(sheet, groups, layout.reference, sittings.ids, np.arange(len(sheet)))
        groupings = [grouping._replace(of_person=grouping.of_person[sittings.of_row]) for grouping in groupings]
    else:
        groupings = read_groupings(sheet, groups, layout.reference, sittings.ids, sittings.of_row)
    roles = [*cells.roles, *(Role("group", column, "named by --group") for column in groups)]
    roles += [Role("attempt", sittings.column, "it tells sittings apart")] if sittings.column else []
    conduct = None
    if wanted != "scores" or {"date", "seconds"} & layout.columns.keys():
        taken = {r.column.name for r in cells.roles if r.name != LEFT_OUT} | set(layout.drop)
        free = [column for column in sheet.columns if column.name not in taken]
        conduct, found, said = read_conduct(cells, layout.columns, free, wanted == "seconds")
        roles, notes = [*roles, *(r for r in found if r.column is not sittings.column)], notes + said
    counts = {"rows": len(sheet) + sum(len(rows) for _, rows in sheet.skipped)}
    counts |= {"persons": responses.persons, "items": responses.items, "responses": len(responses.score)}
    reading = lines(sheet, roles)
    reading += [Line(str(sheet), None, f"rows {LEFT_OUT}", rows, why) for why, rows in cells.skipped if rows]
    reading += [Line(str(sheet), None, name, number, None) for name, number in counts.items()]
    person = role["person"].column if "person" in role else None
    file = ResponseFile(
        sheet,
        responses,
        cells.rows,
        sittings.ids,
        sittings.attempts,
        person.name if person else None,
        is_wide,
        cells.items,
        groupings,
        [*notes, *_notes(cells, responses, groupings, omitted)],
        reading,
        cells.key,
        options,
        omitted,
        conduct,
    )
    if not is_wide:
        file.refuse(repeats(responses.person, responses.item), "{person} answered {item} twice. " + REPEATERS)
    return file


def _scores(cells: Cells, options: Options | None, is_wide: bool) -> tuple[Ints, Bools | None]:
    """Each response's score, and which were omitted. An item to which a key gives steps may score above `highest`."""
    sheet, _, value, highest, is_omission = cells.scores
    if options and cells.scored is not None:
        has_score = (options.chosen < 0) & ~cells.scores.absent[cells.scored]
        cells = cells._replace(codes=np.where(has_score, cells.scored, cells.codes))
    of_code = np.where(np.isin(value, np.arange(max(highest + 1, MAX_CATEGORIES))), value, -1)
    if not cells.key:
        of_code[of_code > highest] = -1
    scores: Ints = np.where(is_omission, 0, of_code).astype(np.int8)[cells.codes]
    if options and cells.key:
        has_steps = np.array([bool(entry and entry.has_steps) for entry in cells.key.of_items(cells.items)])
        scores[scores > np.where(has_steps, MAX_CATEGORIES - 1, highest).astype(np.int8)[cells.item]] = -1
        scores = np.where(options.chosen < 0, scores, np.append(options.score, np.int8(0))[options.chosen])
    if (wrong := scores < 0).any():
        r = np.flatnonzero(wrong)[cells.rows[wrong].argmin()]
        item, text, own = cells.items[cells.item[r]], sheet.texts[cells.codes[r]], cells.item == cells.item[r]
        number, drop = value[cells.codes[r]], f"--drop {quoted(item)}"
        if np.mean(np.isnan(value[cells.codes[own]])) > 0.5:
            advice = f"Its cells are unscored. {UNSCORED}"
        elif len(set(cells.codes[in_row := cells.rows == cells.rows[r]])) > 2 and wrong[in_row].all():
            advice = "This row holds no scores. If it is no person's, delete it."
        elif number > 0 and number % 1:
            advice = "Rescore it in whole points, so that 0, 0.5 and 1 become 0, 1 and 2"
        elif highest < number < _LOWEST_CODE:
            advice = f"For partial credit use the model pcm. If it holds the option chosen, rescore it or use {drop}"
        elif highest > 1 and -_LOWEST_CODE < number < 0 and (value[cells.codes] == number + 1).any():
            advice = f"If it is a rating, rescore them all from 0. If it means not administered, use --missing={text}"
        else:
            advice = f"If that means not administered, use --missing={quoted(text)}"
            advice += f", and if this is no item, {drop}" * is_wide
        raise sheet.error(f"{item} has the score {text}, not {cells.scores.in_words}. {advice}", cells.rows[r])
    omitted = is_omission[cells.codes] if is_omission.any() else None
    return scores, omitted if omitted is not None and omitted.any() else None


def _rescored(cells: Cells, options: Options | None, scores: Ints) -> Iterator[str]:
    """Where a file has scores beside its options, the key holds. But a credit without an option cannot be checked."""
    if options and cells.key and cells.scored is not None:
        differs = (options.chosen >= 0) & (np.abs(cells.scores.value[cells.scored] - scores) > 0)
        differs &= ~cells.scores.missing[cells.scored]
        for r in np.flatnonzero(differs & (cells.codes == 0))[:1]:
            raise cells.scores.sheet.error(f"{cells.items[cells.item[r]]} has a score, but no option", cells.rows[r])
        if differs.any():
            items = listed(cells.items, np.bincount(cells.item[differs], minlength=len(cells.items)))
            yield f"{counted(differs.sum(), 'score')} in the file gave way to {cells.key.source}, for {items}."


def _notes(cells: Cells, responses: Responses, groupings: list[Grouping], omitted: Bools | None) -> Iterator[str]:
    ids, column = cells.sittings.ids, cells.sittings.column
    if omitted is not None:
        yield f"Omissions were scored 0: {counted(omitted.sum(), 'response')}, or {omitted.mean():.1%}."
    if (silent := responses.by_person == 0).any():
        yield f"{counted(silent.sum(), 'person')} gave no response: {listed(ids, silent)}."
    if column and (later := len(ids) - len(set(ids))):
        yield f"By {column.name}, {later:,} sittings are repeats. Each counts as a person of its own."
    for variable, names, of_person in groupings:
        if blank := np.count_nonzero(of_person == len(names)):
            yield f"{variable} is blank for {counted(blank, 'person')}, whose responses count all the same."
