"""Tables, messages and progress. Results go to standard output, and all else to standard error.

Users' text is never read as markup, and its control characters are shown rather than sent.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from numbers import Number
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from catsim.tables.table import Table

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_FIGURE = re.compile(r"[-+]?[\d,.]+%?( ± [\d.]+)?")


def _console(stderr: bool = False, width: int | None = None) -> Console:
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


_messages = _console(stderr=True)


def say(message: str, style: str | None = None) -> None:
    _messages.print(_printable(message), style=style, soft_wrap=True)


def show(text: str = "", style: str | None = None) -> None:
    _console().print(_printable(text), style=style, soft_wrap=not sys.stdout.isatty())


def show_table(table: Table, wrap: bool = False) -> None:
    """No value is ever cut short: a wide table runs past the screen's edge, unless it is prose to `wrap`."""
    terminal = sys.stdout.isatty()
    grid = RichTable(box=box.SIMPLE_HEAD if terminal else None, show_edge=False, pad_edge=False)
    for name in table.columns:
        numeric = any(isinstance(value, Number) or _FIGURE.fullmatch(str(value)) for value in table[name])
        grid.add_column(_printable(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    _console(width=None if wrap and terminal else 1_000_000).print(grid)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-4 <= abs(value) < 1e12 else f"{value:.2e}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A callback that moves a bar, which shows only on a terminal. Also says why a first run is slow."""
    from numba.core import event
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    class CompileNotice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, event: object) -> None:
            if not self.said:
                self.said = True
                say("Compiling for this machine. Later runs skip this step.", style="dim")

        def on_end(self, event: object) -> None:
            pass

    words = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), words
    with (
        Progress(*columns, console=_messages, transient=True, disable=not sys.stderr.isatty()) as bar,
        event.install_listener("numba:compile", CompileNotice()),
    ):
        task = bar.add_task("starting", total=1)
        yield lambda share, doing: bar.update(task, completed=share, description=doing)
