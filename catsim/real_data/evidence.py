"""The tables on groups and on options. Each takes a pass over the responses, so only a file with those pays."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from calibration import Calibration
from calibration.arrays import Floats
from calibration.distractors import distractors
from calibration.mantel_haenszel import mantel_haenszel
from calibration.rest_abilities import reliability, rest_abilities
from calibration.result import Dif
from catsim.readers.responses import ResponseFile
from catsim.readers.scale import Scale
from catsim.real_data.item_models import group_numbers
from catsim.tables.table import Table

Said = dict[int, str]  # a sentence about each of some items


class Evidence(NamedTuple):
    dif: Table | None  # a row for each item and group, in that order
    surest: dict[str, Any]  # the items' columns on DIF
    matched: Dif | None  # Mantel-Haenszel's
    options: Table | None
    better_key: Said
    rival: Said


def gather_evidence(file: ResponseFile, result: Calibration, scale: Scale) -> Evidence:
    has_options = file.options is not None and len(file.options.item) > 0
    if not (result.dif or has_options):
        return Evidence(None, {}, None, None, {}, {})
    ability = rest_abilities(file.responses, result, group_numbers(file))
    return Evidence(
        *(_dif_tables(file, result, ability, scale) if result.dif else (None, {}, None)),
        *(_option_table(file, ability, scale) if has_options else (None, {}, {})),
    )


def _dif_tables(
    file: ResponseFile, result: Calibration, ability: Floats, scale: Scale
) -> tuple[Table, dict[str, Any], Dif]:
    """Every comparison, and the columns for each item's surest. An item that no two groups saw has none."""
    dif, variables, counted = result.dif, group_numbers(file), ~np.isnan(ability)
    assert dif and variables is not None
    responses = file.responses.where(counted)
    mh, reference_cases, group_cases = mantel_haenszel(
        responses, ability[counted], variables, reliability(responses, result)
    )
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
    table = Table.of({name: np.broadcast_to(values, dif.p.shape).ravel() for name, values in every.items()})
    return table, columns, mh


def _option_table(file: ResponseFile, ability: Floats, scale: Scale) -> tuple[Table, Said, Said]:
    """The distractor table, and a sentence on each item that has a better key, and on each whose key has a rival."""
    options = file.options
    assert options
    counted = (options.chosen >= 0) & ~np.isnan(ability)
    found = distractors(options.item, options.score, ~options.is_omitted, options.chosen[counted], ability[counted])
    columns = {"item": np.array(file.items, object)[options.item], "option": options.label, "score": options.score}
    columns |= {"cases": found.cases, "share": found.share, "mean_ability": scale.from_logits(found.mean_ability)}
    flag = np.select([found.is_better_key, found.is_rival], ["better key", "rival"], np.array(None))
    better, rival = {}, {}
    for k in np.flatnonzero(found.is_better_key | found.is_rival).tolist():
        j, option = int(options.item[k]), f"option {options.label[k]} (correlation {found.correlation[k]:.2f})"
        keys = " or ".join(compress(options.label, (options.item == j) & (options.score > 0)))
        if found.is_better_key[k]:
            better[j] = f"Probably miskeyed: abler people choose {option} rather than the key, {keys}."
        else:
            rival[j] = f"Abler people also choose {option}, which may be a second right answer."
    return Table.of(columns | {"correlation": found.correlation, "flag": flag}), better, rival
