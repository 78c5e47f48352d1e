"""Ctrl-C ends a command within two seconds, whatever it is doing."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_INTERRUPTED = 130  # the exit status that shells expect
_GRACE = 1.6  # seconds


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """The command gets its KeyboardInterrupt, and a moment to save and close.

    A kernel, the compiler or DuckDB can put that off, swallow it, or turn it into another error. So a thread hears
    the signal too, and then ends the process. That is safe, since every write is a transaction or a staged file.
    """
    ear, bell = socket.socketpair()
    heard = threading.Event()

    def watch() -> None:
        while ear.recv(1)[0] != signal.SIGINT:
            pass
        heard.set()
        time.sleep(_GRACE)
        os._exit(_INTERRUPTED)

    def unraisable(details: Any) -> None:
        if details.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(details)

    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())
    sys.unraisablehook = unraisable
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if heard.is_set() or isinstance(error, KeyboardInterrupt):
            sys.exit(_INTERRUPTED)
        raise
