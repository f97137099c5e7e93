"""Examine the board, its cameras and its libraries, without importing any that might crash."""

import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from leafcheck import __version__
from leafcheck.checkup.finding import Finding
from leafcheck.choices import Device
from leafcheck.folders import data_folder
from leafcheck.frames.cameras.sources import pi_program

_PROBE_SECONDS = 900  # TensorRT builds its engine on the first run
_LEAST_FREE_BYTES = 200_000_000


def examine(
    model: Path | None, profile: str | None, device: Device, root: Path = Path("/")
) -> Iterator[Finding]:
    """`root` is where /proc, /sys and /dev are."""
    name = _read(root / "proc/device-tree/model") or platform.platform(terse=True)
    yield Finding("board", f"{name}, {platform.machine()}, {os.cpu_count()} cores")
    yield Finding("leafcheck", f"{__version__} on Python {platform.python_version()}")
    builds = {
        one.name.lower().replace("_", "-")
        for one in metadata.distributions()
        if (one.name or "").lower().startswith("onnxruntime")
    }
    if {"onnxruntime", "onnxruntime-gpu"} <= builds:
        fix = "pip uninstall onnxruntime onnxruntime-gpu, then install the GPU wheel alone"
        yield Finding(
            "onnxruntime", "the CPU and GPU builds are both installed, which loses the GPU", fix
        )
    for finding in _probe(model, profile, device):
        yield finding
        if (
            finding.topic == "provider"
            and finding.detail.startswith("CPU")
            and "jetson" in name.lower()
            and device != Device.CPU
        ):
            yield Finding(
                "GPU",
                "this Jetson's GPU is not in use",
                "install NVIDIA's onnxruntime-gpu wheel: see docs/boards.md",
            )
    yield from _cameras(root)
    yield _storage()


def _probe(model: Path | None, profile: str | None, device: Device) -> Iterator[Finding]:
    request = json.dumps(
        {"model": model and str(model), "profile": profile, "device": device.value}
    )
    command = [sys.executable, "-m", "leafcheck.checkup.probe", request]
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        yield Finding("onnxruntime", "it hangs", "try --device cpu, or another version", fatal=True)
        return
    findings = [
        Finding(**json.loads(line))
        for line in done.stdout.splitlines()
        if line.startswith('{"topic"')
    ]
    yield from findings
    if done.returncode:
        cause = (
            signal.strsignal(-done.returncode)
            if done.returncode < 0
            else done.stderr.strip().rpartition("\n")[2]
        )
        stage = "while running" if findings else "at import"
        fix = (
            "pip install --force-reinstall 'onnxruntime!=1.21.0' (on a Jetson, "
            "NVIDIA's GPU wheel: see docs/boards.md)"
        )
        yield Finding(
            "onnxruntime",
            f"it fails {stage}: {cause or f'exit code {done.returncode}'}",
            fix,
            fatal=True,
        )


def _cameras(root: Path) -> Iterator[Finding]:
    found = []
    for node in sorted((root / "sys/class/video4linux").glob("video*")):
        name, device = _read(node / "name"), root / "dev" / node.name
        if name.startswith("vi-output"):
            found.append(f"csi ({name})")
        elif _read(node / "index") in ("0", "") and not re.match(
            r"bcm2835|unicam|rp1-|pispbe|rpivid|rpi-", name
        ):
            found.append(f"/dev/{node.name} ({name})")
            if not os.access(device, os.R_OK | os.W_OK):
                yield Finding(
                    "cameras",
                    f"no permission to use /dev/{node.name}",
                    "sudo usermod -aG video $USER, then log in again",
                )
    if program := pi_program():
        try:
            listed = subprocess.run(
                [program, "--list-cameras"], capture_output=True, text=True, timeout=10, check=False
            )
            found += [
                f"csi:{index} ({sensor})"
                for index, sensor in re.findall(r"(?m)^(\d) : (\w+)", listed.stdout + listed.stderr)
            ]
        except subprocess.TimeoutExpired:
            yield Finding("cameras", f"{program} hangs", "reseat the ribbon cable and reboot")
    yield Finding("cameras", ", ".join(found) or "none found; files and drop folders need none")


def _storage() -> Finding:
    folder = data_folder()
    existing = next(one for one in (folder.absolute(), *folder.absolute().parents) if one.exists())
    free = shutil.disk_usage(existing).free
    detail = f"{folder}, {free / 1e9:.1f} GB free"
    if not os.access(existing, os.W_OK):
        return Finding(
            "storage",
            f"{detail}, not writable",
            "set LEAFCHECK_HOME to a folder that you can write",
        )
    return Finding(
        "storage",
        detail,
        "free some space, or the scan log will stop" if free < _LEAST_FREE_BYTES else None,
    )


def _read(path: Path) -> str:
    return path.read_text(errors="replace").strip("\0\n ") if path.is_file() else ""
