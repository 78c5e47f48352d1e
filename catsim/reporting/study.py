"""The report on a study."""

from typing import Any

import altair as alt

from catsim.errors import counted
from catsim.reporting.living import add_screens
from catsim.reporting.page import Page, base, zero_line
from catsim.scenario import Scenario
from catsim.tables.export import quoted
from catsim.tables.table import Table

_SIZES = ("operations.examinees", "calibration.valid_cases")
_WORDS = {"b": "difficulty", "alpha": "discrimination", "delta": "location", "tau": "threshold"}


def add_study(page: Page, scenario: Scenario) -> None:
    factors = list(scenario.study.vary)
    others = [factor for factor in factors if factor not in _SIZES]
    # Conditions are told apart by the last factor that is not a sample size, and averaged over the rest.
    series, title = (
        (f"{quoted(others[-1])}::VARCHAR", others[-1].rpartition(".")[2]) if others else ("'all'", "condition")
    )
    by_cases = (
        "operations.examinees" not in factors and len(page.query("FROM recovery WHERE threshold NOTNULL LIMIT 1")) > 0
    )
    size = "threshold" if by_cases else "json_extract(scenario, '$.operations.examinees')::INTEGER"
    across = others.pop(-2) if len(others) > 1 and not set(factors) & set(_SIZES) else None
    size = f"{quoted(across)}::VARCHAR" if across else size
    source = f"(SELECT r.*, {series} AS series, {size} AS size FROM {{}} AS r JOIN conditions USING (condition_id))"
    names = _Names(
        source,
        title,
        across.rpartition(".")[2] if across else "Valid cases" if by_cases else "Examinees",
        len(others) > 1,
    )
    present = page.query("SELECT DISTINCT parameter FROM recovery WHERE rmse NOTNULL")["parameter"]
    parameters = [name for name in _WORDS if name in present]
    needed = f"""SELECT series, avg(examinees) AS examinees, avg(weeks) AS weeks FROM {names.of("replications")}
WHERE error ISNULL GROUP BY 1 ORDER BY 2""".replace(f", {size} AS size", "")
    targeted = page.query(needed) if scenario.calibration.target_se and not scenario.rolling else None
    page.text(_answer(page, names, parameters, targeted), "answer")
    if not parameters:
        return
    if scenario.calibration.target_se and not scenario.rolling:
        _examinees(page, names, needed)
    page.section("Error")
    if names.averaged:
        page.text(
            f"The charts average over {', '.join(others[:-1])}. The table at the end has every condition.", "note"
        )
    for parameter in parameters:
        _by_size(page, names, parameter, "rmse", "RMSE")
    if "b" in parameters:
        _by_size(page, names, "b", "abs_bias", "Absolute bias")
        _by_difficulty(page, names)
    else:
        _by_size(page, names, "delta", "mean_se", "Posterior SD")
    add_screens(page)
    page.section("Every condition")
    levels = "".join(f"{quoted(factor)}::VARCHAR AS {quoted(factor.rpartition('.')[2])}, " for factor in factors)
    outcomes = f"""SELECT {levels} o.* EXCLUDE (condition_id) FROM conditions JOIN (
        SELECT condition_id, count(error) AS failed, avg(examinees) AS sittings, avg(weeks) AS weeks,
            avg(survived) AS survived, avg(drift_at_cut) AS drift_at_cut
        FROM replications GROUP BY 1) AS o USING (condition_id) ORDER BY condition_id"""
    page.table(page.query(outcomes).without_empty_columns())
    page.text("Recovery; mcse is the Monte Carlo error.", "note")
    figures = "threshold, parameter, group_name, bias, abs_bias, rmse, rmse_mcse, mean_se, coverage, lost_items"
    recovery = f"SELECT {levels} {figures} FROM recovery JOIN conditions USING (condition_id)"
    page.table(page.query(f"{recovery} ORDER BY condition_id, threshold, parameter").without_empty_columns())


class _Names:
    def __init__(self, source: str, series: str, size: str, averaged: bool) -> None:
        self.source, self.series, self.size, self.averaged = source, series, size, averaged

    def of(self, view: str) -> str:
        return self.source.replace("FROM {}", f"FROM {view}")


def _answer(page: Page, names: _Names, parameters: list[str], targeted: Table | None) -> str:
    ((conditions, done, failed),) = page.query(
        "SELECT (SELECT count(*) FROM conditions), count(*), count(error) FROM replications"
    ).rows
    first = f"This study ran {counted(done, 'replication')} over {counted(conditions, 'condition')}"
    first += f", and {failed:,} failed." if failed else "."
    if not parameters:
        return f"{first} No item had been calibrated when they ended."
    if targeted:
        needs = ", ".join(f"{examinees:,.0f} for {series}" for series, examinees, _ in targeted.rows[:4])
        return f"{first} The examinees needed to reach the target SE averaged {needs}."
    parameter = "b" if "b" in parameters else "delta"
    figures = f"avg(rmse) FROM {names.of('recovery')} WHERE parameter = '{parameter}' AND rmse NOTNULL GROUP BY 1"
    sizes = page.query(f"SELECT size, {figures} ORDER BY 1").rows
    levels = page.query(f"SELECT series, {figures} ORDER BY 2").rows
    word, sentences = _WORDS[parameter], [first]
    if len(sizes) > 1 and isinstance(sizes[-1][0], int):
        (small, before), (large, after) = sizes[0], sizes[-1]
        sentences.append(
            f"The RMSE of {word} goes from {before:.2f} logits with {small:,} {names.size.lower()} "
            f"to {after:.2f} with {large:,}."
        )
    if len(levels) > 1:
        (best, least), (worst, most) = levels[0], levels[-1]
        sentences.append(
            f"By {names.series}, the mean RMSE of {word} is least for {best} ({least:.3f}) "
            f"and most for {worst} ({most:.3f})."
        )
    return " ".join(sentences if len(sentences) > 1 else [first, f"The RMSE of {word} is {levels[0][1]:.3f} logits."])


def _examinees(page: Page, names: _Names, sql: str) -> None:
    rows = page.query(sql)
    chart = (
        base(rows, 600, 40 * len(rows))
        .mark_bar()
        .encode(
            y=alt.Y("series:N", title=names.series, sort=None),
            x=alt.X("examinees:Q", title="Examinees needed, on average"),
        )
    )
    page.section("Examinees")
    page.chart(
        f"The target takes fewest examinees under {rows['series'][0]}: {rows['examinees'][0]:,.0f}", chart, rows, sql
    )
    page.text(
        "A design that needs more examinees also overshoots the target on most items, and so has less error.", "note"
    )


def _by_size(page: Page, names: _Names, parameter: str, figure: str, label: str) -> None:
    sql = f"""SELECT size, series, avg({figure}) AS value,
    avg({figure} - 1.96 * {figure}_mcse) AS low, avg({figure} + 1.96 * {figure}_mcse) AS high
FROM {names.of("recovery")}
WHERE parameter = '{parameter}' AND {figure} NOTNULL GROUP BY ALL ORDER BY min(condition_id), size"""
    if not len(rows := page.query(sql)):
        return
    sizes = sorted({size for size in rows["size"] if size})
    title = f"{label} of {_WORDS[parameter]}"
    colour = alt.Color("series:N", title=names.series, sort=None)
    y = alt.Y("value:Q", title=f"{label} ({'per logit' if parameter == 'alpha' else 'logits'})")
    numeric = len(sizes) > 1 and isinstance(sizes[0], int)
    if numeric:
        x = alt.X(
            "size:Q",
            title=f"{names.size} (log scale)",
            scale=alt.Scale(type="log", nice=False, padding=12),
            axis=alt.Axis(values=sizes, format=","),
        )
        lines: Any = base(rows, 660, 320).encode(x=x, color=colour)
        chart = lines.mark_line(point=True).encode(y=y) + lines.mark_area(opacity=0.18).encode(y="low:Q", y2="high:Q")
    else:
        field, heading = ("size", names.size) if len(sizes) > 1 else ("series", names.series)
        x = alt.X(f"{field}:N", title=heading, sort=None, axis=alt.Axis(labelAngle=0))
        dots = base(rows, 660, 320).encode(x=x, color=colour)
        dots = dots.encode(xOffset=alt.XOffset("series:N", sort=None)) if len(sizes) > 1 else dots
        chart = dots.mark_circle(size=90, opacity=1).encode(y=y) + dots.mark_rule().encode(y="low:Q", y2="high:Q")
    chart = chart.properties(description="The band is a 95% Monte Carlo interval.")
    last = [row for row in rows if not numeric or row["size"] == sizes[-1]]
    best = min(last, key=lambda row: row["value"])
    at = (
        f" with {best['size']:,} {names.size.lower()}"
        if numeric
        else f" at {names.size} {best['size']}" * (len(sizes) > 1)
    )
    page.chart(
        f"{title} comes down to {best['value']:.3f}{at}" + (f", under {best['series']}" if len(last) > 1 else ""),
        chart,
        rows,
        sql,
    )


def _by_difficulty(page: Page, names: _Names) -> None:
    page.section("By difficulty")
    for figure, label in {
        "bias": "Bias (logits)",
        "mse": "MSE (logits²)",
        "lost_items": "Items lost a replication",
    }.items():
        sql = f"""SELECT size, series, band + 0.5 AS difficulty, avg({figure}) AS value
FROM {names.of("recovery_by_difficulty")}
WHERE parameter = 'b' AND band NOTNULL AND {figure} NOTNULL GROUP BY ALL ORDER BY min(condition_id), size, difficulty"""
        rows = page.query(sql)
        if not any(rows["value"]):
            continue
        worst, panels = max(rows, key=lambda row: abs(row["value"])), len(set(rows["size"]))
        lines = (
            base(rows, 230 if panels > 1 else 660, 150 if panels > 1 else 260)
            .mark_line(point=True)
            .encode(
                x=alt.X("difficulty:Q", title="True difficulty (logits)"),
                y=alt.Y("value:Q", title=label),
                color=alt.Color("series:N", title=names.series, sort=None),
                strokeDash=alt.StrokeDash("series:N", legend=None, sort=None),
            )
        )
        chart = (
            lines.facet(alt.Facet("size:O", title=names.size, sort=list(dict.fromkeys(rows["size"]))), columns=3)
            if panels > 1
            else lines + zero_line()
        )
        word = label.partition(" (")[0]
        page.chart(f"{word}: at worst {worst['value']:.2f}, for items near {worst['difficulty']:+}", chart, rows, sql)
