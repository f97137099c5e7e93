"""What both ends do: send an entry or a note until it is answered, and take one in."""

import queue
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from leafcheck.records.log.notes import Note, absorb_note
from leafcheck.records.log.rows import absorb, set_picture
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.mqtt import messages
from leafcheck.records.mqtt.connection import Connection

Item = Scan | Note
Message = TypeVar("Message")

BATCH = 200  # messages in one transaction, and so for one sync of the disk
# Items that await their answer at once. Mosquitto queues 1,000 messages for a subscriber, so 30
# devices can catch up together before it drops any, which are then sent again.
_WINDOW = 32
PATIENCE, _MOST_PATIENCE = 10.0, 600.0  # seconds before sending again: at first, and at the most
_LARGE = 32_000  # bytes; some brokers drop a larger message in silence


class Sender:
    """Sends to the topics under `root`: an entry to `entries`, and a note to `notes`."""

    def __init__(self, connection: Connection, root: str, notify: Callable[[str], None]) -> None:
        self._connection, self._root, self._notify = connection, root, notify
        self._sent: dict[str, tuple[int, float]] = {}  # by uid: its stamp, and when
        self._tries: Counter[str] = Counter()  # of large ones; every third goes compressed
        self._patience, self.heard = PATIENCE, 0.0

    def start_afresh(self) -> None:
        self._sent.clear()
        self._patience = PATIENCE

    @property
    def is_ignored(self) -> bool:
        """Whether a whole wait has passed with no answer to anything."""
        return self._patience > PATIENCE

    def answered(self, uid: str) -> None:
        self._sent.pop(uid, None)
        del self._tries[uid]
        self._patience, self.heard = PATIENCE, time.monotonic()

    def room(self) -> int:
        """How many more may be sent now. The wait grows while nothing is answered."""
        overdue = time.monotonic() - self._patience
        if any(when < overdue for _, when in self._sent.values()):
            self._sent = {uid: own for uid, own in self._sent.items() if own[1] >= overdue}
            if self.heard < overdue:
                self._patience = min(2 * self._patience, _MOST_PATIENCE)
        return max(_WINDOW - len(self._sent), 0)

    def send(self, item: Item, picture: bytes | None, serial: int = 0) -> bool:
        """False while the broker takes nothing more. One that it refuses holds up no other."""
        if self._sent.get(item.uid, (None,))[0] == item.stamp:
            return True
        text, largest = messages.encode(item, picture, serial), self._connection.largest
        payload: str | bytes = text
        topic = "notes" if isinstance(item, Note) else "entries"
        if len(text) > largest or self._tries[item.uid] % 3 == 2:
            topic, payload = "packed", messages.packed(text)
        if len(payload) > largest:
            self._notify(
                f"an entry of {len(payload) / 1000:,.0f} kB waits in the log, since the broker "
                "seems to take none so large; raise its max_packet_size"
            )
        elif not self._connection.publish(f"{self._root}/{topic}", payload):
            return False
        if len(text) > _LARGE:
            self._tries[item.uid] += 1
        self._sent[item.uid] = item.stamp, time.monotonic()
        return True


def load_entries(log: ScanLog, chosen: str, *values: object) -> list[tuple[Scan, bytes | None]]:
    query = f"SELECT *, (SELECT jpeg FROM pictures WHERE scan = id) FROM scans WHERE {chosen}"
    return [(Scan.from_row(row), row[-1]) for row in log.execute(query, *values)]


def take_in(
    database: sqlite3.Connection, delivery: messages.Delivery, *, collected: bool
) -> tuple[Item, bool]:
    """The item as the log now has it, and whether that changed."""
    if isinstance(delivery.item, Note):
        return absorb_note(database, delivery.item)
    scan, changed, judged_anew = absorb(database, delivery.item, collected=collected)
    if judged_anew:
        set_picture(database, scan.id, delivery.picture)
    return scan, changed


def next_batch(inbox: "queue.Queue[Message]", seconds: float) -> list[Message]:
    batch = []
    with suppress(queue.Empty):
        batch.append(inbox.get(timeout=seconds))
        while len(batch) < BATCH:
            batch.append(inbox.get_nowait())
    return batch
