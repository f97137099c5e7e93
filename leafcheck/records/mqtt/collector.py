"""Write every device's entries into one log, confirm each, and send back what the devices lack."""

import json
import queue
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from leafcheck.errors import LeafcheckError
from leafcheck.records.log.notes import Note
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.mqtt import exchange, messages
from leafcheck.records.mqtt.broker import Broker
from leafcheck.records.mqtt.connection import Connection
from leafcheck.records.names import DEVICE_NAME
from leafcheck.text import printable

_KEPT_ASIDE, _KEPT_BYTES = 1000, 2000  # the latest malformed messages, and how much of each
_POLL_SECONDS = 0.25  # for corrections and notes that other programs make in the log
_FROM_DEVICES = ("entries", "notes", "packed", "hello", "status")


class SetAside(NamedTuple):
    topic: str
    reason: str


def collect(
    log: ScanLog, broker: Broker, stop: threading.Event, notify: Callable[[str], None]
) -> Iterator[exchange.Item | SetAside]:
    """All that is new or has changed, and each malformed message, until `stop` is set."""
    inbox: queue.Queue[MQTTMessage] = queue.Queue(exchange.BATCH)  # when full, the broker waits
    topics = [f"{broker.prefix}/+/{topic}" for topic in _FROM_DEVICES]
    status = f"{broker.prefix}/collector"
    with closing(Connection(broker, status, topics, inbox.put, notify)) as connection:
        collector = _Collector(log, connection, broker.prefix, notify)
        connection.start()
        while not stop.is_set():
            if connection.refusal:
                raise LeafcheckError("nothing can be collected until that is mended")
            if batch := exchange.next_batch(inbox, _POLL_SECONDS):
                yield from collector.write(batch)
            collector.send_updates()
            collector.notice_silence()


class _Collector:
    def __init__(
        self, log: ScanLog, connection: Connection, prefix: str, notify: Callable[[str], None]
    ) -> None:
        self._log, self._connection, self._prefix, self._notify = log, connection, prefix, notify
        self._senders: dict[str, exchange.Sender] = {}  # to each device that has said hello
        self._cursors: dict[str, str] = defaultdict(str)
        self._silent: dict[str, float] = {}  # devices that are online, and since when
        self._outdated: set[str] = set()  # those that the user has been told of

    def write(self, batch: list[MQTTMessage]) -> list[exchange.Item | SetAside]:
        """Receipts go out once it is on the disk. Even a greeting gets a list, which is empty."""
        outcomes: list[exchange.Item | SetAside] = []
        receipts: dict[str, list[messages.Receipt]] = defaultdict(list)
        with self._log.transaction() as database:
            for message in batch:
                *_, device, topic = message.topic.split("/")
                payload = bytes(message.payload)
                try:
                    if topic == "status":
                        self._hear_status(device, online=payload == b"online")
                    elif not DEVICE_NAME.fullmatch(device):
                        raise messages.MalformedError("its topic does not name a device")
                    elif topic == "hello":
                        self._welcome(database, device, messages.decode_hello(payload))
                        receipts.setdefault(device, [])
                    else:
                        delivery = messages.decode(payload, device)
                        outcomes += self._take(database, device, delivery)
                        receipts[device].append(delivery.receipt)
                except messages.MalformedError as error:
                    outcomes.append(_set_aside(database, message, str(error)))
        for device, own in receipts.items():
            self._connection.publish(f"{self._prefix}/{device}/confirmed", json.dumps(own))
        return outcomes

    def send_updates(self) -> None:
        """A device answers by sending its own copy, merged."""
        query = "SELECT uid FROM copies WHERE owed AND device = ? AND uid > ? ORDER BY uid LIMIT ?"
        for device, sender in self._senders.items():
            if not (room := sender.room()):
                continue
            owed = self._log.execute(query, device, self._cursors.pop(device, ""), room)
            for (uid,) in owed:
                notes = self._log.execute("SELECT * FROM notes WHERE uid = ?", uid)
                for row in notes:
                    sender.send(Note.from_row(row), None)
                for scan, picture in exchange.load_entries(self._log, "uid = ?", uid):
                    sender.send(scan, picture)
                self._cursors[device] = uid

    def notice_silence(self) -> None:
        for device, since in list(self._silent.items()):
            if time.monotonic() > since + exchange.PATIENCE:
                del self._silent[device]
                self._notify(
                    f"the device {device} is online, but no entry has come from it: either its "
                    "leafcheck needs an upgrade, or the broker's access list (acl_file) does not "
                    f"let both read and write {self._prefix}/{device}/#"
                )

    def _hear_status(self, device: str, *, online: bool) -> None:
        if not online:
            self._silent.pop(device, None)
        elif device not in self._senders and device not in self._outdated:
            self._silent[device] = time.monotonic()

    def _welcome(self, database: sqlite3.Connection, device: str, hello: messages.Hello) -> None:
        """It is owed every note, and the corrections that a restored log may have lost."""
        topic = f"{self._prefix}/{device}/updates"
        self._senders[device] = exchange.Sender(self._connection, topic, self._notify)
        self._outdated.discard(device)
        if not hello.has_more:
            self._silent.pop(device, None)
        database.execute("REPLACE INTO devices VALUES (?, 0)", [device])
        database.execute("INSERT OR IGNORE INTO copies SELECT uid, ?, 0, 1 FROM notes", [device])
        database.execute(
            "UPDATE copies SET owed = 1 WHERE device = ? AND serial >= ? AND NOT EXISTS "
            "(SELECT 1 FROM scans WHERE uid = copies.uid AND edits IS NULL AND revision = 1)",
            [device, hello.serial],
        )

    def _take(
        self, database: sqlite3.Connection, device: str, delivery: messages.Delivery
    ) -> list[exchange.Item]:
        item, changed = exchange.take_in(database, delivery, collected=True)
        self._silent.pop(device, None)
        behind = item.stamp != delivery.item.stamp
        database.execute(
            "REPLACE INTO copies VALUES (?, ?, ?, ?)", [item.uid, device, delivery.serial, behind]
        )
        if device in self._senders:
            self._senders[device].answered(item.uid)
        if delivery.outdated and device not in self._outdated:
            self._outdated.add(device)
            database.execute("REPLACE INTO devices VALUES (?, 1)", [device])
            self._notify(
                f"the device {device} needs an upgrade of leafcheck; its entries are collected, "
                "but corrections and notes that are made here wait until then"
            )
        return [item] if changed else []


def _set_aside(database: sqlite3.Connection, message: MQTTMessage, reason: str) -> SetAside:
    aside = SetAside(printable(message.topic)[:200], reason)
    number = database.execute(
        "INSERT INTO set_aside VALUES (NULL, ?, ?, ?, ?)",
        [time.time(), *aside, message.payload[:_KEPT_BYTES]],
    ).lastrowid
    database.execute("DELETE FROM set_aside WHERE id <= ? - ?", [number, _KEPT_ASIDE])
    return aside
