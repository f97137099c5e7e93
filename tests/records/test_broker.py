"""A real Mosquitto that is set up as the docs say, or with limits of its own."""

import json
import os
import pty
import queue
import re
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from fleet import (
    MOSQUITTO,
    Mosquitto,
    Restartable,
    caught_up,
    free_port,
    listens,
    payloads,
    subscriber,
)
from leafcheck.errors import LeafcheckError
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.mqtt import connection, exchange, publisher
from leafcheck.records.mqtt.broker import Broker
from leafcheck.records.mqtt.collector import collect
from logs import jpeg, result, rows, write_log
from served import serve
from support import diseased_leaf, run, start, wait_for

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
DOCS = (Path(__file__).parents[2] / "docs/devices.md").read_text()


@contextmanager
def collecting(url, path):
    """What the collector has said."""
    said, stop = [], threading.Event()

    def work():
        with closing(ScanLog(path)) as log, suppress(LeafcheckError):
            list(collect(log, Broker.from_url(url), stop, said.append))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield said
    finally:
        stop.set()
        thread.join()


@contextmanager
def publishing(url, path):
    said = []
    with (
        closing(ScanLog(path)) as log,
        closing(publisher.Publisher(log, Broker.from_url(url), "pi", said.append)) as own,
    ):
        yield said, lambda judged: own.announce(log.add(judged, None))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "_ECHO_SECONDS", 1)
    monkeypatch.setattr(exchange, "PATIENCE", 1)
    monkeypatch.setattr(publisher, "_PARTING_SECONDS", 0)


@contextmanager
def by_the_recipe(folder):
    """Only its folder, host and port are the test's own. It runs as root where the test does."""
    port = free_port()
    recipe = next(own for own in re.findall(r"(?s)```sh\n(.*?)```", DOCS) if "listener" in own)
    for theirs, ours in {"/etc/mosquitto": folder, "office.local": "localhost"}.items():
        recipe = recipe.replace(theirs, str(ours))
    recipe = recipe.replace("listener 8883", f"listener {port} 127.0.0.1")
    for name in ("certs", "conf.d"):  # as Debian's package leaves them
        (folder / name).mkdir()
    (folder / "mosquitto.conf").write_text(f"include_dir {folder}/conf.d\n")
    stand_ins = 'sudo() { "$@"; }; apt() { :; }; systemctl() { :; }\n'
    stand_ins += "" if os.geteuid() == 0 else "chown() { :; }\n"
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "cwd": folder}
    with subprocess.Popen(["bash", "-ec", stand_ins + recipe], **terminal) as shell:
        os.close(theirs)
        with suppress(OSError):  # which ends a terminal
            while shown := os.read(ours, 4096):
                if shown.rstrip().endswith(b"assword:"):
                    os.write(ours, b"hunter2/#\n")
    os.close(ours)
    assert shell.returncode == 0
    with closing(Restartable(MOSQUITTO, "-c", folder / "mosquitto.conf").start()):
        wait_for(lambda: listens(port))
        yield port


def test_the_docs_recipe_gives_a_broker_with_tls_and_passwords(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # Mosquitto gives up root before it reads its files
        with by_the_recipe(Path(folder)) as port:
            right = {
                "LEAFCHECK_MQTT": f"mqtts://north@localhost:{port}",
                "LEAFCHECK_MQTT_PASSWORD": "hunter2/#",
                "LEAFCHECK_MQTT_CA": f"{folder}/certs/broker.pem",
            }
            wrongs = {
                "refused the login": {"LEAFCHECK_MQTT_PASSWORD": ""},
                "set LEAFCHECK_MQTT_CA": {"LEAFCHECK_MQTT_CA": ""},
                "name that the certificate": {"LEAFCHECK_MQTT": f"mqtts://north@127.0.0.1:{port}"},
            }
            for cause, wrong in wrongs.items():
                refused = run("collect", env=right | wrong)
                assert (refused.returncode, cause in refused.stderr) == (2, True)
            central = tmp_path / "central"
            office = ("collect", f"mqtts://office@localhost:{port}", "--log", central)
            with start(*office, env=right) as collector, serve(env=right) as server:
                server.correct(server.upload(jpeg(diseased_leaf())), verdict="healthy")
                wait_for(lambda: rows(central, "SELECT verdict FROM scans") == [("healthy",)])
                collector.terminate()
                assert "hunter2" not in server.stop() + collector.stderr.read()


def test_an_authority_without_key_usage_is_trusted_as_strictly_as_python_3_13_checks(
    tmp_path, monkeypatch
):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    def strict(make=ssl.create_default_context, **options):
        context = make(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    new = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl(f"{new} -x509 -extensions v3_ca -subj /CN=farm -keyout ca.key -out ca.crt")
    openssl(f"{new} -subj /CN=localhost -keyout key -out request")
    openssl("x509 -req -in request -CA ca.crt -CAkey ca.key -CAcreateserial -out crt")
    monkeypatch.setattr(ssl, "create_default_context", strict)
    monkeypatch.setenv("LEAFCHECK_MQTT_CA", str(tmp_path / "ca.crt"))
    secured = f"allow_anonymous true\ncertfile {tmp_path}/crt\nkeyfile {tmp_path}/key"
    with (
        closing(Mosquitto(tmp_path, secured).start()) as broker,
        collecting(f"mqtts://localhost:{broker.port}", tmp_path / "log") as said,
    ):
        assert wait_for(lambda: said)[0].startswith("connected")


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_an_entry_that_is_too_large_for_the_broker_arrives_with_the_rest(
    tmp_path, limit, impatient
):
    entries = [(None, result(0, 400 if at == 5 else 1)) for at in range(61)]
    log, central = write_log(tmp_path / "log", entries), tmp_path / "central"
    with (
        closing(Mosquitto(tmp_path, f"allow_anonymous true\n{limit} 128000").start()) as broker,
        collecting(broker.url, central),
        publishing(broker.url, log) as (said, _),
    ):
        wait_for(lambda: caught_up(central, log))
    assert rows(central, "SELECT count(*), sum(leaves) FROM scans") == [(61, 460)]
    assert any("max_packet_size" in own for own in said) == (limit == "max_packet_size")


@pytest.mark.parametrize("readable", [(), ("collector", "+/status", "+/hello", "+/confirmed")])
def test_an_access_list_that_drops_messages_is_named_at_both_ends(tmp_path, readable, impatient):
    rules = ["topic write leafcheck/#", *(f"topic read leafcheck/{own}" for own in readable)]
    (tmp_path / "acl").write_text("\n".join(rules))
    with (
        closing(
            Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {tmp_path}/acl").start()
        ) as broker,
        collecting(broker.url, tmp_path / "central") as by_collector,
        publishing(broker.url, write_log(tmp_path / "log", [("a", result(1))])) as (by_device, _),
    ):
        for said in (by_device, by_collector):
            wait_for(lambda said=said: any("acl_file" in own for own in said))


class Radio:
    """A link to a broker that can fall silent, and then break."""

    def __init__(self, broker):
        self.broker, self.listener = broker, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self.listener.getsockname()[1]}"
        self.silent, self.ends, self.swallowed = False, [], queue.Queue()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = (
                    self.listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self.broker.port)),
                )
                self.ends += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                (self.swallowed.put if self.silent else target.sendall)(data)

    def recover(self):
        ends, self.ends, self.silent = self.ends, [], False
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def close(self):
        self.listener.close()
        self.recover()


def test_latest_is_never_old_news_and_suits_home_assistant(tmp_path, monkeypatch, impatient):
    with (
        closing(Mosquitto(tmp_path).start()) as broker,
        closing(Radio(broker)) as radio,
        subscriber(broker, "#") as (_, heard),
        publishing(radio.url, tmp_path / "log") as (said, announce),
    ):
        wait_for(lambda: said)
        radio.silent = True
        announce(result(1, source="old"))
        wait_for(lambda: b"/latest" in radio.swallowed.get())
        with monkeypatch.context() as later:
            later.setattr(publisher, "_NEWS_SECONDS", 0)
            time.sleep(2 * publisher._POLL_SECONDS)
        announce(result(1, 47, source="new"))
        wait_for(lambda: b"/latest" in radio.swallowed.get())
        radio.recover()
        wait_for(lambda: len({own["source"] for own in payloads(heard, "entries")}) == 2)
        (latest,) = wait_for(lambda: payloads(heard, "latest"))
    assert (latest["source"], len(latest["leaves"])) == ("new", 48)
    assert len(json.dumps(latest)) < 16_384
    assert re.search(r"(?m)^automation \w+:$", DOCS)
