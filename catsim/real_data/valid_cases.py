"""A scenario's validity rules, applied to the sittings of a file by the simulation's own code."""

from collections.abc import Iterator

import numpy as np

from calibration.arrays import Bools, Ints
from catsim.errors import counted
from catsim.programme.validity import Rules
from catsim.readers.cases import Cases
from catsim.readers.conduct import Conduct
from catsim.readers.responses import ResponseFile
from catsim.scenario import Scenario

_UNTIMED = np.iinfo(np.int32).max  # a response without a time was reached, and is not rapid


def needs_seconds(scenario: Scenario) -> bool:
    rules = scenario.validity
    return bool(rules.min_seconds or rules.finishers_only)


def valid_cases(file: ResponseFile, is_new: Bools, scenario: Scenario) -> ResponseFile:
    """The file without its invalid responses. As in a simulation, rules apply to new items only."""
    conduct, rules = file.conduct, Rules(scenario)
    assert conduct
    _require_evidence(file, conduct, scenario)
    is_seeded = np.append(is_new, False)[conduct.item]
    reason = _reasons(conduct, rules, _in_valid_group(file, scenario)) * is_seeded
    out, given = reason > 0, np.bincount(conduct.person[is_seeded], minlength=len(file.persons))
    left_out = conduct.person[out], conduct.item[out], reason[out]
    cases = Cases(conduct.dates, conduct.is_repeat, given, *left_out, rules.reasons)
    if given.any() and out.sum() == given.sum():
        causes = ", ".join(f"{count:,} {why}" for why, count in cases.by_reason().items() if count)
        raise file.sheet.error(f"the scenario's validity rules leave no response to a new item: {causes}")

    reason = reason[: len(file.rows)]
    whys = {f"{why}, by the validity rules": reason == code for code, why in enumerate(rules.reasons, 1)}
    return file.without(whys)._replace(
        cases=cases,
        conduct=None,
        notes=[*file.notes, *_notes(cases, conduct, scenario), *_absent_groups(file, scenario)],
    )


def _in_valid_group(file: ResponseFile, scenario: Scenario) -> Bools:
    """For each sitting, by the one grouping variable that has a group of `validity.groups`."""
    if not (names := scenario.validity.groups):
        return np.ones(len(file.persons), bool)
    if not file.groupings:
        raise file.sheet.error(
            "validity.groups needs each person's group. Use --group COLUMN, or take the rule out of the scenario."
        )
    found = [grouping for grouping in file.groupings if grouping.among(names).any()]
    if len(found) != 1:
        variables = " and ".join(grouping.variable for grouping in found or file.groupings)
        cause = f"each of {variables} has such a group" if found else f"nobody is in such a group by {variables}"
        raise file.sheet.error(f"validity.groups names {', '.join(names)}, and {cause}. Check --group.")
    return found[0].among(names)


def _absent_groups(file: ResponseFile, scenario: Scenario) -> Iterator[str]:
    for name in scenario.validity.groups:
        if not any(grouping.among([name]).any() for grouping in file.groupings):
            yield f"Nobody in the file is of the group {name}, which validity.groups names."


def _reasons(conduct: Conduct, rules: Rules, in_valid_group: Bools) -> Ints:
    """For each item put before somebody. They ran out of time if their seconds say so, or if one was not reached."""
    person, is_answered, sittings = conduct.person, conduct.is_answered, len(in_valid_group)
    out_of_time = np.bincount(person[~is_answered], minlength=sittings) > 0
    tenths = np.full(len(person), _UNTIMED, np.int32)
    if conduct.seconds is not None:
        timed = ~np.isnan(conduct.seconds)
        tenths[timed] = np.clip(10 * conduct.seconds[timed] + 1e-6, 1, _UNTIMED)
        out_of_time |= np.bincount(person[timed], 10 * conduct.seconds[timed], sittings) + 1e-6 >= rules.time_limit
    is_repeat = np.zeros(sittings, bool) if conduct.is_repeat is None else conduct.is_repeat

    order, lengths = np.argsort(person, kind="stable"), np.bincount(person, minlength=sittings)
    tenths, scores = (tenths * is_answered)[order], (is_answered.astype(np.int8) - 1)[order]
    slots, reasons, start = np.arange(lengths.max(), dtype=np.int32), np.empty(len(person), np.int8), 0
    of_sittings = (column.tolist() for column in (lengths.cumsum(), in_valid_group, is_repeat, out_of_time))
    for end, counts, repeated, late in zip(*of_sittings, strict=True):
        reasons[order[start:end]] = rules.apply(counts, repeated, late, scores[start:end], slots, tenths[start:end])
        start = end
    return reasons


def _require_evidence(file: ResponseFile, conduct: Conduct, scenario: Scenario) -> None:
    """A rule that the file gives no means to apply would be passed over unseen."""
    rules, otherwise = scenario.validity, "or take the rule out of the scenario"
    is_timed = conduct.seconds is not None and not np.isnan(conduct.seconds).all()
    if rules.first_attempts_only and conduct.is_repeat is None:
        raise file.sheet.error(
            "validity.first_attempts_only needs attempts or dates, with attempts numbered 1, 2 and so on. "
            f"Use --column attempt=NAME, {otherwise}."
        )
    given, longest = np.bincount(conduct.person, minlength=len(file.persons)), scenario.field_test.per_examinee
    longest += scenario.scored_items[1] * bool(np.median(given) > 1.5 * longest)  # the file may leave out scored items
    if (merged := conduct.is_spread & (given > max(longest, np.median(given)))).any():
        raise file.sheet.error(
            f"{file.persons[merged.argmax()]} has {given[merged.argmax()]} responses on several days, more than one "
            "sitting holds. Add a column that numbers each person's attempts."
        )
    if rules.min_seconds and not is_timed:
        raise file.sheet.error(f"validity.min_seconds needs response times. Use --column seconds=NAME, {otherwise}.")
    if rules.finishers_only and file.is_wide and not is_timed:
        raise file.sheet.error(
            "a row a person does not show who ran out of time, so validity.finishers_only needs response times. "
            f"Use --column 'seconds=*_time', {otherwise}."
        )
    if rules.finishers_only and 2 * len(np.unique(conduct.person[~conduct.is_answered])) > len(file.persons) > 20:
        raise file.sheet.error(
            "most sittings have rows without a score, so validity.finishers_only would leave them out as not finished. "
            "If such rows are omissions, use --omitted blank or the code; if they were not administered, delete them."
        )


def _notes(cases: Cases, conduct: Conduct, scenario: Scenario) -> Iterator[str]:
    if scenario.every_response_counts:
        return
    if not cases.given.any():
        yield "No item is new, so the scenario's validity rules left nothing out."
        return
    causes = ", ".join(f"{count:,} {why}" for why, count in cases.by_reason().items() if count)
    share = f"{1 - len(cases.reason) / cases.given.sum():.1%} of {counted(cases.given.sum(), 'response')} to new items"
    yield f"By the scenario's rules, {share} are valid cases." + f" Left out: {causes}." * bool(causes)
    if conduct.seconds is not None and (untimed := np.count_nonzero(np.isnan(conduct.seconds) & conduct.is_answered)):
        yield f"The time is blank for {counted(untimed, 'response')}, and none of those was taken as rapid."
