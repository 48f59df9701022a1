"""What the command does to its own process, and a library may not: it guards standard output and the exit."""

import io
import os
import signal
import socket
import sys
import time
from threading import Event, Thread

import click

INTERRUPTED = 130
SECONDS_TO_WIND_UP = 1.2
SHOW_CURSOR = "\x1b[?25h"  # which a progress bar hides

has_answered = Event()  # the command has said all that it will


def reserve_standard_output() -> None:
    """Only `sys.stdout` reaches it from now on. What compiled code or a child process prints goes to standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stderr, io.TextIOWrapper):
        sys.stdout.flush()
        shared = sys.stdout.fileno()
        # With "replace", a narrow encoding loses no result.
        sys.stdout = os.fdopen(os.dup(shared), "w", encoding=sys.stdout.encoding, errors="replace")
        sys.stderr.reconfigure(errors="replace")
        os.dup2(sys.stderr.fileno(), shared)


def end_soon_after_ctrl_c() -> None:
    """A fit in compiled code hears no Ctrl-C, and a store may be slow. Ending abruptly loses no finished job."""
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())

    def watch() -> None:
        while signal.SIGINT not in listener.recv(1):
            pass
        time.sleep(SECONDS_TO_WIND_UP)
        try:
            if not has_answered.is_set():
                click.echo(f"{SHOW_CURSOR}\nInterrupted.", err=True)
        finally:
            os._exit(INTERRUPTED)

    Thread(target=watch, daemon=True).start()
