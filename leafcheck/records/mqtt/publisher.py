"""A device's end: send entries and notes until a collector confirms them, and take its updates."""

import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
from paho.mqtt.client import MQTTMessage, MQTTMessageInfo

from leafcheck.errors import LogError
from leafcheck.records.log.notes import Note, find_note
from leafcheck.records.log.rows import find
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import Entry, ScanLog
from leafcheck.records.mqtt import exchange, messages
from leafcheck.records.mqtt.broker import Broker
from leafcheck.records.mqtt.connection import Connection
from leafcheck.text import count

# An entry that could not be sent by then is no longer the latest news. A silent link can add as
# much again before the broker gives up on it.
_NEWS_SECONDS = 30
_POLL_SECONDS = 0.5  # for corrections, and for what other programs add to the log
_PARTING_SECONDS = 2.0  # of silence, after which a program that is ending stops waiting
_LONGEST_PARTING = 10.0
_UNCONFIRMED = "NOT (confirmed OR collected)"


@dataclass
class _News:
    number: int
    when: float
    session: int = 0  # in which it was sent
    sent: MQTTMessageInfo | None = None


class Publisher:
    def __init__(
        self, log: ScanLog, broker: Broker, device: str, notify: Callable[[str], None]
    ) -> None:
        self._log, self._device, self._notify = log, device, notify
        self._topic, self._collector = f"{broker.prefix}/{device}", f"{broker.prefix}/collector"
        self._inbox: queue.Queue[MQTTMessage | _News | None] = queue.Queue()
        self._news: list[_News] = []
        self._cursor, self._session, self._serial = 0, 0, log.setting("serial") or 0
        self._greeted: float | None = None  # when, until the collector has answered
        self._collector_is_online = self._told_of_silence = False
        self._stop = threading.Event()
        topics = [f"{self._topic}/confirmed", f"{self._topic}/updates/+", self._collector]
        self._connection = Connection(
            broker, f"{self._topic}/status", topics, self._inbox.put, notify
        )
        self._sender = exchange.Sender(self._connection, self._topic, notify)
        self._connection.start()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def announce(self, entry: Entry) -> None:
        """A new entry goes ahead of any backlog, whether or not a collector listens."""
        self._inbox.put(_News(entry.id, time.monotonic()))

    def close(self) -> None:
        started = time.monotonic()
        while self._waiting(1) and time.monotonic() < min(
            max(started, self._sender.heard) + _PARTING_SECONDS, started + _LONGEST_PARTING
        ):
            time.sleep(0.05)
        self._stop.set()
        self._inbox.put(None)
        self._thread.join()
        self._connection.close()
        if left := self._waiting():
            self._notify(
                f"no collector has confirmed {count(left, 'entry', 'entries')} yet; "
                "the next run with --mqtt sends again"
            )

    def _waiting(self, most: int = -1) -> int:
        query = (
            f"SELECT count(*) FROM (SELECT 1 FROM scans WHERE {_UNCONFIRMED} "
            "UNION ALL SELECT 1 FROM notes WHERE NOT confirmed LIMIT ?)"
        )
        return int(self._log.execute(query, most)[0][0])

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._read_inbox()
                self._drop_old_news()
                if self._connection.ready and self._session == self._connection.session:
                    self._send_news()
                    self._send_backlog()
                self._notice_silence()
            except LogError as error:
                self._notify(str(error))
                self._stop.wait(exchange.PATIENCE)

    def _read_inbox(self) -> None:
        batch = exchange.next_batch(self._inbox, _POLL_SECONDS)
        self._news += [own for own in batch if isinstance(own, _News)]
        heard = [own for own in batch if isinstance(own, MQTTMessage)]
        collector = [own.payload for own in heard if own.topic == self._collector]
        if b"online" in collector or self._session != self._connection.session:
            self._greet()
        if collector:
            self._collector_is_online, self._greeted = collector[-1] == b"online", time.monotonic()
        if answers := [own for own in heard if own.topic != self._collector]:
            with self._log.transaction() as database:
                for message in answers:
                    self._take(database, message)
                self._serial, self._greeted = self._serial + 1, None
                self._log.set_setting("serial", self._serial)

    def _greet(self) -> None:
        """The collector, or this device, is back."""
        self._session = self._connection.session
        hello = msgspec.json.encode(
            messages.Hello(messages.FORMAT, self._serial, bool(self._waiting(1)))
        )
        self._connection.publish(f"{self._topic}/hello", hello)
        self._sender.start_afresh()

    def _take(self, database: sqlite3.Connection, message: MQTTMessage) -> None:
        if message.topic.endswith("/confirmed"):
            for receipt in messages.decode_receipts(bytes(message.payload)):
                item = find(database, "uid", receipt[0]) or find_note(database, receipt[0])
                if item and messages.receipt(item) == receipt:
                    _set_confirmed(database, item, True)
                self._sender.answered(receipt[0])
            return
        try:
            delivery = messages.decode(bytes(message.payload), None)
        except messages.MalformedError as error:
            self._notify(f"passed over an update from the collector: {error}")
            return
        if isinstance(delivery.item, Scan):
            delivery = delivery._replace(item=replace(delivery.item, device=self._device))
        item, _ = exchange.take_in(database, delivery, collected=False)
        _set_confirmed(database, item, False)  # sending it back is the answer
        self._sender.answered(item.uid)

    def _send_news(self) -> None:
        """Again, if the connection was lost before the broker had it."""
        for news in self._news:
            if news.sent and news.session == self._session:
                continue
            for scan, picture in self._entries("id = ?", news.number):
                news.session, news.sent = self._session, self._announced(scan, picture)
                if not news.sent:
                    return

    def _drop_old_news(self) -> None:
        self._news = [
            news
            for news in self._news
            if time.monotonic() < news.when + _NEWS_SECONDS
            and not (news.sent and news.sent.is_published())
        ]

    def _announced(self, scan: Scan, picture: bytes | None) -> MQTTMessageInfo | None:
        if not self._sender.send(scan, picture, self._serial):
            return None
        if picture and len(picture) <= self._connection.largest:
            self._connection.publish(f"{self._topic}/picture", picture, retain=True)
        latest = messages.latest(scan, self._connection.largest)
        return self._connection.publish(f"{self._topic}/latest", latest, retain=True)

    def _send_backlog(self) -> None:
        """Round and round the unconfirmed, so that one that is refused holds up no other."""
        if not (room := self._sender.room()):
            return
        for row in self._log.execute("SELECT * FROM notes WHERE NOT confirmed LIMIT ?", room):
            self._sender.send(Note.from_row(row), None, self._serial)
        chosen = f"{_UNCONFIRMED} AND id > ? ORDER BY id LIMIT ?"
        batch = self._entries(chosen, self._cursor, room) or self._entries(chosen, 0, room)
        for scan, picture in batch:
            if not self._sender.send(scan, picture, self._serial):
                return
            self._cursor = scan.id or 0

    def _notice_silence(self) -> None:
        unanswered = self._greeted and time.monotonic() > self._greeted + exchange.PATIENCE
        is_silent = bool(unanswered) or self._sender.is_ignored
        is_silent &= self._collector_is_online and self._connection.ready
        told, self._told_of_silence = self._told_of_silence, is_silent
        if is_silent and not told:
            self._notify(
                "the collector is online but does not answer, so entries wait in the log: upgrade "
                "its leafcheck, and check that the broker's access list (acl_file) lets both "
                f"read and write {self._topic}/#"
            )

    def _entries(self, chosen: str, *values: object) -> list[tuple[Scan, bytes | None]]:
        found = exchange.load_entries(self._log, chosen, *values)
        return [(replace(scan, device=self._device), picture) for scan, picture in found]


def _set_confirmed(database: sqlite3.Connection, item: exchange.Item, confirmed: bool) -> None:
    table = "notes" if isinstance(item, Note) else "scans"
    database.execute(f"UPDATE {table} SET confirmed = ? WHERE uid = ?", [confirmed, item.uid])
