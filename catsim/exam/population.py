"""Who the examinees are: their groups and true abilities."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calibration.arrays import Floats, Ints
from catsim.exam.streams import Purpose, Streams
from catsim.scenario.distributions import abilities
from catsim.scenario.settings import Scenario

ATTEMPT = 2**32
_GOLDEN = (math.sqrt(5) - 1) / 2


class People(NamedTuple):
    keys: Ints  # person + ATTEMPT × earlier attempts
    group: Ints
    true_theta: Floats
    true_trait: Floats  # what statements measure; independent of ability within a group


def draw_people(scenario: Scenario, streams: Streams, keys: Ints) -> People:
    """Groups follow a golden-ratio sequence, so that any stretch of examinees keeps closely to the shares."""
    groups, (attempts, ids) = scenario.population.members, np.divmod(keys, ATTEMPT)
    edges = np.cumsum([group.share for group in groups])
    place = (streams.uniforms(Purpose.GROUP, np.zeros(1, ids.dtype)) + ids * _GOLDEN) % 1
    group = np.searchsorted(edges / edges[-1], place, side="right")

    ability, levels = np.empty(len(ids)), streams.uniforms(Purpose.ABILITY, ids)
    for number, member in enumerate(groups):
        ability[group == number] = abilities(member, levels[group == number])
    mean, sd = np.array([member.trait_distribution for member in groups])[group].T
    ability += attempts * (scenario.repeaters.gain if scenario.repeaters else 0)
    return People(keys, group, ability, mean + sd * ndtri(streams.uniforms(Purpose.TRAIT, ids)))
