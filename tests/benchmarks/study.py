"""Repeat the published study on coffee and rgbn, for docs/study.md. Run it again to resume.

python tests/benchmarks/study.py DATA OUT [--size 64] [--epochs 30] [--only coffee]

B3 is not held to `--epochs`: it trains until early stopping ends it.
"""

import csv
import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import typer

from leafcheck import Scanner
from leafcheck.choices import Device, Precision
from leafcheck.model.file import load_model
from timing import LEAFCHECK, seconds

ARCHITECTURES = ["S3", "S5", "M3", "M5", "B3"]
# Healthy leaves to train on, and the labelled folder.
SETS = {
    "coffee": ("leaves/coffee/train/healthy", "leaves/coffee/test"),
    "rgbn": ("rgbn/calibrate/healthy", "rgbn/test"),
}


def cli(*arguments):
    return subprocess.run(
        [*LEAFCHECK, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def trained(healthy, run, *options):
    model = run.with_suffix(".model")
    if not model.exists():
        started = time.perf_counter()
        cli("train", "--healthy-dir", healthy, "--out", run, *options)
        print(f"{run.name} trained in {time.perf_counter() - started:.0f} s", flush=True)
        cli("export", run, "--out", model)
    return model


def both_scores(path, test, precision):
    evaluation = Scanner(load_model(path, Device.CPU, precision), "none").evaluate(test)
    return " ".join(f"{score} {evaluation.auroc(None, score)[0]:.3f}" for score in ("s_x", "s_z"))


def int8_speed_up(path):
    models = [
        load_model(path, Device.CPU, precision) for precision in (Precision.FLOAT, Precision.INT8)
    ]
    side, bands = models[0].network.size, len(models[0].bands)
    picture = np.random.default_rng(0).integers(0, 255, (side, side, bands), np.uint8)
    slow, fast = (
        seconds(partial(model.network.autoencoder.run, picture=picture), 31) for model in models
    )
    return f"float {slow * 1000:.1f} ms, int8 {fast * 1000:.1f} ms"


def main(data: Path, out: Path, size: int = 64, epochs: int = 30, only: str = ""):
    os.environ["LEAFCHECK_HOME"] = str(out)
    for name in [only] if only else SETS:
        healthy, test = (data / folder for folder in SETS[name])
        limits = ("--size", size, "--epochs", epochs)
        models = [
            trained(
                healthy, out / f"{name}-{arch}", "--arch", arch, *limits[: 2 if arch == "B3" else 4]
            )
            for arch in ARCHITECTURES
        ]
        for model in models:
            print(
                model.stem,
                *(
                    f"| {precision}: {both_scores(model, test, precision)}"
                    for precision in Precision
                ),
            )
        print(models[-1].stem, int8_speed_up(models[-1]))
        options = [part for model in (*models, "field") for part in ("--model", model)]
        field = json.loads(
            cli("evaluate", test, *options, "--json", "--out", out / f"{name}-plots").splitlines()[
                -1
            ]
        )
        print(
            f"{name}-field | score {field['auroc']:.3f}",
            {score: round(one["auroc"], 3) for score, one in field["scores"].items()},
        )
        cli("cluster", test, "--out", out / f"{name}-clusters", *limits)
        with (out / f"{name}-clusters/indices.csv").open() as indices:
            rows = list(csv.DictReader(indices))
        for choice in dict.fromkeys(row["choice"] for row in rows):
            print(
                name,
                max(
                    (row for row in rows if row["choice"] == choice),
                    key=lambda row: float(row["silhouette"]),
                ),
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
