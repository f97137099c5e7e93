"""Rebuild the bundled model from the shared data. Run it again to resume.

python scripts/rebuild_model.py DATA [--run runs/field] [--out leafcheck/models/field.model]
"""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from leafcheck.api import Scanner
from leafcheck.arrays import shrunk
from leafcheck.checkup.probe import SELF_TEST_PICTURE, SELF_TEST_RESULT
from leafcheck.choices import Arch
from leafcheck.cli.export import show_agreement
from leafcheck.cli.train import progress_of
from leafcheck.display.pictures import encode
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.captures import Capture
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.packing import pack
from leafcheck.frames.reading import read_frame
from leafcheck.model import bank
from leafcheck.model.channels import LESION
from leafcheck.model.file import BUNDLED, load_model, load_weights
from leafcheck.synthetic.leaves import render_leaf
from leafcheck.synthetic.painter import spots
from leafcheck.training.dataset import Manifest
from leafcheck.training.field import backbone
from leafcheck.training.field.network import FieldAutoencoder
from leafcheck.training.field.task import field_task
from leafcheck.training.loop import fit, rank
from leafcheck.training.run import Config, Run
from leafcheck_export.exporting import export_run
from leafcheck_export.graphs import product_graph

MANIFEST = Path(__file__).with_name("field_dataset.json")
EPOCHS, STEPS = 160, 96
# Both were chosen on unseen/tuning and the held-out leaves. Many healthy leaves of the new crops
# are torn or spotted, and a threshold that cleared more of them would miss early disease.
FALSE_ALARMS = 0.21  # of those, with no profile
FINE_SHARE = 0.6  # of the fine path's lesion logit, which is too sure of itself on a new crop


def frame_of(path: Path) -> Frame:
    return read_frame(Capture(str(path), (path,)), ReadOptions())


def packed(path: Path) -> bytes:
    frame = frame_of(path)
    return pack(frame, frame.box, shrunk(frame.size, 512))


def store_self_test() -> None:
    """The picture that `doctor` scans, and the scores that it must get."""
    pair = np.hstack([render_leaf(1).pixels, render_leaf(3, spots).pixels])[..., :3]
    SELF_TEST_PICTURE.write_bytes(encode(pair, ".jpg"))
    leaves = Scanner(profile="none", device="cpu").scan(SELF_TEST_PICTURE).leaves
    SELF_TEST_RESULT.write_text(json.dumps([round(leaf.score, 3) for leaf in leaves]) + "\n")


def new_network(start_from: Path | None) -> FieldAutoencoder:
    torch.manual_seed(0)
    network = FieldAutoencoder(imagenet=not start_from)
    if start_from:  # the head has been tempered, or is an older one with other channels
        weights = load_weights(start_from).autoencoder
        network.start_from({name: one for name, one in weights.items() if "head" not in name})
    return network


def export(
    run: Run, network: FieldAutoencoder, frozen: dict, manifest: Manifest, out: Path
) -> None:
    training, held_out = manifest.split()
    with torch.no_grad():
        for part in network.head.parameters():
            part[LESION] *= FINE_SHARE
    run.save_outcome(
        network,
        frozen,
        [packed(photo.picture) for photo in held_out.photos if not photo.diseased],
        [packed(photo.picture) for photo in training.photos[::40]],
    )
    export_run(
        run.folder,
        out,
        false_alarms=FALSE_ALARMS,
        new_crops=[frame_of(path) for path in manifest.files("new_crops")],
        on_agreement=show_agreement,
    )
    if out == BUNDLED:
        bank.GRAPH.write_bytes(product_graph())
        store_self_test()


def main(
    data: Path,
    run: Path = Path("runs/field"),
    out: Path = BUNDLED,
    dataset: Path = MANIFEST,
    masks: Annotated[Path, typer.Option(help="Model-labelled masks; made if missing.")] = Path(
        "runs/masks"
    ),
    start_from: Annotated[Path | None, typer.Option(help="A field model to go on from.")] = None,
    leave_out: Annotated[str, typer.Option(help="A group to train without.")] = "",
    epochs: int = EPOCHS,
) -> None:
    manifest = Manifest(dataset, data, masks)
    if rank() == 0 and not all(photo.leaves.exists() for photo in manifest.photos):
        from label_masks import label_missing

        label_missing(manifest)
    training, held_out = manifest.split(leave_out)
    start = load_model(start_from).digest if start_from else ""
    config = Config(Arch.FIELD, VISIBLE, 256, epochs, 0, training.digest(), True, start)
    started, network = Run.start(run, config), new_network(start_from)
    frozen = backbone.download(manifest.small_pictures())
    task = field_task(network, backbone.Backbone(frozen), training, held_out, config, steps=STEPS)
    with progress_of(config) as on_step:
        fit(started, task, on_step)
    if rank() == 0:
        export(started, network, frozen, manifest, out)


if __name__ == "__main__":
    typer.run(main)
