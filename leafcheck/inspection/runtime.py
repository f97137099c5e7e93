"""Run a model's ONNX graph on the best processor present."""

import io
import platform
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import cv2
import onnxruntime

from leafcheck.arrays import Array
from leafcheck.choices import Device, Precision
from leafcheck.errors import ModelError

_CPU, _CUDA, _TENSORRT = (
    "CPUExecutionProvider",
    "CUDAExecutionProvider",
    "TensorrtExecutionProvider",
)
_VNNI = (23, 28)  # OpenCV's numbers for AVX-512 VNNI and AVX-VNNI
_LONGEST_INPUT = 2560  # a side of the widest search over the most stretched frame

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


def tensorrt_options(cache: Path, bands: int, *, any_size: bool) -> dict[str, Any]:
    """One engine for all input sizes, kept in `cache`, which must be the model's own folder."""
    options: dict[str, Any] = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
    if any_size:
        for bound, side in (("min", 64), ("opt", 256), ("max", _LONGEST_INPUT)):
            options[f"trt_profile_{bound}_shapes"] = f"picture:1x{side}x{side}x{bands}"
    return options


class Network:
    """One loaded graph. `run` may be called from several threads at once."""

    def __init__(
        self,
        graph: bytes,
        precision: Precision,
        *,
        threads: int = 1,
        accelerator: tuple[str, dict[str, Any]] | None = None,
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it would keep a plan for every input size
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if platform.machine() in ("x86_64", "AMD64") and not any(
            map(cv2.checkHardwareSupport, _VNNI)
        ):
            # Older x86 kernels saturate on 8-bit weights. The exact ones take twice as long.
            options.add_session_config_entry("session.x64quantprecision", "1")
        providers = [accelerator, _CPU] if accelerator else [_CPU]
        try:
            with redirect_stdout(io.StringIO()):  # onnxruntime prints when a provider fails
                self._session = onnxruntime.InferenceSession(
                    graph, options, providers, enable_fallback=0
                )
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"onnxruntime cannot load the network: {error}") from error
        self.precision = precision
        self.provider: str = self._session.get_providers()[0]

    def run(self, picture: Array) -> list[Array]:
        """The outputs, each (channels, h, w), for one (H, W, bands) uint8 picture."""
        return [output[0] for output in self._session.run(None, {"picture": picture[None]})]
