"""Item calibration: arrays in, typed estimates out.

`calibration.rasch` holds the Rasch estimators. Nothing here knows of files, databases or the simulator.
"""

from calibration.responses import DataError, Responses

__all__ = ["DataError", "Responses"]
