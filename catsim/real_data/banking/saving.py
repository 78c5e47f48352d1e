"""Writing a bank or an anchor file. A bank is read back and compared before it is given its name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from shutil import copyfile
from typing import TYPE_CHECKING, Any

import numpy as np

from calibration import Items
from calibration.arrays import Bools
from calibration.models import RASCH
from catsim.errors import CatsimError, counted, listed
from catsim.readers.bank_shapes import is_ggum2004, is_mirt_list, read_bank_sheet
from catsim.readers.banks import UNASSIGNED, Bank, Metric, read_bank
from catsim.readers.inputs import Inputs, read_bank_files
from catsim.readers.layout import Layout
from catsim.readers.linking import bank_rows
from catsim.readers.reading import read_sheet
from catsim.readers.rows import contents, is_text, open_text
from catsim.readers.scale import Scale
from catsim.readers.sheet import Sheet
from catsim.readers.winsteps import anchor_text
from catsim.real_data.banking import formats, tables
from catsim.real_data.banking.additions import Addition, additions, stand_ins
from catsim.real_data.banking.changes import Changes
from catsim.real_data.banking.rows import Marks, changes_to, first_bank
from catsim.tables.staging import check_output, scratch_folder, staged

if TYPE_CHECKING:
    from catsim.real_data.result import FileCalibration

_AS_WRITTEN = 5e-3  # by which a value may differ once it is read back


def save_anchors(result: "FileCalibration", path: Path) -> None:
    """Items that are left out keep their entries, and are named in comments."""
    found = result.calibration
    if (found.items.model != RASCH).any():
        raise CatsimError(f"{path}: an anchor file holds only Rasch items")
    kept = _accepted(result) | (found.held & ~found.drifted)
    if not kept.any():
        raise CatsimError(f"{path}: no item was accepted, so there are no anchors to write")
    measures = [b if keep else None for b, keep in zip(result.items["b"], kept, strict=True)]
    text = anchor_text(result.items["item"], measures)
    for row in (row for row, keep in zip(result.items, kept, strict=True) if not keep):
        text += f"; left out ({row['decision'] or 'drifted'}): {' '.join(row['item'].split())}\n"
    with staged(path, result.inputs.files) as draft:
        draft.write_text(text, encoding="utf-8")


def save_bank(result: "FileCalibration", paths: Sequence[Path]) -> str:
    """Returns a sentence on what was written."""
    inputs, found, accepted = result.inputs, result.calibration, _accepted(result)
    _check_names(inputs, paths)
    totals = found.category_counts @ np.arange(found.category_counts.shape[1])
    figures = [row | {"total_score": total} for row, total in zip(result.items, totals.tolist(), strict=True)]
    added = additions(inputs, found.items, accepted, result.scale, figures)
    if inputs.bank:
        marks = _marks(result, inputs.bank)
        changes = changes_to(inputs.bank, added, marks, result.scale, result.metric)
        said = f"The bank gained {counted(len(added), 'accepted item')}."
        said += f" Marked as drifted, and unchanged: {listed(inputs.file.items, found.drifted)}." * bool(marks)
    elif added:
        empty = Sheet(paths[0], [], [""], np.zeros(0, int))
        changes = first_bank(empty, added, result.items.columns, result.scale)
        said = f"Started a bank with {counted(len(added), 'accepted item')}."
    else:
        raise CatsimError(f"{paths[0]}: no item was accepted, so no bank was started")
    with scratch_folder() as folder:
        drafts = _draft(inputs, changes, added, paths, folder)
        new = _read_back(inputs, drafts, added, result.scale, result.metric)
        for draft, path in zip(drafts, paths, strict=True):
            with staged(path, inputs.files) as final:
                copyfile(draft, final)
    if strandless := (new.strands or []).count(UNASSIGNED):
        said += f" The strand is {UNASSIGNED} for {counted(strandless, 'item')}."
    return said


def check_bank_output(inputs: Inputs, items: Items, scale: Scale, metric: Metric, paths: Sequence[Path]) -> None:
    """Before a calibration, write and read back a bank as if every new item had been accepted."""
    _check_names(inputs, paths)
    if inputs.bank:
        added = additions(inputs, stand_ins(items), inputs.bank_row < 0, scale, [{}] * items.size)
        with scratch_folder() as folder:
            drafts = _draft(inputs, changes_to(inputs.bank, added, {}, scale, metric), added, paths, folder)
            _read_back(inputs, drafts, added, scale, metric)


def _accepted(result: "FileCalibration") -> Bools:
    return np.array([decision == "accept" for decision in result.items["decision"]])


def _marks(result: "FileCalibration", bank: Bank) -> Marks:
    """An item that was set aside has been calibrated afresh. One that was only flagged has a displacement."""
    found, marks = result.calibration, {}
    rows: list[Mapping[str, Any]] = list(result.items)
    for j in np.flatnonzero(found.drifted).tolist():
        row = rows[j]
        estimates = {name: row[name] for name in found.estimates} | {"b_se": row.get("b_se", row.get("se"))}
        if found.held[j] and found.displacement:
            estimates = {"b": row["b"] + row["displacement"], "b_se": result.scale.unit * found.displacement.se[j]}
        marks[int(bank.rows[result.inputs.bank_row[j]])] = {k: v for k, v in estimates.items() if v is not None}
    return marks


def _keeps_its_text(inputs: Inputs, path: Path) -> bool:
    """Whether the bank is a text file, and the new one's name asks for no other format."""
    if not inputs.bank_files or not is_text(source := inputs.bank_files[0]):
        return False
    suffix = path.suffix.lower()
    return suffix == source.suffix.lower() or (suffix in (".txt", ".dat", ".anc", ".iafile", ".ifile", ".out", ""))


def _check_names(inputs: Inputs, paths: Sequence[Path]) -> None:
    for path in paths:
        check_output(path, inputs.files)
    if inputs.bank and not inputs.bank_files:
        raise CatsimError(f"{paths[0]}: {inputs.bank.sheet} came from no file, so it has no layout to write")
    as_text = _keeps_its_text(inputs, paths[0])
    if not as_text and paths[0].suffix.lower() not in tables.FORMATS:
        raise CatsimError(f"{paths[0]}: end a bank's name with one of {', '.join(tables.FORMATS)}")
    if len({path.resolve() for path in paths}) != (wanted := len(inputs.bank_files) if as_text else 1):
        both = "the bank is an IFILE and an SFILE, so give --bank-output twice, or once with a name that ends in .csv"
        raise CatsimError(f"{paths[0]}: {both if wanted == 2 else 'this bank goes to one file'}")


def _draft(
    inputs: Inputs, changes: Changes, added: Sequence[Addition], paths: Sequence[Path], folder: Path
) -> list[Path]:
    drafts = [folder / f"new-bank-{k + 1}{path.suffix.lower()}" for k, path in enumerate(paths)]
    if _keeps_its_text(inputs, paths[0]):
        source, *sfile = inputs.bank_files
        assert isinstance(source, Path)
        text = _text_of(inputs, source)
        if is_ggum2004(text):
            text = formats.ggum2004_items(source, text, added)
        elif (given := read_sheet(source)).is_declared:
            text = formats.winsteps_items(text, changes, added, bool(sfile))
        else:
            text = tables.edited(source, text, formats.mirt_list(given, changes) if is_mirt_list(given) else changes)
        _write_like(source, text, drafts[0])
        for path, draft in zip(sfile, drafts[1:], strict=True):
            assert isinstance(path, Path)
            _write_like(path, formats.winsteps_steps(path, open_text(path).read(), changes, added), draft)
    else:
        roles = inputs.bank.roles if inputs.bank else []
        numeric = {role.column.name for role in roles if role.name not in ("item", "strand")}
        tables.write_afresh(changes, drafts[0], numeric)
    return drafts


def _text_of(inputs: Inputs, source: Path) -> str:
    """The changes are to the file as it was read."""
    assert inputs.bank
    then, now = inputs.bank.whole, read_bank_sheet(source)
    same_rows = np.array_equal(then.row_numbers, now.row_numbers)
    if not same_rows or any(then.strings(a) != now.strings(b) for a, b in zip(then.columns, now.columns, strict=False)):
        raise CatsimError(f"{source}: it has changed since it was read. Calibrate again.")
    return open_text(source).read()


def _write_like(source: Path, text: str, draft: Path) -> None:
    """In the source's encoding, unless that lacks a character."""
    encoding = open_text(source).encoding
    if encoding == "utf_8_sig" and contents(source, 3) != b"\xef\xbb\xbf":
        encoding = "utf_8"
    try:
        draft.write_bytes(text.encode(encoding))
    except UnicodeEncodeError:
        draft.write_bytes(text.encode("utf_8_sig"))


def _read_back(inputs: Inputs, drafts: list[Path], added: Sequence[Addition], scale: Scale, metric: Metric) -> Bank:
    """Old and new items must have their values, and the responses' items must find them."""
    old, file = inputs.bank, inputs.file
    failed = f"{old.sheet if old else file.sheet}: the new bank would not read back as it was meant"
    advice = "Give the bank as item, model, a, b, c, step_1 …"
    model = next((name for name in ("ggum", "grm", "gpcm") if old and name in old.model), None)
    try:
        sheet = read_bank_files(drafts)
        new = read_bank(sheet, inputs.chosen if old else {}, scale, metric=metric, model=model, items=file.items)
        rows = bank_rows(file, new, Layout())[0]
    except CatsimError as error:
        raise CatsimError(f"{failed} ({str(error).partition(': ')[2]}). {advice}") from None

    def values(bank: Bank, row: int) -> list[float]:
        steps = bank.steps[row][np.isfinite(bank.steps[row])].tolist()
        return [bank.a[row], bank.c[row], bank.b[row], *(steps if len(steps) > 1 else []), bank.model[row] == "grm"]

    meant = {file.items[j]: values(old, row) for j, row in enumerate(inputs.bank_row) if old and row >= 0}
    for item in added:
        steps = scale.to_logits(np.array(item.steps if len(item.steps) > 1 else [])).tolist()
        meant[item.item] = [item.a, item.c, (item.b - scale.origin) / scale.unit, *steps, item.kind == "grm"]
    for name, row in zip(file.items, rows.tolist(), strict=True):
        got, wanted = values(new, row) if row >= 0 else [], meant.get(name, [])
        if len(got) != len(wanted) or not np.allclose(got, wanted, rtol=_AS_WRITTEN, atol=_AS_WRITTEN):
            fault = "have other values" if got else "not be found"
            raise CatsimError(f"{failed}, since {name} would {fault}. {advice}")
    return new
