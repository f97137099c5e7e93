"""What a user, or their profile, says about frames that do not describe themselves."""

from dataclasses import dataclass

from leafcheck.errors import FrameError


@dataclass(frozen=True)
class ReadOptions:
    bands: tuple[str, ...] | None = None  # overrides the file's own names
    usual_bands: tuple[str, ...] | None = None  # for unnamed frames with this many bands
    bit_depth: int | None = None
    has_reference: bool = False  # the profile has a white or a dark

    def __post_init__(self) -> None:
        if self.bit_depth is not None and not 8 <= self.bit_depth <= 16:
            raise FrameError(f"--bit-depth must be from 8 to 16, not {self.bit_depth}")
