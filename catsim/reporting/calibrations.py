"""The report on real data."""

from statistics import median

import altair as alt
import numpy as np

from catsim.errors import counted
from catsim.real_data.notes import WARNINGS
from catsim.real_data.result import FileCalibration
from catsim.real_data.review import DECISIONS, not_accepted, summary
from catsim.reporting.cards import add_cards
from catsim.reporting.page import BLUE, GREY, MAX_ROWS, ORANGE, Page, base, zero_line
from catsim.reporting.statements import add_statements
from catsim.tables.table import Table

_COLOURS = dict(zip(DECISIONS, [BLUE, "#f0c040", ORANGE], strict=True)) | {"banked": GREY, "flagged": "#cc79a7"}


def add_calibration(page: Page, result: FileCalibration) -> None:
    items, arrays, decided = result.items, result.calibration, summary(result.items["decision"])
    sentences = [f"This calibration covers {counted(len(items), 'item')} and {counted(len(result.persons), 'person')}."]
    if errors := arrays.se[~np.isnan(arrays.se)].tolist():
        sentences.append(f"The typical item is placed with a standard error of {median(errors):.2f} logits.")
    if flagged := sum(row["decision"] is None and row["flags"] not in (None, "banked") for row in items):
        sentences.append(f"The table flags {flagged:,} of the bank's items for a closer look.")
    warnings = [note for note in result.notes if note.startswith(WARNINGS)]
    for warning in warnings:
        page.text(warning, "warning")
    page.text(" ".join(filter(None, [decided, *sentences])), "answer")
    if len(reasons := not_accepted(items, result.doubted)):
        page.section("Decisions")
        page.table(reasons, "prose")
    add_cards(page, result)
    page.section("Notes")
    for note in result.notes[len(warnings) :]:
        page.text(note, "note")
    (_statements if "delta" in arrays.estimates else _estimates)(page, result)
    page.section("Items")
    page.table(Table.of({name: items[name] for name in items.columns if name != "reason"}).without_empty_columns())
    page.section("How the files were read")
    page.table(Table(result.reading.columns, [row for row in result.reading.rows if row[2] != "item"]))


def _estimates(page: Page, result: FileCalibration) -> None:
    arrays, fit = result.calibration, result.calibration.fit
    assert fit
    has_slopes = "a" in arrays.estimates
    columns = {
        "item": np.array(result.items["item"], object),
        "b": arrays.b,
        "se": np.where(arrays.held, arrays.displacement.se if arrays.displacement else np.nan, arrays.se),
        "slope": arrays.items.a if has_slopes else fit.slope,
        "valid_cases": arrays.valid_cases,
        "kind": np.array(
            [row["decision"] or ("banked" if row["flags"] == "banked" else "flagged") for row in result.items]
        ),
    }
    # A bank's rarely used items would crowd out the new ones, so they are drawn only when they are all there is.
    known = np.flatnonzero(np.isfinite(arrays.b + columns["se"]) & (~arrays.held | arrays.held.all()))
    if not len(rows := Table.of({name: values[known[:MAX_ROWS]] for name, values in columns.items()})):
        return
    colours = {kind: colour for kind, colour in _COLOURS.items() if kind in rows["kind"]}
    points = (
        base(rows)
        .mark_circle(size=45, opacity=0.85)
        .encode(
            x=alt.X("b:Q", title="Difficulty (logits)"),
            color=alt.Color("kind:N", title=None, scale=alt.Scale(domain=list(colours), range=list(colours.values()))),
        )
    )
    page.section("Estimates")
    precision = points.encode(y=alt.Y("se:Q", title="Standard error (logits)"))
    span = f"{min(rows['b']):.1f} to {max(rows['b']):.1f} logits"
    page.chart(f"Difficulties run from {span}, with SEs up to {max(rows['se']):.2f}", precision, rows)
    title = "Slope a (logistic metric)" if has_slopes else "Discrimination (the model takes it as 1)"
    slopes = points.encode(y=alt.Y("slope:Q", title=title)) + zero_line(1)
    page.chart(
        f"{arrays.flags['misfit'][known].sum():,} of {len(known):,} items clearly depart from their model", slopes, rows
    )


def _statements(page: Page, result: FileCalibration) -> None:
    file, arrays = result.file, result.calibration
    responses, names = file.responses, np.array(file.items, object)
    taus = [[tau for tau in row[2:] if tau == tau] for row in arrays.items.values.tolist()]
    columns = {name: result.items[name] for name in ("item", "alpha", "delta")} | {"tau": taus}
    items = Table.of(columns | {name: result.items[name] for name in ("rhat", "ess")})
    answered = np.zeros((len(file.groups), len(names)), bool)
    answered[file.group[responses.person], responses.item] = True

    theta = arrays.abilities.mean
    cell = responses.item * 10 + (np.argsort(np.argsort(theta)) * 10 // len(theta))[responses.person]
    seen = np.flatnonzero(people := np.bincount(cell))
    mean_theta, observed = (
        np.bincount(cell, v)[seen] / people[seen] for v in (theta[responses.person], responses.score)
    )
    tables = {
        "items": Table(items.columns, [items.rows[j] for j in np.argsort(arrays.b)[: arrays.items.known.sum()]]),
        "groups": Table.of({name: result.groups[name] for name in ("group", "mean", "sd")}),
        "forms": Table(["group", "item"], [(file.groups[g], names[j]) for g, j in np.argwhere(answered).tolist()]),
        "means": Table.of(
            {"item": names[seen // 10], "theta": mean_theta, "observed": observed, "people": people[seen]}
        ),
    }
    add_statements(page, tables, {})
