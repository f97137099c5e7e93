"""A real Mosquitto on loopback, and devices that report through it while all of them are killed."""

import getpass
import json
import random
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress

from leafcheck.records.log.notes import Note
from leafcheck.records.log.writing import ScanLog
from logs import result, rows, write_log
from support import PROGRAM, wait_for

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
PICTURE = b"\xff\xd8\xff" + bytes(8000)  # as large as a real one
ENTRIES = (
    "SELECT uid, revision, tag, verdict, correction, disputed, record, length(jpeg), device "
    "FROM scans LEFT JOIN pictures ON scan = id"
)


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Restartable:
    def __init__(self, *command):
        self.command, self.process = [str(part) for part in command], None

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, **quiet)
        return self

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.close()
        self.start()


class Mosquitto(Restartable):
    def __init__(self, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.url, config = f"mqtt://127.0.0.1:{self.port}", folder / "mosquitto.conf"
        config.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        super().__init__(MOSQUITTO, "-c", config)

    def start(self):
        super().start()
        wait_for(lambda: listens(self.port))
        return self


@contextmanager
def subscriber(broker, topic):
    """A client of the broker's, and the messages that it has had."""
    from paho.mqtt.client import CallbackAPIVersion, Client

    client, heard, ready = Client(CallbackAPIVersion.VERSION2), [], []
    client.on_message = lambda _client, _data, message: heard.append(message)
    client.on_subscribe = lambda *_: ready.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe(topic, qos=1)
    client.loop_start()
    try:
        wait_for(lambda: ready)
        yield client, heard
    finally:
        client.disconnect()
        client.loop_stop()


def caught_up(central, *logs):
    unconfirmed = "SELECT (SELECT count(*) FROM scans WHERE NOT confirmed) + count(*) FROM notes"
    unconfirmed += " WHERE NOT confirmed"
    owed = "SELECT count(*) FROM copies WHERE owed"
    return all(rows(log, unconfirmed) == [(0,)] for log in logs) and rows(central, owed) == [(0,)]


def through_kills(folder, devices, each, kills, patience=60):
    """The devices' entries and the collector's, after `kills` each of a device, the broker and
    the collector, with corrections, their undoing and notes at both ends in between.
    """
    rng, central, empty = random.Random(0), folder / "central.sqlite", folder / "empty"
    empty.mkdir()
    logs = {
        f"pi{number}": write_log(
            folder / f"pi{number}.sqlite",
            ((f"bench{at % 5}", result(at % 4 == 0, 1, source=f"{at}.jpg")) for at in range(each)),
            snapshot=lambda _: PICTURE,
            device=f"pi{number}",
        )
        for number in range(devices)
    }

    def collected():
        return sum(count for (count,) in rows(central, "SELECT count(*) FROM scans"))

    def correct_some():
        for path in (*logs.values(), central):
            with closing(ScanLog(path)) as log:
                for _ in range(15):
                    verdict = {"verdict": rng.choice(["healthy", "diseased", None])}
                    changes = rng.choice([verdict, verdict, {"tag": rng.choice("xy")}])
                    log.correct(rng.randint(1, min(each, 20)), changes)
                log.note(Note.of(f"spray {rng.random()}", "bench1", time.time()))

    with ExitStack() as stack:
        broker = stack.enter_context(closing(Mosquitto(folder)))
        collector = Restartable(*PROGRAM, "collect", broker.url, "--log", central, "--json")
        watch = (*PROGRAM, "watch", empty, "--mqtt", broker.url)
        boards = [Restartable(*watch, "--log", logs[name], "--device-name", name) for name in logs]
        for program in (*boards, collector):
            stack.enter_context(closing(program.start()))
        broker.start()
        moments = []
        for turn in range(3 * kills):
            due = devices * each * (turn + 1) / (3 * kills + 2)
            wait_for(lambda due=due: collected() >= due, patience)
            moments.append(collected())
            (rng.choice(boards), broker, collector)[turn % 3].restart()
            correct_some()
            time.sleep(rng.uniform(0, 0.05))
        wait_for(lambda: all(caught_up(central, *logs.values()) for _ in range(2)), patience)
    notes = {
        tuple(rows(log, "SELECT uid FROM notes ORDER BY 1")) for log in (central, *logs.values())
    }
    assert [len(own) for own in notes] == [3 * kills * (devices + 1)]
    sent = sorted(row for log in logs.values() for row in rows(log, ENTRIES))
    return sent, sorted(rows(central, ENTRIES)), moments


def payloads(heard, ending):
    return [json.loads(one.payload) for one in tuple(heard) if one.topic.endswith(ending)]
