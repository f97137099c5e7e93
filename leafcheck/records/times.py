"""When a photo was taken, and the times that users type."""

import math
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from leafcheck.errors import LeafcheckError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AGO = re.compile(
    r"(\d+(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)( ago)?"
)
_FURTHEST_AHEAD = timedelta(hours=26)  # the widest gap between two time zones
_YEAR = timedelta(days=365)
_OLDEST = 10 * _YEAR  # clocks that lose their battery restart at 1970, 1980, 2000 or 2010
_RESET_DAYS = 7  # newer ones restart on 1 January of the year they were made, and run on


class Taken(NamedTuple):
    seconds: float
    day: int  # the local date, as an ordinal
    misdated: bool


def when_taken(captured: str | None, now: float, picked: float | None = None) -> Taken:
    """The camera's time where it is believable. Otherwise when a phone `picked` it, or `now`."""
    with suppress(ValueError, OverflowError):
        stamp = datetime.fromisoformat(captured or "")
        age = timedelta(seconds=now - stamp.timestamp())
        reset = age > _YEAR and stamp.month == 1 and stamp.day <= _RESET_DAYS
        if -_FURTHEST_AHEAD <= age <= _OLDEST and not reset:
            return Taken(stamp.timestamp(), stamp.toordinal(), False)
    seconds = picked if picked and 0 <= now - picked <= _YEAR.total_seconds() else now
    return Taken(seconds, date.fromtimestamp(seconds).toordinal(), captured is not None)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="seconds")


def parse_time(text: str, option: str, *, into_day: float = 0) -> float:
    """Seconds since 1970 for "90m", "7d", "today", or a date or time, local unless zoned.

    A date without a time stands for `into_day` hours after its start.
    """
    word = text.strip().lower()
    if match := _AGO.fullmatch(word):
        return time.time() - float(match[1]) * _UNITS[match[2][0]]
    if word in ("today", "yesterday"):
        word = (date.today() - timedelta(word == "yesterday")).isoformat()
    try:
        moment = datetime.fromisoformat(word.upper().replace("Z", "+00:00"))
        return (moment + timedelta(hours=into_day * (len(word) <= len("2027-05-31")))).timestamp()
    except (ValueError, OverflowError):
        raise LeafcheckError(
            f"{option} cannot read '{text}': use 90m, 12h, 7d, today, "
            "or 2027-05-31 with an optional time"
        ) from None


def parse_period(since: str | None, until: str | None) -> tuple[float, float]:
    """A date as `until` is included whole."""
    start = parse_time(since, "--since") if since else 0
    end = parse_time(until, "--until", into_day=24) if until else math.inf
    if end <= start and until:
        raise LeafcheckError("the period ends before it starts")
    return start, end


def parse_note_time(text: str | None) -> float:
    """A date alone is taken as its noon, or as now while that is still to come."""
    now = time.time()
    if text is None or text.strip().lower() == "now":
        return now
    start, moment = (parse_time(text, "--at", into_day=hours) for hours in (0, 12))
    if not now - _OLDEST.total_seconds() <= start <= now + _FURTHEST_AHEAD.total_seconds():
        raise LeafcheckError(f"a note records what was done, in the last ten years: not '{text}'")
    return moment if moment == start else min(moment, max(now, start))
