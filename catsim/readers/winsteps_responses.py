"""Responses in fixed columns, as scores under a header: with a Winsteps control file, or alone."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from catsim.errors import CatsimError
from catsim.readers.winsteps_control import Control, Lines, is_comment, read_control

_Rows = Iterator[tuple[int, list[str]]]

_STARRED = re.compile(r"(\S[^*,;\t]*)\*([\d. ]*)")
_SPACED = re.compile(r"\s*(?:([^\s,;|]+)\s+)?([\d.]{4,})")
_RUN = re.compile(r"\s[\d. ]*\d{3}[\d. ]*$")
_MEASURE = re.compile(r"(^|\s)-?\d*\.\d*\s*(;.*)?$|^\s*\d+\s+\d{1,3}$")  # a line that ends in one
_UNPLACED = re.compile(r"[^,;|\t]*(?<![\d.])(?:\d{8,}|\b[a-e]{8,}|\b[A-E]{8,})")
_END_LABELS = re.compile(r"\s*END ?(LABELS|NAMES)", re.IGNORECASE)
_DELIMITERS = {"TAB": "\t", "BLANK": " ", "SPACE": " ", "COMMA": ","}
_NAME_AMONG_RESPONSES = 30  # the length of a label that starts where the responses do


def fixed_width_reader(records: list[str]) -> Callable[[Path, Lines], _Rows] | None:
    """The reader for a name and then one character an item, if the place where the responses start is plain."""
    if records and _STARRED.fullmatch(records[0]):
        return partial(_strings, _STARRED)
    if len(records) < 2 or all(map(_MEASURE.search, records)):
        return None
    spaced = [match for line in records if (match := _SPACED.fullmatch(line))]
    if len(spaced) == len(records) and len({(match[1] is None, len(match[2])) for match in spaced}) == 1:
        return partial(_strings, _SPACED)
    if aligned := _aligned(records):
        return partial(_strings, aligned)
    strings = [bool(_UNPLACED.fullmatch(line)) for line in records]
    return _uncontrolled if strings[0] and 2 * sum(strings) > len(records) else None


def _uncontrolled(path: Path, lines: Lines) -> _Rows:
    raise CatsimError(
        f"{path}: these look like responses in fixed columns, but they are unscored, or where they start is not plain. "
        "Give a Winsteps control file in its place, with DATA=, ITEM1=, NI=, CODES= and perhaps KEY1=."
    )


def _aligned(records: list[str]) -> re.Pattern[str] | None:
    """Names may hold blanks, and so may responses, if a column of blanks divides the two in every record."""
    if not all(re.fullmatch(r'[^,;|\t"]+', line) for line in records) or not any(map(_RUN.search, records)):
        return None
    width = max(map(len, records))
    start = 1 + max((at for at in range(width) if not any(line[at : at + 1].strip() for line in records)), default=-1)
    # A number after the name could be more responses, or an age.
    if not start or width - start < 4 or all(re.search(r"\S\s+[\d.]+\s*$", line[:start]) for line in records):
        return None
    record = re.compile(rf"(.{{1,{start}}}+)([\d. ]*)")
    return record if all(map(record.fullmatch, records)) else None


def _strings(record: re.Pattern[str], path: Path, lines: Lines) -> _Rows:
    """A blank is a response not given, so a record may stop short."""
    found = []
    for line_number, line in lines:
        if not is_comment(line):
            if not (match := record.fullmatch(line)):
                raise CatsimError(f"{path}, row {line_number}: expected a name, and then a digit or . for each item")
            found.append((line_number, (match[1] or "").strip(), match[2]))
    items = max(len(responses) for _, _, responses in found)
    heading, names = _persons([name for _, name, _ in found])
    yield 0, [heading, *(str(entry + 1) for entry in range(items))]
    for (line_number, _, responses), name in zip(found, names, strict=True):
        if record is _SPACED and len(responses) < items:
            raise CatsimError(f"{path}, row {line_number}: it has {len(responses)} responses, but others have {items}")
        yield line_number, [name, *responses.ljust(items)]


def _persons(labels: list[str]) -> tuple[str, list[str]]:
    """To Winsteps each record is a person. Labels that do not tell them apart give way to entry numbers."""
    if all(labels) and len(set(labels)) == len(labels):
        return "name", labels
    return "entry", [str(entry + 1) for entry in range(len(labels))]


def controlled(path: Path, lines: Lines) -> _Rows:
    """A control file's data, scored. What it deletes stays in place without responses, so that entries hold."""
    lines = iter(lines)
    control = read_control(path, lines)
    labels, records = _labels_and_records(control, list(lines))
    scores, otherwise = _scoring(control)
    deleted_items, deleted_persons = control.deleted("IDELETE", "IDFILE"), control.deleted("PDELETE", "PDFILE")
    kept = [entry + 1 not in deleted_items for entry in range(len(labels))]
    cut = _cutter(control)
    heading, names = _persons([cut(line)[0].strip() for _, line in records])
    yield 0, [heading, *(f"{label} ({k})" if label.lower() == heading else label for k, label in enumerate(labels, 1))]
    for entry, ((line_number, line), name) in enumerate(zip(records, names, strict=True), 1):
        codes = cut(line)[1]
        if "CODES" not in control.values and (strange := set(codes) - {"0", "1", "", "."}):
            raise control.error("CODES", f"is not given, so only 0 and 1 count, but person {entry} has {min(strange)}")
        row = [
            score.get(code, otherwise) if keep else "" for score, code, keep in zip(scores, codes, kept, strict=True)
        ]
        yield line_number, [name, *([""] * len(row) if entry in deleted_persons else row)]


def _labels_and_records(control: Control, rest: list[tuple[int, str]]) -> tuple[list[str], list[tuple[int, str]]]:
    """`rest` follows &END. An item without a label is known by its entry, which is also added to a repeated label."""
    items, has_data = control.count("NI"), "DATA" in control.values
    end = next((at for at, (_, line) in enumerate(rest) if _END_LABELS.match(line)), None)
    numbered = control.values.get("INUMB", "N").upper().startswith("Y")
    if end is None and not has_data and not numbered:
        raise CatsimError(f"{control.path}: it needs &END, the items' labels, END LABELS and then the data, or DATA=")
    listed, records = (rest[:end], rest[end + 1 :]) if end is not None else (rest, []) if has_data else ([], rest)
    listed = [(at, line) for at, line in list(control.lines("ILFILE")) or listed if not is_comment(line)]
    labels = [] if numbered else [" ".join(line.partition(";")[0].split()) for _, line in listed]
    if len(labels) not in (0, items):
        raise control.error("NI", f"is {items}, but there are {len(labels)} labels of items")
    times = Counter(labels)
    labels = [label if times[label] == 1 else f"{label} ({entry})" for entry, label in enumerate(labels, 1)]
    records = [(at, line) for at, line in records if not is_comment(line) and line.strip("\x1a")]
    if has_data and records:
        raise control.error("DATA", "names a file, but there are data after the labels too. Keep one of the two.")
    records = records or [(at, line) for at, line in control.lines("DATA") if line.strip() and not is_comment(line)]
    if not records:
        raise control.error("DATA", "names no file with records, and none follow END LABELS")
    return labels or [str(entry + 1) for entry in range(items)], records


def _cutter(control: Control) -> Callable[[str], tuple[str, list[str]]]:
    """What cuts a record into the person's label and a code for each item."""
    items, width = control.count("NI"), control.count("XWIDE", 1)
    first, name = control.count("ITEM1") - 1, control.count("NAME1", 1) - 1
    written = control.values.get("DELIMITER", "")
    delimiter = _DELIMITERS.get(written.upper(), written)
    if len(delimiter) > 1:
        raise control.error("DELIMITER", "must be one character, TAB or BLANK")
    to_end = first - name if name < first else _NAME_AMONG_RESPONSES if name == first else 300
    length = control.count("NAMLEN", 300 if delimiter else to_end)

    def fixed(line: str) -> tuple[str, list[str]]:
        starts = range(first, first + items * width, width)
        return line[name : name + length].partition(";")[0], [line[at : at + width].strip() for at in starts]

    def delimited(line: str) -> tuple[str, list[str]]:
        fields = re.findall(r'"[^"]*"|\S+', line) if delimiter == " " else cell.findall(line + delimiter)
        fields = [text.strip(" \"'") for text in fields] + [""] * max(first + items, name + 1)
        return fields[name][:length], fields[first : first + items]

    mark = re.escape(delimiter or ",")
    cell = re.compile(rf'( *"[^"]*" *|[^{mark}]*){mark}')
    return delimited if delimiter else fixed


def _scoring(control: Control) -> tuple[list[dict[str, str]], str]:
    """For each item the score of each valid code, and the score of any other code. A blank is not administered."""
    items, width = control.count("NI"), control.count("XWIDE", 1)
    codes = control.fields("CODES") or ["0", "1"]
    keys = {n: control.fields(f"KEY{n}") for n in range(1, 100) if f"KEY{n}" in control.values}
    key_scores, new_scores = dict(enumerate(control.fields("KEYSCR"), 1)), control.fields("NEWSCORE")
    chosen = control.values.get("RESCORE", "2")
    rescored = ["1"] * items if chosen == "2" else control.fields("RESCORE") if len(chosen) > items else list(chosen)
    for name, given, wanted in (
        *((f"KEY{n}", key, items) for n, key in keys.items()),
        ("NEWSCORE", new_scores or codes, len(codes)),
        ("RESCORE", rescored, items),
    ):
        if len(given) != wanted:
            raise control.error(name, f"needs {wanted} values of width {width}, and has {len(given)}")
    if keys and new_scores:
        raise control.error("NEWSCORE", "cannot be applied together with a key")
    if not re.fullmatch(r"-?\d+", missing := control.values.get("MISSCORE", "-1")):
        raise control.error("MISSCORE", "must be a score, or -1 for not administered")

    def score(item: int, code: str) -> str:
        if rescored[item] != "1" or not (keys or new_scores):
            return code
        if new_scores:
            return new_scores[codes.index(code)]
        return next((key_scores.get(n, str(n)) for n, key in keys.items() if key[item] == code), "0")

    scores = [{code: _whole(score(item, code)) for code in codes} for item in range(items)]
    otherwise = "" if missing == "255" else _whole(missing)
    possible = sorted({int(value) for item in scores for value in (*item.values(), otherwise) if value})
    if not any(value for item in scores for value in item.values()):
        raise control.error("CODES", "holds no scores, and there is no KEY1= or NEWSCORE= to give them")
    if len(possible) == 2 and possible[1] == possible[0] + 1:  # a dichotomy, whatever its codes
        shifted = {"": "", str(possible[0]): "0", str(possible[1]): "1"}
        return [{code: shifted[value] for code, value in item.items()} for item in scores], shifted[otherwise]
    return scores, otherwise


def _whole(text: str) -> str:
    return str(int(text)) if text.isdecimal() else ""
