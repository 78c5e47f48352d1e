"""The ways in which programs write item parameters, each turned into a slope, a guessing chance and steps."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats
from catsim.readers.cells import key
from catsim.readers.roles import Evidence, Role, decide, first_cells
from catsim.readers.sheet import Column, Sheet

TOLERANCE = 2e-3  # parameters are often rounded to three places

_AFFIXED = re.compile(r"(?:items|irt|param|par(?!\d))?(.+?)(?:parameter|param|par|est|hat|value)?")
_SLOPE = ("a", "a1", "alpha", "slope", "disc", "discr", "discrim", "discrimination", "dscrmn", "bcat1dim1")
_GUESSING = (
    *("c", "g", "guess", "guessing", "pseudoguessing", "gussng"),
    *("lower", "lowerasymptote", "asymptote", "chance", "pseudochance"),
)
_DIFFICULTY = ("b", "difficulty", "measure", "dffclt", "diff", "itemdifficulty", "raschdifficulty")
_LESS_SURELY_DIFFICULTY = ("trueb", "xsi", "xsiitem", "location", "delta", "logit", "estimate")
_SECOND_DIMENSION = re.compile(r"(a|z|slope)([2-9]|\d\d)|bcat\d+dim[2-9]")
_PARAMETER = re.compile(
    r"(true)?([acgu]|slope|discrim\w*|guess\w*)(true)?|logit[gu]"
    r"|(ak|alpha|axsicat|b|beta|c|d|delta|par|step|t|tau|taucat|thresh|threshold)\d+"
)
_FEWEST_TO_JUDGE = 4  # values from 0 to 1 that are taken for proportions
_FOUR_PARAMETERS = "this is not a Rasch bank: the upper asymptote is not 1, and the 4PL is not read"

# What a column of models may hold: the model, and whether its parameters begin with a slope.
_MODELS = {
    **dict.fromkeys(("rasch", "1pl"), ("rasch", False)),
    **dict.fromkeys(("1plm", "2pl", "2plm"), ("2pl", True)),
    **dict.fromkeys(("3pl", "3plm", "drm"), ("3pl", True)),
    **dict.fromkeys(("pc", "pcm"), ("gpcm", False)),
    **dict.fromkeys(("gpc", "gpcm"), ("gpcm", True)),
    **dict.fromkeys(("gr", "grm", "graded"), ("grm", True)),
    "ggum": ("ggum", True),
}
_TESTDESIGN_NUMBERS = dict(zip("123456", ("1pl", "2pl", "3pl", "pc", "gpc", "gr"), strict=True))


class Parameters(NamedTuple):
    """In the file's own unit and metric. A dichotomous item's difficulty is its one step."""

    layout: str
    steps: Floats  # items × steps, padded with NaN
    a: Floats | None = None
    c: Floats | None = None
    family: str | list[str] = ""  # of items with several steps: gpcm, grm or ggum; blank if the file does not say
    delta: Floats | None = None  # of the GGUM
    is_logistic: bool | Bools = False  # true if the layout has no other metric, or the model fixes the slope


class Columns:
    """A bank's columns by heading. It notes those that a layout takes, so that no parameter is overlooked."""

    def __init__(self, sheet: Sheet, chosen: Mapping[str, str]) -> None:
        self.sheet, self.chosen = sheet, chosen
        self.roles: list[Role] = []
        self._words = {column.name: word_of(column.name) for column in sheet.columns}

    def word(self, column: Column) -> str:
        return self._words[column.name]

    def headed(self, *words: str) -> list[Column]:
        return [column for word in words for column in self.sheet.columns if self.word(column) == word]

    def has(self, *words: str) -> bool:
        return all(map(self.headed, words))

    def left(self) -> list[Column]:
        taken = {role.column.name for role in self.roles}
        return [column for column in self.sheet.columns if column.name not in taken]

    def take(self, role: str, *words: str) -> Floats | None:
        found = self.headed(*words)
        for other in found[1:]:
            if self.sheet.strings(found[0]) != self.sheet.strings(other):
                raise self.sheet.error(f"the {role} could be {found[0].name} or {other.name}. Remove one of them.")
        self.roles += [Role(role, column, "its heading") for column in found]
        return self.sheet.values(found[0], optional=True) if found else None

    def need(self, role: str, *words: str) -> Floats:
        if (values := self.take(role, *words)) is None:
            raise self.sheet.error(f"beside its other columns it needs the {role}, headed {words[0]}")
        return values

    def series(self, role: str, stem: str, first: int = 1) -> Floats:
        """Items × the columns stem1, stem2 …"""
        parts = [self.need(role, f"{stem}{first}")]
        while (values := self.take(role, f"{stem}{first + len(parts)}")) is not None:
            parts.append(values)
        return np.column_stack(parts)

    def numbers(self, column: Column) -> Floats:
        """NaN for a cell that is no number."""
        return self.sheet.numbers[self.sheet.cells(column)]

    def refuse_unless(self, values: Floats | None, allowed: float | Floats, cause: str) -> None:
        if values is not None:
            wrong = np.abs(values - allowed) > TOLERANCE
            self.sheet.refuse(wrong.reshape(len(values), -1).any(axis=1), lambda row: cause)


@lru_cache(4096)
def word_of(heading: str) -> str:
    """A heading without what programs put round it, as in `items.a1` or `IRT_b_param`."""
    return _AFFIXED.sub(r"\1", key(heading), count=1)


def is_reserved(heading: str) -> bool:
    """Whether some layout would take a column so headed for a part of the items' models."""
    word, marks = word_of(heading), " ".join(_READERS).split()
    known = (*_SLOPE, *_GUESSING, *_DIFFICULTY, *_LESS_SURELY_DIFFICULTY, *marks, "d", "upper", "tau", "cats", "slopez")
    is_numbered = _PARAMETER.fullmatch(word) or _SECOND_DIMENSION.fullmatch(word)
    return word in known or word.endswith("model") or bool(is_numbered)


def read_parameters(columns: Columns, form: str) -> Parameters:
    for column in columns.sheet.columns:
        if _SECOND_DIMENSION.fullmatch(columns.word(column)):
            cause = f"this bank has several dimensions ({column.name} is not 0), and catsim measures one"
            columns.refuse_unless(columns.numbers(column), 0, cause)
    parameters = _READERS[form](columns)
    for column in columns.left():
        if _PARAMETER.fullmatch(columns.word(column)) and np.nan_to_num(columns.numbers(column)).any():
            raise columns.sheet.error(
                f"this is not a Rasch bank, nor in a known layout: {column.name} looks like a parameter, and programs "
                "differ in what they mean by it. If it is none, remove it; or else write item, model, a, b, c, step_1 …"
            )
    return parameters


def mean_step(steps: Floats) -> Floats:
    """NaN for an item without any."""
    counts = np.isfinite(steps).sum(axis=1)
    return np.where(counts > 0, np.nansum(steps, axis=1) / np.maximum(counts, 1), np.nan)


def form_of(columns: Columns, model: str | None) -> str:
    """The layout's name in `_READERS`. `model` is the one expected, which decides only what the file leaves open."""
    if columns.headed("tau", "tau1", "t1") and (
        (columns.has("delta") and columns.headed(*_SLOPE)) or columns.has("a1", "b1", "t1") or model == "ggum"
    ):
        return "unfolding"
    if columns.has("entry", "measure"):
        return "winsteps"
    if columns.has("a1", "d", "g") or (
        columns.has("a1") and columns.headed("d", "d1") and not columns.headed(*_DIFFICULTY)
    ):
        return "mirt"
    return next((marks for marks in _BY_HEADINGS if columns.has(*marks.split())), "plain")


def _winsteps(columns: Columns) -> Parameters:
    """Its G is a grouping, and its DISCRIM describes fit. Steps have been added from an SFILE."""
    columns.roles += [Role("statistic", column, "its heading") for column in columns.headed("g", "discrim")]
    if columns.has("step1"):
        columns.take("difficulty", "measure")
        return Parameters("Winsteps", columns.series("step", "step"), family="gpcm")
    if columns.has("score", "count"):
        score, count = (columns.numbers(columns.headed(word)[0]) for word in ("score", "count"))
        cause = (
            "SCORE exceeds COUNT, so this is not a Rasch bank of 0/1 items. Use pcm, with the SFILE as a second --bank"
        )
        columns.sheet.refuse(score > count, lambda row: cause)
    return Parameters("Winsteps", _difficulties(columns)[:, None])


def _models(columns: Columns, aliases: Mapping[str, str] = {}) -> list[tuple[str, bool]] | None:
    if not (found := columns.headed("model", "irtmodel", "itemmodel")):
        return None
    columns.roles.append(Role("model", found[0], "its heading"))
    texts = columns.sheet.strings(found[0])
    names = [aliases.get(text, key(text)) for text in texts]
    columns.sheet.refuse(
        np.array([name not in _MODELS for name in names]),
        lambda row: f"the model is {texts[row] or 'blank'}, not one of Rasch, 2PL, 3PL, PCM, GPCM, GRM and GGUM",
    )
    return [_MODELS[name] for name in names]


def _by_position(columns: Columns) -> Parameters:
    """TestDesign's PAR1 … and irtQ's par.1 …: the slope if the model has one, the difficulty or steps, and guessing."""
    models, values = _models(columns, _TESTDESIGN_NUMBERS) or [], columns.series("parameter", "par")
    categories = columns.take("categories", "cats")
    a, c = np.ones(len(values)), np.zeros(len(values))
    steps = np.full((len(values), values.shape[1] + 2), np.nan)
    for row, (model, has_slope) in enumerate(models):
        rest = values[row, 1:] if has_slope else values[row]
        a[row], steps[row, : len(rest)] = values[row, 0] if has_slope else 1, rest
        if model == "3pl" or (model == "2pl" and steps[row, 1] == 0):
            c[row], steps[row, 1] = steps[row, 1], np.nan
        if model == "ggum" or (model not in ("gpcm", "grm") and not np.isnan(steps[row, 1:]).all()):
            raise columns.sheet.error("this row's parameters are not those of its model", row)
    columns.refuse_unless(categories, 1.0 + np.isfinite(steps).sum(axis=1), "cats is not one more than the steps")
    is_irtq = categories is not None or any(
        key(text).endswith("m") for text in columns.sheet.strings(columns.headed("model")[0])
    )
    family = [model for model, _ in models]
    return Parameters("irtQ" if is_irtq else "TestDesign", steps, a, c, family, is_logistic=not is_irtq)


def _mirt(columns: Columns) -> Parameters:
    """Logits are a θ + d, or a θ + d_k if graded. A GPCM item has P(k) ∝ exp(ak_k a θ + d_k), with ak_k = k."""
    a = columns.need("slope", "a1")
    d = columns.series("intercept", "d") if columns.has("d1") else np.full((len(a), 1), np.nan)
    is_gpcm = np.zeros(len(a), bool)
    if columns.has("d0"):
        lowest = columns.need("intercept", "d0")
        is_gpcm = ~np.isnan(lowest)
        d = np.where(is_gpcm[:, None], np.diff(d, prepend=lowest[:, None]), d)
    if columns.has("ak0"):
        scores = columns.series("category score", "ak", first=0)
        columns.refuse_unless(scores, np.arange(float(scores.shape[1])), "this is a nominal item, which is not read")
    if (dichotomous := columns.take("intercept", "d")) is not None:
        d[:, 0] = np.where(np.isnan(dichotomous), d[:, 0], dichotomous)
    columns.refuse_unless(columns.take("upper asymptote", "u"), 1, _FOUR_PARAMETERS)
    c = columns.take("guessing", "g")
    family = ["gpcm" if flag else "grm" for flag in is_gpcm]
    return Parameters("R mirt", _per_slope(-d, a), a, c, family, is_logistic=True)


def _per_slope(intercepts: Floats, a: Floats) -> Floats:
    """A slope of 0 is refused later, by row."""
    return intercepts.reshape(len(a), -1) / np.where(a == 0, 1, a)[:, None]


def _ltm_intercepts(intercept: str, slope: str) -> Callable[[Columns], Parameters]:
    """Logits are intercept + slope × θ."""

    def read(columns: Columns) -> Parameters:
        a = columns.need("slope", slope)
        steps = _per_slope(-columns.need("intercept", intercept), a)
        return Parameters("R ltm", steps, a, columns.take("guessing", "ci"), is_logistic=True)

    return read


def _ltm_graded_intercepts(columns: Columns) -> Parameters:
    """The logit of P(score < k) is beta_k − beta × θ."""
    a = columns.need("slope", "beta")
    return Parameters("R ltm", _per_slope(columns.series("intercept", "beta"), a), a, None, "grm", is_logistic=True)


def _stepped(layout: str, slope: str, stem: str, family: str) -> Callable[[Columns], Parameters]:
    def read(columns: Columns) -> Parameters:
        steps, a = columns.series("step", stem), columns.take("slope", slope)
        a = np.ones(len(steps)) if a is None else a
        return Parameters(layout, steps, a, None, family, is_logistic=layout == "R ltm")

    return read


def _catr_modified_graded(columns: Columns) -> Parameters:
    steps = columns.need("location", "bj")[:, None] - columns.series("threshold", "c")
    return Parameters("catR", steps, columns.need("slope", "alphaj"), None, "grm")


def _catr_rating_scale(columns: Columns) -> Parameters:
    steps = columns.need("location", "lambdaj")[:, None] + columns.series("threshold", "delta")
    return Parameters("catR", steps, np.ones(len(steps)), None, "gpcm")


def _unfolding(columns: Columns) -> Parameters:
    """R mirt's t is −tau. GGUM2004 and bggum start with a fixed 0. R's GGUM writes τ_1 … τ_C, 0, −τ_C … −τ_1."""
    alpha, delta = columns.need("slope", "alpha", "a", "a1"), columns.need("location", "delta", "b", "b1")
    if columns.has("t1"):
        tau = -columns.series("threshold", "t")
    elif columns.has("tau1"):
        tau = columns.series("threshold", "tau", first=0 if columns.has("tau0") else 1)
    else:
        tau = columns.need("threshold", "tau")[:, None]
    rows = [np.trim_zeros(row[: np.flatnonzero(~np.isnan(row)).max(initial=-1) + 1]) for row in tau]
    if any(map(len, rows)) and all(_is_mirrored(row) for row in rows if len(row)):
        halves = [row[: len(row) // 2] for row in rows]
        tau = np.array([np.pad(half, (0, tau.shape[1] - len(half)), constant_values=np.nan) for half in halves])
    elif tau.shape[1] > 1 and not np.nan_to_num(tau[:, 0]).any():
        tau = tau[:, 1:]
    return Parameters("GGUM", tau, alpha, None, "ggum", delta, is_logistic=True)


def _is_mirrored(tau: Floats) -> bool:
    return len(tau) % 2 == 1 and bool(np.allclose(tau, -tau[::-1], atol=TOLERANCE))


def _plain(columns: Columns) -> Parameters:
    """a, b, c and steps under their usual headings: ours, catR's, ltm's, and R mirt's with IRTpars."""
    sheet, models = columns.sheet, _models(columns)
    stem = next((stem for stem in ("step", "b", "cb") if columns.has(f"{stem}1")), None)
    b = _difficulties(columns) if stem is None or columns.headed(*_DIFFICULTY) else np.full(len(sheet), np.nan)
    steps = columns.series("step", stem) if stem else np.full((len(sheet), 1), np.nan)
    mean = mean_step(steps)
    sheet.refuse(
        np.abs(mean - b) > 0.011,
        lambda row: "this is not a Rasch bank, and its steps must be on the scale of ability, with b as their mean",
    )
    steps[:, 0] = np.where(np.isnan(mean), b, steps[:, 0])
    describes_fit = columns.has("slopez")  # in our own results for Rasch items
    if describes_fit:
        columns.take("fit", "slope")
    a = columns.take("slope", *(word for word in _SLOPE if not (describes_fit and word == "slope")))
    c = columns.take("guessing", *_GUESSING)
    upper = [word for word in ("u", "d", "upper") if word not in (columns.word(role.column) for role in columns.roles)]
    highest = columns.take("upper asymptote", *upper)
    if highest is not None and np.allclose(highest, 1.7, atol=0.01):
        raise sheet.error(
            "D is the scaling constant of the normal metric. Remove that column, and use --metric normal."
        )
    columns.refuse_unless(highest, 1, _FOUR_PARAMETERS)
    if a is not None and columns.headed("xsi", "xsiitem"):
        columns.refuse_unless(a, 1, "this is not a Rasch bank, and with slopes xsi is an intercept, which is not read")
    is_fixed = np.zeros(len(sheet), bool)
    if models:
        a = np.full(len(sheet), np.nan) if a is None else a
        is_fixed = np.isnan(a) & ~np.array([has_slope for _, has_slope in models])
        a = np.where(is_fixed, 1.0, a)
        guesses = np.array([model == "3pl" for model, _ in models]) & ~np.isnan(steps[:, 0])
        sheet.refuse(guesses & (True if c is None else np.isnan(c)), lambda row: "this 3PL item has no c")
    family = [model for model, _ in models] if models else "gpcm" if a is None and stem == "step" else ""
    layout = "R ltm" if columns.has("dffclt") else "R mirt" if columns.has("g", "u") else "plain"
    return Parameters(layout, steps, a, c, family, is_logistic=is_fixed | (layout != "plain"))


def _difficulties(columns: Columns) -> Floats:
    """A classical "difficulty" is a proportion correct, and falls as a measure rises."""
    sheet, candidates = columns.sheet, columns.headed(*_DIFFICULTY, *_LESS_SURELY_DIFFICULTY)

    def are_proportions(column: Column) -> bool:
        values = columns.numbers(column)
        return not ((values < 0) | (values > 1)).any() and len(np.unique(values[values > 0])) >= _FEWEST_TO_JUDGE

    def falls_with_another(column: Column) -> bool:
        values = columns.numbers(column)
        for other in map(columns.numbers, candidates):
            both = np.isfinite(values + other)
            if both.sum() >= _FEWEST_TO_JUDGE and np.cov(values[both], other[both])[0, 1] < 0:
                return True
        return False

    evidence = [
        Evidence("it holds numbers", lambda column: any(np.isfinite(columns.numbers(column)))),
        Evidence("the other holds proportions", lambda c: not (are_proportions(c) and falls_with_another(c))),
        Evidence("its heading", lambda column: columns.word(column) in _DIFFICULTY or are_proportions(candidates[0])),
    ]
    role = decide(sheet, "b", candidates, columns.chosen, evidence)
    if role is None:
        raise sheet.error(
            f"no column is named b; there are {', '.join(column.name for column in sheet.columns[:12])}. Head a column "
            "b only if it holds difficulties, which rise as items get harder: not easiness, intercepts or p-values."
            + " If d is an intercept, as in R mirt, put beside it the slopes, headed a1."
            * columns.has("d")
        )
    if "b" not in columns.chosen and "diff" in columns.word(role.column) and are_proportions(role.column):
        raise sheet.error(
            f"{role.column.name} ({first_cells(sheet, role.column)}) looks like proportions correct, which cannot "
            "anchor a scale. If it does hold logits, head it b."
        )
    columns.roles.append(role._replace(name="difficulty"))
    return sheet.values(role.column, optional=True)


# The headings that mark each layout. The first that fits is taken.
_BY_HEADINGS: dict[str, Callable[[Columns], Parameters]] = {
    "model par1": _by_position,
    "intercept z1": _ltm_intercepts("intercept", "z1"),
    "betai beta": _ltm_intercepts("betai", "beta"),
    "beta1i beta2i": _ltm_intercepts("beta1i", "beta2i"),
    "beta1 beta": _ltm_graded_intercepts,
    "extrmt1 dscrmn": _stepped("R ltm", "dscrmn", "extrmt", "grm"),
    "catgr1 dscrmn": _stepped("R ltm", "dscrmn", "catgr", "gpcm"),
    "alphaj betaj1": _stepped("catR", "alphaj", "betaj", "grm"),
    "deltaj1": _stepped("catR", "alphaj", "deltaj", "gpcm"),
    "alphaj bj c1": _catr_modified_graded,
    "lambdaj delta1": _catr_rating_scale,
}
_READERS = _BY_HEADINGS | {"unfolding": _unfolding, "winsteps": _winsteps, "mirt": _mirt, "plain": _plain}
