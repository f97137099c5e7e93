"""Model-label a leaf mask for each training photo.

Segment Anything (facebook/sam-vit-base, Apache 2.0) proposes regions, and a rule picks the leaf
that the photographer aimed at. Masks hold 0 for background, 128 for that leaf and 64 for other
large leaves, which may count either way. A photo with no convincing leaf gets no mask.

    python scripts/label_masks.py DATA OUT
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import SamConfig, SamModel

CHECKPOINT = "facebook/sam-vit-base"
SIDE = 448  # two attention windows a side: a fifth of the work of SAM's usual 1024 px
FIELD_CROPS = ("bean", "blackgram")
FIELD_POINTS = [(0.5, 0.5), (0.5, 0.68), (0.5, 0.32), (0.3, 0.55), (0.7, 0.55)]
PLAIN_POINTS = [(0.5, 0.5), (0.42, 0.42)]


def load_sam() -> SamModel:
    """SAM with its position tables resampled for `SIDE`."""
    config = SamConfig.from_pretrained(CHECKPOINT)
    config.vision_config.image_size = config.prompt_encoder_config.image_size = SIDE
    config.prompt_encoder_config.image_embedding_size = SIDE // 16
    sam = SamModel(config).eval()
    weights = load_file(hf_hub_download(CHECKPOINT, "model.safetensors"))
    resample = torch.nn.functional.interpolate
    for name, wanted in sam.state_dict().items():
        if name not in weights or weights[name].shape == wanted.shape:
            continue
        if wanted.ndim == 4:
            table = resample(weights[name].permute(0, 3, 1, 2), wanted.shape[1:3], mode="bicubic")
            weights[name] = table.permute(0, 2, 3, 1)
        else:
            weights[name] = resample(weights[name].T[None], len(wanted), mode="linear")[0].T
    sam.load_state_dict(weights, strict=False)
    return sam.to(torch.bfloat16)


@torch.inference_mode()
def propose(
    sam: SamModel, photo: np.ndarray, points: list[tuple[float, float]]
) -> list[tuple[np.ndarray, float]]:
    """Each region's logits at the photo's size, with SAM's confidence."""
    rgb = cv2.resize(photo, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)[..., ::-1] / 255
    pixels = torch.tensor((rgb - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).permute(2, 0, 1)
    prompts = (torch.tensor(points) * SIDE)[None, :, None]
    with torch.autocast("cpu"):
        output = sam(pixel_values=pixels[None].bfloat16(), input_points=prompts)
    logits = output.pred_masks[0].flatten(0, 1).float().numpy()
    confidences = output.iou_scores.flatten().tolist()
    size = photo.shape[1::-1]
    return [(cv2.resize(one, size), sure) for one, sure in zip(logits, confidences, strict=True)]


def pick_leaf(photo: np.ndarray, proposals: list[tuple[np.ndarray, float]]) -> np.ndarray | None:
    """The most leaf-like proposal: sure, stable, solid, green or yellow, large and central."""
    lab = cv2.cvtColor(photo, cv2.COLOR_BGR2LAB).astype(np.float32) - 128
    leafy = 0.3 * lab[..., 2] - lab[..., 1]
    ranked = []
    for logits, confidence in proposals:
        outlines, _ = cv2.findContours(
            (logits > 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        if not outlines:
            continue
        outline = max(outlines, key=cv2.contourArea)
        region = cv2.fillPoly(np.zeros(logits.shape, np.uint8), [outline], 1) > 0
        border = np.concatenate([region[0], region[-1], region[:, 0], region[:, -1]]).mean()
        if not 0.04 < region.mean() < 0.9 or border > 0.4 or np.median(leafy[region]) < 3:
            continue
        solidity = cv2.contourArea(outline) / cv2.contourArea(cv2.convexHull(outline))
        stability = (logits > 1).sum() / (logits > -1).sum()
        purity = (logits[region] > 0).sum() / max((logits > 0).sum(), region.sum())
        quality = confidence * stability * purity * min(solidity, 0.92) / 0.92
        if quality > 0.68:
            ranked.append((quality * region.mean() ** 0.12 * (1 - border / 2), region))
    if not ranked:
        return None
    ranked.sort(key=lambda entry: entry[0])
    mask = np.zeros(photo.shape[:2], np.uint8)
    subject = ranked[-1][1]
    for _, region in ranked:
        if (region & subject).sum() < 0.1 * region.sum() and region.sum() > 0.5 * subject.sum():
            mask[region] = 64
    mask[subject] = 128
    return mask


def main(data: Path, out: Path) -> None:
    sam = load_sam()
    for path in sorted(data.glob("leaves/*/train/*/*.jpg")):
        crop, kind = path.parts[-4], path.parts[-2]
        target = out / crop / f"{path.stem}.png"
        if target.exists() or (crop == "coffee" and kind != "healthy"):  # those have drawn masks
            continue
        photo = cv2.imread(str(path))
        points = FIELD_POINTS if crop in FIELD_CROPS else PLAIN_POINTS
        mask = pick_leaf(photo, propose(sam, photo, points))
        if mask is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(target), mask)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
