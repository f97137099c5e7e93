"""Write every device's entries into one log, and confirm each once it is on the disk."""

import json
import queue
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from leafcheck.errors import LeafcheckError
from leafcheck.records.log.scans import Scan, find, store
from leafcheck.records.log.writing import ScanLog, set_picture
from leafcheck.records.mqtt import messages
from leafcheck.records.mqtt.broker import Broker, Connection
from leafcheck.records.names import DEVICE_NAME
from leafcheck.text import printable

_BATCH = 200  # messages in one transaction, and so for one sync of the disk
_KEPT_ASIDE, _KEPT_BYTES = 1000, 2000  # the latest malformed messages, and how much of each


class SetAside(NamedTuple):
    topic: str
    reason: str


def collect(
    log: ScanLog, broker: Broker, stop: threading.Event, notify: Callable[[str], None]
) -> Iterator[Scan | SetAside]:
    """Each entry that is new or has changed, and each malformed message, until `stop` is set."""
    inbox: queue.Queue[MQTTMessage] = queue.Queue(_BATCH)  # when it is full, the broker waits
    topics = f"{broker.prefix}/collector", [f"{broker.prefix}/+/entries"]
    with closing(Connection(broker, *topics, inbox.put, notify)) as connection:
        connection.start()
        while not stop.is_set():
            if connection.refusal:
                raise LeafcheckError("nothing can be collected until that is mended")
            if batch := _next_batch(inbox):
                with log.transaction() as database:
                    outcomes, receipts = _write(database, batch)
                for topic, own in receipts.items():
                    connection.publish(topic, json.dumps(own))
                yield from outcomes


def _next_batch(inbox: "queue.Queue[MQTTMessage]") -> list[MQTTMessage]:
    batch = []
    with suppress(queue.Empty):
        batch.append(inbox.get(timeout=0.25))
        while len(batch) < _BATCH:
            batch.append(inbox.get_nowait())
    return batch


def _write(
    database: sqlite3.Connection, batch: list[MQTTMessage]
) -> tuple[list[Scan | SetAside], dict[str, list[messages.Receipt]]]:
    outcomes: list[Scan | SetAside] = []
    receipts = defaultdict(list)
    for message in batch:
        sender = message.topic.rpartition("/")[0]
        device = sender.rpartition("/")[2]
        try:
            if not DEVICE_NAME.fullmatch(device):
                raise messages.MalformedError("its topic does not name a device")
            scan, picture = messages.decode(bytes(message.payload), device)
        except messages.MalformedError as error:
            outcomes.append(_set_aside(database, message, str(error)))
            continue
        receipts[f"{sender}/confirmed"].append(messages.receipt(scan))
        known = find(database, "uid", scan.uid)
        if (merged := known.merged(scan) if known else scan) != known:
            stored = store(database, merged, collected=1)
            if not known or scan.revision > known.revision:
                set_picture(database, stored.id, picture)
            outcomes.append(stored)
    return outcomes, receipts


def _set_aside(database: sqlite3.Connection, message: MQTTMessage, reason: str) -> SetAside:
    aside = SetAside(printable(message.topic)[:200], reason)
    number = database.execute(
        "INSERT INTO set_aside VALUES (NULL, ?, ?, ?, ?)",
        [time.time(), *aside, message.payload[:_KEPT_BYTES]],
    ).lastrowid
    database.execute("DELETE FROM set_aside WHERE id <= ? - ?", [number, _KEPT_ASIDE])
    return aside
