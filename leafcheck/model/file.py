"""The model file: networks, the weights they came from, and thresholds for use with no profile."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Arch, Device, Precision, Score
from leafcheck.errors import ModelError
from leafcheck.folders import cache_folder
from leafcheck.gaussian import Gaussian
from leafcheck.model.field import FieldNetwork, input_shapes
from leafcheck.model.measurement import Network
from leafcheck.model.published import PublishedNetwork
from leafcheck.model.runtime import CPU, Runs, Session, accelerators, tensorrt_options
from leafcheck.parallel import map_ahead
from leafcheck.storage import Format, pack_arrays, unpack_arrays

BUNDLED = Path(__file__).parents[1] / "models" / "field.model"
FORMAT = Format("model", 2, ModelError)
AUTOENCODER, BACKBONE = "", "backbone_"  # before a graph's precision in its member's name
_PREPROCESSING = "peak-exposed-uint8"  # names what `prepare` does; a change to it needs a new name
# How the names end of the weights that the backbone's graphs name and do not hold.
_SHARED = ("qkv.weight", "proj.weight", "fc1.weight", "fc2.weight", "pos_embed", "cls_token")


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    digest: str
    arch: Arch
    bands: tuple[str, ...]  # that the network takes, in order
    network: Network
    finder: FieldNetwork  # the bundled network finds the leaves for a user's own
    thresholds: Mapping[str, float]  # of each score, with no profile
    codes: Gaussian | None = None  # of healthy leaves
    precision: Precision = Precision.FLOAT
    provider: str = ""
    finder_digest: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}@{self.digest[:8]}"


@dataclass(frozen=True)
class Weights:
    autoencoder: Mapping[str, Array]
    backbone: Mapping[str, Array]  # empty where there is none

    @classmethod
    def read(cls, archive: ZipFile) -> "Weights":
        return cls(_arrays(archive, "weights.npz"), _arrays(archive, "backbone.npz"))


def load_model(
    path: Path = BUNDLED, device: Device = Device.AUTO, precision: Precision = Precision.INT8
) -> Model:
    """Float on a GPU, and `precision` on a CPU."""
    with FORMAT.open(path) as (manifest, archive):
        arch, digest = Arch(manifest["arch"]), str(manifest["digest"])
        bands, size = tuple(manifest["bands"]), int(manifest["size"])
        if manifest["preprocessing"] != _PREPROCESSING or not digest.isalnum():
            raise ValueError(digest)
        thresholds = {score.value: float(manifest["thresholds"][score]) for score in Score}
        if not all(0 < value < np.inf for value in thresholds.values()):
            raise ValueError("a threshold is not a positive number")
        codes = Gaussian.from_arrays(unpack_arrays(archive.read("baseline.npz")), "codes")
        for provider in (*accelerators(device), CPU):
            used = precision if provider == CPU else Precision.FLOAT
            if provider == CPU and device not in (Device.AUTO, Device.CPU):
                raise ModelError(f"--device {device} did not start; see `leafcheck doctor`")
            if sessions := _start(archive, manifest, provider, used):
                break
        finds_leaves = manifest["finds_leaves"] and BACKBONE in sessions
    network = network_of(arch, bands, size, sessions, thresholds, finds_leaves=finds_leaves)
    if isinstance(network, FieldNetwork) and finds_leaves:
        return Model(
            path.stem, digest, arch, bands, network, network, thresholds, codes, used, provider
        )
    bundled = load_model(BUNDLED, device, precision)
    return Model(
        path.stem,
        digest,
        arch,
        bands,
        network,
        bundled.finder,
        thresholds,
        codes,
        used,
        provider,
        bundled.digest,
    )


def network_of(
    arch: Arch,
    bands: tuple[str, ...],
    size: int,
    graphs: Mapping[str, Runs],
    thresholds: Mapping[str, float],
    *,
    finds_leaves: bool,
) -> Network:
    if arch == Arch.FIELD:
        return FieldNetwork(bands, graphs[AUTOENCODER], graphs.get(BACKBONE), finds_leaves)
    return PublishedNetwork(bands, size, graphs[AUTOENCODER], thresholds[Score.S_X])


def _start(
    archive: ZipFile, manifest: Mapping[str, Any], provider: str, precision: Precision
) -> dict[str, Session]:
    """The model's graphs on `provider`, or none if that is a GPU's and does not start."""
    is_field, has_backbone = manifest["arch"] == Arch.FIELD, "backbone.npz" in archive.namelist()
    shapes = input_shapes(len(manifest["bands"]), has_backbone) if is_field else [{}]
    bounds = dict(zip((AUTOENCODER, BACKBONE), shapes, strict=False))

    def load(part: str) -> Session:
        options = {}
        if provider.startswith("Tensorrt"):
            engines = cache_folder() / "tensorrt" / f"{part}{manifest['digest']}"
            engines.mkdir(parents=True, exist_ok=True)
            options = tensorrt_options(engines, bounds[part])
        return Session(
            archive.read(f"{part}{precision}.onnx"),
            weights=unpack_arrays(archive.read("backbone.npz"), _SHARED) if part else None,
            accelerator=None if provider == CPU else (provider, options),
        )

    if provider == CPU:
        return dict(zip(bounds, map_ahead(load, bounds), strict=True))
    try:
        sessions = {part: load(part) for part in bounds}
    except ModelError:
        return {}
    return sessions if all(one.provider == provider for one in sessions.values()) else {}


def shared_weights(backbone: Mapping[str, Array]) -> dict[str, Array]:
    return {name: value for name, value in backbone.items() if name.endswith(_SHARED)}


def _arrays(archive: ZipFile, name: str) -> dict[str, Array]:
    return unpack_arrays(archive.read(name)) if name in archive.namelist() else {}


def load_weights(path: Path = BUNDLED) -> Weights:
    with FORMAT.open(path) as (_, archive):
        return Weights.read(archive)


def save_model(
    path: Path,
    model: Model,
    graphs: Mapping[Precision, Mapping[str, bytes]],
    weights: Weights,
    notes: Mapping[str, Any],
) -> None:
    members = {
        f"{part}{precision}.onnx": graph
        for precision, parts in graphs.items()
        for part, graph in parts.items()
    }
    members["baseline.npz"] = pack_arrays(model.codes.to_arrays("codes") if model.codes else {})
    if weights.backbone:
        members["backbone.npz"] = pack_arrays(weights.backbone)
    content = b"".join(members.values()) + repr(dict(model.thresholds)).encode()
    manifest = {
        "arch": model.arch,
        "digest": hashlib.sha256(content).hexdigest()[:16],
        "bands": model.bands,
        "finds_leaves": model.finder is model.network,
        "preprocessing": _PREPROCESSING,
        "thresholds": model.thresholds,
        **notes,
    }
    FORMAT.write(path, manifest, {**members, "weights.npz": pack_arrays(weights.autoencoder)})
