"""Tell what a user's SOURCE names."""

import os
import re
import shutil
from dataclasses import dataclass, field
from enum import Enum, auto

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
    ".mjpeg",
    ".mjpg",
    ".h264",
    ".mpg",
    ".mts",
    ".ts",
)
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;_/](?:[a-z]*(?:pass|pwd|psw|token|secret|key|auth|sig)[a-z]*)=)[^&]*"
)


class Kind(Enum):
    USB = auto()
    CSI = auto()
    STREAM = auto()
    VIDEO = auto()


@dataclass(frozen=True)
class Source:
    kind: Kind
    name: str  # safe to show and to log
    address: str = field(repr=False)


def camera_source(text: str) -> Source | None:
    """The camera, stream or video that `text` names; None for any other file or folder."""
    if re.match(r"(?i)[a-z][a-z0-9+.-]+://", text):
        return Source(Kind.STREAM, redact(text), text)
    if re.fullmatch(r"/dev/(video\d+|v4l/.+)", text):
        return Source(Kind.USB, text, text)
    if text.lower().endswith(VIDEO_SUFFIXES) and not os.path.isdir(text):
        return Source(Kind.VIDEO, text, os.path.abspath(text))
    if re.fullmatch(r"\d{1,2}", text) and not os.path.exists(text):
        return Source(Kind.USB, f"camera {text}", text)
    if (csi := re.fullmatch(r"(?i)csi(?::(\d))?", text)) and not os.path.exists(text):
        return Source(Kind.CSI, text, csi[1] or "0")
    return None


def pi_program() -> str | None:
    return shutil.which("rpicam-vid") or shutil.which("libcamera-vid")


def redact(url: str) -> str:
    """`url` without its login, which may itself hold an @ or a slash, or its secret parameters."""
    scheme, _, rest = url.partition("://")
    rest = _SECRET_PARAMETER.sub(r"\1***", rest) if "@" not in rest else rest
    if "@" in rest:
        login, _, rest = rest.rpartition("@")
        # An @ inside a secret parameter leaves the secret's tail where the host should be.
        rest = (
            "***"
            if _SECRET_PARAMETER.search(login)
            else "***@" + _SECRET_PARAMETER.sub(r"\1***", rest)
        )
    return f"{scheme}://{rest}"
