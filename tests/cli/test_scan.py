import csv
import io
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from leafcheck.model.file import BUNDLED
from support import assert_refused, diseased_leaf, healthy_leaf, json_lines, run, save, start


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "healthy.jpg", healthy_leaf())
    save(tmp_path / "diseased.tif", diseased_leaf(bands=4))
    save(tmp_path / "blank.png", np.full((200, 300, 3), 180, np.uint8))
    (tmp_path / "broken.jpg").write_text("this is not an image")
    return tmp_path


@pytest.mark.parametrize(
    ("names", "code"),
    [
        ("healthy.jpg", 0),
        ("healthy.jpg blank.png", 3),
        ("blank.png diseased.tif", 1),
        ("broken.jpg diseased.tif", 2),
    ],
)
def test_exit_codes(folder, names, code):
    assert run("scan", *names.split(), cwd=folder).returncode == code


def test_json_is_one_full_object_a_frame_and_nothing_else(folder):
    done = run("scan", f"./{folder.name}", "--json", cwd=folder.parent, env={"FORCE_COLOR": "1"})
    blank, broken, diseased, healthy = records = json_lines(done)
    assert [record["verdict"] for record in records] == ["no_leaf", "error", "diseased", "healthy"]
    assert healthy["source"] == f"./{folder.name}/healthy.jpg"
    assert all(list(record) == list(healthy) for record in records)
    assert (blank["score"], blank["severity"], blank["bands"], broken["bands"]) == (
        None,
        None,
        ["R", "G", "B"],
        None,
    )
    assert 0 < healthy["score"] <= 1 < diseased["score"]
    assert {"verdict", "score", "severity", "lesions", "box", "s_x", "s_z", "ndvi"} <= set(
        diseased["leaves"][0]
    )
    assert diseased["bands_assumed"]
    assert not done.stderr


def test_csv_keeps_names_as_text(tmp_path):
    for name in ('=cmd("x"),1.jpg', "blätter\n.jpg", os.fsdecode(b"\xff.jpg")):
        save(tmp_path / name, healthy_leaf())
    rows = list(
        csv.DictReader(
            io.StringIO(run("scan", *sorted(os.listdir(tmp_path)), "--csv", cwd=tmp_path).stdout)
        )
    )
    assert [row["source"] for row in rows] == ['\'=cmd("x"),1.jpg', "blätter\\n.jpg", "\\udcff.jpg"]
    assert {row["verdict"] for row in rows} == {"healthy"}


def test_save_never_overwrites_and_masks_have_the_frames_size(tmp_path):
    save(tmp_path / "a/leaf.jpg", diseased_leaf(side=600)[40:560])
    save(tmp_path / "b/leaf.png", healthy_leaf())
    for _ in range(2):
        run("scan", tmp_path, "--save", tmp_path / "out")
    assert len(list((tmp_path / "out").glob("*.overlay.jpg"))) == 4
    mask = cv2.imread(str(tmp_path / "out/leaf.mask.png"), cv2.IMREAD_UNCHANGED)
    assert (mask.shape, set(np.unique(mask))) == ((520, 600), {0, 128, 255})


@pytest.mark.parametrize("name", ["nul\0.jpg", "long" * 99 + ".jpg"])
def test_a_name_that_no_file_can_have_gives_an_error_result(scanner, name):
    assert scanner.scan(name).verdict == "error"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.jpg", "no such file"),
        ("broken.jpg", "not an image"),
        ("empty.jpg", "empty"),
        ("nothing", "holds no"),
        ("healthy.jpg --model cut.model", "damaged"),
        ("healthy.jpg --model flipped.model", "damaged"),
        ("healthy.jpg --profile broken.jpg", "damaged"),
        ("healthy.jpg --profile wheat", "wheat"),
        (f"healthy.jpg --profile {BUNDLED}", "not a profile"),
        ("healthy.jpg --bands R,G,B,NIR", "names 4 bands, but it has 3"),
        ("healthy.jpg --json --csv", "together"),
        ("healthy.jpg --json --device cuda", "GPU"),
        ("healthy.jpg --save broken.jpg", "broken.jpg"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(folder, arguments, cause):
    model = BUNDLED.read_bytes()
    (folder / "cut.model").write_bytes(model[:100_000])
    (folder / "flipped.model").write_bytes(model[:100_000] + bytes(50) + model[100_050:])
    (folder / "empty.jpg").touch()
    (folder / "nothing").mkdir()
    assert_refused(run("scan", *arguments.split(), cwd=folder), cause)


@pytest.mark.parametrize("options", [["--json"], []])
def test_a_closed_pipe_is_not_read_as_diseased(photos, options):
    with start("scan", photos, *options) as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 2


@pytest.mark.parametrize(
    ("terminal", "present", "absent"),
    [
        ({"COLORTERM": "truecolor"}, "38;2;", "38;5;"),
        ({"TERM": "xterm-256color"}, "38;5;", "38;2;"),
        ({"TERM": "linux"}, "▀", "38;"),
    ],
)
def test_colours_degrade(folder, terminal, present, absent):
    shown = run(
        "scan", folder / "diseased.tif", env={"FORCE_COLOR": "1", "TERM": "xterm", **terminal}
    ).stdout
    assert present in shown
    assert absent not in shown


def test_colour_follows_richs_rules(folder):
    assert run("scan", folder / "diseased.tif").stdout.isascii()
    assert (
        "▀"
        in run("scan", folder / "diseased.tif", env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout
    )
    assert (
        "▀"
        not in run(
            "scan", folder / "diseased.tif", env={"FORCE_COLOR": "1", "NO_COLOR": "1"}
        ).stdout
    )


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "leafcheck", *map(str, arguments)],
        capture_output=True,
        text=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_loads_no_heavy_library_and_the_device_no_torch(photos):
    assert {"typer"} == imported_by("--help") & {"typer", "numpy", "cv2", "onnxruntime"}
    for arguments in (["demo"], ["calibrate", "--healthy-dir", photos], ["scan", photos]):
        assert {"onnxruntime"} == imported_by(*arguments) & {
            "onnxruntime",
            "torch",
            "onnx",
            "matplotlib",
            "sklearn",
        }
