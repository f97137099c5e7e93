"""Two of the int8 field network's steps, in forms that give the same numbers in a third the time.

onnxruntime holds a map with its channels last, so neighbouring pixels can be taken as one pixel
with more channels, and the other way round, at no cost. It drops the transposes that say so.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from leafcheck.arrays import Array

_GROUP = 4  # pixels of a row that the first layer takes as one; it gives two for them
_LAST, _FIRST = [0, 2, 3, 1], [0, 3, 1, 2]  # where the channels go


def regrouped(int8_graph: bytes) -> bytes:
    """For pictures whose width is a multiple of four."""
    graph = _Graph(int8_graph)
    graph.widen_first_layer(next(node for node in graph.nodes if node.op_type == "Conv"))
    for node in list(graph.nodes):
        if node.op_type == "Resize" and helper.get_node_attr_value(node, "mode") == b"nearest":
            graph.double_by_rows(node)
    return graph.serialised()


class _Graph:
    def __init__(self, serialised: bytes) -> None:
        self.model = onnx.load_from_string(serialised)
        self.nodes: list[Any] = list(self.model.graph.node)
        self.weights = {one.name: one for one in self.model.graph.initializer}

    def widen_first_layer(self, layer: Any) -> None:
        """The quick kernels want a multiple of four channels, and a picture has three."""
        picture, kernel, bias = map(self.maker, layer.input)
        narrow = numpy_helper.to_array(self.weights[kernel.input[0]])  # 3 by 3, at a stride of 2
        filters, bands = narrow.shape[:2]
        # Each output's three columns, among the eight of its own group and the one before.
        wide = np.stack([np.pad(narrow, [(0, 0)] * 3 + [pads]) for pads in ((3, 2), (5, 0))])
        wide = wide.reshape(2 * filters, bands, 3, 2, _GROUP).transpose(0, 4, 1, 2, 3)
        self.store(kernel.input[0], wide.reshape(2 * filters, _GROUP * bands, 3, 2))
        for name in (*kernel.input[1:], *bias.input):
            self.store(name, np.tile(numpy_helper.to_array(self.weights[name]), 2))
        del layer.attribute[:]
        layer.attribute.extend(
            [helper.make_attribute("pads", [1, 1, 1, 0]), helper.make_attribute("strides", [2, 1])]
        )
        for reader, channels in (
            (picture, _GROUP * bands),
            (self.reader(self.reader(layer)), filters),
        ):
            pixels = self.before(reader, "Transpose", reader.input[0], perm=_LAST)
            shape = self.store(f"{pixels}_shape", np.array([0, 0, -1, channels]))
            self.hand_to(reader, self.before(reader, "Reshape", pixels, shape))

    def double_by_rows(self, resize: Any) -> None:
        """onnxruntime's own Resize copies a byte at a time."""
        source, rounding = self.maker(resize.input[0]), self.reader(resize)
        reader = self.reader(rounding)
        self.nodes = [node for node in self.nodes if node not in (source, resize, rounding)]
        pixels = self.before(reader, "Transpose", source.input[0], perm=_LAST)
        pairs = self.before(reader, "Concat", pixels, pixels, axis=3)
        rows = self.before(reader, "Concat", pairs, pairs, axis=2)
        growth = self.store(f"{pixels}_growth", np.array([1, 2, 2, 1]))
        shape = self.before(reader, "Mul", self.before(reader, "Shape", pixels), growth)
        self.hand_to(reader, self.before(reader, "Reshape", rows, shape))

    def maker(self, name: str) -> Any:
        return next(node for node in self.nodes if name in node.output)

    def reader(self, of: Any) -> Any:
        (node,) = (node for node in self.nodes if of.output[0] in node.input)
        return node

    def before(self, reader: Any, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"regrouped_{len(self.nodes)}_{reader.name}"
        node = helper.make_node(operator, inputs, [output], **attributes)
        self.nodes.insert(self.nodes.index(reader), node)
        return output

    def hand_to(self, reader: Any, pixels: str) -> None:
        reader.input[0] = self.before(reader, "Transpose", pixels, perm=_FIRST)

    def store(self, name: str, value: Array) -> str:
        self.weights[name] = numpy_helper.from_array(value, name)
        return name

    def serialised(self) -> bytes:
        old = self.model.graph
        weights = list(self.weights.values())
        old.CopyFrom(helper.make_graph(self.nodes, old.name, old.input, old.output, weights))
        onnx.checker.check_model(self.model)
        return bytes(self.model.SerializeToString())
