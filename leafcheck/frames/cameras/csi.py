"""The Pi's and the Jetson's ribbon cameras, as Motion JPEG from each board's own program.

OpenCV gets no frames from the first and solid green from the second.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator

from leafcheck.errors import CameraError
from leafcheck.frames.cameras.opencv import SIZE
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.cameras.sources import pi_program

_RATE, _QUALITY = 10, 93
_START, _END = b"\xff\xd8\xff", b"\xff\xd9"
_LARGEST_FRAME = 32_000_000
_JETSON_SIZE = (1280, 720)  # a mode that the IMX219 and IMX477 can both be scaled to
_JETSON_PRESETS = {
    2700: 2,
    4000: 3,
    5500: 5,
    6500: 6,
    7500: 8,
}  # kelvin to nvarguscamerasrc's wbmode


def command(index: str, settings: CameraSettings) -> list[str]:
    if program := pi_program():
        options = {
            "--camera": index,
            "--timeout": 0,
            "--codec": "mjpeg",
            "--quality": _QUALITY,
            "--width": SIZE[0],
            "--height": SIZE[1],
            "--framerate": _RATE,
            "--shutter": settings.exposure and round(settings.exposure * 1000),
            "--gain": settings.gain or (1 if settings.exposure else None),
            "--awbgains": settings.colour_gains,
            "--output": "-",
        }
        given = (str(part) for pair in options.items() if pair[1] is not None for part in pair)
        return [program, "--nopreview", "--flush", *given]
    if program := shutil.which("gst-launch-1.0"):
        source = ["nvarguscamerasrc", f"sensor-id={index}"]
        if settings.exposure:
            source += [
                f'exposuretimerange="{(nanoseconds := round(settings.exposure * 1e6))} '
                f'{nanoseconds}"',
                "aelock=true",
            ]
        if settings.exposure or settings.gain:
            source += [
                f'gainrange="{(gain := settings.gain or 1):g} {gain:g}"',
                'ispdigitalgainrange="1 1"',
            ]
        if kelvin := settings.kelvin:
            nearest = min(_JETSON_PRESETS, key=lambda preset: abs(preset - kelvin))
            source += [f"wbmode={_JETSON_PRESETS[nearest]}", "awblock=true"]
        width, height = _JETSON_SIZE
        mode = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={_RATE}/1"
        rest = (
            f"! {mode} ! nvvidconv ! video/x-raw,format=I420 ! jpegenc quality={_QUALITY} ! "
            "fdsink fd=1"
        )
        return [program, "-q", *source, *rest.split()]
    raise CameraError(
        "a CSI camera needs rpicam-vid on a Pi (apt install rpicam-apps), "
        "or gst-launch-1.0 on a Jetson"
    )


class CsiFeed:
    hint = "check the ribbon cable, and that no other program has the camera"

    def __init__(self, index: str, settings: CameraSettings) -> None:
        self._command = command(index, settings)
        self._process: subprocess.Popen[bytes] | None = None

    def pictures(self) -> Iterator[bytes]:
        """JPEGs until the program ends. They are decoded only if they come to be judged."""
        with (
            tempfile.TemporaryFile() as messages,
            subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages
            ) as process,
        ):
            self._process = process
            try:
                buffer = b""
                while process.stdout and (chunk := os.read(process.stdout.fileno(), 1 << 20)):
                    *whole, buffer = (buffer[-_LARGEST_FRAME:] + chunk).split(_END)
                    # Argus prints its own messages between the frames.
                    yield from (
                        part[part.find(_START) :] + _END for part in whole if _START in part
                    )
                    if messages.tell() > 1 << 20:  # rpicam-vid reports every frame
                        messages.seek(0)
                        messages.truncate()
            finally:
                process.kill()
            messages.seek(0)
            errors = [
                line
                for line in messages.read().decode(errors="replace").splitlines()
                if "error" in line.lower()
            ]
            if errors:
                raise CameraError(errors[-1].strip())

    def interrupt(self) -> None:
        if self._process:
            self._process.kill()
