"""What became of a rolling programme's items, and of its scale."""

from collections.abc import Iterator

from catsim.errors import counted
from catsim.findings.finding import Finding
from catsim.findings.units import OnScale
from catsim.tables.table import Query

STAGES = ("written", "seeded", "calibrated", "survived", "promoted")


def funnel_by(key: str) -> str:
    """A query: the funnel's totals for each value of an expression."""
    return f"""SELECT {key}, {", ".join(f"sum({stage}) AS {stage}" for stage in STAGES)},
    round(sum(days_in_field * calibrated) / nullif(sum(calibrated), 0))::INTEGER AS "days in field"
FROM funnel GROUP BY 1 ORDER BY 1"""


def funnel(sql: Query) -> Iterator[Finding]:
    for total in sql(funnel_by("'all'")):
        sentence = f"Of {counted(total['written'], 'item')} written, {total['seeded']:,} went live"
        if total["calibrated"]:
            sentence += f", and those calibrated averaged {counted(total['days in field'], 'day')} in the field"
        query = funnel_by("year(month)::VARCHAR AS year")
        yield Finding("funnel", "note", f"{sentence}.", sql(query), query)


def drift(sql: OnScale) -> Iterator[Finding]:
    query = """SELECT year, drift_at_cut AS "drift at the cut", mean_drift AS "mean drift",
    round(changed_per_10000)::INTEGER AS "decisions changed per 10,000" FROM drift"""
    for last in sql("FROM final_drift"):
        sentence = f"scoring with estimated items moved abilities by {last['mean_drift']:+z.3f} {sql.name()} on average"
        if (at_cut := last["drift_at_cut"]) is not None:
            sentence = (
                f"passing was {abs(at_cut):.3f} {sql.name()} {'easier' if at_cut > 0 else 'harder'} than intended, "
                f"and {last['changed_per_10000']:.0f} decisions in 10,000 were changed"
            )
        yield Finding("drift", "note", f"In year {last['year']}, {sentence}.", sql(query), query)
