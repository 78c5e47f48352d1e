"""Each layout of `readers.bank_layouts` in reverse: from an item's values to the cells of its row."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from catsim.errors import CatsimError
from catsim.readers.bank_layouts import word_of
from catsim.readers.banks import Bank, D, Metric
from catsim.real_data.banking.additions import Addition
from catsim.real_data.banking.changes import Changes, figure

_TESTDESIGN = {"rasch": "1PL", "2pl": "2PL", "3pl": "3PL", "pcm": "PC", "gpcm": "GPC", "grm": "GR"}
_MODEL_HEADINGS = ("model", "irtmodel", "itemmodel")
_IRTQ = {"rasch": "1PLM", "2pl": "2PLM", "3pl": "3PLM", "pcm": "GPCM", "gpcm": "GPCM", "grm": "GRM"}


class Unfit(CatsimError):
    """A layout cannot hold an item."""


class Pen:
    """Writes one item's parameters under the headings that the bank has, and adds those that it lacks."""

    def __init__(self, changes: Changes, bank: Bank, item: Addition, metric: Metric, decimals: int) -> None:
        self.changes, self.bank, self.item, self.decimals = changes, bank, item, decimals
        self.cells = changes.row(item.row)
        self.d = D[metric] if bank.layout in ("plain", "catR", "irtQ") else 1.0
        self.a = round(item.a / self.d, 4)

    def headed(self, *words: str) -> list[str]:
        return [heading for heading in self.changes.headings if word_of(heading) in words]

    def of_role(self, role: str) -> list[str]:
        return [found.column.name for found in self.bank.roles if found.name == role]

    def put(self, value: float | str, heading: str, old: str | Sequence[str] = "", among: Sequence[str] = ()) -> None:
        """In each of `among`, or else under `heading`, which if it is new has `old` in the other rows."""
        for name in among or self.headed(word_of(heading)) or [self.changes.column(heading, old)]:
            self.cells[name] = value if isinstance(value, str) else figure(value, self.decimals)

    def series(self, values: Iterable[float], stem: str, first: int = 1) -> None:
        """Further headings are spelt as the first is."""
        like = next(iter(self.headed(word_of(f"{stem}1"))), f"{stem}1")
        for k, value in enumerate(values, first):
            self.put(value, re.sub(r"1(?=\D*$)", str(k), like))

    def holds(self, *kinds: str) -> None:
        if self.item.kind not in kinds:
            raise self.unfit(f"a {self.item.model.upper()} item")

    def unfit(self, what: str) -> Unfit:
        return Unfit(
            f"{self.bank.sheet}: this layout of {self.bank.layout}'s cannot hold {self.item.item}, {what}. Give the "
            "bank as item, model, a, b, c, step_1 …, which holds any item, or choose a model that fits it."
        )


def write_parameters(pen: Pen) -> None:
    _WRITERS[pen.bank.form](pen)


def _old_models(pen: Pen) -> list[str]:
    """For every row of the sheet. Rows that repeat an item have its model."""
    bank, sheet = pen.bank, pen.changes.sheet
    of_row = dict(zip(bank.rows.tolist(), bank.model, strict=True))
    names = sheet.strings(sheet.named(named[0])) if (named := pen.of_role("item")) else []
    of_name = dict(zip(bank.names or (), bank.model, strict=False))
    return [(of_row[row] if row in of_row else of_name.get(names[row])) or "rasch" for row in range(len(sheet))]


def _plain(pen: Pen) -> None:
    """A bank that takes in a slope or steps for the first time also gets a column that names each item's model."""
    item, layout, slopes, locations = pen.item, pen.bank.layout, pen.of_role("slope"), pen.of_role("difficulty")
    if layout == "R ltm":
        pen.holds("2pl", "3pl")
    stem = next((stem for stem in ("step", "b", "cb") if pen.headed(f"{stem}1")), "step" if layout == "plain" else "b")
    has_steps, is_ours = len(item.steps) > 1, layout == "plain"
    needs_model = (has_steps and (slopes or stem != "step")) or (item.has_slope and not slopes and is_ours)
    if needs_model and not pen.headed(*_MODEL_HEADINGS):
        pen.changes.column("model", _old_models(pen))
    if models := pen.headed(*_MODEL_HEADINGS):
        pen.put(item.model, "model", among=models)
    # A slope of 1 is left to the model's name where the normal metric would make it 0.588.
    if item.has_slope or ((slopes or pen.headed("dscrmn")) and not (models and pen.d != 1)):
        pen.put(pen.a, "a" if is_ours else "Dscrmn", "" if is_ours else "1", slopes)
    if has_steps or not locations:
        pen.series(item.steps, "step_" if stem == "step" else stem)
    if locations and (is_ours or not has_steps):
        pen.put(item.b, "b", among=locations)
    guessing = pen.of_role("guessing") or pen.headed("c", "gussng")
    if item.kind == "3pl" or (guessing and not has_steps and not (models and is_ours)):
        pen.put(item.c, "Gussng" if layout == "R ltm" else "c", "" if models else "0", guessing)
    if (upper := pen.of_role("upper asymptote")) and not has_steps:
        pen.put(1, "u", among=upper)


def _winsteps(pen: Pen) -> None:
    item, sheet = pen.item, pen.changes.sheet
    if item.has_slope:
        raise pen.unfit(f"a {item.model.upper()} item, since it has no slopes")
    pen.put(item.b, "measure")
    if len(item.steps) > 1 and not pen.headed("step1"):
        pen.changes.column("step_1", sheet.strings(sheet.named(pen.headed("measure")[0])))
    if pen.headed("step1"):
        pen.series(item.steps, "step_")


def _by_position(pen: Pen) -> None:
    item, is_irtq = pen.item, pen.bank.layout == "irtQ"
    model = item.model if item.kind != "2pl" else "2pl" if item.has_slope else "rasch"
    name, column = (_IRTQ if is_irtq else _TESTDESIGN)[model], pen.changes.sheet.named(pen.of_role("model")[0])
    if pen.changes.sheet.strings(column, slice(1))[0].isdecimal():
        name = str(list(_TESTDESIGN).index(model) + 1)
    pen.put(name, column.name)
    pen.series([*[pen.a] * (is_irtq or item.has_slope), *item.steps, *[item.c] * (model == "3pl")], "par")
    if pen.headed("cats"):
        pen.put(len(item.steps) + 1, "cats")


def _mirt(pen: Pen) -> None:
    """d = −a b, and a GPCM item's d_k is the sum of −a step up to k."""
    item, intercepts = pen.item, -pen.a * np.array(pen.item.steps)
    prefix = pen.headed("a1")[0].removesuffix("a1") if pen.headed("a1")[0].endswith("a1") else ""
    pen.put(pen.a, "a1")
    if item.kind == "gpcm":
        for k, value in enumerate([0, *intercepts.cumsum()]):
            pen.put(k, f"{prefix}ak{k}")
            pen.put(value, f"{prefix}d{k}")
    elif item.kind == "grm" or (item.kind == "2pl" and not pen.headed("d", "d0")):
        pen.series(intercepts, f"{prefix}d")
    else:
        pen.put(intercepts[0], f"{prefix}d")
        if item.c or pen.headed("g"):
            pen.put(item.c, f"{prefix}g", "0" * (not pen.headed("d1")))
            pen.put(1, f"{prefix}u", "1" * (not pen.headed("d1")))


def _ltm_intercepts(intercept: str, slope: str) -> Callable[[Pen], None]:
    def write(pen: Pen) -> None:
        pen.holds("2pl", *["3pl"] * bool(pen.headed("ci")))
        pen.put(pen.a, slope)
        pen.put(-pen.a * pen.item.b, intercept)
        if pen.headed("ci"):
            pen.put(pen.item.c, "ci")

    return write


def _ltm_graded_intercepts(pen: Pen) -> None:
    pen.holds("2pl", "grm")
    pen.put(pen.a, "beta")
    pen.series(pen.a * np.array(pen.item.steps), "beta")


def _stepped(slope: str, stem: str, family: str) -> Callable[[Pen], None]:
    def write(pen: Pen) -> None:
        pen.holds("2pl", family)
        if pen.a != 1 or pen.headed(slope):
            pen.put(pen.a, slope, "1")
        pen.series(pen.item.steps, stem)

    return write


def _catr_modified_graded(pen: Pen) -> None:
    pen.holds("2pl", "grm")
    pen.put(pen.a, "alphaj")
    pen.put(pen.item.b, "bj")
    pen.series(pen.item.b - np.array(pen.item.steps), "c")


def _catr_rating_scale(pen: Pen) -> None:
    pen.holds("2pl", "gpcm")
    if pen.a != 1:
        raise pen.unfit(f"a {pen.item.model.upper()} item, since it has no slopes")
    pen.put(pen.item.b, "lambdaj")
    pen.series(np.array(pen.item.steps) - pen.item.b, "delta")


def _unfolding(pen: Pen) -> None:
    """The thresholds follow the convention of the bank's first statement."""
    item, bank, sheet, taus = pen.item, pen.bank, pen.changes.sheet, pen.item.steps
    pen.put(item.a, "alpha", among=pen.of_role("slope"))
    pen.put(item.b, "delta", among=pen.of_role("location"))
    if not pen.headed("tau1", "t1"):
        if len(taus) > 1:
            raise pen.unfit("which has several thresholds")
        return pen.put(taus[0], "tau")
    first, headings = int(np.isfinite(bank.b).argmax()), pen.of_role("threshold")
    written = np.array([sheet.numbers[sheet.cells(sheet.named(name))[bank.rows[first]]] for name in headings])
    if np.count_nonzero(np.nan_to_num(written)) > np.isfinite(bank.steps[first]).sum():
        margin = [0.0] * max(len(headings) // 2 - len(taus), 0)
        taus = [*margin, *taus, 0, *(-tau for tau in taus[::-1]), *margin]
    elif written[0] == 0:
        taus = [0, *taus]
    if pen.headed("t1"):
        return pen.series((-tau for tau in taus), "t")
    return pen.series(taus, "tau", first=0 if pen.headed("tau0") else 1)


_WRITERS: dict[str, Callable[[Pen], None]] = {
    "plain": _plain,
    "winsteps": _winsteps,
    "mirt": _mirt,
    "unfolding": _unfolding,
    "model par1": _by_position,
    "intercept z1": _ltm_intercepts("intercept", "z1"),
    "betai beta": _ltm_intercepts("betai", "beta"),
    "beta1i beta2i": _ltm_intercepts("beta1i", "beta2i"),
    "beta1 beta": _ltm_graded_intercepts,
    "extrmt1 dscrmn": _stepped("dscrmn", "extrmt", "grm"),
    "catgr1 dscrmn": _stepped("dscrmn", "catgr", "gpcm"),
    "alphaj betaj1": _stepped("alphaj", "betaj", "grm"),
    "deltaj1": _stepped("alphaj", "deltaj", "gpcm"),
    "alphaj bj c1": _catr_modified_graded,
    "lambdaj delta1": _catr_rating_scale,
}
