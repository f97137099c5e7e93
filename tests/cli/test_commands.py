import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from leafcheck.checkup.device import examine
from leafcheck.choices import Device
from support import assert_refused, diseased_leaf, healthy_leaf, json_lines, run, save


def test_demo_says_its_leaves_are_rendered(tmp_path):
    done = run("demo", "--save", tmp_path)
    assert done.returncode == 0
    assert [line.split()[0] for line in done.stdout.splitlines() if "rendered leaf" in line] == [
        "HEALTHY",
        "DISEASED",
        "DISEASED",
    ]
    assert [record["bands"] for record in json_lines(run("scan", tmp_path, "--json"))] == [
        ["R", "G", "B", "NIR"]
    ] * 3


def test_calibrate_names_what_it_sets_aside_and_exits_0(photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "leaves")
    save(folder / "[red]sick.jpg", diseased_leaf())
    (folder / "empty.jpg").touch()
    done = run(
        "calibrate",
        "--healthy-dir",
        folder,
        "--false-alarms",
        "10%",
        env={"FORCE_COLOR": "1", "TERM": "xterm"},
    )
    assert done.returncode == 0
    for expected in (
        "[red]sick.jpg",
        "looks diseased",
        "the file is empty",
        "▀",
        "8.0% false alarms",
    ):
        assert expected in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("calibrate", "--healthy-dir"),
        ("calibrate --healthy-dir gone", "no such folder"),
        ("calibrate --healthy-dir .", "too few leaves"),
        ("calibrate --healthy-dir . --false-alarms 5", "0.05 is 5%"),
        ("calibrate --healthy-dir . --name ../x", "cannot name a profile"),
        ("calibrate --healthy-dir . --add", "no profile"),
        ("evaluate .", "healthy"),
        ("watch gone", "not a folder"),
        ("report", "no scan log"),
    ],
)
def test_refusals(tmp_path, arguments, cause):
    assert_refused(run(*arguments.split(), cwd=tmp_path), cause)


@pytest.mark.parametrize(
    "arguments", ["train --healthy-dir . --out run", "export run --out m", "cluster . --out run"]
)
def test_workstation_commands_ask_for_their_extra(arguments):
    code = "import sys; sys.modules['torch'] = None; from leafcheck.cli.main import main; main()"
    assert_refused(
        subprocess.run(
            [sys.executable, "-c", code, *arguments.split()], capture_output=True, text=True
        ),
        "train extra",
    )


def test_evaluate_counts_every_frame_and_names_its_mistakes(tmp_path):
    for seed in range(4):
        save(tmp_path / f"in/Healthy/{seed}.jpg", healthy_leaf(seed))
        save(tmp_path / f"in/<spot>/{seed}.jpg", diseased_leaf(seed))
    save(tmp_path / "in/rust/mislabelled.jpg", healthy_leaf(9))
    save(tmp_path / "in/rust/blank.jpg", np.full((99, 99, 3), 128, np.uint8))
    (report,) = json_lines(run("evaluate", tmp_path / "in", "--json", "--out", tmp_path / "out"))
    assert (report["found"], report["diseased"], report["false_alarms"]) == (4, 6, 0)
    assert report["diseases"]["<spot>"]["auroc"] == 1
    assert [
        os.path.basename(case["source"]) for case in report["mistakes"] + report["unjudged"]
    ] == ["mislabelled.jpg", "blank.jpg"]
    assert "<spot>" in ElementTree.parse(tmp_path / "out/scores.svg").getroot().itertext()
    assert ElementTree.parse(tmp_path / "out/roc.svg").getroot().tag.endswith("svg")
    assert "mislabelled.jpg" in run("evaluate", tmp_path / "in").stdout


def test_evaluate_holds_a_frame_without_a_verdict_against_itself_and_lists_other_files(tmp_path):
    for label, leaf in (("healthy", healthy_leaf), ("spot", diseased_leaf)):
        for seed in range(3):
            save(tmp_path / f"{label}/{seed}.jpg", leaf(seed))
        save(tmp_path / f"{label}/blank.jpg", np.full((99, 99, 3), 128, np.uint8))
    save(tmp_path / "loose.jpg", diseased_leaf())
    (tmp_path / "spot/notes.txt").write_text("row 3")
    (tmp_path / "rust").mkdir()
    done = run("evaluate", tmp_path, "--json")
    (report,) = json_lines(done)
    assert (report["auroc"], report["auroc_of_judged"]) == (9 / 16, 1)
    assert (report["found"], report["cleared"], report["flagged"]) == (3, 3, 0)
    others = [os.path.basename(file["source"]) for file in report["passed_over"]]
    assert others == ["loose.jpg", "rust", "notes.txt"]
    assert "passed over 3 files" in done.stderr


def test_doctor_passes_its_self_test():
    done = run("doctor", "--json")
    found = {finding["topic"]: finding["detail"] for finding in json_lines(done)}
    assert (done.returncode, found["self-test"]) == (0, "passed")
    assert found["provider"].startswith("CPUExecutionProvider")


def test_doctor_survives_an_onnxruntime_that_dies_at_import(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os, signal; os.kill(os.getpid(), signal.SIGILL)"
    )
    done = run("doctor", env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 2
    for expected in ("fails at import: Illegal instruction", "fix: pip install", "storage"):
        assert expected in done.stdout


def test_doctor_on_a_jetson_without_its_gpu(tmp_path):
    for name, text in {
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano\0",
        "sys/class/video4linux/video0/name": "vi-output, imx219",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    found = {finding.topic: finding for finding in examine(None, None, Device.AUTO, tmp_path)}
    assert "onnxruntime-gpu" in found["GPU"].fix
    assert found["cameras"].detail.startswith("csi")
