"""Camera settings that must not drift between calibration and use."""

import re
from dataclasses import asdict, dataclass, replace

from leafcheck.errors import CameraError


@dataclass(frozen=True)
class CameraSettings:
    """None leaves a setting to the camera."""

    exposure: float | None = None  # milliseconds
    gain: float | None = None
    white_balance: str | None = None  # kelvin, such as "5200", or red and blue gains: "1.8,1.5"

    def __post_init__(self) -> None:
        if any(value is not None and not 0 < value < 1e6 for value in (self.exposure, self.gain)):
            raise CameraError("--exposure and --gain must be above 0")
        if self.white_balance and not re.fullmatch(
            r"\d{4,5}[kK]?|[\d.]+, ?[\d.]+", self.white_balance
        ):
            raise CameraError(
                "--white-balance takes kelvin, such as 5200, or red and blue gains, such as 1.8,1.5"
            )

    @property
    def kelvin(self) -> int | None:
        if self.white_balance and "," in self.white_balance:
            raise CameraError("this camera takes --white-balance in kelvin, such as 5200")
        return int(self.white_balance.rstrip("kK")) if self.white_balance else None

    @property
    def colour_gains(self) -> str | None:
        if self.white_balance and "," not in self.white_balance:
            raise CameraError(
                "a Pi camera locks --white-balance by red and blue gains, such as 1.8,1.5"
            )
        return self.white_balance and self.white_balance.replace(" ", "")

    def over(self, earlier: "CameraSettings") -> "CameraSettings":
        """These settings, with `earlier` filling in what they leave open."""
        return replace(
            earlier, **{name: value for name, value in asdict(self).items() if value is not None}
        )
