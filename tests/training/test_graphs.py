"""The graphs that are written by hand give what the plain ones do."""

import numpy as np
import pytest

from leafcheck.choices import Precision
from leafcheck.model import bank
from leafcheck.model.file import load_weights, shared_weights
from leafcheck.model.runtime import Session
from support import diseased_leaf


@pytest.mark.parametrize("bands", [3, 5])
def test_regrouping_changes_no_number(bands):
    from leafcheck.training.field.network import FieldAutoencoder
    from leafcheck_export import graphs
    from leafcheck_export.regrouping import regrouped

    def inputs(height, width):
        return {
            "picture": rng.integers(0, 256, (height, width, bands), np.uint8),
            "tokens": rng.normal(size=(768, 3, 4)).astype(np.float32),
        }

    rng, network = np.random.default_rng(0), FieldAutoencoder(bands)
    network.start_from(load_weights().autoencoder)
    network.encoder[0][0].weight.data[:, 3:] = network.encoder[0][0].weight.data[:, : bands - 3]
    traced = graphs.trace(network, inputs(64, 64), ["fine", "coarse"], any_size=True)
    graph = graphs.int8_graph(traced, [inputs(64, 64)], ["/head", "/coarse"])
    plain, quick = Session(graph), Session(regrouped(graph))
    for given in (inputs(64, 160), inputs(96, 64)):
        assert np.array_equal(plain.run(**given)[0], quick.run(**given)[0])


@pytest.mark.parametrize("precision", list(Precision))
def test_the_backbones_graph_gives_torchs_tokens_on_an_oblong_grid(precision):
    from leafcheck.training.field.backbone import Backbone, with_first_in_eight_bits
    from leafcheck.training.field.runner import TorchSession
    from leafcheck_export.backbone_graph import backbone_graph

    weights = with_first_in_eight_bits(load_weights().backbone)
    picture = diseased_leaf()[60:158, 30:198, :3].copy()
    (expected,) = TorchSession(Backbone(weights)).run(picture=picture)
    session = Session(backbone_graph(weights, precision), weights=shared_weights(weights))
    error = np.square(session.run(picture=picture)[0] - expected).mean()
    assert error < (0.02 if precision == Precision.INT8 else 1e-6)


def test_an_earlier_runs_float_first_layer_keeps_a_flat_patchs_colour_in_eight_bits():
    from leafcheck.training.field.backbone import FIRST, SCALE, with_first_in_eight_bits

    name, kernel = f"{FIRST}.weight", np.random.default_rng(0).normal(size=(384, 3, 14, 14))
    stored = with_first_in_eight_bits({name: kernel})
    rounded, step = stored[name] * stored[name + SCALE], stored[name + SCALE]
    assert (abs(rounded.reshape(14, 14, 3, 384) - kernel.transpose(2, 3, 1, 0)) <= step).all()
    assert (abs(rounded.reshape(-1, 3, 384).sum(0) - kernel.sum((2, 3)).T) <= step / 2).all()


def test_the_bundled_product_graph_is_the_one_that_export_writes():
    import onnx

    from leafcheck_export.graphs import product_graph

    assert onnx.load(bank.GRAPH) == onnx.load_from_string(product_graph())
