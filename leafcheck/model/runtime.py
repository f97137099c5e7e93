"""Run a model's ONNX graph on the best processor present."""

import io
import platform
import threading
from collections.abc import Mapping
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, Protocol

import cv2
import onnxruntime

from leafcheck.arrays import Array
from leafcheck.choices import Device
from leafcheck.errors import ModelError
from leafcheck.parallel import has_the_cores, usable_cores

CPU, _CUDA, _TENSORRT = (
    "CPUExecutionProvider",
    "CUDAExecutionProvider",
    "TensorrtExecutionProvider",
)
_MOST_THREADS = 4  # for one picture: all of a Pi's cores, and as many as its small layers can use
_VNNI = (23, 28)  # OpenCV's numbers for AVX-512 VNNI and AVX-VNNI

Options = dict[str, Any]
Shape = tuple[int, ...]

onnxruntime.set_default_logger_severity(4)  # failures reach us as exceptions


def accelerators(device: Device) -> list[str]:
    """The GPU providers to try for `device`, best first."""
    wanted = {Device.CPU: [], Device.CUDA: [_CUDA], Device.TENSORRT: [_TENSORRT]}.get(
        device, [_TENSORRT, _CUDA]
    )
    present = [name for name in wanted if name in onnxruntime.get_available_providers()]
    if not present and device not in (Device.AUTO, Device.CPU):
        raise ModelError(
            f"--device {device.value} needs a GPU build of onnxruntime, "
            "and this one runs on the CPU "
            "only; see `leafcheck doctor`"
        )
    return present


class Runs(Protocol):
    def run(self, **inputs: Array) -> list[Array]:
        """The outputs for one picture. Neither they nor the inputs have a batch axis."""


def tensorrt_options(cache: Path, shapes: Mapping[str, tuple[Shape, Shape, Shape]]) -> Options:
    """One engine, kept in `cache`, for each input's least, usual and largest shape."""
    options: Options = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
    for at, bound in enumerate(("min", "opt", "max") if shapes else ()):
        options[f"trt_profile_{bound}_shapes"] = ",".join(
            f"{name}:{'x'.join(map(str, (1, *bounds[at])))}" for name, bounds in shapes.items()
        )
    return options


class Session:
    """One loaded graph. `run` may be called from several threads at once.

    A frame that is scanned alone gets several cores, and one of a batch gets one. onnxruntime fixes
    the number when it loads a graph, so the first batch loads it again.
    """

    def __init__(
        self,
        graph: bytes,
        *,
        weights: Mapping[str, Array] | None = None,
        accelerator: tuple[str, Options] | None = None,
    ) -> None:
        """`weights` are those that the graph names and does not hold."""
        self._graph, self._accelerator = graph, accelerator
        # onnxruntime may go on reading these, so they live as long as the session.
        self._weights = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(value)
            for name, value in (weights or {}).items()
        }
        self._most = 1 if accelerator else min(usable_cores(), _MOST_THREADS)
        self._by_threads, self._loading = {self._most: self._load(self._most)}, threading.Lock()
        self.provider: str = self._by_threads[self._most].get_providers()[0]

    def run(self, **inputs: Array) -> list[Array]:
        threads = self._most if has_the_cores() else 1
        with self._loading:
            if threads not in self._by_threads:
                self._by_threads[threads] = self._load(threads)
        batched = {name: value[None] for name, value in inputs.items()}
        return [output[0] for output in self._by_threads[threads].run(None, batched)]

    def _load(self, threads: int) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # A layer is shorter than a thread takes to wake, so they spin: only during a run, and
        # briefly, or on a busy machine they would take the time of the one that has the work.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.intra_op.spin_duration_us", "200")
        if platform.machine() in ("x86_64", "AMD64") and not any(
            map(cv2.checkHardwareSupport, _VNNI)
        ):
            # Older x86 kernels saturate on 8-bit weights. The exact ones take twice as long.
            options.add_session_config_entry("session.x64quantprecision", "1")
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        providers = [self._accelerator, CPU] if self._accelerator else [CPU]
        # onnxruntime prints when a provider fails.
        try:
            with redirect_stdout(io.StringIO()) if self._accelerator else nullcontext():
                session = onnxruntime.InferenceSession(self._graph, options, providers)
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"onnxruntime cannot load the network: {error}") from error
        session.disable_fallback()  # or a failed run would move to the CPU, and print
        return session
