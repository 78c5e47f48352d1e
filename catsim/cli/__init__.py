"""The `catsim` command."""

import gc
import io
import os
import sys

from catsim.cli.interrupts import prompt_interrupts


def main() -> None:
    gc.set_threshold(100_000)  # the default spends a tenth of a run on objects that hold no cycles
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and we have no large matrices
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a console keeps its own encoding, as does PYTHONIOENCODING
            own = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if own else "utf-8", errors="replace")
    with prompt_interrupts():
        from catsim.cli.app import dispatch

        dispatch()
