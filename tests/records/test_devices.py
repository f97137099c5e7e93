"""Several devices, through a real broker."""

import base64
import json
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet import MOSQUITTO, PICTURE, Mosquitto, caught_up, payloads, subscriber, through_kills
from leafcheck.display.report import page as report_page
from leafcheck.display.report import table as report_csv
from leafcheck.display.watch_view import collected_line
from leafcheck.errors import LeafcheckError
from leafcheck.frames.frame import Position
from leafcheck.records.log.corrections import Edit, Edits, Opinion
from leafcheck.records.log.history import History
from leafcheck.records.log.rows import store
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.mqtt import messages
from leafcheck.records.mqtt.broker import Broker
from leafcheck.records.statistics.summary import summarise
from logs import jpeg, result, rows, shot
from support import diseased_leaf, healthy_leaf, run, save, start, wait_for

needs_broker = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
RECORD = result(1, 1, position=Position(52, 4), source="caf\udce9.jpg").to_dict()
SCAN = Scan("0" * 32, 1.8e9, 1.8e9, 739_996, False, "a", "pi", RECORD)
FORMAT_1_KEYS = ("uid", "time", "taken", "day", "misdated", "logged_tag", "record", "revision")
EDITS = Edits(
    (
        Edit("a" * 12, Opinion("diseased", 2, {1: "healthy"}, (1,)), Edits().version(RECORD)),
        Edit("b" * 12, tag="b", corrected_at=9),
    ),
    ("c" * 12,),
    9,
)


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
    (folder := tmp_path / "drop").mkdir()
    for number in range(40):
        (folder / f"{number}.jpg").write_bytes(jpeg(shot(diseased_leaf(), number)))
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
def test_a_restored_device_doubles_nothing_and_gets_its_corrections_back(tmp_path, broker):
    folder, log, central = tmp_path / "drop", tmp_path / "log", tmp_path / "central"
    state = "SELECT uid, verdict, tag, time FROM scans ORDER BY uid"

    def watch_until(entries):
        with start(
            "watch", folder, "--log", log, "--mqtt", broker.url, "--device-name", "pi"
        ) as pi:
            wait_for(lambda: len(rows(log, state)) == entries and caught_up(central, log))
            wait_for(lambda: rows(log, state) == rows(central, state))
            pi.terminate()

    save(folder / "first.jpg", diseased_leaf())
    with start("collect", broker.url, "--log", central) as collector:
        watch_until(1)
        backup = log.read_bytes()
        for seed in range(2, 5):
            save(folder / f"{seed}.jpg", healthy_leaf(seed))
        with closing(ScanLog(central)) as office:
            office.correct(1, {"verdict": "healthy", "tag": "moved"})
        watch_until(4)
        before = rows(central, state)
        log.write_bytes(backup)
        watch_until(4)
        collector.terminate()
    assert rows(central, state) == before
    assert [row[1:3] for row in before].count(("healthy", "moved")) == 1


@needs_broker
def test_a_device_that_is_not_upgraded_loses_nothing_and_is_named(broker, home):
    old = {name: SCAN.shared()[name] for name in FORMAT_1_KEYS} | {"format": 1}
    log = home / "scans.sqlite"
    with start("collect", broker.url) as collector, subscriber(broker, "#") as (client, heard):
        wait_for(lambda: heard)

        def send(at, **correction):
            logged = old | {"correction": correction, "corrected_at": at}
            heard.clear()
            client.publish("leafcheck/pi/entries", json.dumps({"logged": logged, "picture": None}))
            assert wait_for(lambda: payloads(heard, "pi/confirmed")) == [[[SCAN.uid, 1, at]]]
            return rows(log, "SELECT verdict, tag, disputed FROM scans")

        assert send(5, verdict="no_leaf") == [("no_leaf", "a", 0)]
        assert send(6, verdict="healthy") == send(5, verdict="no_leaf") == [("healthy", "a", 0)]
        assert send(7) == [("diseased", "a", 0)]
        with closing(ScanLog(log)) as office:
            office.correct(1, {"verdict": "healthy"})
        assert send(8, tag="b") == [("healthy", "b", 0)]
        collector.terminate()
        assert collector.stderr.read().count("the device pi needs an upgrade") == 1
    assert rows(log, "SELECT device, owed FROM copies") == [("pi", 1)]
    assert "upgrade on: pi" in run("report").stdout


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
    scan = replace(SCAN, revision=3, edits=EDITS, aliases=("1" * 32,), false_alarm_rate=0.1)
    text = messages.encode(scan, PICTURE)
    for payload in (text.encode(), messages.packed(text)):
        assert messages.decode(payload, "pi")[:3] == (scan, PICTURE, messages.receipt(scan))


def _paths(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from _paths(value[key], (*path, key))


MESSAGE = messages.encode(replace(SCAN, edits=EDITS), PICTURE)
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
        scan, *_ = messages.decode(json.dumps(message).encode(), "pi")
    except messages.MalformedError:
        return
    with tempfile.TemporaryDirectory() as folder, closing(ScanLog(Path(folder, "log"))) as log:
        with log.transaction() as database:
            assert "pi" in collected_line(store(database, scan)).plain
        with closing(History(log.path)) as history:
            assert b"1 photo" in report_page.page(summarise(history, 10)).encode()
            assert b"pi" in b"".join(report_csv.chunks(history))
