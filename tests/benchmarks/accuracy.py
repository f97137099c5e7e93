"""Measure the figures of docs/accuracy.md on the test folders. For reporting, never for tuning.

python tests/benchmarks/accuracy.py DATA [--peers OUT/peers.json] [--model FILE]
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leafcheck import Scanner
from leafcheck.evaluation.roc import auroc

CROPS = ["coffee", "cherry", "apple", "blackgram", "bean"]


class Bench:
    def __init__(self, data, scratch, model):
        self.data, self.scratch = data, scratch
        self.model = ["--model", model] if model else []
        self.scanner = Scanner(model, "none")

    def cli(self, *arguments):
        command = [sys.executable, "-m", "leafcheck", *map(str, (*arguments, *self.model))]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def calibrate(self, folder, name):
        self.cli("calibrate", "--healthy-dir", folder, "--out", self.scratch / name)
        return self.scratch / name

    def evaluate(self, folder, profile="none"):
        return json.loads(self.cli("evaluate", folder, "--json", "--profile", profile))

    def crop(self, crop, part):
        return self.data / "leaves" / crop / part


def row(label, cells):
    print(f"| {label} | {' | '.join(cells)} |")


def areas(label, values):
    row(label, [f"{value:.3f}" for value in (*values, np.mean(values))])


def shares(label, reports, part, whole):
    pairs = [(report[part], report[whole]) for report in reports]
    hits, total = np.sum(pairs, axis=0)
    row(label, [*(f"{a}/{b}" for a, b in pairs), f"{hits / total:.1%}"])


def photo(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def corners_alone(bench, crop):
    """A classifier of the four corners' colour, fitted on the labelled train folder."""

    def table(part):
        paths = sorted(bench.crop(crop, part).glob("*/*.jpg"))
        corners = [
            cv2.resize(photo(path), (16, 16), interpolation=cv2.INTER_AREA)[::15, ::15].ravel()
            for path in paths
        ]
        return np.array(corners), np.array([path.parent.name != "healthy" for path in paths])

    corners, diseased = table("test")
    scores = (
        make_pipeline(StandardScaler(), LogisticRegression())
        .fit(*table("train"))
        .decision_function(corners)
    )
    return auroc(scores[~diseased], scores[diseased])[0]


def contaminated(bench, crop):
    """45 healthy calibration leaves and 5 diseased ones from the train folder."""
    folder = bench.scratch / f"{crop}-mixed"
    folder.mkdir()
    sick = [
        path
        for path in sorted(bench.crop(crop, "train").glob("*/*.jpg"))
        if path.parent.name != "healthy"
    ]
    for at, path in enumerate(
        sorted(bench.crop(crop, "calibrate/healthy").iterdir())[:45] + sick[:: len(sick) // 5][:5]
    ):
        shutil.copy(path, folder / f"{at}.jpg")
    return bench.calibrate(folder, f"{crop}-mixed.profile")


def verdicts(bench, peers):
    profiles = {
        crop: bench.calibrate(bench.crop(crop, "calibrate/healthy"), crop) for crop in CROPS
    }
    fitted = [bench.evaluate(bench.crop(crop, "test"), profiles[crop]) for crop in CROPS]
    plain = [bench.evaluate(bench.crop(crop, "test")) for crop in CROPS]
    mixed = [bench.evaluate(bench.crop(crop, "test"), contaminated(bench, crop)) for crop in CROPS]
    row("", [*CROPS, "all"])
    areas("AUROC, leafcheck", [report["auroc"] for report in fitted])
    for name in ("patchcore", "padim") if peers else ():
        areas(
            f"AUROC, {name}", [json.loads(peers.read_text())[name][crop]["auroc"] for crop in CROPS]
        )
    areas("AUROC, the corners alone", [corners_alone(bench, crop) for crop in CROPS])
    for label, reports in (
        ("calibrated", fitted),
        ("10% diseased mixed in", mixed),
        ("no profile", plain),
    ):
        shares(f"Found, {label}", reports, "found", "diseased")
        shares(f"False alarms, {label}", reports, "flagged", "healthy")
    foreign = [
        min(
            (
                bench.evaluate(bench.crop(crop, "test"), profiles[other])
                for other in CROPS
                if other != crop
            ),
            key=lambda report: report["found"],
        )
        for crop in CROPS
    ]
    shares("Found, under the worst other crop's profile", foreign, "found", "diseased")
    print(
        "without a verdict:",
        sum(len(report["unjudged"]) for report in fitted),
        "of",
        sum(one["healthy"] + one["diseased"] for one in fitted),
    )
    print(
        "by disease:",
        {
            name: f"{one['found']}/{one['diseased']}"
            for report in fitted
            for name, one in report["diseases"].items()
        },
    )
    return profiles


def early_coffee(bench, profile):
    with (bench.data / "leaves/coffee/severity.csv").open() as grades:
        lowest = {entry["id"] for entry in csv.DictReader(grades) if entry["grade"] == "1"}
    paths = [path for path in bench.crop("coffee", "test").glob("*/*.jpg") if path.stem in lowest]
    found = bench.cli("scan", *paths, "--json", "--profile", profile).count(
        '.jpg", "verdict": "diseased"'
    )
    print(f"coffee of the lowest grade found: {found} of {len(paths)}")


def masks(bench, profile):
    folder, out = bench.data / "lesion_masks/test", bench.scratch / "masks"
    paths = sorted(folder.glob("*.jpg"))
    records = map(
        json.loads,
        bench.cli("scan", *paths, "--json", "--save", out, "--profile", profile).splitlines(),
    )
    overlaps, pairs = [], []
    for path, record in zip(paths, records, strict=True):
        drawn, found = (
            cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
            for file in (path.with_suffix(".png"), out / f"{path.stem}.mask.png")
        )
        overlaps.append(((drawn > 0) & (found > 0)).sum() / ((drawn > 0) | (found > 0)).sum())
        pairs.append((100 * (drawn == 255).sum() / (drawn > 0).sum(), record["severity"] or 0))
    true, said = np.transpose(pairs)
    concordance = (
        2
        * np.cov(true, said, ddof=0)[0, 1]
        / (true.var() + said.var() + (true.mean() - said.mean()) ** 2)
    )
    print(f"leaf mask IoU: {np.mean(overlaps):.3f}; severity concordance: {concordance:.3f}")


def steadiness(bench, profiles):
    grounds = sorted((bench.data / "backgrounds/field").iterdir())
    same = {}
    for crop in CROPS:
        scanner = Scanner(bench.scanner.model, profiles[crop])
        for at, path in enumerate(sorted(bench.crop(crop, "test").glob("*/*.jpg"))):
            pixels = photo(path)
            result = scanner.scan(pixels)
            ground = cv2.resize(photo(grounds[at]), pixels.shape[1::-1])
            for change, changed in {
                "a quarter turn": np.rot90(pixels),
                "mirroring": pixels[:, ::-1],
                "half a stop darker": cv2.convertScaleAbs(pixels, alpha=2 ** (-0.5 / 2.2)),
                "half a stop brighter": cv2.convertScaleAbs(pixels, alpha=2 ** (0.5 / 2.2)),
                "a new background": np.where(result.mask()[..., None] > 0, pixels, ground),
            }.items():
                same.setdefault(change, []).append(scanner.scan(changed).verdict == result.verdict)
    print(
        "verdicts unchanged by", {change: f"{np.mean(kept):.1%}" for change, kept in same.items()}
    )


def multispectral(bench):
    whole, blueless = bench.data / "rgbn", bench.scratch / "rgn"
    for path in whole.rglob("*.tif"):
        target = blueless / path.relative_to(whole)
        target.parent.mkdir(parents=True, exist_ok=True)
        planes = np.moveaxis(tifffile.imread(path)[..., [0, 1, 3]], 2, 0)
        tifffile.imwrite(target, planes, imagej=True, metadata={"Labels": ["R", "G", "NIR"]})
    for label, folder in (("R,G,B,NIR", whole), ("R,G,NIR", blueless)):
        for profile in (bench.calibrate(folder / "calibrate/healthy", label), "none"):
            report = bench.evaluate(folder / "test", profile)
            figures = [
                f"{name} {one['auroc']:.3f}, {one['found']}/{one['diseased']}"
                for name, one in report["diseases"].items()
            ]
            row(
                f"{label}, {'no profile' if profile == 'none' else 'calibrated'}",
                [*figures, f"{report['flagged']}/{report['healthy']} flagged"],
            )


def main(data: Path, peers: Path | None = None, model: Path | None = None):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEAFCHECK_HOME"] = scratch
        bench = Bench(data, Path(scratch), model)
        profiles = verdicts(bench, peers)
        early_coffee(bench, profiles["coffee"])
        masks(bench, profiles["coffee"])
        scenes = [result.verdict for result in bench.scanner.scan_all(data / "not_leaf")]
        print(
            f"scenes judged as a leaf: {scenes.count('healthy') + scenes.count('diseased')} of "
            f"{len(scenes)}"
        )
        steadiness(bench, profiles)
        multispectral(bench)


if __name__ == "__main__":
    typer.run(main)
