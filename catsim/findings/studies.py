"""How a study's conditions compare."""

from collections.abc import Iterator

from catsim.findings.axes import choose_axes
from catsim.findings.conditions import with_levels
from catsim.findings.finding import Finding
from catsim.findings.parameters import LOCATIONS, judged, stored_as, word
from catsim.findings.units import OnScale
from catsim.scenario import Scenario
from catsim.tables.export import literal, quoted
from catsim.tables.table import Query

_OF_THE_TEST = {"mean_length": "length", "accuracy": "accuracy", "max_exposure": "highest rate"}


def item_parameters(sql: Query) -> list[str]:
    """What error is reported on, the chief first. Only items can be lost, and not people or groups."""
    query = "SELECT DISTINCT parameter FROM recovery WHERE rmse NOTNULL AND lost_items NOTNULL AND group_name ISNULL"
    return judged(sql, sql(query)["parameter"])


def error(sql: OnScale, scenario: Scenario) -> Iterator[Finding]:
    """Along the sample size, and across the last factor."""
    if not (parameters := item_parameters(sql)):
        yield Finding("error", "answer", "No item had been calibrated when they ended.")
        return
    parameter, axes = parameters[0], choose_axes(sql, scenario)
    row, rmse = stored_as(parameter, "rmse")
    # Only the sizes that every series got to can be compared.
    shared = f"""(FROM {axes.over("recovery")} WHERE parameter = {literal(row)} AND {rmse} NOTNULL
QUALIFY count(DISTINCT series) OVER (PARTITION BY size) = count(DISTINCT series) OVER ())"""
    by_size = f"SELECT size, avg({rmse}) AS rmse FROM {shared} WHERE size NOTNULL GROUP BY 1 ORDER BY 1"
    by_level = f"SELECT series, avg({rmse}) AS rmse FROM {shared} GROUP BY 1 ORDER BY 2"
    sizes, levels = sql(by_size).rows, sql(by_level).rows
    figure, unit = f"RMSE of {word(parameter)}", f" {sql.name(parameter)}" * (parameter in LOCATIONS)
    if along_sizes := len(sizes) > 1 and isinstance(sizes[0][0], int):
        (small, before), (large, after) = sizes[0], sizes[-1]
        change = f"{before:.3f}{unit} with {small:,} {axes.size.title.lower()} to {after:.3f} with {large:,}"
        yield Finding("error", "answer", f"The {figure} goes from {change}.", sql=by_size)
    if len(levels) > 1:
        (best, least), (worst, most) = levels[0], levels[-1]
        span = f"least for {best} ({least:.3f}) and most for {worst} ({most:.3f})"
        yield Finding("error", "answer", f"By {axes.series.title}, the mean {figure} is {span}.", sql=by_level)
    elif levels and not along_sizes:
        yield Finding("error", "answer", f"The {figure} is {levels[0][1]:.3f}{unit}.", sql=by_level)


def every_condition(sql: Query) -> Finding:
    """A row for each condition and threshold. A lone b has all its figures, and several parameters their RMSEs."""
    parameters = item_parameters(sql)
    columns = [column for name in parameters for column in _figures(name, alone=parameters == ["b"])]
    if not parameters:  # there is only the scored test to judge
        columns += _figures("theta", alone=False)
        of_condition = "FROM replications AS r WHERE r.condition_id = recovery.condition_id"
        columns += [f'(SELECT avg({name}) {of_condition}) AS "{heading}"' for name, heading in _OF_THE_TEST.items()]
    query = f"""WITH sizes AS (
    SELECT condition_id, threshold, coalesce(avg(c.examinees), avg(r.examinees)) AS examinees,
        count(c.examinees) AS fits, avg(survived) AS survived, avg(drift_at_cut) AS drift,
        avg(changed_per_10000) AS changed
    FROM replications AS r LEFT JOIN calibrations AS c USING (condition_id, replication)
    WHERE error ISNULL AND survived ISNULL GROUP BY condition_id, threshold
    UNION ALL  -- a rolling programme calibrates many times, at one threshold
    SELECT condition_id, (SELECT max(threshold) FROM calibrations AS c WHERE c.condition_id = r.condition_id), NULL, 0,
        avg(survived), avg(drift_at_cut), avg(changed_per_10000)
    FROM replications AS r WHERE survived NOTNULL GROUP BY condition_id
), errors AS (
    SELECT {", ".join(["condition_id AS id", "threshold AS reached", *columns])}
    FROM recovery GROUP BY condition_id, threshold
)
SELECT condition_id, CASE
        WHEN threshold = 1 AND target_se NOTNULL THEN 'at the target'
        WHEN threshold NOTNULL THEN format('{{:,}}', threshold)
        WHEN fits > 0 AND count(threshold) OVER () > 0 THEN 'at the end'
    END AS "valid cases",
    round(examinees)::BIGINT AS examinees, errors.*, round(survived)::INTEGER AS survived, drift,
    round(changed)::INTEGER AS "changed per 10,000"
FROM sizes LEFT JOIN goals USING (condition_id)
LEFT JOIN errors ON id = condition_id AND reached IS NOT DISTINCT FROM threshold ORDER BY condition_id, threshold"""
    query = f"SELECT * EXCLUDE (id, reached) FROM (\n{query}\n)"
    rows = sql(query).without_empty_columns()
    sentence = "± is the Monte Carlo error." if parameters else "Each row is the mean of a condition's replications."
    if "curve" in parameters:
        sentence += " A curve's RMSE is of the expected score, as a share of the top score."
    if "lost" in rows.columns:
        sentence += " |bias| is the mean over items of |mean error|; lost is items unseen, all right or all wrong."
    return Finding("conditions", "note", sentence, with_levels(sql, rows), query)


def _figures(parameter: str, alone: bool) -> Iterator[str]:
    def column(figure: str, heading: str) -> str:
        row, figure = stored_as(parameter, figure)
        return f"\n        max({figure}) FILTER (parameter = {literal(row)}) AS {quoted(heading)}"

    headings = {"bias": "bias", "abs_bias": "|bias|", "rmse": "RMSE"} if alone else {"rmse": f"RMSE {parameter}"}
    for figure, heading in headings.items():
        yield from (column(figure, heading), column(f"{figure}_mcse", f"{heading} ±"))
    if alone:
        yield from (column("coverage", "coverage"), column("lost_items", "lost"))


def outcomes(sql: Query) -> Finding:
    query = """SELECT condition_id, count(*) - count(examinees) AS failed,
    avg(COLUMNS(* EXCLUDE (condition_id, replication))) FROM outcomes GROUP BY 1 ORDER BY 1"""
    table = with_levels(sql, sql(query).without_empty_columns())
    return Finding("outcomes", "note", "Each condition's outcomes are the means over its replications.", table, query)
