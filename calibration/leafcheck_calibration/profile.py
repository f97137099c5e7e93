"""A profile: one crop's healthy leaves under one camera, and the baseline fitted to them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from leafcheck.choices import Score
from leafcheck.errors import FrameError, ProfileError
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.cube import ChannelReference
from leafcheck.frames.frame import Frame
from leafcheck.frames.reflectance import Reference
from leafcheck.model.file import Model
from leafcheck.scoring.baseline import Baseline
from leafcheck.storage import Format, pack_arrays, unpack_arrays

FORMAT = Format("profile", 3, ProfileError)
_SCORING = 3  # raise it when the same model would give a leaf other signals: profiles then refit
_CHANNELS = "reference_channels.npz"


@dataclass(frozen=True)
class Settings:
    """What the user chose when calibrating, which later commands repeat."""

    false_alarms: float = 0.05
    score: Score = Score.S_X
    bands: tuple[str, ...] | None = None  # as --bands gave them
    bit_depth: int | None = None
    camera: CameraSettings = field(default_factory=CameraSettings)


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    bands: tuple[str, ...]  # in order
    baseline: Baseline
    fitted_to: str  # see `fit_key`
    leaf_count: int
    supported_rate: float  # the false-alarm rate that the threshold really promises
    settings: Settings
    reference: Reference | None = None
    path: Path | None = None
    vouched: frozenset[str] = frozenset()  # the leaves that were given with --all-healthy

    def corrected(self, frame: Frame) -> Frame:
        """`frame` with the white and dark references applied. It must have the profile's bands."""
        bands = frame.bands
        lacking = [band for band in self.bands if band not in bands]
        if lacking:
            raise FrameError(
                f"profile {self.name} needs band {', '.join(lacking)}, and this frame has "
                f"{', '.join(bands)}; calibrate on such frames, or use --profile none"
            )
        return self.reference.correct(frame) if self.reference else frame


def fit_key(model: Model) -> str:
    """Changes with anything that changes a leaf's signals."""
    return f"{model.digest}{model.finder_digest}-{model.precision}-{_SCORING}"


def save_profile(path: Path, profile: Profile, leaves: Mapping[str, bytes]) -> None:
    """`leaves` are packed frames by their source's name."""
    members = {"baseline.npz": pack_arrays(profile.baseline.to_arrays())}
    members["leaves.json"] = json.dumps(list(leaves)).encode()
    members |= {f"leaves/{at}.npz": packed for at, packed in enumerate(leaves.values())}
    manifest = {
        "name": profile.name,
        "bands": profile.bands,
        "fitted_to": profile.fitted_to,
        "leaf_count": profile.leaf_count,
        "supported_rate": profile.supported_rate,
        "vouched": sorted(profile.vouched),
        "settings": asdict(profile.settings),
    }
    if reference := profile.reference:
        manifest["reference"] = {
            "size": reference.size,
            "sample_type": reference.sample_type,
            "bands": reference.bands,
        }
        members["reference.npz"] = pack_arrays({"white": reference.white, "dark": reference.dark})
        if reference.channels:
            members[_CHANNELS] = pack_arrays(reference.channels._asdict())
    FORMAT.write(path, manifest, members)


def load_profile(path: Path) -> Profile:
    with FORMAT.open(path) as (manifest, archive):
        bands, chosen, reference = tuple(manifest["bands"]), manifest["settings"], None
        if about := manifest.get("reference"):
            fields = unpack_arrays(archive.read("reference.npz"))
            size = (about["size"][0], about["size"][1])
            channels = None
            if _CHANNELS in archive.namelist():
                channels = ChannelReference(**unpack_arrays(archive.read(_CHANNELS)))
            reference = Reference(
                tuple(about.get("bands", bands)),
                size,
                about["sample_type"],
                fields["white"],
                fields["dark"],
                channels,
            )
        settings = Settings(
            chosen["false_alarms"],
            Score(chosen["score"]),
            chosen["bands"] and tuple(chosen["bands"]),
            chosen["bit_depth"],
            CameraSettings(**chosen["camera"]),
        )
        return Profile(
            manifest["name"],
            bands,
            Baseline.from_arrays(unpack_arrays(archive.read("baseline.npz")), bands),
            manifest["fitted_to"],
            manifest["leaf_count"],
            manifest["supported_rate"],
            settings,
            reference,
            path,
            frozenset(manifest.get("vouched", ())),
        )


def load_leaves(path: Path) -> dict[str, bytes]:
    with FORMAT.open(path) as (_, archive):
        names = json.loads(archive.read("leaves.json"))
        return {name: archive.read(f"leaves/{at}.npz") for at, name in enumerate(names)}
