"""What `catsim calibrate` prints and writes."""

from pathlib import Path
from typing import TYPE_CHECKING

import catsim
from catsim.cli.options import Format
from catsim.cli.output import emit
from catsim.cli.terminal import say, show, show_table
from catsim.errors import CatsimError, counted, listed
from catsim.tables.export import format_of
from catsim.tables.staging import check_output
from catsim.tables.table import Table

if TYPE_CHECKING:
    from calibration import Items
    from catsim.readers.banks import Metric
    from catsim.readers.inputs import Inputs
    from catsim.readers.scale import Scale
    from catsim.real_data.result import FileCalibration

Outputs = dict[str, Path | None]  # items, persons, groups, dif, options, bank, sfile, draws and report

_NOTHING_TO_WRITE = {
    "dif": "everybody is in one group, so there is no DIF to write",
    "options": "no key scored any option, so there is no distractor table to write",
}


def check_outputs(outputs: Outputs, format: Format, model: str, inputs: list[Path | None]) -> None:
    """Refuse a file that cannot be written before the work is done, not after."""
    named = {name: path for name, path in outputs.items() if path}
    for name, path in named.items():
        if name == "items" and not (model == "rasch" and _is_anchor_file(path, format)):
            format_of(path, None if format is Format.table else format)
        elif name in ("persons", "groups", "dif", "options"):
            format_of(path, None)
        if [other.resolve() for other in named.values()].count(path.resolve()) > 1:
            raise CatsimError(f"{path}: two results cannot go to one file")
        check_output(path, filter(None, inputs))


def check_against_inputs(outputs: Outputs, inputs: "Inputs", items: "Items", scale: "Scale", metric: "Metric") -> None:
    """The same, for what only shows once the files have been read."""
    from catsim.real_data.banking.saving import check_bank_output

    for output in filter(None, outputs.values()):
        check_output(output, inputs.files)
    if (path := outputs["options"]) and not (inputs.file.options and len(inputs.file.options.item)):
        raise CatsimError(f"{path}: {_NOTHING_TO_WRITE['options']}")
    if banks := [path for name in ("bank", "sfile") if (path := outputs.get(name))]:
        check_bank_output(inputs, items, scale, metric, banks)


def write_results(result: "FileCalibration", outputs: Outputs, format: Format) -> None:
    """The items come first, so that no later failure can lose them. Anchors and banks may be refused, so come last."""
    from catsim.real_data.notes import WARNINGS
    from catsim.real_data.review import not_accepted, summary

    say_reading(result.reading)
    anchors = path if (path := outputs["items"]) and _is_anchor_file(path, format) else None
    if (path and not anchors) or format is not Format.table:
        emit(result.items, format, path)
    else:
        if not anchors:
            show_table(_brief(result.items), decimals=2)
        if len(reasons := not_accepted(result.items, result.doubted)):
            show()
            show_table(reasons, wrap=True)
    if format is Format.table and any(result.groups.without_empty_columns().columns[4:]) and len(result.groups):
        show()
        show_table(_brief(result.groups), decimals=2)
    say("")
    for note in result.notes:
        say(note, style="red" if note.startswith(WARNINGS) else None)
    if decided := summary(result.items["decision"]):
        say(decided)
    tables = {"persons": result.persons, "groups": result.groups, "dif": result.dif, "options": result.options}
    for name, table in tables.items():
        if path := outputs[name]:
            if table is None:
                raise CatsimError(f"{path}: {_NOTHING_TO_WRITE[name]}")
            table.export(path)
    if path := outputs["draws"]:
        result.save_draws(path)
    if path := outputs["report"]:
        catsim.report(result, path)
    if path := outputs.get("bank"):
        say(result.save_bank(path, outputs.get("sfile")))
    if anchors:
        result.save_anchors(anchors)
        say("The anchors leave out drifted items, and new ones that were not accepted.")
    if any(outputs.values()):
        say(f"Wrote {', '.join(str(path) for path in outputs.values() if path)}")


def _is_anchor_file(path: Path, format: Format) -> bool:
    return path.suffix.lower() in (".anc", ".iafile", ".txt") and format is Format.table


def _brief(table: Table) -> Table:
    """For the screen: without intervals and reasons, and without columns that are empty."""
    kept = {name: table[name] for name in table.columns if not name.endswith(("_lower", "_upper", "reason"))}
    for name, style in {"rhat": ".3f", "ess": ".0f", "dif_p": ".3f"}.items():
        if name in kept:
            kept[name] = [None if value is None else format(value, style) for value in kept[name]]
    return Table.of(kept).without_empty_columns()


def say_reading(reading: Table) -> None:
    """A line for each set of columns that were read alike, and then the counts."""
    for file in dict.fromkeys(reading["file"]):
        rows = [row for row in reading if row["file"] == file]
        read = [counted(row["number"], row["role"][:-1]) for row in rows if row["number"] and not row["why"]]
        alike: dict[tuple[str, str], list[str]] = {}
        for row in (row for row in rows if row["why"]):
            unit, _, role = row["role"].partition(" ") if row["number"] else ("", "", row["role"])
            alike.setdefault((role, row["why"]), []).append(row["column"] or counted(row["number"], unit[:-1]))
        cells = [
            (role, listed(names, names, 3 if role in ("item", "seconds") else 12), why)
            for (role, why), names in alike.items()
        ]
        width = max((len(names) for _, names, _ in cells if len(names) < 40), default=0)
        say(f"Read {file}: {', '.join(read)}")
        for role, names, why in sorted(cells, key=lambda cell: cell[0] == "left out"):
            say(f"  {role:<10}  {names:<{width}}  {why}")
    say("")
