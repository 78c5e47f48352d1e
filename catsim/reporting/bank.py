"""The sections on a run's use of the bank, and on its items by their attributes."""

import altair as alt

from catsim.findings import Finding
from catsim.reporting.page import BLUE, ORANGE, Page, base, zero_line
from catsim.tables.export import quoted
from catsim.tables.table import Table

_FEW_TESTS = 8  # as many as the page has colours
_FEW_LEVELS = 12
_MOST_ATTRIBUTES = 20


def add_exposure(page: Page, exposure: Finding) -> None:
    assert exposure.table
    page.section("Use of the bank")
    page.text(exposure.sentence)
    tests, cap = exposure.table, exposure.table["cap"][0]
    top, several = max(*tests["max_rate"], cap or 0), len(tests) > 1
    sittings = "a test's sittings" if several else "sittings"

    sql = """SELECT group_names AS groups, place / items AS share_of_items, rate FROM (
    SELECT *, row_number() OVER (PARTITION BY test_id ORDER BY rate DESC) AS place,
        count(*) OVER (PARTITION BY test_id) AS items
    FROM test_exposure
) JOIN tests USING (test_id)
WHERE place <= 20 OR (items - place) % (1 + items // 200) = 0 ORDER BY test_id, place"""
    rows = page.query(sql)
    percent = alt.Axis(format="%")
    colours = alt.Scale(scheme="viridis") if len(tests) > _FEW_TESTS else alt.Undefined
    chart = (
        base(rows, 620 if several else 720, 240)
        .mark_line(interpolate="step-before")
        .encode(
            x=alt.X("share_of_items:Q", title="Share of the items, the most used first", axis=percent),
            y=alt.Y("rate:Q", title=f"Share of {sittings}", axis=percent, scale=alt.Scale(domain=[0, top], nice=True)),
            color=alt.Color("groups:N", title="Test of", sort=None, scale=colours) if several else alt.value(BLUE),
        )
    )
    if cap:
        chart = (chart + zero_line(cap)).properties(description="The dashed line is the cap.")
    page.chart(f"The most exposed item appeared in {max(tests['max_rate']):.0%} of {sittings}", chart, rows, sql)

    step = page.units.per_logit() / 10
    sql = f"""SELECT round(true_b / {step:g}) * {step:g} AS difficulty, count(DISTINCT item_id) AS items,
    avg(rate) AS mean_rate, max(rate) AS highest_rate
FROM test_exposure JOIN items USING (item_id) GROUP BY 1 ORDER BY 1"""
    rows = page.query(sql)
    title = f"Difficulty of the bank's items ({page.units.name()})"
    along = base(rows, height=200).encode(x=alt.X("difficulty:Q", title=title, scale=alt.Scale(zero=False)))
    chart = along.mark_bar().encode(y=alt.Y("mean_rate:Q", title="Share of sittings", axis=percent))
    chart += along.mark_circle(color=ORANGE, opacity=1).encode(y="highest_rate:Q")
    chart = chart.properties(description="Bars are the mean rate of the items there, and dots the highest.")
    busiest = page.units.place(round(max(rows, key=lambda row: row["mean_rate"])["difficulty"], 3) + 0)
    page.chart(f"Items near a difficulty of {busiest} were used most", chart, rows, sql)
    page.evidence(exposure)


def add_attributes(page: Page) -> None:
    """A table for each attribute that has a few levels, which several items share."""
    sources = [("items", "strand"), ("items", "model")]
    sources += [("item_attributes", name) for name in page.query("FROM item_attributes", limit=0).columns[1:]]
    counts = ", ".join(f"count(DISTINCT {table}.{quoted(name)})" for table, name in sources)
    ((items, *levels),) = page.query(f"SELECT count(*), {counts} FROM items JOIN item_attributes USING (item_id)").rows
    few = [source for source, count in zip(sources, levels, strict=True) if 1 < count <= min(_FEW_LEVELS, items / 2)]
    if not any(table == "item_attributes" for table, _ in few):
        return
    page.section("By attribute")
    page.text(
        "Of the bank's items: their share of all scored responses, the highest rate of exposure, and the share that no "
        "test gave. Of the new items: their mean valid cases, and the bias and RMSE of their final difficulties.",
        "note",
    )
    for table, name in few[:_MOST_ATTRIBUTES]:
        sql = f"""SELECT level, nullif(count(given), 0) AS "bank items",
    sum(given) / sum(sum(given)) OVER () AS "share scored", max(rate) AS "highest rate",
    avg((given = 0)::INTEGER) AS unused, nullif(count(error), 0) AS "new items",
    round(avg(valid_cases))::INTEGER AS "valid cases", avg(error) AS bias, sqrt(avg(error * error)) AS "RMSE"
FROM (SELECT item_id, {quoted(name)} AS level FROM {table})
LEFT JOIN (SELECT item_id, sum(responses) AS given, max(rate) AS rate FROM test_exposure GROUP BY 1) USING (item_id)
LEFT JOIN (
    SELECT item_id, valid_cases, estimate - true_value AS error FROM latest_estimates
    WHERE parameter IN ('b', 'delta') AND error NOTNULL
) USING (item_id)
GROUP BY level HAVING count(given) + count(error) > 0 ORDER BY level"""
        found = page.query(sql)
        rows = [("(none)" if level is None else str(level), *figures) for level, *figures in found.rows]
        shown = Table(found.columns, rows).without_empty_columns()
        page.evidence(Finding("attribute", "note", name, Table([name, *shown.columns[1:]], shown.rows), sql))
