"""From a file's codes to what a calibration takes: scores from 0, each item's model and categories, and groups."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from calibration import Items
from calibration.arrays import Bools, Ints
from calibration.choices import MAX_CATEGORIES, FormsBy
from calibration.forms import answer_matrix, find_forms
from catsim.errors import CatsimError, listed
from catsim.readers.groups import Grouping
from catsim.readers.inputs import Inputs
from catsim.readers.responses import ResponseFile
from catsim.readers.roles import quoted

_FEWEST_ON_A_FORM = 50  # a smaller one says too little about a group's mean and SD
_MANY = 30  # people with a 1, so that some would have a 0 if there were one
_CLEARLY = 4  # standard errors
_ADVICE = "Use --missing if that means not administered"


def items_in(inputs: Inputs, model: str, codes: tuple[int, int] | None, planned_top: int = 1) -> tuple[Inputs, Items]:
    """A bank's item keeps its model and values. A new one's highest code is its top category, unless `codes` say.

    Scores up to `planned_top` are expected, however rare.
    """
    whole, bank, is_banked = inputs.file, inputs.bank, inputs.bank_row >= 0
    file = whole if whole.omitted is None else whole.where(~whole.omitted)  # an omission says nothing of the codes
    models, notes = np.full(len(file.items), model, object), []
    stated, key_top = _in_the_key(inputs, model)
    is_keyed = key_top > 0
    banked = Items.of(models.tolist())
    if bank:
        models[is_banked] = np.array(bank.model, object)[inputs.bank_row[is_banked]]
        a, b, c, steps = map(inputs.banked, (bank.a, bank.b, bank.c, bank.steps))
        banked = Items.of(models.tolist(), a=a, b=b, c=c, steps=steps)
    top = np.zeros(len(models), file.responses.score.dtype)
    np.maximum.at(top, file.responses.item, file.responses.score)
    top[is_keyed], low = key_top[is_keyed], np.zeros(len(models), int)
    if model != "ggum" and not codes and top.max() > 1:
        low[_scored_from_one(file, top, banked, is_banked, is_keyed) & ~is_keyed] = 1
    if model in ("rasch", "2pl", "3pl"):
        stepped = _with_partial_credit(file, low, top, is_banked | is_keyed | (stated != ""), planned_top)
        if (stepped := stepped | ((key_top > 1) & ~is_banked & (stated == ""))).any():
            models[stepped] = family = "pcm" if model == "rasch" else "gpcm"
            notes.append(
                f"These have partial credit, and so follow the {family.upper()}: {listed(file.items, stepped)}."
            )
    elif not is_keyed.all():
        lowest, highest = codes or _codes_used(file, banked, model)
        if not 0 <= lowest < highest < lowest + MAX_CATEGORIES:
            raise CatsimError(
                f"codes {lowest}-{highest}: give the lowest and highest of 2 to {MAX_CATEGORIES} categories"
            )
        limit = "" if codes else f". The limit is {MAX_CATEGORIES} categories."
        outside = (file.responses.score < lowest) | (file.responses.score > highest)
        outside &= ~is_keyed[file.responses.item]
        file.refuse(outside, f"{{item}} has the code {{score}}, not from {lowest} to {highest}{limit}")
        low = np.maximum(low, lowest)
        usual = np.bincount(top[top > lowest], minlength=lowest + 2)[lowest + 1 :].argmax() + lowest + 1
        top = np.full(len(top), highest) if codes else np.where(top > low, top, usual)
        low[is_keyed], top[is_keyed] = 0, key_top[is_keyed]
        ends = ("strongest disagreement", "strongest agreement") if model == "ggum" else ("lowest score", "highest")
        notes.append(f"Codes were read from {lowest} ({ends[0]}) to {highest} ({ends[1]}).")
        fewer = ~is_banked & ~is_keyed & (top < top[~is_banked].max(initial=0))
        if (fewer := fewer & ((top > 1) | (model == "ggum") | (usual > 1))).any():
            notes.append(
                f"Read as having fewer categories, since nobody chose a higher one: {listed(file.items, fewer)}. "
                "If all items offer the same, use --codes LOW-HIGH."
            )
    if low.any() and (not low.all() or model in ("2pl", "3pl")):
        notes.append(f"Read as scored from 1, since nobody has a 0: {listed(file.items, low)}.")
    if model != "ggum" and not codes and top.max() > 1:
        _refuse_codes_off_the_scale(file, top, ~is_banked, is_keyed)
    models[stated != ""] = stated[stated != ""]
    for j in np.flatnonzero(np.isin(stated, ("rasch", "2pl", "3pl")) & (top - low > 1)):
        over = (file.responses.item == j) & (file.responses.score > low[j] + 1)
        file.refuse(over, f"{{item}} has the score {{score}}, but its model in the key is {stated[j]}")
    for j in np.flatnonzero(is_banked & is_keyed & (key_top + 1 != banked.categories)):
        cause = f"its key gives up to {key_top[j]}, and its top score in the bank is {banked.categories[j] - 1}"
        raise file.sheet.error(f"{file.items[j]} cannot be scored as it was banked: {cause}")
    categories = np.where(is_banked, banked.categories, np.maximum(top - low + 1, 2))
    over = file.responses.score >= (low + categories).astype(np.int8)[file.responses.item]
    file.refuse(over, "{item} has the code {score}, above its top one in the bank")
    items = Items.of(models.tolist(), categories=categories).with_values(is_banked, banked.take(is_banked))
    file = whole
    if low.any():
        scores = np.maximum(file.responses.score - low.astype(np.int8)[file.responses.item], 0)  # an omission stays 0
        file = file._replace(responses=replace(file.responses, score=scores))
    return inputs._replace(file=file, notes=(*inputs.notes, *notes)), items


def _in_the_key(inputs: Inputs, model: str) -> tuple[NDArray[np.object_], Ints]:
    """The model that the key states for each new item, if any; and the top score of each item that it scored."""
    file, bank = inputs.file, inputs.bank
    stated, top = np.full(len(file.items), "", object), np.zeros(len(file.items), int)
    if not (file.key and file.options):
        return stated, top
    if model == "ggum":
        raise file.sheet.error(f"{file.key.source} scores options, but statements have no right answer")
    np.maximum.at(top, file.options.item, file.options.score)
    has_own_unit = bank and not {"rasch", "pcm"} & set(bank.model)
    for j, entry in enumerate(file.key.of_items(file.items)):
        if entry and entry.model and inputs.bank_row[j] < 0:
            if has_own_unit and entry.model in ("rasch", "pcm"):
                cause = "whose slope is held at 1, so it cannot join a bank with slopes, which has a unit of its own"
                raise CatsimError(f"{entry.place}: {entry.name} has the model {entry.model}, {cause}")
            stated[j] = entry.model
    return stated, top


def _scored_from_one(file: ResponseFile, top: Ints, bank: Items, is_banked: Bools, is_keyed: Bools) -> Bools:
    """As a rubric from 1 to 4 is, beside right-or-wrong items. Items of one length are judged together."""
    counts, found = file.responses.category_counts(top.astype(int) + 2), np.zeros(len(top), bool)
    top = top * ~is_keyed
    length = np.where(is_banked, bank.categories, top)
    for banked, size in set(zip(is_banked[length > 2], length[length > 2], strict=True)):
        alike = (is_banked == banked) & (length == size)
        zeros, ones = counts[alike, :2].sum(axis=0)
        found[alike] = not zeros and (top[alike].max() == size if banked else ones >= _MANY)
    return found


def _with_partial_credit(file: ResponseFile, low: Ints, top: Ints, is_settled: Bools, planned_top: int) -> Bools:
    """Among right-or-wrong items, a new one has partial credit if every score up to its highest is in real use."""
    suspect = (top > 1) & ~is_settled
    if not suspect.any():
        return np.asarray(suspect)
    counts = file.responses.category_counts(top + 2)
    in_use = (counts >= np.maximum(5, counts.sum(axis=1, keepdims=True) / 200)).sum(axis=1) == top - low + 1
    stray = suspect & (top > planned_top) & ~(in_use & (top < MAX_CATEGORIES) & (top == 1).any())
    for code in np.unique(top[stray]):
        wrong = (stray & (top == code))[file.responses.item] & (file.responses.score == code)
        advice = _how_to_skip(file, code, ~stray)
        file.refuse(wrong, f"{{item}} has the score {code}, not 0 or 1. {advice}, and for ratings use gpcm or grm.")
    return np.asarray(suspect)


def _refuse_codes_off_the_scale(file: ResponseFile, top: Ints, is_new: Bools, is_keyed: Bools) -> None:
    """A code for "don't know" or "omitted" may lie next to the scores, as 6 or 0 does to ratings from 1 to 5.

    From each score to the next, people do better on their other items. At such a code they clearly do not, nor
    do they past the key of an item that holds the option chosen.
    """
    person, item, score = file.responses.person, file.responses.item, file.responses.score
    deviation = score - (np.bincount(item, score) / np.maximum(np.bincount(item), 1))[item]
    rest = (np.bincount(person, deviation)[person] - deviation) / np.maximum(file.responses.by_person - 1, 1)[person]
    shape = len(top), int(top.max()) + 1
    cell = np.ravel_multi_index((item, score), shape)
    cases, sums = (np.bincount(cell, weights, np.prod(shape)).reshape(shape) for weights in (None, rest))
    means, least = sums / np.maximum(cases, 1), _CLEARLY * rest.std()

    def rise(items: Bools, lower: int, upper: int) -> int:
        """Within items: 1 if clearly upward, −1 if clearly downward, and otherwise 0."""
        below, above = cases[items, lower], cases[items, upper]
        weight = below * above / np.maximum(below + above, 1)
        gain = weight @ (means[items, upper] - means[items, lower])
        return int(np.sign(gain)) if abs(gain) > least * np.sqrt(weight.sum()) else 0

    for alike in ((top == highest) & ~is_keyed for highest in np.unique(top)):
        used = np.flatnonzero(cases[alike].any(axis=0))
        if len(used) < 3:
            continue
        for code, end, inside in (used[-1], used[-2:], used[:-1]), (used[0], used[:2], used[1:]):
            if rise(alike, *end) < 0 < rise(alike, inside[0], inside[-1]):
                cause = "has the code {score}, whose people do not score on the other items as if it ended the scale"
                advice = (
                    f"{_how_to_skip(file, code, ~alike)}. If every item has it as a category, use --codes LOW-HIGH."
                )
                file.refuse(alike[item] & (score == code), f"{{item}} {cause}. {advice} Options need a --key.")
    for j in np.flatnonzero((np.count_nonzero(cases, axis=1) > 2) & is_new & ~is_keyed):
        used, own = np.flatnonzero(cases[j]), np.arange(len(top)) == j
        peak = used[means[j, used].argmax()]
        falls_back = means[j, used[-1]] < (means[j, peak] + 3 * means[j, used[0]]) / 4  # a rating may dip at its end
        if falls_back and rise(own, used[0], peak) > 0 > rise(own, peak, used[-1]):
            raise file.sheet.error(
                f"{file.items[j]} seems to hold the option chosen: people with the code {peak} do best on the other "
                f"items, and not those with {used[-1]}. Give its key with --key, or use --drop {quoted(file.items[j])}"
            )


def _how_to_skip(file: ResponseFile, code: int, others: Bools) -> str:
    """`--missing` would also remove the code from the `others`, where it is a score."""
    is_a_score = others[file.responses.item[file.responses.score == code]].any()
    return f"If that means not administered, {'empty those cells' if is_a_score else f'use --missing={code}'}"


def _codes_used(file: ResponseFile, bank: Items, model: str) -> tuple[int, int]:
    """The lowest and highest code, unless they are in doubt. Codes start at 0 or 1."""
    written, item = file.responses.score, file.responses.item
    times = np.bincount(written, minlength=2)
    used, advice = np.flatnonzero(times), f"{_ADVICE}, or --codes LOW-HIGH if it is a category."
    if len(used) > 2 and 10 * times[0] < times[1] and 100 * times[0] < len(written):
        file.refuse(written == 0, f"{{item}} has the code 0, which hardly anybody chose. {advice}")
    if model != "ggum" or not bank.known.any():
        for gap in np.flatnonzero(np.diff(used) > 2):
            file.refuse(written > used[gap], f"{{item}} has the code {{score}}, far above all others. {advice}")
    if bank.known.any() and not times[0] and not (written == bank.categories[item])[bank.known[item]].any():
        raise file.sheet.error(
            "the codes would fit the bank starting from 0 or from 1. Say which with --codes LOW-HIGH."
        )
    low = min(int(used[0]), 1) if used[-1] > 1 else 0
    return low, min(max(int(used[-1]), 1), low + MAX_CATEGORIES - 1)


def group_numbers(file: ResponseFile) -> Ints | None:
    """Variables × persons, with −1 for a blank."""
    numbers = [np.where(g.of_person < len(g.names), g.of_person, -1) for g in file.groupings]
    return np.array(numbers) if numbers else None


def with_forms_as_groups(inputs: Inputs, forms_by: FormsBy | None) -> Inputs:
    """For statements without groups. Forms are numbered as they first appear."""
    file = inputs.file
    if len(file.groupings) > 1:
        raise CatsimError("The GGUM takes one --group. To cross two variables, join them in one column.")
    if file.groupings or forms_by == "responses":
        return inputs
    form = find_forms(answer_matrix(file.responses))
    if not form.any() or np.bincount(form).min() < _FEWEST_ON_A_FORM:
        return inputs
    form = np.argsort(np.argsort(np.unique(form, return_index=True)[1]))[form]
    grouping = Grouping("form", [str(number + 1) for number in range(form.max() + 1)], form)
    note = f"Found {form.max() + 1} forms, numbered as they first appear, and took each as a group."
    return inputs._replace(file=file._replace(groupings=[grouping]), notes=(*inputs.notes, note))
