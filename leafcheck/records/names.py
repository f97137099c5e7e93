"""The tags and device names that users give, and the uids of entries and notes."""

import hashlib
import re

from leafcheck.errors import LeafcheckError
from leafcheck.text import printable

LONGEST_TAG = 255  # characters, as a folder's name has at most
DEVICE_NAME = re.compile(r"\w[\w .-]{0,63}")  # one level of an MQTT topic, with no wildcard


def uid_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def checked_tag(text: str | None) -> str | None:
    """`text` as the log keeps it; None for a blank one."""
    if text is None:
        return None
    if re.search("[\ud800-\udfff]", text):
        raise LeafcheckError(f"the tag '{printable(text)}' is not UTF-8 text; type it again")
    if len(text) > LONGEST_TAG:
        raise LeafcheckError(f"a tag may have {LONGEST_TAG} characters, and this has {len(text):,}")
    return printable(text.strip()) or None


def checked_device(name: str) -> str:
    if not DEVICE_NAME.fullmatch(name):
        raise LeafcheckError(
            f"'{name}' cannot name a device: give --device-name up to 64 letters, digits, "
            "spaces, dots, - and _"
        )
    return name


def is_within(tag: str, house: str) -> bool:
    """house2/bench4 is within house2, and within itself."""
    return f"{tag}/".startswith(f"{house.removesuffix('/')}/")
