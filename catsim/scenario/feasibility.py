"""Designs that cannot run, found before any examinee is simulated."""

import math
from collections import Counter
from collections.abc import Iterator

from calibration import DataError
from calibration.choices import MAX_CATEGORIES, MAX_STATEMENTS
from catsim.errors import suggestion
from catsim.scenario.capabilities import CAPABILITIES
from catsim.scenario.forms import ANCHOR_DESIGNS, anchor_blocks, pool_size, rarest_rate
from catsim.scenario.sections.fields import MAX_EXAMINEES, MAX_ITEMS, MAX_YEARS
from catsim.scenario.sections.pools import BankSettings, FieldTest, PoolFile
from catsim.scenario.settings import Scenario

_ON_ABILITY = ("rolling", "behaviour", "flaws", "screens")  # sections that statements cannot have
_MEMORY = 2_000_000_000  # bytes

Problem = tuple[str, str]  # a dotted key, and what is wrong with it


def problems(scenario: Scenario) -> list[Problem]:
    """Those of the first check to find any, since each relies on the ones before."""
    of_design = _sections, _models, _content, _seeding, _statements, _sittings, _valid_groups, _rolling
    for check in (*of_design, _windows, _volume, _crowd):
        if found := list(check(scenario)):
            return found
    return []


def examinees_needed(scenario: Scenario, valid_cases: int) -> int:
    """The fewest examinees who could give every item this many valid cases."""
    return math.ceil(valid_cases / rarest_rate(scenario) - 1e-6)


def out_of_reach(scenario: Scenario) -> list[int]:
    """The thresholds that `operations.examinees` stops short of, whatever the seeding."""
    limit = scenario.field_test.per_examinee and scenario.operations.examinees
    return [cases for cases in scenario.calibration.valid_cases if limit and examinees_needed(scenario, cases) > limit]


def _sections(scenario: Scenario) -> Iterator[Problem]:
    needs_a_test = not (scenario.has_statements and scenario.field_test.per_examinee)
    for name, other in ("bank", "test"), ("test", "bank"):
        if getattr(scenario, name) is None and (needs_a_test or getattr(scenario, other)):
            yield name, "missing"
    for name, pool in ("bank", scenario.bank), ("field_test", scenario.field_test):
        if pool and pool.contents and not _agrees_with_file(pool, pool.contents):
            yield name, "its file gives the size, strands and categories, so they cannot be changed"


def _agrees_with_file(pool: BankSettings | FieldTest, file: PoolFile) -> bool:
    if {len(column) for column in (file.names, file.values, file.strands, file.models) if column} != {pool.size}:
        return False
    models = file.models or tuple(pool.shares) * len(file.values)
    for name, width in set(zip(models, map(len, file.values), strict=False)):
        model, categories = CAPABILITIES[name], CAPABILITIES[name].categories(width)
        if not 2 <= categories <= (MAX_CATEGORIES if model.steps else 2):
            return False
        if model.own_trait and categories != pool.stepped_categories:
            return False
    return len(file.values) == pool.size and (isinstance(pool, FieldTest) or pool.strands == len(pool.strand_names))


def _models(scenario: Scenario) -> Iterator[Problem]:
    settings, method = scenario.calibration, scenario.method
    if scenario.bank and any(CAPABILITIES[name].own_trait for name in scenario.bank.shares):
        yield "bank.model", "statements are not scored, so they can only be new items"
    if (fitted := settings.model) and (
        fitted not in scenario.fitted_models or CAPABILITIES[fitted].own_trait != scenario.has_statements
    ):
        yield "calibration.model", f"{fitted} cannot be fitted to {' or '.join(scenario.true_models)} items"
        return
    for name in scenario.fitted_models:
        model = CAPABILITIES[name]
        for key, value, choices, applies in (
            ("method", method, model.methods, True),
            ("correction", settings.correction, model.corrections, method == "fixed-person"),
            ("prior", settings.prior, model.priors, bool(model.priors)),
        ):
            if applies and value not in choices:
                yield f"calibration.{key}", f"{value} cannot calibrate {name} items. Choose {' or '.join(choices)}."
                return
    if scenario.has_statements:
        asked = [name for name in _ON_ABILITY if getattr(scenario, name) != Scenario.model_fields[name].default]
        for key in asked + ["calibration.target_se"] * bool(settings.target_se):
            yield key, "this is for items that measure the test's ability, not statements"


def _seeding(scenario: Scenario) -> Iterator[Problem]:
    field_test, groups = scenario.field_test, len(scenario.population.members)
    length, seeding = field_test.per_examinee, field_test.seeding
    if not length:
        if not scenario.operations.is_bounded:
            yield "field_test.per_examinee", "at 0 nothing would end the run. Give operations.examinees, or an end."
    elif seeding not in ANCHOR_DESIGNS:
        if field_test.size is None:
            yield "field_test.size", f"missing, and {seeding} seeding needs it"
        elif length > field_test.size:
            yield "field_test.per_examinee", f"{length} is more than the pool's size, {field_test.size}"
    elif not scenario.has_statements:
        yield "field_test.seeding", f'{seeding} is for statements, so it needs field_test.model = "ggum"'
    elif (blocks := sum(1 in link for link in anchor_blocks(seeding, groups))) * field_test.anchors > length:
        yield "field_test.anchors", f"a form of {length} cannot hold {blocks} × {field_test.anchors} anchors"
    elif field_test.size not in (None, pool_size(scenario)):
        yield "field_test.size", f"this anchor design makes a pool of {pool_size(scenario)}. Leave size out."


def _statements(scenario: Scenario) -> Iterator[Problem]:
    if not scenario.has_statements:
        return
    if pool_size(scenario) > MAX_STATEMENTS:
        yield "field_test", f"the pool has {pool_size(scenario):,} statements; the limit is {MAX_STATEMENTS:,}"
    if scenario.population.members[0].trait_distribution[1] < 0.1:
        yield "population", "the first group sets the scale, so its trait needs an SD of 0.1 or more"
    try:
        scenario.calibration.beta.resolved().check(scenario.field_test.stepped_categories)
    except DataError as error:
        yield "calibration.beta", str(error)


def _content(scenario: Scenario) -> Iterator[Problem]:
    bank, test = scenario.bank, scenario.test
    if bank is None or test is None:
        return
    if test.strand_shares is not None and len(test.strand_shares) != bank.strands:
        yield "test.strand_shares", f"{len(test.strand_shares)} shares for {bank.strands} strands"
        return
    if test.constraints:  # the blueprint is checked as a whole, once the items are at hand
        return
    sizes = bank.strand_sizes
    for strand, needed in sorted(Counter(test.strand_order(bank.strands)).items()):
        held = sizes[strand]
        if needed > held:
            yield (
                "test.max_items",
                f"strand {bank.strand_names[strand]} would run dry: a test of {test.max_items} items takes {needed} "
                f"from it, and the bank holds {held}. Raise bank.size or shorten the test.",
            )
            return


def _sittings(scenario: Scenario) -> Iterator[Problem]:
    field_test, test = scenario.field_test, scenario.test
    if field_test.seeding == "precision" and not scenario.calibration.target_se:
        yield "field_test.seeding", "precision seeding needs a calibration.target_se"
    if field_test.seeding == "weighted" and field_test.per_examinee:
        if not (field_test.weights or field_test.reweight_every_days):
            yield "field_test.seeding", "weighted seeding needs field_test.weights or field_test.reweight_every_days"
        if field_test.reweight_every_days and not (scenario.calibration.valid_cases or scenario.calibration.target_se):
            yield "field_test.reweight_every_days", "new weights need a goal: calibration.valid_cases or target_se"
    if (most := scenario.calibration.max_cases) and most < min(scenario.calibration.valid_cases, default=0):
        yield "calibration.max_cases", f"{most:,} is fewer than the calibration.valid_cases that every item must have"
    (first, last) = scenario.slot_positions
    longest = scenario.scored_items[0] + field_test.per_examinee
    if field_test.per_examinee and (last > longest or last - first + 1 < field_test.per_examinee):
        yield ("field_test.positions", f"they must hold {field_test.per_examinee} slots, and end by position {longest}")
    if scenario.repeaters and (test is None or test.cut_score is None):
        yield "repeaters", "nobody can fail without a test.cut_score"
    if scenario.flaws.dif and len(scenario.population.members) == 1:
        yield "flaws.dif", "DIF needs two or more population.groups"
    if scenario.validity.max_rapid_share < 1 and not scenario.validity.min_seconds:
        yield "validity.max_rapid_share", "it needs validity.min_seconds, to say what is rapid"
    if scenario.validity.finishers_only and not scenario.behaviour.time_limit_minutes:
        yield "validity.finishers_only", "everybody finishes unless there is a behaviour.time_limit_minutes"
    start, end = scenario.operations.start, scenario.operations.end
    if end and not 0 <= (end - start).days < 365 * MAX_YEARS:
        yield "operations.end", f"it must be from the start, {start}, to {MAX_YEARS} years later"
    strict = (
        scenario.validity.min_seconds > scenario.operations.seconds_per_item / 2
        or scenario.validity.max_rapid_share < 0.05
    )
    strict |= bool(scenario.validity.min_seconds) and scenario.behaviour.rapid_guessers > 0.9
    if (limit := scenario.behaviour.time_limit_minutes) is not None:
        strict |= 60 * limit < longest * scenario.operations.seconds_per_item * 0.8
    if strict and not scenario.operations.is_bounded:
        yield ("operations", "so few cases may be valid that the run might never end. Give it an end, or examinees.")


def _valid_groups(scenario: Scenario) -> Iterator[Problem]:
    names, counted = [group.name for group in scenario.population.members], scenario.validity.groups
    for name in counted:
        if name not in names:
            yield "validity.groups", f"none of population.groups is named {name}. {suggestion(name, names)}"
    if counted and scenario.has_statements:
        if names[0] not in counted:
            yield "validity.groups", f"the first group, {names[0]}, sets the statements' scale, so it must count"
        elif scenario.field_test.seeding in ANCHOR_DESIGNS and set(names) - set(counted):
            yield "validity.groups", "under an anchor design every group has statements of its own, so all must count"


def _rolling(scenario: Scenario) -> Iterator[Problem]:
    rolling, settings = scenario.rolling, scenario.calibration
    if rolling is None:
        return
    if scenario.operations.end is None:
        yield "operations.end", "missing, and a rolling programme needs it"
    has_one_goal = len(settings.valid_cases) < 2 and (settings.valid_cases or settings.target_se)
    if scenario.field_test.per_examinee and not has_one_goal:
        yield ("calibration.valid_cases", "a rolling programme calibrates each item once, so give one threshold")
    if rolling.live < scenario.field_test.per_examinee:
        yield "rolling.live", f"it is fewer than field_test.per_examinee, {scenario.field_test.per_examinee}"
    if pool_size(scenario) > MAX_ITEMS or (scenario.field_test.contents and rolling.written_per_month):
        yield (
            "rolling.written_per_month",
            f"items in all are limited to {MAX_ITEMS:,}, or to those of the pool's file",
        )


def _windows(scenario: Scenario) -> Iterator[Problem]:
    """They are refused only if luck could not make up for what they lack."""
    operations, thresholds = scenario.operations, scenario.calibration.valid_cases
    if not operations.windows:
        return
    from catsim.scenario.seasons import arrivals_by_end

    if not (expected := arrivals_by_end(operations)):
        yield "operations.windows", f"none holds an open day from the start, {operations.start}, to {operations.end}"
    elif expected > MAX_EXAMINEES and not operations.examinees:
        yield "operations.windows", f"{expected:,.0f} examinees would come in them; the limit is {MAX_EXAMINEES:,}"
    elif thresholds and scenario.field_test.per_examinee:
        attempts = scenario.repeaters.max_attempts if scenario.repeaters else 1
        if (needed := examinees_needed(scenario, thresholds[0])) > attempts * (expected + 4 * math.sqrt(expected)):
            yield (
                "operations.windows",
                f"they hold about {expected:,.0f} examinees, and {thresholds[0]:,} valid cases an item take at least "
                f"{needed:,}. Add a window, raise operations.arrivals_per_day, or lower calibration.valid_cases.",
            )


def _volume(scenario: Scenario) -> Iterator[Problem]:
    operations, thresholds = scenario.operations, scenario.calibration.valid_cases
    key = "calibration.valid_cases"
    if operations.examinees is not None:
        examinees = operations.examinees
        if thresholds and thresholds[0] in out_of_reach(scenario):
            needed = examinees_needed(scenario, thresholds[0])
            yield (
                key,
                f"no threshold can be reached: {thresholds[0]:,} valid cases an item take at least {needed:,} "
                f"examinees, and operations.examinees is {examinees:,}. Raise that, or set {key} = [].",
            )
    elif operations.windows:
        return
    elif operations.end:
        if (expected := ((operations.end - operations.start).days + 1) * operations.arrivals_per_day) > MAX_EXAMINEES:
            yield ("operations.end", f"{expected:,.0f} examinees would come by then; the limit is {MAX_EXAMINEES:,}")
        elif operations.arrivals_per_day < 0.001:
            yield "operations.arrivals_per_day", "too few: it is less than one examinee in a thousand days"
        return
    elif not thresholds and not scenario.calibration.target_se:
        yield key, "nothing would end the run. Give a threshold, or operations.examinees."
        return
    elif (examinees := examinees_needed(scenario, cases := last_goal(scenario))) > MAX_EXAMINEES:
        yield key, f"{cases:,} cases take {examinees:,} examinees or more; the limit is {MAX_EXAMINEES:,}"
        return
    for name, per_day in ("arrivals_per_day", operations.arrivals_per_day), ("seats", capacity(scenario)):
        if examinees > per_day * 365 * MAX_YEARS:
            yield f"operations.{name}", f"too few: {examinees:,} examinees would take over {MAX_YEARS} years"


def _crowd(scenario: Scenario) -> Iterator[Problem]:
    """Everybody who is seated is held in memory, at about 2 kB and 20 bytes for each item that they could get."""
    operations, (fewest, most) = scenario.operations, scenario.scored_items
    busiest_day = operations.arrivals_per_day
    for weights in operations.weekdays, operations.months:
        busiest_day *= max(weights) * len(weights) / sum(weights)
    hours = ((fewest + most) / 2 + scenario.field_test.per_examinee) * operations.seconds_per_item / 3600
    days = min(hours % 24 / (operations.hours[1] - operations.hours[0]), 1) + hours // 24
    seated = min(busiest_day * days, operations.examinees or math.inf)
    room = _MEMORY // (2000 + 20 * (most + scenario.field_test.per_examinee))
    if seated > room and not operations.seats:
        yield (
            "operations.arrivals_per_day",
            f"about {seated:,.0f} examinees would be sitting the test at once; the limit is {room:,}. "
            "Lower it, or give operations.seats.",
        )


def most_examinees(scenario: Scenario) -> int:
    """The most sittings that a programme could hold within the limits on examinees and years."""
    attempts = scenario.repeaters.max_attempts if scenario.repeaters else 1
    per_day = min(scenario.operations.arrivals_per_day * attempts, capacity(scenario))
    return int(min(per_day * 365 * MAX_YEARS, MAX_EXAMINEES))


def examinees_for_goal(scenario: Scenario) -> float:
    """About the fewest who could meet the last goal; infinite without one."""
    settings = scenario.calibration
    if not (scenario.field_test.per_examinee and (settings.valid_cases or settings.target_se)):
        return math.inf
    return examinees_needed(scenario, last_goal(scenario))


def last_goal(scenario: Scenario) -> int:
    """The valid cases that end the run: the last threshold, or what the least suited item needs for the SE."""
    settings = scenario.calibration
    if not settings.target_se:
        return settings.valid_cases[-1]
    from catsim.scenario.cases_needed import cases_needed, max_cases

    needed = min(cases_needed(scenario, settings.target_se).max(), max_cases(scenario))
    return max(int(needed), *settings.valid_cases[:1], 1)


def capacity(scenario: Scenario) -> float:
    """About how many of the shortest sittings the seats can hold in an average day."""
    operations = scenario.operations
    if operations.seats is None:
        return float("inf")
    hours = (scenario.scored_items[0] + scenario.field_test.per_examinee) * operations.seconds_per_item / 3600
    open_days = sum(map(bool, operations.weekdays)) / 7 * sum(map(bool, operations.months)) / 12
    a_seat = min(24 / hours, (1 + (operations.hours[1] - operations.hours[0]) / hours) * open_days)
    return operations.seats * a_seat
