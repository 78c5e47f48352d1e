"""A card for each doubted item: the reason, its curve beside the observed means, its options and its DIF.

The curves are plain SVG, since a page may have thousands, and Vega takes a twentieth of a second over each.
"""

from collections import defaultdict
from html import escape
from typing import Any

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.rest_abilities import rest_abilities
from catsim.real_data.item_models import group_numbers
from catsim.real_data.result import FileCalibration
from catsim.reporting.page import Page
from catsim.tables.table import Table

_BANDS, _LEAST_IN_BAND = 10, 30  # of ability, with equal numbers of people
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 310, 10, 170  # the plot's edges, in pixels
_FIGURES = ("a", "alpha", "b", "delta", "c", "se", "b_se", "valid_cases", "p_correct", "point_measure", "infit")
_DIF = ("variable", "group", "group_cases", "dif_size", "mh_delta", "mh_se", "mh_p", "mh_class")


def add_cards(page: Page, result: FileCalibration) -> None:
    """The rejected come first."""
    rows, arrays, responses = list(result.items), result.calibration, result.file.responses
    if not (doubted := sorted(np.flatnonzero(result.doubted).tolist(), key=lambda j: rows[j]["decision"])):
        return
    ability = rest_abilities(responses, arrays, group_numbers(result.file))
    kept = np.flatnonzero(result.doubted[responses.item] & ~np.isnan(ability))
    kept = kept[np.argsort(responses.item[kept], kind="stable")]
    of_item = np.split(kept, np.bincount(responses.item[kept], minlength=len(rows)).cumsum())
    low, high = np.nanquantile(ability, [0.005, 0.995])
    nodes = np.linspace(low - 0.1, high + 0.1, 40)
    options, dif = _by_item(result.options), _by_item(result.dif)
    cards = []
    for j in doubted:
        row, means = rows[j], _observed_means(ability[of_item[j]], responses.score[of_item[j]])
        theta = np.union1d(nodes, means[0])
        curve = result.scale.from_logits(theta), arrays.items.take(np.array([j])).expected_scores(theta)[0]
        means[0] = result.scale.from_logits(means[0])
        tables = [
            _table([row], _FIGURES),
            _table(options[row["item"]], ("option", "score", "cases", "share", "mean_ability", "correlation", "flag")),
            _table([line for line in dif[row["item"]] if line["dif_class"]], _DIF),
        ]
        picture = _picture(curve, means, int(arrays.items.categories[j]) - 1, "Trait" if "delta" in row else "Ability")
        cards.append(
            f'<article class="card {row["decision"]}"><h3>{escape(row["item"])} <span>{row["decision"]}</span></h3>'
            f"<p>{escape(row['reason'])}</p>{picture}<div>{''.join(tables)}</div></article>"
        )
    page.section("Doubted items")
    page.text(
        "The line is the item's curve. The dots are mean scores, with two standard errors, of people who stand alike "
        "on everything but this item.",
        "note",
    )
    page.cards(cards)


def _by_item(table: Table | None) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for row in table or ():
        rows[row["item"]].append(row)
    return rows


def _table(rows: list[dict[str, Any]], names: tuple[str, ...]) -> str:
    columns = {name: [row.get(name) for row in rows] for name in names}
    return Table.of(columns).without_empty_columns().to_html() if rows else ""


def _observed_means(ability: Floats, score: Ints) -> Floats:
    """Rows for the mean ability, the mean score, its SE and the people, with a column for each band."""
    count = int(np.clip(len(score) // _LEAST_IN_BAND, min(len(score), 3), _BANDS))
    band = np.searchsorted(np.quantile(ability, np.arange(1, count) / count), ability)  # ties stay together
    band = np.unique(band, return_inverse=True)[1]
    people = np.bincount(band)
    theta, mean, square = (np.bincount(band, values) / people for values in (ability, score, score**2.0))
    return np.array([theta, mean, np.sqrt(np.maximum(square - mean**2, 0) / people), people])


def _picture(curve: tuple[Floats, Floats], means: Floats, top: int, axis: str) -> str:
    low, high = curve[0][[0, -1]]

    def x(theta: Any) -> Any:
        return np.interp(theta, [low, high], [_LEFT, _RIGHT]).round(1)

    def y(score: Any) -> Any:
        return np.interp(score, [0, top], [_BOTTOM, _TOP]).round(1)

    step = 10 ** np.floor(np.log10((high - low) / 2.5))
    step *= next(times for times in (1, 2, 5) if (high - low) / step / times <= 7)
    parts = [
        f'<path class="grid" d="M{_LEFT} {y(score)}H{_RIGHT}"/>'
        f'<text x="{_LEFT - 5}" y="{y(score) + 4}" text-anchor="end">{score:g}</text>'
        for score in np.linspace(0, top, max(top + 1, 3))
    ]
    parts += [
        f'<path class="grid" d="M{x(theta)} {_TOP}V{_BOTTOM}"/>'
        f'<text x="{x(theta)}" y="{_BOTTOM + 16}">{theta:zg}</text>'
        for theta in step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    ]
    parts.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 34}">{axis}</text>')
    parts.append(f'<text transform="translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)">Mean score</text>')
    points = " ".join(f"{across},{down}" for across, down in zip(x(curve[0]), y(curve[1]), strict=True))
    parts.append(f'<polyline points="{points}"/>')
    parts += [
        f'<path class="error" d="M{x(theta)} {y(mean - 2 * se)}V{y(mean + 2 * se)}"/>'
        f'<circle cx="{x(theta)}" cy="{y(mean)}" r="3.5"><title>{mean:.2f}, of {people:,.0f} people</title></circle>'
        for theta, mean, se, people in means.T
    ]
    return f'<svg width="320" height="210" role="img" aria-label="Curve and observed means">{"".join(parts)}</svg>'
