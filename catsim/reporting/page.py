"""The page, built from top to bottom. All text is escaped here."""

import json
from decimal import Decimal
from functools import cache
from html import escape
from os import PathLike
from pathlib import Path
from string import Template
from textwrap import dedent, wrap
from typing import Any

import altair as alt
import vl_convert

from catsim.findings import Finding
from catsim.findings.units import OnScale
from catsim.tables.staging import staged
from catsim.tables.table import Table

MAX_ROWS = 2000  # of a table, or points of a scatter
_FEW_CARDS = 12

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b7681"
_COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
_DATA = alt.NamedData(name="rows")
_TEXT = {"labelFontSize": 12, "titleFontSize": 13, "titleFontWeight": 500}
_STYLE = {
    "font": "system-ui, sans-serif",
    "range": {"category": _COLOURS},
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "axis": _TEXT | {"gridColor": "#edf0f3", "domainColor": "#aab3bc", "tickColor": "#aab3bc"},
    "legend": _TEXT | {"labelLimit": 220},
    "header": _TEXT,
    "title": {
        "anchor": "start",
        "fontSize": 15,
        "offset": 12,
        "limit": 900,
        "subtitleColor": GREY,
        "subtitleFontSize": 12,
    },
}


class Page:
    def __init__(self, title: str, sql: OnScale | None = None) -> None:
        self._title, self._sql, self._parts = title, sql, list[str]()

    @property
    def units(self) -> OnScale:
        assert self._sql
        return self._sql

    def query(self, query: str, limit: int | None = None) -> Table:
        return self.units(query, limit)

    def section(self, heading: str) -> None:
        self._parts.append(f"<h2>{escape(heading)}</h2>")

    def text(self, text: str, kind: str = "") -> None:
        self._parts.append(f'<p class="{kind}">{escape(text)}</p>')

    def lead(self, findings: list[Finding]) -> dict[str, Finding]:
        """One box with the warnings and the answer, and then the warnings' tables. Returns each finding by topic."""
        warnings = [finding for finding in findings if finding.severity == "warning"]
        answers = [finding for finding in findings if finding.severity == "answer" or finding.topic == "recovery"]
        self._parts.append(f'<div class="answer{" doubtful" * bool(warnings)}">')
        for finding in warnings:
            self.text(finding.sentence, "caveat")
        self.text(" ".join(finding.sentence for finding in answers))
        self._parts.append("</div>")
        for finding in self._sql.findings if self._sql else ():
            self.text(finding.sentence, "note")
        for finding in warnings:
            self.evidence(finding)
        return {finding.topic: finding for finding in findings}

    def notes(self, found: dict[str, Finding], *topics: str) -> None:
        for finding in filter(None, map(found.get, topics)):
            self.text(finding.sentence)
            self.evidence(finding)

    def evidence(self, finding: Finding) -> None:
        if finding.table:
            self.table(finding.table.without_empty_columns())
            self._parts.append(_source(finding.sql))

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def table(self, table: Table, kind: str = "") -> None:
        self._parts.append(f'<div class="scroll {kind}">{table.to_html(MAX_ROWS)}</div>')

    def cards(self, cards: list[str]) -> None:
        """Each is HTML whose text has been escaped. Many go in a box of their own, so as not to bury what follows."""
        self._parts.append(f'<div class="{"scroll cards" * (len(cards) > _FEW_CARDS)}">{"".join(cards)}</div>')

    def chart(self, finding: str, chart: Any, rows: Table, sql: str | None = None) -> None:
        """Draw an Altair `chart` that has no data of its own. The query that gave the `rows` is shown under it."""
        if not len(rows):
            return
        sql = sql and self.units.in_full(sql)
        title = alt.Title(wrap(finding, 100), subtitle=chart.description)
        spec = chart.properties(title=title).to_dict(validate=False) | {
            "datasets": {"rows": list(rows)},
            "config": _STYLE,
        }
        text = json.dumps(
            spec, default=lambda value: float(value) if isinstance(value, Decimal) else str(value)
        ).replace("<", "\\u003c")
        figure = f'<div class="chart" role="figure" aria-label="{escape(finding)}"></div>'
        self._parts.append(
            f'<figure>{figure}<script class="spec" type="application/json">{text}</script>{_source(sql)}</figure>'
        )

    def save(self, output: str | PathLike[str]) -> None:
        template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
        with staged(Path(output)) as draft:
            html = template.substitute(title=escape(self._title), body="\n".join(self._parts), bundle=_vega())
            draft.write_text(html, encoding="utf-8")


@cache
def _vega() -> str:
    """Given a snippet, vl-convert 1 only bundles. Given none, it starts V8, which aborts under `ulimit -v`."""
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")  # type: ignore[call-arg, unused-ignore]


def _source(sql: str | None) -> str:
    return f'<details class="source"><summary>SQL</summary><pre>{escape(dedent(sql))}</pre></details>' if sql else ""


def base(rows: Table, width: int = 720, height: int = 280) -> Any:
    """A chart whose tooltips show every column of `rows`. The page supplies the data."""
    tips = [
        alt.Tooltip(field=name, type="quantitative", format=",.3~f")
        if any(isinstance(value, float) for value in rows[name])
        else alt.Tooltip(field=name, type="nominal")
        for name in rows.columns
    ]
    return alt.Chart(_DATA, width=width, height=height).encode(tooltip=tips)


def zero_line(value: float = 0, channel: str = "y") -> Any:
    return (
        alt.Chart(_DATA)
        .transform_sample(1)
        .mark_rule(color=GREY, strokeDash=[4, 3])
        .encode(**{channel: alt.datum(value)})
    )
