"""`--on-diseased`: run the user's command for each diseased entry, away from the scanning."""

import json
import os
import queue
import re
import shlex
import signal
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from leafcheck.choices import Verdict
from leafcheck.errors import LeafcheckError
from leafcheck.records.log.writing import Entry
from leafcheck.text import count

PATIENCE_SECONDS = 30.0  # long enough to send a message over a slow link
MOST_WAITING = 10_000  # entries, at about a kilobyte each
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
    """Commands run one at a time, in order. The entry reaches them on standard input alone."""

    def __init__(
        self, command: str, notify: Callable[[str], None], patience: float = PATIENCE_SECONDS
    ) -> None:
        self._command, self._notify, self._patience = command, notify, patience
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._raised: deque[int] = deque(maxlen=1000)  # ids, since an entry can be replaced
        self._running: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._asked = self._succeeded = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def hear(self, entry: Entry) -> None:
        if entry.result.verdict != Verdict.DISEASED or entry.id in self._raised:
            return
        self._raised.append(entry.id)
        self._asked += 1
        if self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(json.dumps(entry.to_dict()) + "\n")
        else:
            self._notify(f"--on-diseased is too far behind, and was not run for entry {entry.id}")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_PARTING_SECONDS)
        with self._lock:
            self._closed = True
            self._kill()
        self._thread.join()
        if missed := self._asked - self._succeeded:
            self._notify(
                f"--on-diseased failed or did not finish for {missed:,} of "
                f"{count(self._asked, 'entry', 'entries')}"
            )

    def _work(self) -> None:
        while (line := self._waiting.get()) and not self._closed:
            try:
                failure = self._run(line)
            except OSError as error:
                failure = f"could not start: {error.strerror}"
            if failure is None:
                self._succeeded += 1
            elif not self._closed:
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
