"""The frozen backbone as ONNX, written node by node.

A trace would embed the weights, and leave attention unfused. These graphs hold only their names,
so the model file keeps them once for int8, for float and for further training.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from leafcheck.arrays import Array
from leafcheck.choices import Precision
from leafcheck.model.preprocessing import PATCH
from leafcheck.training.field.backbone import DEPTH, FIRST, HEADS, INPUT, SCALE, TAPS, WIDTH
from leafcheck_export.graphs import FUSED, serialised


def backbone_graph(weights: Mapping[str, Array], precision: Precision) -> bytes:
    """From a (1, 14h, 14w, 3) uint8 `picture` to (1, features, h, w) `tokens`."""
    graph = _Graph(weights, fused=precision == Precision.INT8)
    add, constant = graph.add, graph.constant
    side = round((weights["pos_embed"].shape[1] - 1) ** 0.5)
    table = add("Slice", graph.stored("pos_embed"), *map(constant, ([1], [1 + side**2], [1])))
    grid = add("Div", add("Shape", "picture", start=1, end=3), constant([PATCH, PATCH]))
    table = add(
        "Resize",
        add("Reshape", table, constant([1, side, side, WIDTH])),
        "",
        "",
        add("Concat", constant([1]), grid, constant([WIDTH]), axis=0),
        mode="linear",
    )
    rows = add("Add", graph.patches(grid), add("Reshape", table, constant([1, -1, WIDTH])))
    summary = add("Add", graph.stored("cls_token"), constant(weights["pos_embed"][:, :1]))
    tokens, taps = add("Concat", summary, rows, axis=1), []
    for number in range(DEPTH):
        tokens = graph.block(tokens, f"blocks.{number}")
        if number + 1 in TAPS:
            taps.append(add("LayerNormalization", tokens, constant(np.ones(WIDTH, np.float32))))
    joined = add("Slice", add("Concat", *taps, axis=2), *map(constant, ([1], [1 << 30], [1])))
    shape = add("Concat", constant([1, len(TAPS) * WIDTH]), grid, axis=0)
    graph.nodes.append(
        helper.make_node("Reshape", [add("Transpose", joined, perm=[0, 2, 1]), shape], ["tokens"])
    )
    return graph.serialised()


class _Graph:
    def __init__(self, weights: Mapping[str, Array], *, fused: bool) -> None:
        self.weights, self.fused = weights, fused
        self.nodes: list[Any] = []
        self.initializers: dict[str, Any] = {}

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.initializers)}"
        self.initializers[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def stored(self, name: str) -> str:
        """A weight that the runtime supplies from the model file: any but a vector."""
        value = self.weights[name]
        tensor = TensorProto(
            name=name,
            dims=value.shape,
            data_type=helper.np_dtype_to_tensor_dtype(value.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        tensor.external_data.add(key="location", value="backbone.npz")
        self.initializers[name] = tensor
        return name

    def patches(self, grid: str) -> str:
        """The first layer: a row for each of the picture's patches."""
        add, constant = self.add, self.constant
        across = add("Gather", grid, constant([1]))
        cut = add("Concat", constant([-1, PATCH]), across, constant([3 * PATCH]), axis=0)
        pixels = add("Transpose", add("Reshape", "picture", cut), perm=[0, 2, 1, 3])
        pixels = add("Reshape", pixels, constant([1, -1, 3 * PATCH**2]))
        level = constant(np.float32(1 / 255))
        if not self.fused:
            return self.linear(add("Mul", add("Cast", pixels, to=TensorProto.FLOAT), level), FIRST)
        matrix = self.stored(f"{FIRST}.weight")
        scale, bias = (constant(self.weights[name]) for name in (matrix + SCALE, f"{FIRST}.bias"))
        return add("MatMulIntegerToFloat", pixels, matrix, level, scale, "", "", bias, domain=FUSED)

    def block(self, tokens: str, name: str) -> str:
        packed = self.normed_linear(tokens, f"{name}.norm1", f"{name}.attn.qkv")
        attended = self.linear(self.attention(packed), f"{name}.attn.proj", f"{name}.ls1.gamma")
        tokens = self.add("Add", tokens, attended)
        hidden = self.gelu(self.normed_linear(tokens, f"{name}.norm2", f"{name}.mlp.fc1"))
        hidden = self.add(
            "Mul", hidden, self.constant(self.weights[f"{name}.mlp.fc2.weight{INPUT}"])
        )
        return self.add("Add", tokens, self.linear(hidden, f"{name}.mlp.fc2", f"{name}.ls2.gamma"))

    def normed_linear(self, tokens: str, norm: str, name: str) -> str:
        scale, bias = (
            self.constant(self.weights[f"{norm}.{part}"] * self.weights[f"{name}.weight{INPUT}"])
            for part in ("weight", "bias")
        )
        return self.linear(self.add("LayerNormalization", tokens, scale, bias, epsilon=1e-6), name)

    def linear(self, tokens: str, name: str, gain: str = "") -> str:
        matrix, factor = self.stored(f"{name}.weight"), self.weights.get(gain, np.float32(1))
        scale = self.constant(self.weights[matrix + SCALE] * factor)
        bias = self.constant(self.weights[f"{name}.bias"] * factor)
        if self.fused:
            return self.add("DynamicQuantizeMatMul", tokens, matrix, scale, "", bias, domain=FUSED)
        values = self.add("Mul", self.add("Cast", matrix, to=TensorProto.FLOAT), scale)
        return self.add("Add", self.add("MatMul", tokens, values), bias)

    def attention(self, packed: str) -> str:
        parts = [f"{packed}_{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [packed], parts, axis=2))
        if self.fused:
            return self.add("MultiHeadAttention", *parts, num_heads=HEADS, domain=FUSED)
        query, key, value = (
            self.add(
                "Transpose", self.add("Reshape", part, self.constant([0, 0, HEADS, -1])), perm=order
            )
            for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        spread = self.constant(np.float32((WIDTH / HEADS) ** 0.5))
        shares = self.add("Softmax", self.add("Div", self.add("MatMul", query, key), spread))
        mixed = self.add("Transpose", self.add("MatMul", shares, value), perm=[0, 2, 1, 3])
        return self.add("Reshape", mixed, self.constant([0, 0, -1]))

    def gelu(self, hidden: str) -> str:
        if self.fused:
            return self.add("Gelu", hidden, domain=FUSED)
        root, one, half = (self.constant(np.float32(value)) for value in (2**0.5, 1, 0.5))
        share = self.add("Add", self.add("Erf", self.add("Div", hidden, root)), one)
        return self.add("Mul", self.add("Mul", hidden, share), half)

    def serialised(self) -> bytes:
        graph = helper.make_graph(
            self.nodes,
            "backbone",
            [
                helper.make_tensor_value_info(
                    "picture", TensorProto.UINT8, [1, "height", "width", 3]
                )
            ],
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, None)],
            list(self.initializers.values()),
        )
        return serialised(graph)
