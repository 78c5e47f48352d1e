"""The charts that compare a study's conditions."""

from typing import Any

import altair as alt

from catsim.findings import Finding
from catsim.findings.axes import Axes
from catsim.findings.parameters import labelled, stored_as, word
from catsim.reporting.page import Page, base, zero_line
from catsim.tables.export import literal
from catsim.tables.table import Table

_MAX_BARS = 48
_END = "at the end"


def add_examinees(page: Page, needs: Finding) -> None:
    assert needs.table
    rows = Table(needs.table.columns, needs.table.rows[:_MAX_BARS])
    chart = (
        base(rows, 600, 30 * len(rows))
        .mark_bar()
        .encode(
            y=alt.Y("condition:N", title="Condition", sort=None),
            x=alt.X("examinees:Q", title="Examinees needed, on average"),
        )
    )
    page.section("Examinees")
    page.chart(needs.sentence, chart, rows, needs.sql)
    if len(rows) > 1:
        page.text("A design that needs more examinees overshoots the target on most items, so has less error.", "note")


def add_by_size(page: Page, axes: Axes, parameter: str, figure: str, label: str) -> None:
    row, figure = stored_as(parameter, figure)
    sql = f"""SELECT size, series, avg({figure}) AS value,
    avg({figure} - 2 * {figure}_mcse) AS low, avg({figure} + 2 * {figure}_mcse) AS high
FROM {axes.over("recovery")}
WHERE parameter = {literal(row)} AND {figure} NOTNULL GROUP BY ALL ORDER BY min(condition_id), size"""
    if not len(rows := page.query(sql)):
        return
    sizes = sorted({size for size in rows["size"] if size})
    if len(sizes) == 1:  # too few for an axis of numbers, so the closing calibration can stand beside it
        rows = _with_ends(rows)
        sizes = list(dict.fromkeys(rows["size"]))
    title = f"{label} of {word(parameter)}"
    colour = alt.Color("series:N", title=axes.series.title, scale=_levels(page, axes))
    y = alt.Y("value:Q", title=labelled(label, parameter, page.units))
    numeric = len(sizes) > 1 and all(isinstance(size, int) for size in sizes)
    if numeric:
        x = alt.X(
            "size:Q",
            title=f"{axes.size.title} (log scale)",
            scale=alt.Scale(type="log", nice=False, padding=12),
            axis=alt.Axis(values=sizes, format=","),
        )
        lines: Any = base(rows, 660, 320).encode(x=x, color=colour)
        chart = lines.mark_line(point=True).encode(y=y) + lines.mark_area(opacity=0.18).encode(y="low:Q", y2="high:Q")
    else:
        field, heading = ("size", axes.size.title) if len(sizes) > 1 else ("series", axes.series.title)
        x = alt.X(f"{field}:N", title=heading, sort=None, axis=alt.Axis(labelAngle=0))
        dots = base(rows, 660, 320).encode(x=x, color=colour)
        dots = dots.encode(xOffset=alt.XOffset("series:N", sort=None)) if len(sizes) > 1 else dots
        chart = dots.mark_circle(size=90, opacity=1).encode(y=y) + dots.mark_rule().encode(y="low:Q", y2="high:Q")
    chart = chart.properties(description="The spread shown is two Monte Carlo errors each way.")
    last = [row for row in rows if not numeric or row["size"] == sizes[-1]]
    best = min(last, key=lambda row: row["value"])
    at = (
        f" with {best['size']:,} {axes.size.title.lower()}"
        if numeric
        else (f" {_END}" if best["size"] == _END else f" at {axes.size.title} {best['size']}") * (len(sizes) > 1)
    )
    page.chart(
        f"{title} is {best['value']:.3f}{at}" + (f", under {best['series']}" if len(last) > 1 else ""),
        chart,
        rows,
        sql,
    )


def add_by_difficulty(page: Page, axes: Axes) -> None:
    page.section("By difficulty")
    units = page.units
    for figure, label in {
        "bias": f"Bias ({units.name()})",
        "mse": f"MSE ({units.name()}²)",
        "lost_items": "Items lost a replication",
    }.items():
        sql = f"""SELECT size, series, band + {units.per_logit() / 2} AS difficulty, avg({figure}) AS value
FROM {axes.over("recovery_by_difficulty")}
WHERE parameter = 'b' AND band NOTNULL AND {figure} NOTNULL GROUP BY ALL ORDER BY min(condition_id), size, difficulty"""
        rows = _with_ends(page.query(sql))
        if not any(rows["value"]):
            continue
        worst, panels = max(rows, key=lambda row: abs(row["value"])), len(set(rows["size"]))
        lines = (
            base(rows, 230 if panels > 1 else 660, 150 if panels > 1 else 260)
            .mark_line(point=True)
            .encode(
                x=alt.X("difficulty:Q", title=f"True difficulty ({units.name()})", scale=alt.Scale(zero=False)),
                y=alt.Y("value:Q", title=label),
                color=alt.Color("series:N", title=axes.series.title, scale=_levels(page, axes)),
                strokeDash=alt.StrokeDash("series:N", title=axes.series.title, scale=_levels(page, axes)),
            )
        )
        chart = (
            lines.facet(alt.Facet("size:O", title=axes.size.title, sort=list(dict.fromkeys(rows["size"]))), columns=3)
            if panels > 1
            else lines + zero_line()
        )
        name = label.partition(" (")[0]
        finding = f"{name}: at worst {worst['value']:.2f}, for items near {units.place(worst['difficulty'])}"
        page.chart(finding, chart, rows, sql)


def _levels(page: Page, axes: Axes) -> alt.Scale:
    """Every series, so that one keeps its look in a chart that lacks some of the others."""
    query = f"SELECT {axes.series.sql} AS series FROM conditions AS c GROUP BY 1 ORDER BY min(condition_id)"
    return alt.Scale(domain=page.query(query)["series"])


def _with_ends(rows: Table) -> Table:
    """The calibration that closes a simulation has no threshold for its size."""
    return Table.of({name: rows[name] for name in rows.columns} | {"size": [size or _END for size in rows["size"]]})
