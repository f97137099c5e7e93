"""`--on-diseased`: run the user's command for each diseased entry, away from the scanning."""

import os
import queue
import re
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress

from leafcheck.choices import Verdict
from leafcheck.errors import LeafcheckError, LogError
from leafcheck.records.log.writing import Entry, ScanLog
from leafcheck.text import count

PATIENCE_SECONDS = 30.0  # long enough to send a message over a slow link
_PARTING_SECONDS = 5.0


def check_command(command: str) -> None:
    """A mistyped name should fail now, and not at the first diseased leaf."""
    try:
        program = shlex.split(command)[0]
    except (ValueError, IndexError):
        raise LeafcheckError("--on-diseased needs a command, with its quotes closed") from None
    plain = re.fullmatch(r"[\w ./+-]+", program)  # the shell alone can make sense of the others
    finding = [
        "sh",
        "-c",
        'p=$(command -v -- "$0") && case $p in */*) test -x "$p";; esac',
        program,
    ]
    if plain and subprocess.run(finding, check=False).returncode:
        raise LeafcheckError(f"--on-diseased cannot run {program}: no such executable program")


class Alarm:
    """Commands run one at a time, in order. The entry reaches them on standard input alone.

    It waits in the log until its command has ended, so one that was cut off runs at the next start.
    """

    def __init__(
        self,
        command: str,
        log: ScanLog,
        notify: Callable[[str], None],
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._command, self._log, self._notify, self._patience = command, log, notify, patience
        self._waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._running: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._ran = self._failed = 0
        if left := self._left():
            notify(f"--on-diseased is still due for {count(len(left), 'entry', 'entries')}")
        for number in left:
            self._waiting.put(number)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def hear(self, entry: Entry) -> None:
        if entry.result.verdict == Verdict.DISEASED:
            self._waiting.put(entry.id)

    def finish(self, stop: threading.Event) -> None:
        """Wait for all of them, unless told to `stop`. No entry is heard afterwards."""
        self._waiting.put(None)
        while self._thread.is_alive() and not stop.is_set():
            self._thread.join(0.1)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_PARTING_SECONDS)
        with self._lock:
            self._closed = True
            self._kill()
        self._thread.join()
        if self._failed:
            ran = count(self._ran, "entry", "entries")
            self._notify(f"--on-diseased failed for {self._failed:,} of {ran}")
        if left := self._left():
            due = count(len(left), "entry", "entries")
            self._notify(f"--on-diseased is still due for {due}, and runs at the next start")

    def _left(self) -> list[int]:
        query = "SELECT scan FROM alarms WHERE entry IS NOT NULL ORDER BY scan"
        return [number for (number,) in self._log.execute(query)]

    def _work(self) -> None:
        while (number := self._waiting.get()) and not self._closed:
            try:
                self._sound(number)
            except LogError as error:
                self._notify(str(error))

    def _sound(self, number: int) -> None:
        query = "SELECT entry FROM alarms WHERE scan = ? AND entry IS NOT NULL"
        for (line,) in self._log.execute(query, number):
            try:
                failure = self._run(f"{line}\n")
            except OSError as error:
                failure = f"could not start: {error.strerror}"
            if failure and self._closed:
                return
            self._log.execute("UPDATE alarms SET entry = NULL WHERE scan = ?", number)
            self._ran, self._failed = self._ran + 1, self._failed + bool(failure)
            if failure:
                self._notify(f"--on-diseased {failure}")

    def _run(self, line: str) -> str | None:
        """What went wrong. Files stand in for pipes, which a command could leave full."""
        public = {name: value for name, value in os.environ.items() if "LEAFCHECK_MQTT" not in name}
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(line.encode())
            given.seek(0)
            with self._lock:
                if self._closed:
                    return "was not started"
                process = self._running = subprocess.Popen(
                    self._command,
                    shell=True,
                    stdin=given,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    env=public,
                    start_new_session=True,
                )
            try:
                code = process.wait(self._patience)
            except subprocess.TimeoutExpired:
                self._kill()
                process.wait()
                return f"was stopped after {self._patience:g} s"
            errors.seek(max(errors.seek(0, os.SEEK_END) - 200, 0))
            said = errors.read(200).decode(errors="replace").strip().rpartition("\n")[2]
            return f"exited with {code}{said and f': {said}'}" if code else None

    def _kill(self) -> None:
        if self._running and self._running.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._running.pid, signal.SIGKILL)
