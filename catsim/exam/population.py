"""Who the examinees are: their groups and true abilities."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calibration.arrays import Floats, Ints
from catsim.exam.streams import Purpose, Streams
from catsim.scenario.settings import Population

_GOLDEN = (math.sqrt(5) - 1) / 2


class People(NamedTuple):
    ids: Ints
    group: Ints
    true_theta: Floats
    true_trait: Floats  # what statements measure; independent of ability within a group


def draw_people(population: Population, streams: Streams, ids: Ints) -> People:
    """Groups follow a golden-ratio sequence, so that any stretch of examinees keeps closely to the shares."""
    groups = population.members
    edges = np.cumsum([group.share for group in groups])
    place = (streams.uniforms(Purpose.GROUP, np.zeros(1, ids.dtype)) + ids * _GOLDEN) % 1
    group = np.searchsorted(edges / edges[-1], place, side="right")

    def draw(purpose: Purpose, distributions: list[tuple[float, float]]) -> Floats:
        mean, sd = np.array(distributions)[group].T
        return np.asarray(mean + sd * ndtri(streams.uniforms(purpose, ids)))

    ability = draw(Purpose.ABILITY, [(member.mean, member.sd) for member in groups])
    return People(ids, group, ability, draw(Purpose.TRAIT, [member.trait_distribution for member in groups]))
