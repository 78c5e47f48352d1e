"""The screen that follows a run or a study: its findings, with their figures rounded for the eye."""

from typing import TYPE_CHECKING, Any

from catsim.cli.terminal import say, show, show_table
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.findings import Finding

_STYLES = {"warning": "bold red", "answer": "bold", "note": None}
_TABLES = {"recovery", "groups", "funnel", "drift", "screens", "conditions"}  # the other notes are only sentences
_FORMATS = {  # by a heading's first word; other figures have three decimals
    "weeks": ".1f",
    "lost": ".1f",
    "bias": "+z.3f",
    "drift": "+z.4f",
    "mean": "+z.4f",
    "coverage": ".0%",
    "rejected": ".0%",
    "on": ".0%",
}
_OF_STUDY = _FORMATS | {"coverage": ".1%"}


def show_findings(findings: list["Finding"]) -> None:
    """The warnings and the answer, and then each note under its table."""
    for finding in findings:
        if finding.severity != "note":
            show(finding.sentence, _STYLES[finding.severity])
    for finding in findings:
        if finding.table and (finding.severity == "warning" or finding.topic in _TABLES):
            show()
            show_table(_rounded(finding.table, _OF_STUDY if finding.topic == "conditions" else _FORMATS))
        if finding.severity == "note" and finding.topic != "outcomes":
            show("\n" * (finding.topic in {*_TABLES, "test"}) + finding.sentence)


def say_caveats(findings: list["Finding"]) -> None:
    """On standard error, where standard output holds CSV or JSON."""
    for finding in findings:
        if finding.severity == "warning" or finding.topic == "drifted":
            say(finding.sentence, _STYLES[finding.severity])
        elif finding.topic == "scale":
            say("This table is the database's, and so is in logits rather than on the scenario's scale.")


def _rounded(table: Table, formats: dict[str, str]) -> Table:
    """A Monte Carlo error joins its figure, and what a calibration's parameters share is given once."""
    rows = [{name: _text(name, row, formats) for name in row if not name.endswith(" ±")} for row in table]
    shared = table.columns[: table.columns.index("parameter")] if "parameter" in table.columns else []
    for row, above in zip(rows[:0:-1], rows[-2::-1], strict=True):
        if all(row[name] == above[name] for name in shared):
            row.update(dict.fromkeys(shared))
    return Table(list(rows[0]), [tuple(row.values()) for row in rows])


def _text(name: str, row: dict[str, Any], formats: dict[str, str]) -> object:
    value, error = row[name], row.get(f"{name} ±")
    if isinstance(value, float):
        figure = format(value, formats.get(name.partition(" ")[0], "z.3f"))
        return figure if error is None else f"{figure} ± {error:.3f}"
    return f"{value:,}" if isinstance(value, int) else value
