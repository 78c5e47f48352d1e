"""Tables, messages and progress. Results go to standard output, and all else to standard error.

Users' text is never read as markup, and its control characters are shown rather than sent.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable

from catsim.tables.table import Table

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_FIGURE = re.compile(r"[-+]?[\d,.]+(%|e-\d+)?( ± [\d.]+)?")


def _console(stderr: bool = False, width: int | None = None) -> Console:
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


_messages = _console(stderr=True)


def say(message: str, style: str | None = None) -> None:
    _messages.print(_printable(message), style=style, soft_wrap=not sys.stderr.isatty())


def show(text: str = "", style: str | None = None) -> None:
    _console().print(_printable(text), style=style, soft_wrap=not sys.stdout.isatty())


def show_table(table: Table, wrap: bool = False, decimals: int = 4) -> None:
    """No value is cut short. On a terminal a wide table continues below, unless it is prose to `wrap`."""
    names = list(map(_printable, table.columns))
    cells = [[_cell(value, decimals) for value in row] for row in table.rows]
    widths = [max(map(cell_len, column)) for column in zip(names, *cells, strict=True)]
    terminal = sys.stdout.isatty()
    console = _console(width=None if terminal else 1_000_000)
    parts = [[0]]
    for k in range(1, len(names)):
        if not wrap and len(parts[-1]) > 1 and sum(widths[c] + 2 for c in parts[-1]) + widths[k] > console.width:
            parts.append([0])
        parts[-1].append(k)
    for part in parts:
        grid = RichTable(
            box=box.SIMPLE_HEAD if terminal else None, show_edge=False, pad_edge=False, collapse_padding=terminal
        )
        for k in part:
            numeric = any(_FIGURE.fullmatch(row[k]) for row in cells)
            grid.add_column(names[k], justify="right" if numeric else "left", overflow="fold")
        for row in cells:
            grid.add_row(*(row[k] for k in part))
        with console.capture() as drawn:
            console.print(grid)
        print("" if part is parts[0] else "\n", re.sub(" +\n", "\n", drawn.get()), sep="", end="")


def _cell(value: Any, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:z.{decimals}f}" if decimals < 4 or value == 0 or 1e-4 <= abs(value) < 1e12 else f"{value:.2e}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def progress_bar(compiles: bool = True) -> Iterator[Callable[[float, str], None]]:
    """A callback that moves a bar, which shows only on a terminal. If this process `compiles`, that is announced."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    words = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), words
    bar = Progress(*columns, console=_messages, transient=True)
    with bar if sys.stderr.isatty() else nullcontext(), _compile_notice() if compiles else nullcontext():
        task = bar.add_task("starting", total=1)
        yield lambda share, doing: bar.update(task, completed=share, description=doing)


def _compile_notice() -> Any:
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, event: object) -> None:
            if not self.said:
                self.said = True
                say("Compiling for this machine. Later runs skip this step.", style="dim")

        def on_end(self, event: object) -> None:
            pass

    return event.install_listener("numba:compile", Notice())
