"""`catsim calibrate`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument

import catsim
from calibration import choices
from catsim.cli.calibrate_output import check_against_inputs, check_outputs, write_results
from catsim.cli.options import Format, FormatOption, load_scenario
from catsim.cli.reading import Reading, ResponsesArgument, option, takes_reading
from catsim.cli.terminal import progress_bar
from catsim.errors import CatsimError

if TYPE_CHECKING:
    from calibration.ggum import BetaPrior

Model = StrEnum("Model", get_args(choices.ModelName))  # type: ignore[misc]
Method = StrEnum("Method", get_args(choices.ScaleMethod) + get_args(choices.Method))  # type: ignore[misc]
Correction = StrEnum("Correction", get_args(choices.Correction))  # type: ignore[misc]
Link = StrEnum("Link", get_args(choices.Link))  # type: ignore[misc]
Prior = StrEnum("Prior", get_args(choices.Prior))  # type: ignore[misc]

_HOW, _RESULTS, _GGUM = "The method", "More results", "Statements"


@takes_reading
def calibrate(
    model: Annotated[
        Model, Argument(case_sensitive=False, metavar="MODEL", help=f"The new items': {', '.join(Model)}.")
    ],
    responses: ResponsesArgument,
    reading: Reading,
    bank: Annotated[
        list[Path] | None, option(None, "FILE", "Items of known values. Again for an IFILE's SFILE.")
    ] = None,
    scenario: Annotated[Path | None, option(None, "FILE", "Apply its validity rules, screens and goal.")] = None,
    format: FormatOption = Format.table,
    output: Annotated[
        Path | None, option(None, "FILE", "Write .csv, .tsv, .json, .parquet, or anchors (.anc).")
    ] = None,
    method: Annotated[Method | None, option(_HOW, "M", f"{', '.join(Method)}; else as the files imply.")] = None,
    correction: Annotated[Correction | None, option(_HOW, "C", "For fixed-person: full, none or stbias.")] = None,
    link: Annotated[Link | None, option(_HOW, "L", f"For common-item: {', '.join(Link)}.")] = None,
    one_cycle: Annotated[bool, option(_HOW, "", "For fixed-item: OEM rather than MEM.", "--one-cycle")] = False,
    prior: Annotated[
        Prior | None, option(_HOW, "P", "pooled (learned from the items), textbook, beta or none.")
    ] = None,
    bank_output: Annotated[
        list[Path] | None, option(_RESULTS, "FILE", "Write the bank, with the accepted items added.")
    ] = None,
    options_output: Annotated[Path | None, option(_RESULTS, "FILE", "Write the distractor table.")] = None,
    persons_output: Annotated[Path | None, option(_RESULTS, "FILE", "Write each person's ability and its SE.")] = None,
    groups_output: Annotated[Path | None, option(_RESULTS, "FILE", "Write the groups' means and SDs.")] = None,
    dif_output: Annotated[Path | None, option(_RESULTS, "FILE", "Write DIF for every item and group.")] = None,
    report: Annotated[Path | None, option(_RESULTS, "FILE", "Write an HTML report.")] = None,
    positive: Annotated[str | None, option(_GGUM, "ITEM", "An item at the scale's positive end.")] = None,
    beta: Annotated[list[str] | None, option(_GGUM, "NAME=A,B,LOW,HIGH", "Change a beta prior.")] = None,
    draws: Annotated[int | None, option(_GGUM, "N", "Draws a chain; else until converged.")] = None,
    draws_output: Annotated[Path | None, option(_GGUM, "FILE", "Write the draws as .npz, for ArviZ.")] = None,
    seed: Annotated[int, option(_GGUM, "N", "The same seed gives the same result.", min=0)] = 0,
) -> None:
    """Calibrate items from real responses.

    Example: catsim calibrate 3pl responses.csv --bank bank.csv --output items.csv
    """
    outputs = {"items": output, "persons": persons_output, "groups": groups_output, "dif": dif_output}
    outputs |= {"options": options_output, "draws": draws_output, "report": report}
    outputs |= dict(zip(("bank", "sfile"), bank_output or [], strict=False))
    check_outputs(outputs, format, model, [responses, scenario, *reading.files, *(banks := bank or [])])
    if max(len(banks), len(bank_output or [])) > 2:
        raise CatsimError("--bank and --bank-output take one bank, or an IFILE and then its SFILE")
    if beta and prior != "beta":
        raise CatsimError("--beta changes the beta prior, so it needs --prior beta")
    if draws_output and (model != "ggum" or method not in (None, "mcmc")):
        raise CatsimError(f"{f'--method {method}' if model == 'ggum' else model} makes no draws to write")
    if dif_output and (not reading.layout.group or model == "ggum"):
        raise CatsimError("--dif-output needs --group, and items that are not statements")
    chosen = {"method": method, "correction": correction, "link": link, "prior": prior}
    options: dict[str, Any] = {name: choice and choice.value for name, choice in chosen.items()}
    options["scenario"] = scenario and load_scenario(scenario, None, None)
    with progress_bar() as progress:
        progress(0, "reading and calibrating")
        if beta:
            options["prior"] = _beta_prior(beta)
        if draws is not None:
            from calibration.ggum import Sampling

            options["sampling"] = Sampling(draws=draws)
        result = catsim.calibrate(
            model.value,
            responses,
            reading.layout,
            bank=(banks[0], banks[1]) if banks[1:] else banks[0] if banks else None,
            one_cycle=one_cycle,
            positive=positive,
            seed=seed,
            progress=progress,
            once_read=partial(check_against_inputs, outputs),
            **options,
            **reading.keywords,
        )
    write_results(result, outputs, format)


def _beta_prior(changes: list[str]) -> "BetaPrior":
    from calibration.ggum import Beta, BetaPrior

    try:
        parts = (change.partition("=") for change in changes)
        return BetaPrior(**{name: Beta(*map(float, values.split(","))) for name, _, values in parts})
    except (TypeError, ValueError):
        raise CatsimError("--beta takes alpha, delta or tau and four numbers, as in delta=2,2,-4,4") from None
