"""The model file: networks, the weights they came from, and a baseline for use with no profile."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from leafcheck.arrays import Array
from leafcheck.choices import Arch, Device, Precision
from leafcheck.errors import ModelError
from leafcheck.folders import cache_folder
from leafcheck.inspection.baseline import Baseline
from leafcheck.inspection.runtime import Network, accelerators, tensorrt_options
from leafcheck.storage import Format, pack_arrays, unpack_arrays

BUNDLED = Path(__file__).parents[1] / "models" / "field.model"
FORMAT = Format("model", 1, ModelError)
_PREPROCESSING = "peak-exposed-uint8"  # names what `prepare` does; a change to it needs a new name


class Runs(Protocol):
    def run(self, picture: Array) -> list[Array]: ...


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    digest: str
    arch: Arch
    bands: tuple[str, ...]  # that the network takes, in order
    size: int
    baseline: Baseline
    network: Runs
    precision: Precision = Precision.FLOAT
    provider: str = ""
    finder: "Model | None" = None  # the bundled model, which finds the leaves for a user's own

    @property
    def label(self) -> str:
        return f"{self.name}@{self.digest[:8]}"


def load_model(
    path: Path = BUNDLED, device: Device = Device.AUTO, precision: Precision | None = None
) -> Model:
    """Float on a GPU; on a CPU int8, unless `doctor` has timed float as faster there."""
    with FORMAT.open(path) as (manifest, archive):
        arch, digest, bands = (
            Arch(manifest["arch"]),
            str(manifest["digest"]),
            tuple(manifest["bands"]),
        )
        if manifest["preprocessing"] != _PREPROCESSING or not digest.isalnum():
            raise ValueError(digest)
        baseline = Baseline.from_arrays(unpack_arrays(archive.read("baseline.npz")))
        network = None
        for provider in accelerators(device):
            options = {}
            if provider.startswith("Tensorrt"):
                engines = cache_folder() / "tensorrt" / digest
                engines.mkdir(parents=True, exist_ok=True)
                options = tensorrt_options(engines, len(bands), any_size=arch == Arch.FIELD)
            network = network or _on_gpu(archive.read("float.onnx"), provider, options, device)
        if network is None:
            precision = precision or (
                Precision.FLOAT if float_is_faster(digest).exists() else Precision.INT8
            )
            # The field network is so small that a frame for each core beats sharing one out.
            threads = 1 if arch == Arch.FIELD else os.cpu_count() or 1
            network = Network(archive.read(f"{precision}.onnx"), precision, threads=threads)
        size, finds_leaves = int(manifest["size"]), manifest["finds_leaves"]
    finder = None if finds_leaves else load_model(BUNDLED, device)
    return Model(
        path.stem,
        digest,
        arch,
        bands,
        size,
        baseline,
        network,
        network.precision,
        network.provider,
        finder,
    )


def _on_gpu(graph: bytes, provider: str, options: dict[str, Any], device: Device) -> Network | None:
    """The network on `provider`. Only `auto` may fall back when that does not start."""
    try:
        network = Network(graph, Precision.FLOAT, accelerator=(provider, options))
    except ModelError:
        network = None
    if network and network.provider == provider:
        return network
    if device != Device.AUTO:
        raise ModelError(f"--device {device}: {provider} did not start; see `leafcheck doctor`")
    return None


def float_is_faster(digest: str) -> Path:
    """A marker that `doctor` leaves where it has timed this model's float network as faster."""
    return cache_folder() / "float-is-faster" / digest


def load_weights(path: Path = BUNDLED) -> dict[str, Array]:
    with FORMAT.open(path) as (_, archive):
        return unpack_arrays(archive.read("weights.npz"))


def save_model(
    path: Path,
    model: Model,
    graphs: Mapping[Precision, bytes],
    weights: Mapping[str, Array],
    notes: Mapping[str, Any],
) -> None:
    members = {f"{precision}.onnx": graph for precision, graph in graphs.items()}
    members["baseline.npz"] = pack_arrays(model.baseline.to_arrays())
    manifest = {
        "arch": model.arch,
        "digest": hashlib.sha256(b"".join(members.values())).hexdigest()[:16],
        "bands": model.bands,
        "size": model.size,
        "finds_leaves": model.finder is None,
        "preprocessing": _PREPROCESSING,
        "thresholds": model.baseline.thresholds,
        **notes,
    }
    FORMAT.write(path, manifest, {**members, "weights.npz": pack_arrays(weights)})
