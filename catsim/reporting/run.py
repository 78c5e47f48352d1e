"""The report on a run."""

from typing import Any

import altair as alt

from catsim.findings import Finding
from catsim.findings.parameters import LOCATIONS, judged, labelled, word
from catsim.findings.replay import reference
from catsim.reporting import statements
from catsim.reporting.bank import add_attributes, add_exposure
from catsim.reporting.living import add_drift, add_funnel, add_screens
from catsim.reporting.page import GREY, MAX_ROWS, ORANGE, Page, base, zero_line
from catsim.scenario import Scenario
from catsim.tables.export import literal, quoted
from catsim.tables.table import Table


def add_run(page: Page, scenario: Scenario, found: dict[str, Finding]) -> None:
    if not page.query("FROM examinees", limit=1):
        return
    if "funnel" in found:
        add_funnel(page, found["funnel"])
    elif scenario.field_test.per_examinee:
        _progress(page)
    if "drift" in found:
        add_drift(page, found["drift"])
    if parameters := judged(page.query, page.query("FROM final_recovery WHERE rmse NOTNULL")["parameter"]):
        page.section("Estimates")
        for parameter in parameters:
            (_curve_errors if parameter == "curve" else _against_truth)(page, parameter)
        if parameters[0] != "curve":
            _by_difficulty(page, parameters[0])
        page.evidence(found["recovery"])
        page.notes(found, "groups", "chains", "flags", "drifted")
        if scenario.behaviour.fatigue:
            _by_position(page)
        if "delta" in parameters:
            statements.add_from_run(page)
    if "screens" in found:
        add_screens(page, found["screens"])
    if "test" in found:
        _test(page, found, f"{reference(scenario).capitalize()} ({page.units.name()})")
    if "exposure" in found:
        add_exposure(page, found["exposure"])
    add_attributes(page)
    page.section("Sittings")
    page.notes(found, "waiting", "invalid")
    if scenario.field_test.per_examinee:
        _new_items(page)


def _new_items(page: Page) -> None:
    """Each parameter but the location, which is `estimate`, has a column of its own."""
    others = page.query(f"SELECT DISTINCT parameter FROM estimates WHERE parameter NOT IN {LOCATIONS} ORDER BY 1")
    columns = [f"max(estimate) FILTER (parameter = {literal(name)}) AS {quoted(name)}" for name in others["parameter"]]
    first = "name, strand, valid_cases, true_value, estimate, se, model"
    query = f"""SELECT {first}, {"".join(f"{quoted(name)}, " for name in others["parameter"])}s.* EXCLUDE ({first})
        FROM item_summary AS s
        JOIN (SELECT {", ".join(["name, item_id", *columns])} FROM latest_estimates GROUP BY ALL) USING (name)
        ORDER BY item_id"""
    page.section("New items")
    page.table(page.query(query, MAX_ROWS + 1).without_empty_columns())


def _progress(page: Page) -> None:
    sql = """SELECT day, examinees, min_valid_cases, mean_valid_cases, max_valid_cases, threshold
FROM progress LEFT JOIN (SELECT date AS day, max(threshold) AS threshold FROM recovery GROUP BY 1) USING (day)
QUALIFY threshold NOTNULL OR (count(*) OVER () - row_number() OVER (ORDER BY day)) % (1 + count(*) OVER () // 400) = 0
ORDER BY day"""
    rows = page.query(sql)
    days = base(rows).encode(x=alt.X("day:T", title="Date", scale=alt.Scale(type="utc"), axis=alt.Axis(tickCount=8)))
    fewest = days.encode(y=alt.Y("min_valid_cases:Q", title="Valid cases an item"))
    reached = fewest.transform_filter("datum.threshold")
    chart = fewest.mark_area(opacity=0.2).encode(y2="max_valid_cases:Q") + fewest.mark_line()
    chart += reached.mark_point(filled=True, size=70, color=ORANGE, opacity=1)
    chart += reached.mark_text(align="left", dx=7, dy=9, color=ORANGE).encode(text=alt.Text("threshold:Q", format=","))
    chart = chart.properties(description="The line is the item with fewest; the band reaches the one with most.")
    page.section("Progress")
    page.chart(
        f"Every item had {rows['min_valid_cases'][-1]:,} valid cases or more by {rows['day'][-1]}", chart, rows, sql
    )


def _against_truth(page: Page, parameter: str) -> None:
    """All of an item's steps or thresholds share the chart of the first."""
    family, _, number = parameter.partition("_")
    if number not in ("", "1"):
        return
    sql = f"""SELECT name, parameter, true_value, estimate, lower, upper, valid_cases,
    if(true_value BETWEEN lower AND upper, 'holds the truth', 'misses it') AS "interval"
FROM latest_estimates WHERE split_part(parameter, '_', 1) = {literal(family)} AND estimate - true_value NOTNULL
ORDER BY hash(item_id), parameter LIMIT 600"""
    rows, free, name = page.query(sql), alt.Scale(zero=False), word(family)
    x = alt.X("true_value:Q", title=labelled(f"True {name}", family, page.units), scale=free)
    y = alt.Y("estimate:Q", title=labelled(f"Estimated {name}", family, page.units), scale=free)
    colour = alt.Color("interval:N", title="95% interval", scale=alt.Scale(domain=["holds the truth", "misses it"]))
    points: Any = base(rows, 620, 380).encode(x=x)
    chart = points.mark_circle(opacity=1, size=22).encode(y=y, color=colour)
    chart += points.mark_rule(opacity=0.5).encode(y="lower:Q", y2="upper:Q", color=colour)
    chart += points.mark_line(color=GREY, strokeWidth=1, opacity=0.7).encode(y="true_value:Q")
    held = rows["interval"].count("holds the truth")
    page.chart(f"The interval holds the true {name} for {held:,} of the {len(rows):,} shown", chart, rows, sql)


def _curve_errors(page: Page, parameter: str) -> None:
    sql = """SELECT name, s.model, true_b, valid_cases, curve_error FROM item_summary AS s JOIN items USING (name)
WHERE role = 'field_test' AND curve_error NOTNULL ORDER BY curve_error DESC, item_id"""
    rows = page.query(sql)
    rows = Table(rows.columns, rows.rows[:: 1 + len(rows) // MAX_ROWS])
    chart = (
        base(rows, 620, 280)
        .mark_circle(opacity=0.85, size=30)
        .encode(
            x=alt.X("true_b:Q", title=f"True difficulty ({page.units.name()})", scale=alt.Scale(zero=False)),
            y=alt.Y("curve_error:Q", title=labelled("RMS error", parameter, page.units)),
            color=alt.Color("model:N", title="True model"),
        )
    )
    worst = next(iter(rows))
    page.chart(
        f"The curve furthest from the truth is {worst['name']}'s, by {worst['curve_error']:.3f}", chart, rows, sql
    )


def _by_difficulty(page: Page, parameter: str) -> None:
    unit, width = page.units.name(parameter), page.units.per_logit(parameter)
    sql = f"""SELECT band + {width / 2} AS difficulty, coalesce(threshold::VARCHAR, 'end') AS threshold, items,
    bias, rmse
FROM error_by_difficulty AS e WHERE parameter = {literal(parameter)}
QUALIFY items >= least(3, max(items) OVER ()) ORDER BY e.threshold, band"""
    rows = page.query(sql)
    last = [row for row in rows if row["threshold"] == rows["threshold"][-1]]
    best, worst = (pick(last, key=lambda row: row["rmse"]) for pick in (min, max))
    order = list(dict.fromkeys(rows["threshold"]))
    chart = (
        base(rows)
        .mark_line(point=True)
        .encode(
            x=alt.X(
                "difficulty:Q",
                title=f"True {word(parameter)} ({unit}, in bands of {width:g})",
                scale=alt.Scale(zero=False),
            ),
            y=alt.Y("rmse:Q", title=f"RMSE ({unit})"),
            color=alt.Color(
                "threshold:O",
                title="Valid cases",
                sort=order,
                scale=alt.Scale(scheme={"name": "viridis", "extent": [0.85, 0]}),
            ),
        )
    )
    finding = f"In the end, error runs from {best['rmse']:.2f} near {page.units.place(best['difficulty'], parameter)} "
    finding += f"to {worst['rmse']:.2f} near {page.units.place(worst['difficulty'], parameter)}"
    page.chart(finding, chart, rows, sql)


def _by_position(page: Page) -> None:
    rows = page.query(sql := "SELECT * FROM position_bias")
    slots = base(rows).encode(
        x=alt.X("position:Q", title="Position in the sitting"), y=alt.Y("bias:Q", title=f"Bias ({page.units.name()})")
    )
    ((slope,),) = page.query("SELECT coalesce(nullif(regr_slope(bias, position), 'nan'), 0) FROM position_bias").rows
    finding = f"An item looks {10 * slope:+.3f} {page.units.name()} harder for each ten positions later"
    page.chart(finding, slots.mark_circle() + zero_line(), rows, sql)


def _test(page: Page, found: dict[str, Finding], axis: str) -> None:
    page.section("The scored test")
    rows = page.query(sql := "SELECT * FROM test_lengths")
    chart = (
        base(rows, height=200)
        .mark_bar()
        .encode(
            x=alt.X("test_length:Q", title="Scored items", scale=alt.Scale(zero=False, padding=10)),
            y=alt.Y("share:Q", title="Share of sittings", axis=alt.Axis(format="%")),
        )
    )
    page.chart(found["test"].sentence, chart, rows, sql)

    if "abilities" in found:
        _by_ability(page, found["abilities"], axis)
    if "decisions" in found:
        rows = page.query(sql := "SELECT * FROM pass_rates")
        chart = (
            base(rows, height=200)
            .mark_line(point=True)
            .encode(
                x=alt.X("true_theta:Q", title=axis, scale=alt.Scale(zero=False)),
                y=alt.Y("pass_rate:Q", title="Share who passed", axis=alt.Axis(format="%")),
            )
        )
        page.chart(found["decisions"].sentence, chart, rows, sql)
    page.evidence(found["test"])


def _by_ability(page: Page, errors: Finding, axis: str) -> None:
    assert errors.table
    chart = (
        base(errors.table, 660, 240)
        .transform_calculate(Bias="datum.bias", RMSE="datum.rmse")
        .transform_fold(["RMSE", "Bias"])
        .mark_line(point=True)
        .encode(
            x=alt.X("true_theta:Q", title=axis, scale=alt.Scale(zero=False)),
            y=alt.Y("value:Q", title=f"Error of the estimate ({page.units.name()})"),
            color=alt.Color("key:N", title=None, sort=["RMSE", "Bias"]),
        )
    )
    page.chart(errors.sentence, chart + zero_line(), errors.table, errors.sql)
