from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck import Scanner, calibrate
from leafcheck.errors import ModelError
from support import assert_refused, diseased_leaf, healthy_leaf, json_lines, run, save, start

QUICK = ("--arch", "s3", "--size", 32, "--epochs", 4)


@pytest.fixture(scope="module")
def trained(stacks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    assert run("train", "--healthy-dir", stacks, "--out", folder / "run", *QUICK).returncode == 0
    done = run("export", folder / "run", "--out", folder / "s3.model")
    assert "int8 ONNX" in done.stdout
    assert done.returncode == 0
    return folder


@pytest.mark.parametrize(
    ("arch", "filters", "kernel"),
    [
        ("S3", [2, 4, 8, 16, 8, 4, 2], 3),
        ("M5", [4, 6, 8, 10, 8, 6, 4], 5),
        ("B3", [32, 64, 128, 256, 128, 64, 32], 3),
    ],
)
def test_the_architectures_are_the_papers(arch, filters, kernel):
    from leafcheck.training.published.networks import ano_ae

    firsts = [
        value.shape
        for name, value in ano_ae(arch, 5).named_parameters()
        if name.endswith("body.0.0.weight")
    ]
    assert [shape[0] for shape in firsts] == filters
    assert (firsts[0][1], {shape[2] for shape in firsts}) == (5, {kernel})


@given(count=st.integers(12, 300), seed=st.integers(0, 99))
def test_no_leaf_is_in_two_parts_of_the_split(count, seed):
    from leafcheck.training.published.task import split

    training, validation, test = split(range(count), seed, 0.2, 0.1)
    assert sorted(training + validation + test) == list(range(count))
    assert len(test) == round(0.2 * count)
    assert validation


def test_a_killed_run_resumes_to_the_same_weights(trained, stacks, tmp_path):
    from leafcheck.training.run import Run

    arguments = ("train", "--healthy-dir", stacks, "--out", tmp_path, *QUICK)
    with start(*arguments) as process:
        next(line for line in process.stdout if line.startswith("epoch 2"))
        process.kill()
    assert_refused(run("export", tmp_path, "--out", tmp_path / "m"), "unfinished")
    assert "Resuming after epoch" in run(*arguments).stdout
    resumed, straight = (
        Run.open(folder).outcome().weights.autoencoder for folder in (tmp_path, trained / "run")
    )
    assert all(np.array_equal(resumed[name], straight[name]) for name in straight)
    assert {"losses.png", "reconstructions.png"} <= {path.name for path in tmp_path.iterdir()}


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    import torch

    from leafcheck.training.loop import Task, fit
    from leafcheck.training.run import Config, Run

    network = torch.nn.Linear(1, 1)
    torch.nn.init.zeros_(network.bias)
    task = Task(
        network,
        torch.optim.SGD(network.parameters(), 1),
        steps=1,
        batch_size=1,
        batch=lambda *_: {"best": np.array(1000.0)},
        loss=lambda network, batch: abs(network.bias - batch["best"]).sum(),
        validation=[{"best": np.array(3.0)}],
        patience=2,
    )
    history = fit(Run.start(tmp_path, Config("S3", (), 8, 50, 0, "")), task, lambda _: None)
    assert (len(history), network.bias.item()) == (5, 3)


@pytest.mark.parametrize("score", ["s_x", "s_z"])
def test_either_score_can_judge(trained, stacks, score):
    calibrate(stacks, model=trained / "s3.model", score=score)
    scanner = Scanner(trained / "s3.model")
    (leaf,) = scanner.scan(diseased_leaf(bands=4)).leaves
    assert leaf.score == pytest.approx(
        getattr(leaf, score) / scanner.profile.baseline.thresholds[score]
    )
    assert "needs band NIR" in Scanner(trained / "s3.model", "none").scan(healthy_leaf()).reason


def test_evaluate_compares_models(trained, tmp_path):
    for seed in range(3):
        save(tmp_path / f"in/healthy/{seed}.tif", healthy_leaf(seed, 4))
        save(tmp_path / f"in/spot/{seed}.tif", diseased_leaf(seed, 4))
    arguments = ("evaluate", tmp_path / "in", "--model", trained / "s3.model", "--model", "field")
    assert [set(report["scores"]) for report in json_lines(run(*arguments, "--json"))] == [
        {"s_x", "s_z"}
    ] * 2
    assert "s3@" in run(*arguments, "--out", tmp_path).stdout
    assert (tmp_path / "roc.svg").read_text().count("AUROC") == 4


def test_no_convolution_of_b3_is_left_in_float(tmp_path):
    import onnx
    import onnxruntime

    from leafcheck.training.published.networks import Scored, ano_ae
    from leafcheck_export import graphs

    picture = {"picture": healthy_leaf(bands=4, side=32)}
    traced = graphs.trace(Scored(ano_ae("B3", 4)), picture, ["a", "b", "c"], any_size=False)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "run.onnx")
    onnxruntime.InferenceSession(graphs.int8_graph(traced, [picture], []), options)
    kinds = {node.op_type for node in onnx.load(tmp_path / "run.onnx").graph.node}
    assert kinds & {"QLinearConv", "Conv", "FusedConv"} == {"QLinearConv"}


def test_a_frame_that_cannot_be_judged_does_not_end_an_exports_check(scanner):
    from leafcheck.frames.frame import Frame
    from leafcheck_export.agreement import scores

    leaf = healthy_leaf()
    grey = np.ascontiguousarray(leaf[..., [1, 1, 1]])
    frames = [Frame(pixels, ("R", "G", "B"), (256, 256)) for pixels in (grey, leaf)]
    assert "greyscale" in scanner.scan(frames[0]).reason
    assert np.isnan(scores(scanner.model, frames)).tolist() == [True, False]


def test_an_export_that_disagrees_is_refused(trained, tmp_path, monkeypatch):
    from leafcheck_export import exporting, graphs

    real = graphs.int8_graph
    monkeypatch.setattr(
        graphs,
        "int8_graph",
        lambda traced, pictures, *more: real(
            traced, [{"picture": one["picture"] // 40} for one in pictures], *more
        ),
    )
    with pytest.raises(ModelError, match="int8 network disagrees"):
        exporting.export_run(trained / "run", tmp_path / "bad.model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_opens_whole(version):
    scanner = Scanner(Path(__file__).parents[1] / "stored" / f"version{version}.model")
    assert (scanner.model.arch, scanner.model.bands) == ("S3", ("R", "G", "B", "NIR"))
    assert scanner.scan(healthy_leaf(bands=4)).leaves[0].s_z > 0
