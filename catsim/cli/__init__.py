"""The `catsim` command."""

import gc
import io
import os
import sys

from catsim.cli.interrupts import interrupted, prompt_interrupts
from catsim.errors import CatsimError
from catsim.shadowing import refuse_shadowing


def main() -> None:
    gc.set_threshold(100_000)  # the default spends a tenth of a run on objects that hold no cycles
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and we have no large matrices
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a console keeps its own encoding, as does PYTHONIOENCODING
            own = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if own else "utf-8", errors="replace")
    with prompt_interrupts():
        try:
            refuse_shadowing()
            from catsim.cli.app import app

            app(prog_name="catsim")
        except (CatsimError, OSError) as error:
            _fail(str(error))
        except MemoryError:
            _fail("this machine ran out of memory for the job.")
        finally:
            gc.freeze()  # or Python spends a third of a second on taking numba apart as it exits


def _fail(cause: str) -> None:
    from catsim.cli.terminal import say

    if not interrupted.is_set():  # or the error is only what became of Ctrl-C
        say(f"Error: {cause}", style="red")
    sys.exit(1)
