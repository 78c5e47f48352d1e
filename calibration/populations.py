"""Which people share a distribution of ability: those of one group, on forms that only their responses chose among."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Bools, Floats, Ints
from calibration.choices import MAX_GROUPS, FormsBy
from calibration.forms import FEWEST_PERSONS, answer_matrix, find_forms
from calibration.responses import DataError, Responses
from calibration.routing import merge_routed

_MATTERS = 0.1  # logits; a doubt matters if it moves some item by this, and by more than its SE


class UnclearFormsError(DataError):
    """The data do not show why people got different items, and the answer moves an item by up to `shift` logits."""

    def __init__(self, shift: float) -> None:
        super().__init__(f"forms_by must say why people got different items, which moves one by {shift:.2f} logits")
        self.shift = shift


class Populations(NamedTuple):
    """The arrays have an entry a person, counting from 0."""

    of_person: Ints
    if_routed: Ints  # the same, if responses also made the choices that the data leave in doubt
    forms: int = 1
    by_background: int = 1  # the sets of forms that responses did not choose among


class _Placed(Protocol):
    @property
    def b(self) -> Floats: ...

    @property
    def se(self) -> Floats: ...


Fit = TypeVar("Fit", bound=_Placed)


def grouping_variables(responses: Responses, group: ArrayLike | None) -> list[Ints]:
    """`group` numbers each person's group from 0, and may have a row for each of several variables.

    Those whose group is −1 form one more.
    """
    rows = (
        [None] if group is None else [np.where(row == -1, row.max(initial=0) + 1, row) for row in np.atleast_2d(group)]
    )
    return [responses.groups(row, responses.persons)[0] for row in rows]


def find_populations(
    responses: Responses,
    group: ArrayLike | None,
    forms_by: FormsBy | None,
    new: Bools | None = None,
    ability: Floats | None = None,
) -> Populations:
    """Forms, split by each grouping variable. See `find_forms` for `new`, and `merge_routed` for `ability`."""
    if forms_by not in (None, *get_args(FormsBy)):
        raise DataError(f"forms_by must be background, responses or groups, not {forms_by!r}")
    variables = [variable for variable in grouping_variables(responses, group) if variable.any()]
    everybody: Ints = np.zeros(responses.persons, np.int32)
    one_form = forms_by == "responses" or len(responses.score) == responses.persons * responses.items
    if not len(responses.score) or forms_by == "groups" or (one_form and not variables):
        by_group = reduce(_crossed, variables, everybody)
        return Populations(by_group, by_group)
    answers = answer_matrix(responses)
    form = find_forms(answers, new)
    sure = doubtful = form if forms_by == "background" else everybody
    if forms_by is None and form.any():
        sure, doubtful = (labels[form] for labels in merge_routed(answers, form, ability))
    by_background = int(sure.max()) + 1
    for variable in variables:
        if _only_names_forms(variable, form):
            continue
        if forms_by is None and variable.max() < MAX_GROUPS:  # such as pass and fail
            variable = merge_routed(answers, variable, ability)[0][variable]
        sure, doubtful = _crossed(sure, variable), _crossed(doubtful, variable)
    return Populations(sure, doubtful, int(form.max()) + 1, by_background)


def estimate_within(populations: Populations, estimate: Callable[[Populations], Fit]) -> Fit:
    """A doubt about the populations is an error only if it matters."""
    fit = estimate(populations)
    if populations.if_routed.max(initial=0) < populations.of_person.max(initial=0):
        other = estimate(populations._replace(of_person=populations.if_routed))
        shift = np.abs(fit.b - other.b)
        if (shift > np.fmax(_MATTERS, np.fmin(fit.se, other.se))).any():
            raise UnclearFormsError(float(np.nanmax(shift)))
    return fit


def _only_names_forms(variable: Ints, form: Ints) -> bool:
    """Whether nearly everybody on each form is of one group, as when the variable is the form or the route."""
    counts = np.zeros((form.max() + 1, variable.max() + 1), int)
    np.add.at(counts, (form, variable), 1)
    return bool(len(np.unique(counts.argmax(axis=1))) > 1 and counts.max(axis=1).sum() >= 0.98 * len(form))


def _crossed(population: Ints, variable: Ints) -> Ints:
    """Each population split by the variable. A part that is too small, or past the limit, stays with the largest."""
    levels, populations = variable.max() + 1, population.max() + 1
    sizes = np.bincount(population * levels + variable, minlength=populations * levels).reshape(populations, levels)
    ranked = np.append(np.sort(sizes, axis=None)[::-1], 0)
    fewest = max(FEWEST_PERSONS, ranked[min(MAX_GROUPS - populations, len(ranked) - 1)] + 1)
    level = np.where(sizes >= fewest, np.arange(levels), sizes.argmax(axis=1)[:, None])
    return np.unique(population * levels + level[population, variable], return_inverse=True)[1].astype(np.int32)
