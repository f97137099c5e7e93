"""Keep users' text as text, wherever it is shown."""

import re

# Controls, direction overrides, and the stand-ins for bytes of a file name that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line that cannot drive a terminal: control characters are spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def inert(text: str) -> str:
    """A spreadsheet cell that is not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def natural_order(name: str) -> str:
    """A sort key that puts leaf2 before leaf10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
