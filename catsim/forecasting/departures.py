"""Where reality has departed from the scenario. A departure is named if it is both sure and large enough to matter."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from calibration import Items
from catsim.errors import counted, listed
from catsim.exam.pools import Pools
from catsim.findings.finding import Finding
from catsim.forecasting.flow import Flow
from catsim.forecasting.people import People
from catsim.forecasting.standing import Standing
from catsim.planning.rehearsal import Stage, changed
from catsim.readers.scale import Scale
from catsim.real_data.result import FileCalibration
from catsim.scenario import Scenario
from catsim.scenario.seasons import in_windows
from catsim.scenario.weights import weights_by_name

_SURE = 3  # standard errors
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def departures(
    scenario: Scenario, planned: Pools, found: FileCalibration, standing: Standing, flow: Flow, people: People
) -> list[Finding]:
    """The forecast follows the data in each `note`. A `warning` is where it assumes a return to the plan."""
    notes = [*_of_arrivals(scenario, flow), *_of_sittings(scenario, found, flow), *_of_pool(scenario, standing)]
    if found.calibration.given is not None or found.calibration.held.any():  # then it is on the scenario's scale
        notes += [
            *_of_people(scenario, people, flow.growth_so_far(scenario, people.counted), found.scale),
            *_of_items(planned.new_truth.items, standing, found.scale),
        ]
    assumed = _of_seeding(scenario, standing, flow) if standing.collecting.any() else ()
    warnings = [Finding(topic, "warning", words) for topic, words in assumed]
    return warnings + [Finding(topic, "note", words) for topic, words in notes]


def _differs(seen: float, planned: float, error: float, least: float) -> bool:
    return abs(seen - planned) > max(_SURE * error, least)


def _of_arrivals(scenario: Scenario, flow: Flow) -> Iterator[tuple[str, str]]:
    seen, planned = flow.operations, scenario.operations
    if not flow.is_dated:
        return
    if seen.start != planned.start:
        yield "start", f"The first sitting was on {seen.start}; the scenario opens on {planned.start}."
    if outside := np.count_nonzero(~in_windows(planned, flow.day)):
        yield (
            "windows",
            f"The file has {counted(outside, 'sitting')} outside the windows. The forecast expects no more.",
        )
    rate = seen.arrivals_per_day
    if scenario.repeaters and not flow.expects_repeaters:  # the scenario's rate is of new people
        rate *= max(np.mean(flow.attempt[flow.recent] == 1), 1e-3)
    if _differs(np.log(rate), np.log(planned.arrivals_per_day), flow.rate_error, 0.05):
        words = f"Lately {rate:,.{int(rate < 20)}f} new examinees have come a day"
        yield "arrivals", f"{words}; the scenario has {round(planned.arrivals_per_day, 1):,g}."
    shares, planned_shares = (np.divide(days, sum(days)) for days in (seen.weekdays, planned.weekdays))
    if np.abs(shares - planned_shares).max() > 0.02:
        day = int(np.abs(shares - planned_shares).argmax())
        yield (
            "weekdays",
            f"The week differs: {_WEEKDAYS[day]}s have {shares[day]:.0%} of sittings; the scenario has "
            f"{planned_shares[day]:.0%}.",
        )


def _of_sittings(scenario: Scenario, found: FileCalibration, flow: Flow) -> Iterator[tuple[str, str]]:
    cases, slots = found.file.cases, scenario.field_test.per_examinee
    assert cases
    given = np.minimum(cases.given[flow.recent], flow.slots)
    if _differs(given.mean(), slots, given.std() / np.sqrt(len(given)), 0.03 * slots):
        yield "slots", f"A sitting has had {given.mean():.1f} new items on average; the scenario has {slots}."
    # The scenario's own share comes from a trial run of first attempts.
    first = (cases.given > 0) & (flow.attempt == 1)
    if not first.any():
        return
    invalid, planned, variance = (cases.by_sitting()[first] / cases.given[first]), 0.0, 0.0
    if not scenario.every_response_counts:
        plain = changed(scenario.field_test, seeding="random")
        trial = 1 - Stage(changed(scenario, field_test=plain), None).pilot.valid_shares
        planned, variance = trial.mean(), trial.var()
    error = np.sqrt(max(invalid.var(), variance) * (1 / len(invalid) + 1 / 8000))
    if _differs(invalid.mean(), planned, error, 0.01):
        causes = ", ".join(f"{count:,} {why}" for why, count in cases.by_reason().items() if count)
        yield (
            "validity",
            f"At first attempts, {invalid.mean():.1%} of the responses to new items do not count; the scenario implies "
            f"{planned:.1%}." + f" Left out in all: {causes}." * bool(causes),
        )


def _of_pool(scenario: Scenario, standing: Standing) -> Iterator[tuple[str, str]]:
    size, live = scenario.field_test.size, int(standing.live.sum())
    if scenario.field_test.contents and (strangers := standing.in_plan < 0).any():
        yield (
            "pool",
            f"These new items are not in field_test.file, and count too: {listed(standing.names, strangers, 5)}.",
        )
    elif scenario.rolling and live != scenario.rolling.live:
        yield "pool", f"The field holds {counted(live, 'live item')}; the scenario has {scenario.rolling.live:,}."
    elif not scenario.rolling and size and len(standing.in_file) > size:
        yield "pool", f"The file has {len(standing.in_file):,} new items; the scenario has {size:,}."


def _of_people(scenario: Scenario, people: People, grown: float, scale: Scale) -> Iterator[tuple[str, str]]:
    groups, (mean, sd) = scenario.population.members, people.moments
    shares = [group.share for group in groups]
    planned = float(np.average([group.mean for group in groups], weights=shares))
    planned_sd = float(np.sqrt(np.average([g.sd**2 + (g.mean - planned) ** 2 for g in groups], weights=shares)))
    planned += grown
    if _differs(mean, planned, people.error, 0.1) or _differs(sd, planned_sd, people.error, 0.1 * planned_sd):
        yield (
            "population",
            f"Abilities have {_spread(mean, sd, scale)}; the scenario has {_spread(planned, planned_sd, scale)}.",
        )


def _of_items(planned: Items, standing: Standing, scale: Scale) -> Iterator[tuple[str, str]]:
    placed = standing.fitted.known & (standing.se < 1) & ~standing.withdraw
    if (count := placed.sum()) < max(5, 0.8 * (standing.is_seen & ~standing.withdraw).sum()):
        return  # the extreme items are not placed yet, and the others would seem too alike
    items = standing.fitted.take(placed)
    sd = np.sqrt(max(items.b.var() - np.mean(standing.se[placed] ** 2) * (~items.estimated[:, 0]).mean(), 0))
    error = max(sd, planned.b.std()) / np.sqrt(count)
    if _differs(items.b.mean(), planned.b.mean(), error, 0.2) or _differs(sd, planned.b.std(), error / 2**0.5, 0.2):
        yield (
            "difficulty",
            f"The new items' difficulties have {_spread(items.b.mean(), sd, scale)}; the scenario has "
            f"{_spread(planned.b.mean(), planned.b.std(), scale)}.",
        )
    slopes, planned_slopes = (some.a[some.estimated[:, 0]] for some in (items, planned))
    if len(slopes) >= 5 and len(planned_slopes):
        ratio, error = slopes.mean() / planned_slopes.mean(), slopes.std() / np.sqrt(len(slopes))
        if _differs(slopes.mean(), planned_slopes.mean(), error, 0.15 * planned_slopes.mean()):
            yield "slopes", f"The new items' slopes average {ratio:.0%} of the scenario's."


def _of_seeding(scenario: Scenario, standing: Standing, flow: Flow) -> Iterator[tuple[str, str]]:
    names, field_test, live = standing.names, scenario.field_test, standing.live
    if (unseen := live & ~standing.is_seen).any():
        yield (
            "unseen",
            f"Nobody has seen {counted(unseen.sum(), 'item')} of the pool ({listed(names, unseen, 3)}). "
            "The forecast has them seeded from now on.",
        )
    if (lapsed := standing.lapsed & standing.collecting).any():
        yield (
            "lapsed",
            f"These are unfinished, and have not been given lately: {listed(names, lapsed, 5)}. "
            "The forecast has them seeded again from now on.",
        )
    given = standing.given[live & standing.is_seen & ~standing.lapsed]
    if field_test.seeding in ("random", "balanced") and not scenario.rolling and len(given) > 1:
        squares = ((given - given.mean()) ** 2).sum() / given.mean()
        is_uneven = chdtrc(len(given) - 1, squares) < 1e-4 and given.min() < 0.9 * given.mean()
        if field_test.seeding == "balanced":
            is_uneven = np.ptp(given) > 5 + 0.05 * given.mean()
        if is_uneven:
            yield (
                "seeding",
                f"Items have been given from {given.min():,} to {given.max():,} times, which is too uneven for "
                f"{field_test.seeding} seeding. The forecast assumes that seeding from now on.",
            )
    if field_test.seeding == "weighted" and field_test.weights:
        unnamed = weights_by_name(scenario, names)[1] & standing.collecting
        if unnamed.any():
            yield (
                "weights",
                f"field_test.weights has no row for {listed(names, unnamed, 5)}. They take its mean weight.",
            )


def _spread(mean: float, sd: float, scale: Scale) -> str:
    return f"a mean of {scale.origin + scale.unit * mean:z.2f} and an SD of {scale.unit * sd:.2f}"
