"""A scenario: the frozen, validated description of one testing programme."""

from catsim.scenario.loading import load
from catsim.scenario.settings import Scenario

__all__ = ["Scenario", "load"]
