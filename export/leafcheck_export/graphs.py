"""A torch network as float and int8 ONNX graphs, which take (1, H, W, bands) uint8 pictures."""

import io
import logging
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import (
    CalibrationDataReader,
    CalibrationMethod,
    QuantType,
    quantize_static,
)
from torch import nn

from leafcheck.arrays import Array

Inputs = Mapping[str, Array]  # a `picture`, and whatever else the network takes

# These load in every onnxruntime from 1.17 on.
IR_VERSION, OPSET = 8, 17
FUSED = "com.microsoft"  # onnxruntime's own operators, which only int8 graphs use
_SCALED = "scaled"  # the torch network's own input
_LEVEL = np.float32(1 / 255)


def trace(
    network: nn.Module, example: Inputs, outputs: Sequence[str], *, any_size: bool
) -> onnx.ModelProto:
    buffer, feed = io.BytesIO(), _feed(example)
    free = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in (*feed, *outputs)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this exporter is the old one; the new needs opset 18
        torch.onnx.export(
            network.eval(),
            tuple(map(torch.from_numpy, feed.values())),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=list(feed),
            output_names=list(outputs),
            dynamic_axes=free if any_size else None,
        )
    model = onnx.load_from_string(buffer.getvalue())
    model.ir_version = IR_VERSION
    return model


def float_graph(traced: onnx.ModelProto) -> bytes:
    """Computes in float32. Kernels are stored as float16, which halves the file."""
    model = onnx.load_from_string(traced.SerializeToString())
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT and len(weight.dims) == 4:
            name, half = weight.name, numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(numpy_helper.from_array(half, f"{name}_half"))
            model.graph.node.insert(
                0, helper.make_node("Cast", [weight.name], [name], to=TensorProto.FLOAT)
            )
    return _taking_pictures(model)


def int8_graph(
    traced: onnx.ModelProto,
    examples: Sequence[Inputs],
    keep_float: Sequence[str],
    percentile: float | None = None,
) -> bytes:
    """Quantized on `examples`. Nodes whose names start with one of `keep_float` are left alone.

    Each layer's range is its whole span over `examples`, or all but what lies beyond `percentile`.
    Activations are unsigned. With signed ones, onnxruntime on x86 leaves in float every layer
    whose input has two readers, which is every residual block.
    """
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        onnx.save(_unshared(traced), source)
        logging.disable(logging.WARNING)  # advice to pre-process, which tracing has done
        try:
            with redirect_stdout(io.StringIO()):
                quantize_static(
                    source,
                    target,
                    _Feeds(examples),
                    per_channel=True,
                    calibrate_method=CalibrationMethod.Percentile
                    if percentile
                    else CalibrationMethod.MinMax,
                    activation_type=QuantType.QUInt8,
                    weight_type=QuantType.QInt8,
                    nodes_to_exclude=[
                        node.name
                        for node in traced.graph.node
                        if node.name.startswith(tuple(keep_float))
                    ],
                    extra_options={
                        "CalibPercentile": percentile,
                        "TensorQuantOverrides": {
                            _SCALED: [
                                {"scale": np.array(_LEVEL), "zero_point": np.array(0, np.uint8)}
                            ]
                        },
                    },
                )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(target)
    return _taking_pictures(model)


def product_graph() -> bytes:
    """For `model.bank`: float `rows` times int8 `columns`, each of which has a scale."""
    kinds = {"rows": TensorProto.FLOAT, "columns": TensorProto.INT8, "scales": TensorProto.FLOAT}
    graph = helper.make_graph(
        [helper.make_node("DynamicQuantizeMatMul", list(kinds), ["product"], domain=FUSED)],
        "product",
        [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()],
        [helper.make_tensor_value_info("product", TensorProto.FLOAT, None)],
    )
    return serialised(graph)


def serialised(graph: onnx.GraphProto) -> bytes:
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
    return bytes(model.SerializeToString())


def _unshared(traced: onnx.ModelProto) -> onnx.ModelProto:
    """Give each convolution weights of its own.

    s_z runs the encoder twice. A bias is quantized for one input's scale, so with shared weights
    the second run would stay in float.
    """
    model = onnx.load_from_string(traced.SerializeToString())
    weights = {weight.name: weight for weight in traced.graph.initializer}
    for node in list(model.graph.node):
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
            model.graph.node.remove(node)
    del model.graph.initializer[:]
    for number, node in enumerate(model.graph.node):
        for at, name in enumerate(node.input):
            if name in weights:
                own = model.graph.initializer.add()
                own.CopyFrom(weights[name])
                own.name = node.input[at] = f"weight_{number}_{at}"
    return model


def _taking_pictures(model: onnx.ModelProto) -> bytes:
    readers = [node for node in model.graph.node if _SCALED in node.input]
    transpose = partial(helper.make_node, "Transpose", perm=[0, 3, 1, 2])
    if [node.op_type for node in readers] == ["QuantizeLinear"]:
        # The picture is already in the first layer's 8 bits, and in the layout its kernels want.
        readers[0].CopyFrom(transpose(["picture"], list(readers[0].output)))
    else:
        model.graph.initializer.append(numpy_helper.from_array(np.array(_LEVEL), "level"))
        model.graph.node.insert(0, helper.make_node("Mul", ["planes", "level"], [_SCALED]))
        model.graph.node.insert(0, transpose(["floats"], ["planes"]))
        model.graph.node.insert(
            0, helper.make_node("Cast", ["picture"], ["floats"], to=TensorProto.FLOAT)
        )
    _, bands, height, width = (
        one.dim_param or one.dim_value for one in model.graph.input[0].type.tensor_type.shape.dim
    )
    model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("picture", TensorProto.UINT8, [1, height, width, bands])
    )
    del model.graph.value_info[:]
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _feed(inputs: Inputs) -> dict[str, Array]:
    """As the torch network takes them."""
    scaled = np.ascontiguousarray(inputs["picture"].transpose(2, 0, 1)[None] * _LEVEL)
    return {_SCALED: scaled} | {
        name: one[None] for name, one in inputs.items() if name != "picture"
    }


class _Feeds(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Sequence[Inputs]) -> None:
        self._feeds = map(_feed, examples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)
