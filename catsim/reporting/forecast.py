"""The sections on a forecast."""

from typing import TYPE_CHECKING, Any

import altair as alt

from catsim.reporting.page import BLUE, GREY, MAX_ROWS, ORANGE, Page, base
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.forecasting.forecasts import Forecast

_DATES: dict[str, Any] = {"scale": alt.Scale(type="utc"), "axis": alt.Axis(format="%d %b %Y", tickCount=6)}


def add_forecast(page: Page, forecast: "Forecast") -> None:
    page.notes(page.lead(forecast.findings), "withdraw")
    *items, _ = forecast.items
    if any(item["median_examinees"] for item in items):
        page.section("What is still to come")
        _add_finishing(page, items)
    page.section("Against the plan")
    for finding in forecast.findings:
        if finding.severity == "note":
            page.text(finding.sentence)
    if forecast.arrivals and 1 < len(forecast.arrivals) <= MAX_ROWS:
        chart = base(forecast.arrivals, height=200).encode(x=alt.X("date:T", title=None, **_DATES))
        seen = chart.mark_circle(size=45, opacity=1).encode(y=alt.Y("sittings:Q", title="Sittings"))
        planned = chart.mark_line(color=GREY, interpolate="step").encode(y="planned:Q")
        page.chart("Sittings by day, and the scenario's arrivals as a line.", planned + seen, forecast.arrivals)
    page.section("Items")
    _add_cases(page, items)
    page.table(Table(forecast.items.columns, [forecast.items.rows[-1], *forecast.items.rows[:-1]]))
    page.section("How the responses were read")
    page.table(forecast.calibration.reading)
    for note in forecast.calibration.notes:
        page.text(note, "note")


def _add_finishing(page: Page, items: list[dict[str, object]]) -> None:
    rows = []
    for level, words in ("median", "median"), ("p90", "90th percentile"):
        figures = sorted(value for item in items if isinstance(value := item[f"{level}_examinees"], int))
        left = {figure: len(figures) - place for place, figure in enumerate(figures, 1)}
        points = list(({0: len(figures)} | left).items())
        rows += [(words, *point) for point in (*points[: -1 : 1 + len(points) // 500], points[-1])]
    table = Table(["forecast", "examinees", "collecting"], rows)
    chart = (
        base(table)
        .mark_line(interpolate="step-after")
        .encode(
            x=alt.X("examinees:Q", title="Further examinees"),
            y=alt.Y("collecting:Q", title="Items still collecting"),
            color=alt.Color("forecast:N", title="Each item at its", sort=["median"]),
        )
    )
    page.chart("The last few items set the pace. The whole pool waits for whichever proves slowest.", chart, table)


def _add_cases(page: Page, items: list[dict[str, object]]) -> None:
    names = ["item", "status", "b", "valid_cases", "cases_needed"]
    placed = [tuple(map(item.get, names)) for item in items if item["b"] is not None]
    table = Table(names, placed[:: 1 + len(placed) // MAX_ROWS])
    colours = alt.Scale(domain=["done", "collecting", "withdraw"], range=[GREY, BLUE, ORANGE])
    chart = base(table).encode(
        x=alt.X("b:Q", title="Difficulty", scale=alt.Scale(zero=False)),
        y=alt.Y("valid_cases:Q", title="Valid cases"),
        color=alt.Color("status:N", title=None, scale=colours),
    )
    lacking = chart.transform_calculate(goal="datum.valid_cases + datum.cases_needed").mark_rule(opacity=0.5)
    page.chart(
        "Each item's valid cases so far, with a line up to those that it is expected to need.",
        lacking.encode(y2="goal:Q") + chart.mark_circle(size=45, opacity=1),
        table,
    )
