"""What Python programs, and leafcheck's own commands, call."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL.Image import Image

from leafcheck.arrays import Array
from leafcheck.choices import Arch, Device, Precision, Score, Verdict
from leafcheck.errors import CameraError, FrameError, IncompleteError, LeafcheckError, ProfileError
from leafcheck.frames import bands as band_names
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.captures import Capture, find_captures, memory_share
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.passing import PassedOver
from leafcheck.frames.reading import frame_from_array, frame_from_image, read_as_saved, read_frame
from leafcheck.frames.reflectance import make_reference
from leafcheck.frames.scale import Scale
from leafcheck.model.file import BUNDLED, Model, load_model
from leafcheck.parallel import map_ahead
from leafcheck.pipeline import inspect
from leafcheck.result import Result
from leafcheck.scoring.baseline import Baseline
from leafcheck_calibration import store
from leafcheck_calibration.profile import Settings, load_leaves, load_profile, save_profile
from leafcheck_calibration.refitting import open_for

if TYPE_CHECKING:
    from leafcheck.evaluation.metrics import Evaluation
    from leafcheck_calibration.calibrating import Calibration

PathLike = str | os.PathLike[str]
Choice = TypeVar("Choice", bound=Enum)
Bands = str | Sequence[str | float]


class Scanner:
    """A loaded model and profile, to judge many frames with.

    `model` is a model file, by default the bundled one. `profile` is a file or a stored name; by
    default it is the one last calibrated, and "none" turns it off. With `keep_frames`, each
    result holds its corrected, aligned frame. With `spectra`, each judged leaf has its own.
    """

    def __init__(
        self,
        model: PathLike | Model | None = None,
        profile: PathLike | None = None,
        *,
        bands: Bands | None = None,
        bit_depth: int | None = None,
        device: Device | str = Device.AUTO,
        pixels_per_cm: float | None = None,
        keep_frames: bool = False,
        spectra: bool = False,
    ) -> None:
        if pixels_per_cm is not None and not 0 < pixels_per_cm < math.inf:
            raise LeafcheckError(f"--pixels-per-cm must be a positive number, not {pixels_per_cm}")
        self.model = _model(model, device)
        path = store.find(profile)
        self.profile = open_for(path, self.model) if path else None
        self.baseline = self.profile.baseline if self.profile else Baseline.of(self.model)
        self.settings = self.profile.settings if self.profile else Settings()
        self.options = _options(
            bands, bit_depth, self.settings, bool(self.profile and self.profile.reference)
        )
        self.pixels_per_cm, self.keep_frames, self.spectra = pixels_per_cm, keep_frames, spectra

    def scan(self, image: PathLike | Array | Image | Capture | Frame) -> Result:
        """Judge one file, capture or array. One that cannot be read gives an `error` result."""
        if isinstance(image, (str, os.PathLike)):
            image = _one_capture(image)
        elif not isinstance(image, (Capture, Frame, Image)):
            image = np.asarray(image)
        source, frame = image.source if isinstance(image, (Capture, Frame)) else "array", None
        try:
            if isinstance(image, np.ndarray):
                image = frame_from_array(image, self.options)
            elif isinstance(image, Image):
                image = frame_from_image(image, self.options)
            frame = read_frame(image, self.options) if isinstance(image, Capture) else image
            frame = self.profile.corrected(frame) if self.profile else frame
            scale = Scale.of(frame, self.pixels_per_cm)
            result = inspect(frame, self.model, self.baseline, scale, spectra=self.spectra)
            return self._named(result if self.keep_frames else replace(result, frame=None))
        except FrameError as error:
            return self.failure(frame or source, error)
        except Exception as error:  # one frame must not end a batch, or a day's watch
            cause = FrameError(f"it could not be inspected ({type(error).__name__}: {error})")
            return self.failure(frame or source, cause)

    def failure(self, source: Frame | str, error: FrameError) -> Result:
        """The result for a frame that could not be read or judged."""
        result = (
            Result.about(source, Verdict.ERROR, self.model.label)
            if isinstance(source, Frame)
            else Result(source, Verdict.ERROR, self.model.label)
        )
        incomplete = isinstance(error, IncompleteError)
        return self._named(replace(result, reason=str(error), incomplete=incomplete))

    def _named(self, result: Result) -> Result:
        if not self.profile:
            return result
        note = None
        if not self.profile.leaf_count:
            note = "the profile's leaves look diseased, so the model's own threshold was used"
        elif further := [band for band in result.bands or () if band not in self.profile.bands]:
            note = f"the profile lacks {', '.join(further)}, which was judged as with no profile"
        return replace(result, profile=self.profile.name).noting(note)

    def scan_all(self, *paths: PathLike) -> Iterator[Result]:
        """Judge every frame in these files and folders, in order, on all cores."""
        return self.scan_captures(find_captures(paths))

    def scan_captures(self, captures: Iterable[Capture]) -> Iterator[Result]:
        return map_ahead(self.scan, captures, memory_share)

    def scan_video(self, path: PathLike) -> Iterator[Result]:
        """A result for each leaf in a video file, and then an `error` if part of it is damaged."""
        from leafcheck.frames.cameras.live import live_frames
        from leafcheck.frames.cameras.sources import Kind, camera_source
        from leafcheck.watching.following import Follower

        source, follower, verdicts = camera_source(os.fspath(path)), Follower(self.scan), {}
        if not source or source.kind != Kind.VIDEO:
            raise LeafcheckError(f"{os.fspath(path)} is not a video file")
        frames = live_frames(
            source, CameraSettings(), self.options, threading.Event(), lambda _: None
        )
        try:
            for track, sight in follower.follow(frames):
                verdicts[track] = sight.result
                yield from (
                    verdicts.pop(one) for one in list(takewhile(lambda one: one.gone, verdicts))
                )
        except (CameraError, FrameError) as error:
            cause = FrameError(str(error).removeprefix(f"{source.name}: "))
            yield from (*verdicts.values(), self.failure(source.name, cause))
        else:
            yield from verdicts.values()
            if follower.showing and not follower.logged:
                yield replace(follower.showing, source=source.name)

    def evaluate(
        self, folder: PathLike, on_frame: Callable[[], None] = lambda: None
    ) -> "Evaluation":
        """Compare `folder`/healthy with every other subfolder."""
        from leafcheck.evaluation.labelled import evaluate_folder

        return evaluate_folder(os.fspath(folder), self.scan_captures, on_frame)


def scan(
    image: PathLike | Array | Image,
    *,
    model: PathLike | None = None,
    profile: PathLike | None = None,
    bands: Bands | None = None,
    bit_depth: int | None = None,
    pixels_per_cm: float | None = None,
) -> Result:
    """Judge one file or array. For many, keep a `Scanner`: loading takes longer than a scan."""
    return Scanner(
        model, profile, bands=bands, bit_depth=bit_depth, pixels_per_cm=pixels_per_cm
    ).scan(image)


def calibrate(
    healthy: PathLike | Iterable[Frame],
    *,
    out: PathLike | None = None,
    name: str | None = None,
    add: bool = False,
    all_healthy: bool = False,
    false_alarms: float | None = None,
    score: Score | str | None = None,
    model: PathLike | Model | None = None,
    bands: Bands | None = None,
    bit_depth: int | None = None,
    white: PathLike | None = None,
    dark: PathLike | None = None,
    reflectance: float = 1.0,
    camera: CameraSettings = CameraSettings(),
    device: Device | str = Device.AUTO,
    on_frame: Callable[[], None] = lambda: None,
) -> "Calibration":
    """Make a profile from a folder of healthy leaves, and save it.

    Without `out` it is stored under `name` and becomes the one in use. With `add`, the leaves join
    the profile already there, whose settings hold unless they are given again. `all_healthy`
    vouches for leaves that the model would doubt, such as variegated ones.
    """
    from leafcheck_calibration.calibrating import make_profile

    name = name or (Path(out).stem if out else (add and store.current()) or store.DEFAULT)
    path = Path(out) if out else store.path_of(name)
    store.check_replaceable(path)
    loaded, passed_over = _model(model, device), PassedOver()
    with store.locked(path):
        before = load_profile(path) if add else None
        kept = before.settings if before else Settings()
        options = _options(
            bands, bit_depth, kept, bool(white or dark or (before and before.reference))
        )
        settings = Settings(
            kept.false_alarms if false_alarms is None else false_alarms,
            _choice(Score, score or (Score.S_X if loaded.arch == Arch.FIELD else kept.score)),
            options.bands or kept.bands,
            options.bit_depth,
            camera.over(kept.camera),
        )
        if before and (white or dark):
            raise ProfileError(
                "--add keeps the profile's own white and dark; to change them, calibrate anew"
            )
        reference = (
            before.reference
            if before
            else make_reference(_reference(white, options), _reference(dark, options), reflectance)
        )
        made = make_profile(
            _sources(healthy, [one for one in (white, dark) if one], passed_over),
            loaded,
            before.name if before else name,
            settings,
            all_healthy=all_healthy,
            options=options,
            reference=reference,
            earlier=load_leaves(path) if add else None,
            vouched=before.vouched if before else (),
            on_frame=on_frame,
        )
        store.keep_backup(path)
        save_profile(path, made.profile, made.leaves)
    if not out:
        store.make_current(name)
    return replace(made, profile=replace(made.profile, path=path), passed_over=passed_over.summary)


def _sources(
    healthy: PathLike | Iterable[Frame], references: Sequence[PathLike], passed_over: PassedOver
) -> Iterable[Capture | Frame]:
    if not isinstance(healthy, (str, os.PathLike)):
        return healthy
    if not os.path.exists(healthy):
        raise ProfileError(f"no such folder: {os.fspath(healthy)}")
    apart = {Path(one).resolve() for one in references}
    return (
        one
        for one in find_captures([healthy], passed_over.add)
        if not (apart and apart & {file.resolve() for file in one.files})
    )


def _model(model: PathLike | Model | None, device: Device | str) -> Model:
    chosen = _choice(Device, device)
    return (
        model
        if isinstance(model, Model)
        else load_model(Path(model or BUNDLED), chosen, _precision())
    )


def _precision() -> Precision:
    return _choice(Precision, os.environ.get("LEAFCHECK_PRECISION") or Precision.INT8)


def _choice(kind: type[Choice], value: str) -> Choice:
    try:
        return kind(str(value).strip().lower())
    except ValueError:
        names = ", ".join(str(one) for one in kind)
        raise LeafcheckError(
            f"{kind.__name__.lower()} must be one of {names}, not '{value}'"
        ) from None


def _options(
    bands: Bands | None, bit_depth: int | None, settings: Settings, has_reference: bool
) -> ReadOptions:
    named = None if bands is None else band_names.parse(bands)
    return ReadOptions(
        named, settings.bands, settings.bit_depth if bit_depth is None else bit_depth, has_reference
    )


def _one_capture(path: PathLike) -> Capture:
    captures = list(find_captures([path]))
    if len(captures) > 1:
        raise LeafcheckError(
            f"{os.fspath(path)} holds {len(captures)} frames; `Scanner.scan_all` judges many"
        )
    return captures[0]


def _reference(path: PathLike | None, options: ReadOptions) -> Frame | None:
    try:
        return read_as_saved(_one_capture(path), options) if path else None
    except FrameError as error:
        raise ProfileError(f"{path}: {error}") from error
