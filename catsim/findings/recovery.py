"""How close a run's estimates came to the truth."""

from collections.abc import Iterator

from catsim.findings.finding import Finding
from catsim.findings.parameters import LOCATIONS, judged, word
from catsim.findings.units import OnScale
from catsim.scenario import Scenario
from catsim.scenario.sections.screening import Flaws


def recovery(sql: OnScale, scenario: Scenario) -> Iterator[Finding]:
    """A fixed pool's table has each calibration. A rolling one has too many, so its table has the items' last."""
    if not (final := list(sql("FROM final_recovery"))):
        return
    shown = judged(sql, [row["parameter"] for row in final if row["rmse"] is not None])
    figures = 'bias, rmse AS "RMSE", coverage' + ', curve_rmse AS "RMSE curve"' * ("curve" in shown)
    rows = "parameter = 'b' OR rmse NOTNULL" if "curve" in shown else "true"
    if len(set(shown) - {"curve"}) > 1:
        figures = f"parameter, {figures}"
    query = f"SELECT {figures} FROM final_recovery WHERE {rows}"
    if not scenario.rolling:
        query = f"""SELECT min(min_valid_cases) OVER (PARTITION BY calibration_id) AS "valid cases", date, weeks,
    examinees, {figures}, flagged
FROM recovery WHERE {rows} ORDER BY calibration_id, parameter"""
    (row,) = (row for row in final if row["parameter"] in LOCATIONS)
    whose, sentences = "the" if scenario.flaws == Flaws() else "the sound items'", []
    replayed = scenario.population.responses_contents
    truth = "the value in field_test.file" if replayed and replayed.new_items else "the truth"
    if shown[:1] == ["curve"]:
        sentences.append("The model fitted is not the true one, so error is measured on the response curve.")
    elif row["rmse"] is not None:
        sentences.append(
            f"In the end, {whose} estimates of {word(row['parameter'])} are typically {row['rmse']:.2f} "
            f"{sql.name(row['parameter'])} from {truth}, and {row['coverage']:.0%} of the 95% intervals hold it."
        )
    if "curve" in shown:
        sentences.append(
            f"{whose.capitalize()} final curves typically miss the true expected score by {row['curve_rmse']:.3f} "
            "of the top score."
        )
    sentence = " ".join(sentences) or "No sound item has an estimate."
    yield Finding("recovery", "note", sentence, sql(query).without_empty_columns(), query)
