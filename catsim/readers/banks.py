"""Banks of items under any model, in logits on the logistic metric.

With z_k = a (θ − step_k):

    rasch, 2pl, 3pl   P(1) = c + (1 − c) logistic(a (θ − b))
    pcm, gpcm         P(k) ∝ exp(z_1 + … + z_k), and b is the steps' mean
    grm               P(score ≥ k) = logistic(z_k), and b is the steps' mean
    ggum              a is alpha, b is delta, and the steps are the taus
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

import calibration
from calibration.arrays import Bools, Floats, Ints
from calibration.choices import MAX_CATEGORIES
from calibration.ggum.model import Items, is_usable
from catsim.errors import CatsimError
from catsim.readers.bank_layouts import TOLERANCE, Columns, Parameters, form_of, mean_step, read_parameters
from catsim.readers.bank_shapes import read_bank_sheet
from catsim.readers.cells import key
from catsim.readers.ids import counts_up
from catsim.readers.layout import ITEM
from catsim.readers.matching import places_in
from catsim.readers.roles import Evidence, Role, decide, headed
from catsim.readers.scale import LOGITS, MAX_LOGIT, Scale
from catsim.readers.sheet import Column, Data, Sheet
from catsim.readers.winsteps import STATUS_HEADINGS, status_meaning

Metric = Literal["logistic", "normal"]

D = {"logistic": 1.0, "normal": 1.702}
_NAME = (*ITEM, "name", "id", "label")
_ROW_NAMES = ("column1", "x", "unnamed0", "index", "rownames", "1")  # as R and pandas head them
STRAND = ("strand", "group", "content", "contentarea", "domain", "category", "area")
UNASSIGNED = "unassigned"  # the strand of an item that has none yet
_UNSTATED = "grm or gpcm"


class Bank(NamedTuple):
    """A row for each item in the file. One without values has a blank model, and NaN for `a`, `b` and `c`."""

    sheet: Sheet
    layout: str
    names: list[str] | None
    entries: list[str] | None  # Winsteps' entry numbers
    model: list[str]
    a: Floats
    b: Floats
    c: Floats
    steps: Floats  # items × steps, padded with NaN; all NaN for a dichotomous item
    unusable: Bools  # the file says that the item is deleted or has no measure
    extreme: Bools  # not anchored, and everybody got it right or nobody did, so its measure is a convention
    strands: list[str] | None
    further: dict[str, list[str]]  # the other columns, by heading
    roles: list[Role]
    form: str  # which of the layouts' readers it took
    whole: Sheet  # with the rows that repeat an item
    rows: Ints  # each item's first row in that

    @property
    def labels(self) -> list[str]:
        """Each item's name, or else its entry, or else its place."""
        numbers = self.entries or [str(row + 1) for row in range(len(self.b))]
        return [name or number for name, number in zip(self.names or numbers, numbers, strict=True)]

    @property
    def statements(self) -> Items:
        return Items(self.a, self.b, self.steps)


def bank_of(names: Sequence[str], items: calibration.Items, called: str) -> Bank:
    """Items that are in memory, and in logits. They are `called` so in messages."""
    values, count = items.by_name(), items.size
    steps = [values[name] for name in values if name.startswith(("step_", "tau_"))]
    return Bank(
        sheet=(sheet := Sheet(Path(called), [], [""], np.arange(1, count + 1))),
        layout="plain",
        names=list(names),
        entries=None,
        model=items.model_names,
        a=items.a,
        b=items.b,
        c=np.nan_to_num(values.get("c", np.zeros(count))),
        steps=np.column_stack(steps) if steps else np.empty((count, 0)),
        unusable=np.zeros(count, bool),
        extreme=np.zeros(count, bool),
        strands=None,
        further={},
        roles=[],
        form="plain",
        whole=sheet,
        rows=np.arange(count),
    )


def read_bank(
    path: Data,
    columns: Mapping[str, str] = {},
    scale: Scale = LOGITS,
    *,
    metric: Metric = "logistic",
    model: str | None = None,
    items: Sequence[str] = (),
) -> Bank:
    """The bank in a file. `scale` is that of its locations, and `metric` that of its slopes if its layout has several.

    `model` is for items with steps whose file names no model, as in R mirt's a, b1, b2 …. `items` are the names in the
    responses, which tell the column of names from others like it.
    """
    bank = _read(path, columns, scale, metric, model, items)
    if _UNSTATED in bank.model:
        cause = "its steps could be those of the GRM or of the GPCM. Add a column headed model that says which."
        raise bank.sheet.error(cause, bank.model.index(_UNSTATED))
    return bank


def read_bank_of(
    model: str,
    path: Data,
    columns: Mapping[str, str] = {},
    scale: Scale = LOGITS,
    items: Sequence[str] = (),
    metric: Metric = "logistic",
) -> Bank:
    """A bank that new items of this model can join. Any other is refused for what it is.

    Items whose slope is held at 1 cannot join a bank with slopes, whose unit is its own.
    """
    fellows = {"rasch": ["rasch"], "pcm": ["rasch", "pcm"], "ggum": ["ggum"]}.get(model)
    bank = (
        _read(path, columns, scale, metric, model, items)
        if fellows
        else read_bank(path, columns, scale, metric=metric, model=model, items=items)
    )
    if others := [
        row for row, name in enumerate(bank.model) if (name not in (*fellows, "") if fellows else name == "ggum")
    ]:
        counts = Counter(filter(None, bank.model)).most_common()
        held = " and ".join(f"{count:,} {_in_words(name)}" for name, count in counts)
        layout = "" if bank.layout in ("plain", "GGUM") else f", in the layout of {bank.layout}"
        cause = f"this is not a {_in_words(model)} bank: it holds {held} item{'s' * (len(bank.b) > 1)}{layout}"
        row = next((row for row in others if bank.a[row] != 1), others[0])
        raise bank.sheet.error(cause + f". Here the slope is {bank.a[row]:.4g}." * bool(bank.a[row] != 1), row)
    return bank


def _in_words(model: str) -> str:
    return "Rasch" if model == "rasch" else model.upper().replace(" OR ", " or ")


def _read(
    path: Data, chosen: Mapping[str, str], scale: Scale, metric: Metric, model: str | None, items: Sequence[str]
) -> Bank:
    if metric not in D:
        raise CatsimError(f"The metric must be logistic or normal, not {metric}.")
    columns = Columns(read_bank_sheet(path), chosen)
    sheet, written = columns.sheet, read_parameters(columns, form := form_of(columns, model))
    entry = _take(columns, decide(sheet, "entry", headed(sheet, ["entry"]), {}))
    status = _take(columns, decide(sheet, "status", headed(sheet, STATUS_HEADINGS) if entry else [], {}))
    codes = sheet.values(status) if status else np.ones(len(sheet))
    unusable = status_meaning(codes).unusable
    a, b, c, steps = _in_logits(sheet, written, unusable, scale, np.where(written.is_logistic, 1.0, D[metric]))
    models = _models(sheet, written, a, c, steps, model)
    if written.family != "ggum":
        steps = np.where(np.isfinite(steps).sum(axis=1, keepdims=True) > 1, steps, np.nan)
    steps = steps[:, : np.isfinite(steps).sum(axis=1).max()]
    strand = _take(columns, decide(sheet, "strand", headed(sheet, STRAND)[:1], chosen))
    name = _take(columns, _name_role(columns, items, by_entry=entry is not None))
    rows = _first_rows(sheet, entry or name, np.column_stack([a, b, c, steps]))

    return Bank(
        sheet=sheet.with_rows(rows),
        layout=written.layout,
        names=sheet.strings(name, rows) if name else None,
        entries=sheet.strings(entry, rows) if entry else None,
        model=[models[row] for row in rows],
        a=a[rows],
        b=b[rows],
        c=c[rows],
        steps=steps[rows],
        unusable=unusable[rows],
        extreme=np.isin(codes, (0, -1))[rows],
        strands=sheet.strings(strand, rows) if strand else None,
        further={
            column.name: sheet.strings(column, rows) for column in [*([strand] if strand else []), *columns.left()]
        },
        roles=columns.roles,
        form=form,
        whole=sheet,
        rows=rows,
    )


def _take(columns: Columns, role: Role | None) -> Column | None:
    columns.roles += [role] if role else []
    return role.column if role else None


def _in_logits(
    sheet: Sheet, written: Parameters, unusable: Bools, scale: Scale, d: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """a, b, c and the steps, checked."""
    steps = np.where(unusable[:, None], np.nan, written.steps)
    counts = np.isfinite(steps).sum(axis=1)
    gaps = np.isnan(steps[:, :-1]) & np.isfinite(steps[:, 1:])
    sheet.refuse(gaps.sum(axis=1) > 0, lambda row: "a step is missing")
    if written.delta is None:
        location = mean_step(steps)
        steps = scale.to_logits(steps)
    else:
        location, steps = written.delta, steps / scale.unit
    b = scale.to_logits(location)
    a = np.ones(len(b)) if written.a is None else d * written.a
    if not (np.abs(a - 1) > TOLERANCE).any() and written.delta is None and np.isfinite(a).any():
        a = np.ones(len(b))
    c = np.zeros(len(b)) if written.c is None else np.nan_to_num(written.c)
    known = ~np.isnan(b)
    sheet.refuse(known & np.isnan(a), lambda row: "the slope is missing")
    may_fall = (counts == 1) & (written.delta is None)  # a miskeyed or poor item does
    sheet.refuse(
        known & ((a == 0) | ((a < 0) & ~may_fall)),
        lambda row: f"this is not a Rasch bank, and a slope of {a[row]:.4g} does not fit this item's model",
    )
    sheet.refuse(known & ((c < 0) | (c >= 1)), lambda row: f"the chance of guessing is {c[row]:g}, not from 0 to 1")
    sheet.refuse((c > 0) & (counts > 1), lambda row: "an item with several steps cannot have a c")
    # A nearly flat item may lie far out, so the limit is on the logit of its chance at 0.
    is_far = np.abs(b) * np.minimum(np.abs(a), 1) > MAX_LOGIT
    sheet.refuse(is_far, lambda row: scale.too_far("the difficulty", location[row]))
    return np.where(known, a, np.nan), b, np.where(known, c, np.nan), steps


def _models(sheet: Sheet, written: Parameters, a: Floats, c: Floats, steps: Floats, expected: str | None) -> list[str]:
    """The simplest model that has each item's values, except that one slope of 1 among others makes no Rasch item."""
    families = [written.family] * len(a) if isinstance(written.family, str) else written.family
    has_slopes, counts = (np.abs(a - 1) > TOLERANCE).any(), np.isfinite(steps).sum(axis=1).tolist()
    models = []
    for row, (family, count) in enumerate(zip(families, counts, strict=True)):
        if count >= MAX_CATEGORIES and family == "ggum":
            raise sheet.error(f"the limit is {MAX_CATEGORIES} categories", row)
        if family == "ggum":
            model = "" if np.isnan(a[row]) and not count else "ggum"
            values = np.array([a[row], 0, *steps[row, :count]])
            if model and not (count and written.delta is not None and is_usable(values)):
                raise sheet.error("a GGUM item needs alpha > 0, a delta, and taus from 1 on", row)
        elif count <= 1:
            is_rasch = not has_slopes or (family == "rasch" and a[row] == 1)
            model = "" if not count else "3pl" if c[row] > 0 else "rasch" if is_rasch else "2pl"
        else:
            model = family or {"pcm": "gpcm", "gpcm": "gpcm", "grm": "grm"}.get(expected or "", _UNSTATED)
            if model not in ("gpcm", "grm", _UNSTATED):
                raise sheet.error("this item has several steps, but its model has none", row)
            if model == "grm" and (np.diff(steps[row, :count]) <= 0).any():
                raise sheet.error("the steps of a graded item must rise", row)
            model = "pcm" if model == "gpcm" and a[row] == 1 else model
        models.append(model)
    return models


def _name_role(columns: Columns, items: Sequence[str], by_entry: bool) -> Role | None:
    """The user's `--column item=` is about the responses, so the bank need not have it. Row numbers are no names."""
    sheet, left = columns.sheet, columns.left()

    def places(column: Column) -> list[int]:
        return list(places_in(list(dict.fromkeys(sheet.strings(column))), items))

    def holds_words(column: Column) -> bool:
        return any(np.isnan(columns.numbers(column)))

    def counts_rows(column: Column) -> bool:
        return key(column.name) in _ROW_NAMES and counts_up(sheet, column)

    def could_name(column: Column) -> bool:
        if holds_words(column) and (key(column.name) in _ROW_NAMES or max(places(column), default=-1) >= 0):
            return True  # a blank or a repeat among them is then refused, and not matched by order
        return bool(sheet.id_column([column])) and not counts_rows(column) and (holds_words(column) or not named)

    headings = (key(columns.chosen.get("item", "item")), *_NAME)
    named = [column for word in dict.fromkeys(headings) for column in left if key(column.name) == word]
    others = [] if by_entry else [c for c in left if key(c.name) not in headings and could_name(c)]
    evidence = [
        Evidence("the responses use these names", lambda column: sum(place >= 0 for place in places(column))),
        Evidence("its heading", lambda column: key(column.name) in headings),
        Evidence("its cells differ", lambda column: len(sheet.different(column))),
        Evidence("it holds words", holds_words),
    ]
    chosen = columns.chosen if any(key(column.name) == headings[0] for column in left) else {}
    return decide(sheet, "item", named + others, chosen, evidence, lambda one, other: places(one) == places(other))


def _first_rows(sheet: Sheet, identity: Column | None, values: Floats) -> Ints:
    """An item may have several rows, if they agree."""
    if identity is None:
        return np.arange(len(sheet))
    labels, place = sheet.labels(identity)
    rows = np.unique(place, return_index=True)[1]
    differs = (~np.isclose(values, values[rows][place], equal_nan=True)).sum(axis=1) > 0
    sheet.refuse(differs, lambda row: f"{labels[place[row]]} is there twice, with different values")
    return rows
