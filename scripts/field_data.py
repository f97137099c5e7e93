"""Gather the shared data's training folders into material for the field network."""

from pathlib import Path

import cv2
import numpy as np

from leafcheck.arrays import Array
from leafcheck.frames.bands import VISIBLE
from leafcheck.training.material import LEAF_VALUE, Material, Specimen

FIELD_CROPS = ("bean", "blackgram")
HELD_OUT = 8  # the last eighth of each crop's healthy leaves sets the default threshold


def read(path: Path) -> Array:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def specimen(path: Path, data: Path, masks: Path) -> Specimen | None:
    """The photo with its model-labelled mask or, failing that, PlantVillage's automatic one."""
    name = Path(path.parts[-4], f"{path.stem}.png")
    if (masks / name).exists():
        return Specimen(read(path), cv2.imread(str(masks / name), cv2.IMREAD_GRAYSCALE))
    if (data / "outlines" / name).exists():
        outline = cv2.imread(str(data / "outlines" / name), cv2.IMREAD_GRAYSCALE)
        return Specimen(read(path), (outline > 127) * LEAF_VALUE)
    return None


def gather(data: Path, masks: Path, leave_out: str = "") -> tuple[Material, list[Path]]:
    """Training material, and the healthy photos that were kept out of it."""
    healthy, outlined, held_out = [], [], []
    for folder in sorted(data.glob("leaves/*/train/*")):
        crop, paths = folder.parts[-3], sorted(folder.glob("*.jpg"))
        if crop == leave_out:
            continue
        if folder.name == "healthy":
            split = len(paths) - len(paths) // HELD_OUT
            paths, held_out = paths[:split], held_out + paths[split:]
        found = [one for path in paths if (one := specimen(path, data, masks))]
        repeats = 2 if crop in FIELD_CROPS else 1  # field photos are few, and the hardest
        (healthy if folder.name == "healthy" else outlined).extend(found * repeats)
    for path in sorted(data.glob("lesion_masks/train/*.jpg")):
        drawn = cv2.imread(str(path.with_suffix(".png")), cv2.IMREAD_GRAYSCALE)
        outlined.append(Specimen(read(path), np.where(drawn > 0, LEAF_VALUE, 0)))  # outline only
    grounds = [read(path) for path in sorted(data.glob("backgrounds/field/*.jpg"))]
    scenes = [read(path) for path in sorted(data.glob("backgrounds/scenes/*.jpg"))]
    return Material(VISIBLE, healthy, outlined, grounds, scenes), held_out
