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


def draw_people(population: Population, streams: Streams, ids: Ints) -> People:
    """Groups follow a golden-ratio sequence, so that any stretch of examinees keeps closely to the shares."""
    groups = population.members
    edges = np.cumsum([group.share for group in groups])
    place = (streams.uniforms(Purpose.GROUP, np.zeros(1, ids.dtype)) + ids * _GOLDEN) % 1
    group = np.searchsorted(edges / edges[-1], place, side="right")
    mean, sd = np.array([(group.mean, group.sd) for group in groups]).T
    return People(ids, group, mean[group] + sd[group] * ndtri(streams.uniforms(Purpose.ABILITY, ids)))
