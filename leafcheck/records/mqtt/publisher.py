"""Send a device's entries to the broker, again and again until a collector confirms them."""

import json
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from paho.mqtt.client import MQTTMessage

from leafcheck.errors import LogError
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import Entry, ScanLog
from leafcheck.records.mqtt import messages
from leafcheck.records.mqtt.broker import Broker, Connection
from leafcheck.text import count

# Old entries that await their receipt at once. Mosquitto queues 1,000 messages for a subscriber,
# so 30 devices can catch up together before it drops any, which are then sent again.
_WINDOW = 32
_PATIENCE = (10.0, 600.0)  # seconds before sending again: at first, and while no collector answers
_NEWS_SECONDS = 60  # an entry that could not be sent by then is no longer the latest news
_POLL_SECONDS = 0.5  # for corrections, and for what other programs add to the log
_PARTING_SECONDS = 2.0  # of silence, after which a program that is ending stops waiting
_LONGEST_PARTING = 10.0
_UNCONFIRMED = "NOT (confirmed OR collected)"


class Publisher:
    def __init__(
        self, log: ScanLog, broker: Broker, device: str, notify: Callable[[str], None]
    ) -> None:
        self._log, self._device, self._notify = log, device, notify
        self._topic, self._collector = f"{broker.prefix}/{device}", f"{broker.prefix}/collector"
        self._inbox: queue.SimpleQueue[MQTTMessage | None] = queue.SimpleQueue()
        self._news: deque[tuple[float, int]] = deque()  # when, and the entry's id
        self._sent: dict[messages.Receipt, float] = {}
        self._patience, self._cursor, self._heard = _PATIENCE[0], 0, 0.0
        self._stop = threading.Event()
        self._connection = Connection(
            broker,
            f"{self._topic}/status",
            [f"{self._topic}/confirmed", self._collector],
            self._inbox.put,
            notify,
        )
        self._connection.start()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def announce(self, entry: Entry) -> None:
        """A new entry goes ahead of any backlog, whether or not a collector listens."""
        self._news.append((time.monotonic(), entry.id))
        self._inbox.put(None)

    def close(self) -> None:
        started = time.monotonic()
        waiting = f"SELECT 1 FROM scans WHERE {_UNCONFIRMED} LIMIT 1"
        while self._log.execute(waiting) and time.monotonic() < min(
            max(started, self._heard) + _PARTING_SECONDS, started + _LONGEST_PARTING
        ):
            time.sleep(0.05)
        self._stop.set()
        self._inbox.put(None)
        self._thread.join()
        self._connection.close()
        if left := self._log.execute(f"SELECT count(*) FROM scans WHERE {_UNCONFIRMED}")[0][0]:
            self._notify(
                f"no collector has confirmed {count(left, 'entry', 'entries')} yet; "
                "the next run with --mqtt sends again"
            )

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._read_inbox()
                self._send_news()
                self._send_backlog()
            except LogError as error:
                self._notify(str(error))
                self._stop.wait(_PATIENCE[0])

    def _read_inbox(self) -> None:
        receipts: list[messages.Receipt] = []
        with suppress(queue.Empty):
            message = self._inbox.get(timeout=_POLL_SECONDS)
            while True:
                if message and message.topic != self._collector:
                    receipts += messages.decode_receipts(bytes(message.payload))
                elif message and message.payload == b"online":  # it, or this device, is back
                    self._sent.clear()
                    self._patience = _PATIENCE[0]
                message = self._inbox.get_nowait()
        if receipts:
            with self._log.transaction() as database:
                database.executemany(
                    "UPDATE scans SET confirmed = 1 WHERE uid = ? AND revision = ? AND "
                    "corrected_at = ?",
                    receipts,
                )
            for receipt in receipts:
                self._sent.pop(receipt, None)
            self._patience, self._heard = _PATIENCE[0], time.monotonic()

    def _send_news(self) -> None:
        while self._news:
            when, number = self._news[0]
            if time.monotonic() < when + _NEWS_SECONDS and not self._announced(number):
                return
            self._news.popleft()

    def _announced(self, number: int) -> bool:
        if not self._connection.ready:
            return False
        for scan, picture in self._load("id = ?", number):
            if messages.receipt(scan) not in self._sent and not self._send(scan, picture):
                return False
            if picture:
                self._connection.publish(f"{self._topic}/picture", picture, retain=True)
            latest = json.dumps(scan.to_dict())
            return self._connection.publish(f"{self._topic}/latest", latest, retain=True)
        return True

    def _send_backlog(self) -> None:
        """Round and round the unconfirmed, so that one that is refused holds up no other."""
        if not self._connection.ready:
            self._sent.clear()
            return
        overdue = time.monotonic() - self._patience
        if any(when < overdue for when in self._sent.values()):
            self._sent = {receipt: when for receipt, when in self._sent.items() if when >= overdue}
            if self._heard < overdue:
                self._patience = min(2 * self._patience, _PATIENCE[1])
        if (room := _WINDOW - len(self._sent)) <= 0:
            return
        chosen = f"{_UNCONFIRMED} AND id > ? ORDER BY id LIMIT ?"
        batch = self._load(chosen, self._cursor, room) or self._load(chosen, 0, room)
        for scan, picture in batch:
            if messages.receipt(scan) not in self._sent and not self._send(scan, picture):
                return
            self._cursor = scan.id or 0

    def _load(self, chosen: str, *values: object) -> list[tuple[Scan, bytes | None]]:
        query = f"SELECT *, (SELECT jpeg FROM pictures WHERE scan = id) FROM scans WHERE {chosen}"
        rows = self._log.execute(query, *values)
        return [(replace(Scan.from_row(row), device=self._device), row[-1]) for row in rows]

    def _send(self, scan: Scan, picture: bytes | None) -> bool:
        sent = self._connection.publish(f"{self._topic}/entries", messages.encode(scan, picture))
        if sent:
            self._sent[messages.receipt(scan)] = time.monotonic()
        return sent
