"""One line of `doctor`'s report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    topic: str
    detail: str
    fix: str | None = None  # set for a problem
    fatal: bool = False  # scanning cannot work, or cannot be trusted
