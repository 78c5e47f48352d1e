"""Designs that cannot run, found before any examinee is simulated."""

from collections import Counter
from collections.abc import Iterator

from catsim.scenario.fields import MAX_EXAMINEES, MAX_YEARS
from catsim.scenario.settings import Scenario

Problem = tuple[str, str]  # a dotted key, and what is wrong with it


def problems(scenario: Scenario) -> Iterator[Problem]:
    yield from _content(scenario)
    yield from _volume(scenario)


def examinees_needed(scenario: Scenario, valid_cases: int) -> int:
    """The fewest examinees who could give every item this many valid cases."""
    return -(-valid_cases * scenario.field_test.size // scenario.field_test.per_examinee)


def out_of_reach(scenario: Scenario) -> list[int]:
    """The thresholds that `operations.examinees` stops short of, whatever the seeding."""
    limit = scenario.operations.examinees
    return [
        cases
        for cases in scenario.calibration.valid_cases
        if limit and examinees_needed(scenario, cases) > limit
    ]


def _content(scenario: Scenario) -> Iterator[Problem]:
    bank, test = scenario.bank, scenario.test
    if test.strand_shares is not None and len(test.strand_shares) != bank.strands:
        yield "test.strand_shares", f"{len(test.strand_shares)} shares for {bank.strands} strands"
        return
    for strand, needed in sorted(Counter(test.strand_order(bank.strands)).items()):
        held = len(range(strand, bank.size, bank.strands))
        if needed > held:
            yield (
                "test.max_items",
                f"strand {strand + 1} would run dry: a test of {test.max_items} items takes {needed} from it, "
                f"and the bank holds {held}. Raise bank.size or shorten the test.",
            )
            return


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
    elif not thresholds:
        yield key, "nothing would end the run. Give a threshold, or operations.examinees."
        return
    elif (examinees := examinees_needed(scenario, thresholds[-1])) > MAX_EXAMINEES:
        yield key, f"{thresholds[-1]:,} takes {examinees:,} examinees or more; the limit is {MAX_EXAMINEES:,}"
        return
    for name, per_day in ("arrivals_per_day", operations.arrivals_per_day), ("seats", _capacity(scenario)):
        if examinees > per_day * 365 * MAX_YEARS:
            yield f"operations.{name}", f"too few: {examinees:,} examinees would take over {MAX_YEARS} years"


def _capacity(scenario: Scenario) -> float:
    """About how many of the shortest sittings the seats can hold in an average day."""
    operations = scenario.operations
    if operations.seats is None:
        return float("inf")
    hours = (scenario.test.min_items + scenario.field_test.per_examinee) * operations.seconds_per_item / 3600
    open_days = sum(map(bool, operations.weekdays)) / 7 * sum(map(bool, operations.months)) / 12
    a_seat = min(24 / hours, (1 + (operations.hours[1] - operations.hours[0]) / hours) * open_days)
    return operations.seats * a_seat
