"""The sections on a rolling programme and on screens."""

import altair as alt

from catsim.findings import Finding
from catsim.findings.rolling import STAGES, funnel_by
from catsim.reporting.page import Page, base, zero_line


def add_funnel(page: Page, funnel: Finding) -> None:
    totals = ", ".join(f"sum(sum({stage})) OVER (ORDER BY month) AS {stage}" for stage in STAGES[:-1])
    rows = page.query(
        sql := f"UNPIVOT (SELECT month, {totals} FROM funnel GROUP BY month)\n"
        "ON COLUMNS(* EXCLUDE month) INTO NAME stage VALUE items"
    )
    chart = (
        base(rows)
        .mark_line(interpolate="step-after")
        .encode(
            x=alt.X("month:T", title="Month", scale=alt.Scale(type="utc"), axis=alt.Axis(format="%b %Y", tickCount=8)),
            y=alt.Y("items:Q", title="Items so far"),
            color=alt.Color("stage:N", title="Stage", sort=STAGES),
        )
    )
    page.section("The funnel")
    page.chart(funnel.sentence, chart, rows, sql)
    page.evidence(funnel)
    page.table(page.query(funnel_by("strand")))


def add_drift(page: Page, drift: Finding) -> None:
    assert drift.table
    rows = drift.table.without_empty_columns()
    figure = rows.columns[1]  # at the cut score, if there is one
    chart = (
        base(rows, 480, 200)
        .mark_bar(size=36)
        .encode(
            x=alt.X("year:O", title="Year of the programme", axis=alt.Axis(labelAngle=0)),
            y=alt.Y(f"{figure}:Q", title=f"{figure.capitalize()} ({page.units.name()})"),
        )
    )
    page.section("Drift")
    page.chart(drift.sentence, chart + zero_line(), rows)
    page.evidence(drift)


def add_screens(page: Page, screens: Finding) -> None:
    sql = f"""SELECT items AS flaw, sum(screened) AS items, sum(rejected * screened) / sum(screened) AS rejected
FROM ({screens.sql})
GROUP BY 1 ORDER BY 3 DESC"""
    rows = page.query(sql)
    bars = base(rows, 560, 34 * len(rows)).encode(
        y=alt.Y("flaw:N", title="Kind of item", sort=None),
        x=alt.X("rejected:Q", title="Share rejected", axis=alt.Axis(format="%"), scale=alt.Scale(domain=[0, 1])),
    )
    labels = bars.mark_text(align="left", dx=4, color="black").encode(text=alt.Text("rejected:Q", format=".0%"))
    page.section("Screens")
    page.chart(screens.sentence, bars.mark_bar() + labels, rows, sql)
    page.evidence(screens)
