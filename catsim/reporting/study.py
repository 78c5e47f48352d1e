"""The report on a study."""

from catsim.errors import counted
from catsim.reporting.axes import Axes, choose_axes, factor_axes
from catsim.reporting.comparisons import WORDS, add_by_difficulty, add_by_size, add_examinees
from catsim.reporting.living import add_screens
from catsim.reporting.page import Page
from catsim.scenario import Scenario
from catsim.tables.export import quoted
from catsim.tables.table import Table


def add_study(page: Page, scenario: Scenario) -> None:
    factors = list(scenario.study.vary)
    axes = choose_axes(factors, has_thresholds=len(page.query("FROM recovery WHERE threshold NOTNULL LIMIT 1")) > 0)
    present = page.query("SELECT DISTINCT parameter FROM recovery WHERE rmse NOTNULL")["parameter"]
    parameters = [name for name in WORDS if name in present]
    needed = f"""SELECT {axes.series.sql} AS series, avg(r.examinees) AS examinees, avg(r.weeks) AS weeks
FROM replications AS r JOIN conditions USING (condition_id) WHERE r.error ISNULL GROUP BY 1 ORDER BY 2"""
    targeted = page.query(needed) if scenario.calibration.target_se and not scenario.rolling else None
    page.text(_answer(page, axes, parameters, targeted), "answer")
    if not parameters:
        return
    if targeted:
        add_examinees(page, axes, needed)
    page.section("Error")
    if axes.averaged:
        page.text(
            f"The charts average over {', '.join(axes.averaged)}. The table at the end has every condition.", "note"
        )
    for parameter in parameters:
        add_by_size(page, axes, parameter, "rmse", "RMSE")
    if "b" in parameters:
        add_by_size(page, axes, "b", "abs_bias", "Absolute bias")
        add_by_difficulty(page, axes)
    else:
        add_by_size(page, axes, "delta", "mean_se", "Posterior SD")
    add_screens(page)
    _every_condition(page, factors)


def _every_condition(page: Page, factors: list[str]) -> None:
    levels = "".join(f"{sql} AS {quoted(title)}, " for sql, title in factor_axes(factors).values())
    outcomes = f"""SELECT {levels} o.* EXCLUDE (condition_id) FROM conditions JOIN (
        SELECT condition_id, count(error) AS failed, avg(examinees) AS sittings, avg(weeks) AS weeks,
            avg(survived) AS survived, avg(drift_at_cut) AS drift_at_cut
        FROM replications GROUP BY 1) AS o USING (condition_id) ORDER BY condition_id"""
    recovery = f"""SELECT {levels} threshold, parameter, group_name, bias, abs_bias, rmse, rmse_mcse, mean_se,
        coverage, lost_items
        FROM recovery JOIN conditions USING (condition_id) ORDER BY condition_id, threshold, parameter"""
    page.section("Every condition")
    page.table(page.query(outcomes).without_empty_columns())
    page.text("Recovery; mcse is the Monte Carlo error.", "note")
    page.table(page.query(recovery).without_empty_columns())


def _answer(page: Page, axes: Axes, parameters: list[str], targeted: Table | None) -> str:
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
    figures = f"avg(rmse) FROM {axes.over('recovery')} WHERE parameter = '{parameter}' AND rmse NOTNULL GROUP BY 1"
    sizes = page.query(f"SELECT size, {figures} ORDER BY 1").rows
    levels = page.query(f"SELECT series, {figures} ORDER BY 2").rows
    word, sentences = WORDS[parameter], [first]
    if len(sizes) > 1 and isinstance(sizes[-1][0], int):
        (small, before), (large, after) = sizes[0], sizes[-1]
        sentences.append(
            f"The RMSE of {word} goes from {before:.2f} logits with {small:,} {axes.size.title.lower()} "
            f"to {after:.2f} with {large:,}."
        )
    if len(levels) > 1:
        (best, least), (worst, most) = levels[0], levels[-1]
        sentences.append(
            f"By {axes.series.title}, the mean RMSE of {word} is least for {best} ({least:.3f}) "
            f"and most for {worst} ({most:.3f})."
        )
    return " ".join(sentences if len(sentences) > 1 else [first, f"The RMSE of {word} is {levels[0][1]:.3f} logits."])
