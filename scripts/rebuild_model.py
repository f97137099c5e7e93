"""Rebuild the bundled model from the shared data. Run it again to resume.

python scripts/rebuild_model.py DATA [--run runs/field] [--out leafcheck/models/field.model]
"""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from field_data import gather, specimen
from leafcheck.api import Scanner
from leafcheck.arrays import shrunk
from leafcheck.checkup.probe import SELF_TEST_PICTURE, SELF_TEST_RESULT
from leafcheck.choices import Arch
from leafcheck.cli.export import show_agreement
from leafcheck.cli.train import progress_of
from leafcheck.display.pictures import encode
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.captures import Capture
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.packing import pack
from leafcheck.frames.reading import read_frame
from leafcheck.inspection.model import BUNDLED
from leafcheck.synthetic.leaves import render_leaf
from leafcheck.synthetic.painter import spots
from leafcheck.training.field import field_course
from leafcheck.training.field_network import FieldAutoencoder
from leafcheck.training.loop import fit
from leafcheck.training.run import Recipe, Run
from leafcheck_export.exporting import export_run

EPOCHS, STEPS = 100, 100
FALSE_ALARMS = 0.05  # of the held-out leaves, at the threshold that applies with no profile


def packed(path: Path) -> bytes:
    frame = read_frame(Capture(str(path), (path,)), ReadOptions())
    return pack(frame, frame.box, shrunk(frame.size, 512))


def store_self_test() -> None:
    """The picture that `doctor` scans, and the scores that it must get."""
    pair = np.hstack([render_leaf(1).pixels, render_leaf(3, spots).pixels])[..., :3]
    SELF_TEST_PICTURE.write_bytes(encode(pair, ".jpg"))
    leaves = Scanner(profile="none", device="cpu").scan(SELF_TEST_PICTURE).leaves
    SELF_TEST_RESULT.write_text(json.dumps([round(leaf.score, 3) for leaf in leaves]) + "\n")


def main(
    data: Path,
    run: Path = Path("runs/field"),
    out: Path = BUNDLED,
    masks: Annotated[Path, typer.Option(help="Model-labelled masks; made if missing.")] = Path(
        "runs/masks"
    ),
    leave_out: Annotated[str, typer.Option(help="A crop to train without.")] = "",
    epochs: int = EPOCHS,
) -> None:
    if not (masks / "done").exists():
        import label_masks

        label_masks.main(data, masks)
        (masks / "done").touch()
    material, held_out = gather(data, masks, leave_out)
    started = Run.start(
        run, Recipe(Arch.FIELD, VISIBLE, 256, epochs, 0, leave_out, finds_leaves=True)
    )
    torch.manual_seed(0)
    network = FieldAutoencoder(imagenet=True)
    validation = [one for path in held_out if (one := specimen(path, data, masks))]
    course = field_course(network, material, validation, started.recipe, steps=STEPS)
    with progress_of(started.recipe) as on_step:
        fit(started, course, on_step)
    seen = sorted(set(data.glob("leaves/*/train/healthy/*.jpg")) - set(held_out))
    seen = [path for path in seen if path.parts[-4] != leave_out][::16]
    started.save_outcome(
        network, [packed(path) for path in held_out], [packed(path) for path in seen]
    )
    export_run(run, out, false_alarms=FALSE_ALARMS, on_agreement=show_agreement)
    if out == BUNDLED:
        store_self_test()


if __name__ == "__main__":
    typer.run(main)
