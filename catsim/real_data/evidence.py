"""The tables on groups and on options. Each takes a pass over the responses, so only a file with those pays."""

from typing import Any

import numpy as np

from calibration import Calibration
from calibration.arrays import Floats
from calibration.mantel_haenszel import mantel_haenszel
from catsim.readers.responses import ResponseFile
from catsim.readers.scale import Scale
from catsim.real_data.item_models import group_numbers
from catsim.tables.table import Table


def dif_tables(file: ResponseFile, result: Calibration, ability: Floats, scale: Scale) -> tuple[Table, dict[str, Any]]:
    """Every comparison, and the columns for each item's surest. An item that no two groups saw has none."""
    dif, variables, counted = result.dif, group_numbers(file), ~np.isnan(ability)
    assert dif and variables is not None
    mh, reference_cases, group_cases = mantel_haenszel(file.responses.where(counted), ability[counted], variables)
    variable, group = np.array([(g.variable, name) for g in file.groupings for name in g.names[1:]], object).T
    figures = {"dif_size": scale.unit * dif.size, "dif_se": scale.unit * dif.se, "dif_p": dif.p, "dif_class": dif.ets}
    every = {"item": np.array(file.items, object)[:, None], "group": group} | figures | {"variable": variable}
    every |= {"mh_delta": mh.size, "mh_se": mh.se, "mh_p": mh.p, "mh_class": mh.ets}
    every |= {"reference_cases": reference_cases, "group_cases": group_cases}
    surest, labels = dif.surest, {"dif_variable": variable} if len(set(variable)) > 1 else {}
    columns: dict[str, Any] = {
        name: np.where(np.isnan(dif.p[surest]), np.array(None), names[surest[1]])
        for name, names in (labels | {"dif_group": group}).items()
    }
    columns |= {name: values[surest] for name, values in figures.items()}
    return Table.of({name: np.broadcast_to(values, dif.p.shape).ravel() for name, values in every.items()}), columns
