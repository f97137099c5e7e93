"""Several devices, through a real broker."""

import base64
import json
import subprocess
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet import MOSQUITTO, PICTURE, Mosquitto, payloads, subscriber, through_kills
from leafcheck.display.report import page as report_page
from leafcheck.display.report import table as report_csv
from leafcheck.display.watch_view import collected_line
from leafcheck.errors import LeafcheckError
from leafcheck.frames.frame import Position
from leafcheck.records.log.history import History
from leafcheck.records.log.scans import Scan, store
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.mqtt import messages
from leafcheck.records.mqtt.broker import Broker
from leafcheck.records.statistics.summary import summarise
from logs import jpeg, result, rows
from served import serve
from support import diseased_leaf, healthy_leaf, run, save, start, wait_for

needs_broker = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
RECORD = result(1, 1, position=Position(52, 4), source="caf\udce9.jpg").to_dict()
SCAN = Scan("0" * 32, 1.8e9, 1.8e9, 739_996, False, "a", "pi", RECORD)


@pytest.fixture
def broker(tmp_path):
    with closing(Mosquitto(tmp_path).start()) as started:
        yield started


@needs_broker
def test_every_entry_and_correction_arrives_once_through_kills(tmp_path):
    sent, collected, _ = through_kills(tmp_path, devices=3, each=400, kills=1)
    assert len(sent) == 1200
    assert any(correction for _, _, _, _, correction, *_ in sent)
    assert collected == sent


@needs_broker
def test_without_a_collector_each_entry_is_still_published_and_waits(tmp_path, broker, home):
    picture = jpeg(diseased_leaf())
    (folder := tmp_path / "drop").mkdir()
    for number in range(40):
        (folder / f"{number}.jpg").write_bytes(picture)
    options = ("--mqtt", f"{broker.url}/farm/a", "--device-name", "north", "--json")
    with subscriber(broker, "farm/a/#") as (_, heard), start("watch", folder, *options) as watch:
        printed = [json.loads(watch.stdout.readline()) for _ in range(40)]
        wait_for(lambda: len(payloads(heard, "north/latest")) == 40)
        watch.kill()
        wait_for(lambda: heard[-1].payload == b"offline")
    assert payloads(heard, "north/latest") == printed
    entries = {one["id"]: one for one in payloads(heard, "north/entries")}
    assert all(entries[one["id"]].items() > one.items() for one in printed)
    pictures = [one.payload for one in heard if one.topic == "farm/a/north/picture"]
    assert base64.b64decode(entries[1]["picture"]) == pictures[0]
    assert rows(home / "scans.sqlite", "SELECT sum(confirmed) FROM scans") == [(0,)]


@needs_broker
def test_malformed_messages_are_set_aside_and_a_repeat_undoes_no_correction(broker, home):
    good, log = messages.encode(SCAN, PICTURE), home / "scans.sqlite"
    bad = [b"", b"\xff\xfe", b"[]", b"[" * 100_000, good[:-9], bytes(messages.LARGEST + 1)]
    with (
        start("collect", broker.url) as collector,
        subscriber(broker, "leafcheck/#") as (client, heard),
    ):
        wait_for(lambda: heard)
        client.publish("leafcheck/collector", "offline")  # the late will of an earlier run
        wait_for(lambda: [one.payload for one in heard] == [b"online", b"offline", b"online"])
        for payload in (*bad, good):
            client.publish("leafcheck/pi/entries", payload, qos=1)
        client.publish("leafcheck/<b>/entries", good, qos=1)
        wait_for(lambda: payloads(heard, "pi/confirmed"))
        with closing(ScanLog(log)) as central:
            central.correct(1, {"verdict": "healthy"})
        client.publish("leafcheck/pi/entries", good, qos=1)
        wait_for(lambda: len(payloads(heard, "pi/confirmed")) == 2)
        collector.terminate()
        assert "set aside 7 malformed messages" in collector.stderr.read()
    assert rows(log, "SELECT verdict, device FROM scans") == [("healthy", "pi")]
    shown = run("report").stdout
    assert "7 malformed messages" in shown
    assert any(line.startswith("pi ") for line in shown.splitlines())


@needs_broker
def test_tls_and_a_password_from_the_environment(tmp_path):
    key, certificate, passwords = (tmp_path / name for name in ("key", "certificate", "passwords"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "scout", "hunter2/#"], check=True)
    secured = f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}"
    with closing(Mosquitto(tmp_path, secured).start()) as broker:
        right = {
            "LEAFCHECK_MQTT": f"mqtts://scout@127.0.0.1:{broker.port}",
            "LEAFCHECK_MQTT_PASSWORD": "hunter2/#",
            "LEAFCHECK_MQTT_CA": str(certificate),
        }
        for name, cause in (("PASSWORD", "refused the login"), ("CA", "not trusted")):
            refused = run("collect", env=right | {f"LEAFCHECK_MQTT_{name}": ""})
            assert (refused.returncode, cause in refused.stderr) == (2, True)
        central = tmp_path / "central"
        with start("collect", "--log", central, env=right) as collector, serve(env=right) as server:
            server.correct(server.upload(jpeg(diseased_leaf())), verdict="healthy")
            wait_for(lambda: rows(central, "SELECT verdict FROM scans") == [("healthy",)])
            collector.terminate()
            assert "hunter2" not in server.stop() + collector.stderr.read()


@needs_broker
def test_a_device_scans_while_its_broker_is_away(tmp_path):
    save(tmp_path / "drop/leaf.jpg", healthy_leaf())
    url = Mosquitto(tmp_path).url.replace("//", "//scout:hunter2@")
    with start("watch", tmp_path / "drop", "--mqtt", url) as watch:
        assert "healthy" in watch.stdout.readline()
        watch.terminate()
        said = watch.stderr.read()
    assert ("cannot reach" in said, "confirmed 1 entry yet" in said) == (True, True)
    assert (watch.returncode, "hunter2" in said) == (0, False)


@pytest.mark.parametrize(
    "url",
    ["hunter2", "http://a:hunter2@b", "mqtt://a:hunter2/x@b", "mqtt://a:hunter2@", "mqtt://b/a/#"],
)
def test_a_bad_address_is_refused_without_being_repeated(url):
    with pytest.raises(LeafcheckError, match="mqtt://") as refusal:
        Broker.from_url(url)
    assert "hunter2" not in str(refusal.value)


def test_a_message_carries_the_entry_whole():
    scan = replace(SCAN, revision=3, correction={"verdict": "healthy", "tag": ""}, corrected_at=9)
    assert messages.decode(messages.encode(scan, PICTURE).encode(), "pi") == (scan, PICTURE)


def _paths(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from _paths(value[key], (*path, key))


MESSAGE = messages.encode(replace(SCAN, correction={"verdict": "diseased", "tag": "b"}), PICTURE)
ODD = [..., None, True, -1, 0, 2**70, 10**400, 1e300, float("nan"), "", "\ud800<", [], {}, [[1]]]


@settings(max_examples=300)
@given(st.sampled_from(list(_paths(json.loads(MESSAGE)["logged"]))), st.sampled_from(ODD))
def test_a_changed_message_is_refused_or_every_report_can_show_it(path, value):
    message = json.loads(MESSAGE)
    holder = message["logged"]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    if value is ...:
        del holder[path[-1]]
    try:
        scan, _ = messages.decode(json.dumps(message).encode(), "pi")
    except messages.MalformedError:
        return
    with tempfile.TemporaryDirectory() as folder, closing(ScanLog(Path(folder, "log"))) as log:
        with log.transaction() as database:
            assert "pi" in collected_line(store(database, scan)).plain
        with closing(History(log.path)) as history:
            assert b"1 photo" in report_page.page(history, summarise(history, 10)).encode()
            assert b"pi" in "".join(report_csv.chunks(history.scans())).encode()
