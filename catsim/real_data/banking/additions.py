"""The items that join a bank, in its own unit and spelling."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from calibration import Items
from calibration.arrays import Bools, Floats
from catsim.readers.banks import Bank
from catsim.readers.inputs import Inputs
from catsim.readers.matching import first_word, places_by_name
from catsim.readers.scale import Scale


class Addition(NamedTuple):
    item: str  # as the responses name it
    model: str
    a: float  # per logit, on the logistic metric
    c: float
    steps: list[float]  # in the bank's unit. A right-or-wrong item's difficulty is its one step.
    b: float
    from_key: dict[str, str]
    figures: Mapping[str, Any]  # its row of the results
    row: int | None = None  # of the bank's sheet, if that lists it without a value
    name: str = ""  # as the bank would spell it; blank if the bank's items go by entry
    entry: int = 0

    @property
    def kind(self) -> str:
        """What a layout must be able to hold. With one step, the GPCM and the GRM are the 2PL."""
        if self.model in ("3pl", "ggum"):
            return self.model
        return "2pl" if len(self.steps) == 1 else "grm" if self.model == "grm" else "gpcm"

    @property
    def has_slope(self) -> bool:
        return self.model not in ("rasch", "pcm")


def additions(
    inputs: Inputs, items: Items, chosen: Bools, scale: Scale, figures: Sequence[Mapping[str, Any]]
) -> list[Addition]:
    """The `chosen` ones among the calibrated `items`."""
    file, values = inputs.file, items.by_name()
    guessing, models = np.nan_to_num(values.get("c", np.zeros(items.size))), items.model_names
    steps = [values[name] for name in values if name.startswith(("step_", "tau_"))]
    b, entries = scale.from_logits(items.b), file.key.of_items(file.items) if file.key else [None] * items.size
    found = []
    for j in np.flatnonzero(chosen).tolist():
        own = np.array([step[j] for step in steps if np.isfinite(step[j])])
        from_key = {"key": entry.written} | entry.further if (entry := entries[j]) else {}
        placed = scale.from_logits(own).tolist() or [b[j]]
        found.append(Addition(file.items[j], models[j], items.a[j], guessing[j], placed, b[j], from_key, figures[j]))
    return list(_in_the_banks_terms(inputs, inputs.bank, found)) if inputs.bank else found


def stand_ins(items: Items) -> Items:
    """With values of the right kind where there are none yet, to try whether a bank can hold such items."""
    steps: Floats = np.arange(1.0, items.categories.max()) / 4 - 2.5
    steps = np.where(np.arange(len(steps)) < items.categories[:, None] - 1, steps, np.nan)
    some = Items.of(items.model_names, a=1.3, b=0.4, c=0.2, steps=steps, categories=items.categories)
    return items.with_values(~items.known, some.take(~items.known))


def _in_the_banks_terms(inputs: Inputs, bank: Bank, found: list[Addition]) -> Iterator[Addition]:
    """New items must be matched by the same rule as the old, since one rule serves for a whole bank."""
    items, held = inputs.file.items, int(np.argmax(inputs.bank_row >= 0))
    old, own = bank.names[inputs.bank_row[held]] if bank.names else "", items[held]
    is_by_name = bool(old) and places_by_name([old], [own])[0] == 0
    is_whole = is_by_name and len(old.split()) == len(own.split()) and old.count("|") == own.count("|")
    are_numbers, place = all(map(str.isdecimal, items)), {item: j for j, item in enumerate(items)}
    taken = {int(entry) for entry in bank.entries or () if entry.isdecimal()}
    for new in found:
        j, number = place[new.item], re.sub(r"^.*?0*(\d*)$", r"\1", new.item)
        entry = int(new.item) if are_numbers else j + 1
        if is_whole or not (old or bank.entries):
            name = new.item
        elif is_by_name:
            name = f"{new.item} (added)" if len(old) > len(own) else first_word(new.item)
        elif not bank.entries:
            name = number or new.item
        else:  # blank, Winsteps' I0001, or one remark on every row
            name = f"I{entry:04d}" if re.fullmatch(r"I\d{4,}", old) else old * (len(set(bank.names or ())) == 1)
        if is_by_name and (not are_numbers or entry in taken):
            entry = max(taken, default=0) + 1
        if (listed := inputs.listed_row[j]) >= 0:
            yield new._replace(row=int(bank.rows[listed]), name=name)
        else:
            taken.add(entry)
            yield new._replace(name=name, entry=entry)
