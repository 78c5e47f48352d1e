"""Writing a file whole or not at all, and never over an input."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from catsim.errors import CatsimError

if TYPE_CHECKING:
    pass


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    if not output.resolve().parent.is_dir():
        raise CatsimError(f"{output}: there is no such folder")
    if output.exists():
        if not output.is_file():
            raise CatsimError(f"{output}: not an ordinary file")
        with output.open("rb") as file:
            is_database = file.read(12)[8:] == b"DUCK" or output.suffix == ".wal"
        if is_database or any(path.exists() and output.samefile(path) for path in inputs):
            raise CatsimError(f"{output}: a database or an input is never overwritten. Choose another name.")


@contextmanager
def staged(output: Path | None, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A path in a scratch folder. Once it is written whole, it becomes `output` or goes to standard output."""
    try:
        if output:
            check_output(output, inputs)
        with TemporaryDirectory(dir=output and output.resolve().parent, prefix=".catsim-") as scratch:
            draft = Path(scratch, "draft")
            yield draft
            if output is None:
                sys.stdout.flush()
                with draft.open("rb") as file:
                    shutil.copyfileobj(file, sys.stdout.buffer)
            else:
                if output.exists():
                    shutil.copymode(output, draft)
                draft.replace(output.resolve())
    except OSError as error:
        if output is None:
            raise
        raise CatsimError(f"{output}: {error.strerror}") from None
