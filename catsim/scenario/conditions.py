"""Conditions on items' attributes, written as in SQL or as in R. They are parsed as data, and nothing in them is run.

    condition   tests joined by AND, OR and NOT (&, | and !), with brackets
    test        NAME = VALUE, and so with ==, !=, <>, <, <=, > and >=
                NAME [NOT] IN (VALUE, …), NAME %in% c(VALUE, …), NAME %in% LOW:HIGH
                NAME [NOT] BETWEEN VALUE AND VALUE
                NAME IS [NOT] NULL, is.na(NAME)

A number is compared with a cell's number, and a quoted text with its text. A test of an empty cell is neither true nor
false, as in both languages, and only what is true matches.
"""

import operator
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.arrays import Bools, Floats
from catsim.errors import suggestion
from catsim.readers.cells import key, number, numbers

Cells = NDArray[np.object_]  # texts, with "" for an empty cell

_TOKEN = re.compile(
    r"""\s*("[^"]*"|'(?:[^']|'')*'|`[^`]*`|%in%|[<>=!]=|<>|&&?|\|\|?|[-+]?\.?\d[\d.]*(?:e[-+]?\d+)?\b|[\w.]+|\S)""",
    re.IGNORECASE,
)
_SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "==": "=", "<>": "!="}
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_UNKNOWN = 0.5  # between false and true, so that AND is the least of two truths, and OR the greatest
_DEEPEST = 50  # brackets


class ConditionError(ValueError):
    pass


def matching(condition: str, attributes: Mapping[str, Cells]) -> Bools:
    """Which rows of the `attributes` meet the condition."""
    parser = _Parser(condition, attributes)
    truth = parser.any_of(0)
    if parser.tokens:
        raise parser.error("AND, OR or the end")
    return np.asarray(truth == 1)


def column(name: str, attributes: Mapping[str, Cells]) -> Cells:
    """The attribute of this name, whatever its letter case and punctuation."""
    for heading in (name, *attributes):
        if heading in attributes and key(heading) == key(name):
            return attributes[heading]
    raise ConditionError(f"no attribute is named {name}. {suggestion(name, attributes)}")


class _Parser:
    def __init__(self, condition: str, attributes: Mapping[str, Cells]) -> None:
        self.tokens = _TOKEN.findall(condition.translate(str.maketrans("“”‘’−", "\"\"''-")))[::-1]
        self._attributes = attributes

    def any_of(self, depth: int) -> Floats:
        truth = self._all_of(depth)
        while self._accept("or"):
            truth = np.maximum(truth, self._all_of(depth))
        return truth

    def error(self, expected: str) -> ConditionError:
        return ConditionError(f"expected {expected}, not {self.tokens[-1][:40] if self.tokens else 'the end'}")

    def _all_of(self, depth: int) -> Floats:
        truth = self._one(depth)
        while self._accept("and"):
            truth = np.minimum(truth, self._one(depth))
        return truth

    def _one(self, depth: int) -> Floats:
        if depth > _DEEPEST:
            raise ConditionError(f"the limit is {_DEEPEST} brackets within each other")
        if self._accept("not"):
            return 1 - self._one(depth + 1)
        if self._accept("("):
            truth = self.any_of(depth + 1)
        elif self._accept("is.na"):
            self._expect("(")
            truth = 1.0 * (self._column() == "")
        else:
            return self._test(self._column())
        self._expect(")")
        return truth

    def _test(self, cells: Cells) -> Floats:
        if sign := self._accept(*_COMPARISONS):
            return _compared(cells, sign, self._value())
        if self._accept("%in%"):
            return np.where(self._among(cells) == 1, 1.0, 0.0)
        is_null, negated = self._accept("is"), self._accept("not")
        if is_null:
            self._expect("null")
            truth = 1.0 * (cells == "")
        elif self._accept("between"):
            low = self._value()
            self._expect("and")
            truth = np.minimum(_compared(cells, ">=", low), _compared(cells, "<=", self._value()))
        elif self._accept("in"):
            truth = self._among(cells)
        else:
            raise self.error("a comparison, IN, BETWEEN or IS")
        return np.asarray(1 - truth if negated else truth)

    def _among(self, cells: Cells) -> Floats:
        self._accept("c")
        is_list, values, in_range = self._accept("("), [], np.zeros(len(cells), bool)
        while True:
            value = self._value()
            if isinstance(value, float) and self._accept(":"):
                found, last = numbers(cells.tolist()), number(str(self._value()))
                in_range |= (min(value, last) <= found) & (found <= max(value, last)) & ((found - value) % 1 == 0)
            values.append(value)
            if not (is_list and self._accept(",")):
                break
        if is_list:
            self._expect(")")
        texts, amounts = {v for v in values if isinstance(v, str)}, [v for v in values if isinstance(v, float)]
        is_among = in_range | [cell in texts for cell in cells]
        if amounts:
            is_among |= np.isin(numbers(cells.tolist()), amounts)
        return np.where(cells == "", _UNKNOWN, is_among)

    def _column(self) -> Cells:
        if not self.tokens or not re.match(r"[^\W\d]|[`\"].", self.tokens[-1]):
            raise self.error("an attribute's name")
        return column(self.tokens.pop().strip('`"'), self._attributes)

    def _value(self) -> float | str:
        token = self.tokens[-1] if self.tokens else ""
        if len(token) > 1 and token[0] in "'\"":
            return str(self.tokens.pop()[1:-1].replace(2 * token[0], token[0]))
        if np.isnan(number(token)):
            raise self.error("a number, or a text in quotes")
        return number(self.tokens.pop())

    def _accept(self, *words: str) -> str | None:
        word = self.tokens[-1].lower() if self.tokens else ""
        if (word := _SPELLINGS.get(word, word)) not in words:
            return None
        self.tokens.pop()
        return word

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise self.error(word.upper())


def _compared(cells: Cells, sign: str, value: float | str) -> Floats:
    """A word, such as the grade K, is unequal to every number, and neither above nor below any."""
    own: Any = cells if isinstance(value, str) else numbers(cells.tolist())
    return np.where(cells == "", _UNKNOWN, _COMPARISONS[sign](own, value))
