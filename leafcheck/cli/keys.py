"""Signals and single keys, for commands that run until they are stopped."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from leafcheck.watching.session import Session

_ESCAPE, _ERASE = "\x1b", "\x7f\b"


@contextmanager
def stop_on_signals(stop: threading.Event) -> Iterator[None]:
    def handle(*_: object) -> None:
        threading.Thread(target=stop.set).start()  # the interrupted code may hold the event's lock

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def keyboard() -> Iterator[Callable[[float], str]]:
    """A function that waits up to some seconds and returns what was typed, unechoed."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield lambda seconds: str(threading.Event().wait(seconds) or "")
        return
    import termios
    import tty

    def typed(seconds: float) -> str:
        ready, _, _ = select.select([sys.stdin], [], [], seconds)
        return os.read(sys.stdin.fileno(), 1024).decode(errors="ignore") if ready else ""

    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield typed
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def press(keys: str, session: Session, draft: str | None) -> str | None:
    """Act on `keys`. Returns the tag being typed, or None when none is."""
    if keys.startswith(_ESCAPE) and len(keys) > 1:  # an arrow or function key
        return draft
    for key in keys:
        if draft is None:
            if key in "qQ":
                session.stop.set()
            draft = "" if key in "tT" else None
        elif key in "\r\n":
            session.tag, draft = draft.strip() or None, None
        elif key == _ESCAPE:
            draft = None
        elif key in _ERASE:
            draft = draft[:-1]
        elif key.isprintable():
            draft += key
    return draft
