"""The parts of a run's screen about rolling pools, screens and invalid cases."""

from typing import TYPE_CHECKING

from catsim.cli.terminal import show, show_table
from catsim.errors import counted

if TYPE_CHECKING:
    from catsim.store.reader import Query


def show_funnel(sql: "Query") -> None:
    ((survived, calibrated, examinees, weeks),) = sql(
        """SELECT coalesce(sum(survived), 0), coalesce(sum(calibrated), 0), (SELECT count(*) FROM examinees),
            (SELECT epoch(max(occurred_at) - min(occurred_at)) / 604800 FROM events) FROM funnel"""
    ).rows
    outcome = f"{counted(survived, 'new item')} survived, of {calibrated:,} calibrated"
    show(f"{outcome}, from {counted(examinees, 'examinee')} in {weeks:.0f} weeks.\n", style="bold")
    years = """SELECT year(month)::VARCHAR AS year, sum(written) AS written, sum(seeded) AS seeded,
            sum(calibrated) AS calibrated, sum(survived) AS survived, sum(promoted) AS promoted,
            round(sum(days_in_field * calibrated) / nullif(sum(calibrated), 0))::INTEGER AS "days in field"
        FROM funnel GROUP BY 1 ORDER BY 1"""
    show_table(sql(years))
    ((bias, rmse),) = sql(
        "SELECT avg(estimate - true_value), sqrt(avg(pow(estimate - true_value, 2))) FROM estimates"
    ).rows
    if rmse is not None:
        show(f"\nSound items' difficulties have a bias of {bias:+z.3f} and an RMSE of {rmse:.3f} logits.")
    drift = sql(
        """SELECT year, drift_at_cut AS "drift at the cut", round(changed_per_10000)::INTEGER
        AS "decisions changed per 10,000" FROM drift"""
    )
    if len(drift):
        show()
        show_table(drift, decimals=3)


def show_screens(sql: "Query", is_study: bool) -> None:
    """For a run, at its last threshold; for a study, over its conditions' last thresholds."""
    keys, within = ("condition_id, ", "PARTITION BY condition_id") if is_study else ("", "")
    table = sql(
        f"""SELECT {keys} flaw AS items, items AS screened, COLUMNS('^(rejected|failed_.*)$') FROM screening
        QUALIFY coalesce(threshold, 2e9) = max(coalesce(threshold, 2e9)) OVER ({within})
        ORDER BY ALL"""
    )
    if len(table):
        shares = {
            name.replace("failed_", "on ").replace("_", " "): [
                f"{value:.0%}" if isinstance(value, float) else value for value in table[name]
            ]
            for name in table.columns
        }
        show()
        show_table(table.of(shares))


def show_invalid_cases(sql: "Query") -> None:
    if reasons := [f"{share:.1%} {reason}" for reason, _, share in sql("FROM invalid_cases").rows]:
        show(f"Field-test responses that did not count: {', '.join(reasons)}.")
