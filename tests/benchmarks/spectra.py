"""Measure the figures of docs/spectra.md.

PYTHONPATH=tests python tests/benchmarks/spectra.py DATA [--model FILE] [--only NAME,NAME]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
import typer

import cubes
from accuracy import SIMULATED, area, counted, photo, row, simulated
from leafcheck import Scanner, calibrate
from leafcheck.arrays import resize, shrunk, size_of
from leafcheck.errors import DoubtfulLeavesError
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.scene import Scene, looks_linear, tone_features

VINE_SPLITS = (
    "1",
    "3",
    "14",
    "34",
    "13",
)  # the vines of rgbn/calibrate that a profile is made from
CROPS = ("coffee", "cherry", "apple", "blackgram", "bean")


class Bench:
    def __init__(self, data, scratch, model, draws):
        self.data, self.scratch, self.draws = data, scratch, draws
        self.scanner = Scanner(model, "none")
        self.options = ["--model", model] if model else []

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def calibrated(self, folder, **options):
        made = calibrate(folder, out=self.folder() / "profile", model=self.scanner.model, **options)
        return Scanner(self.scanner.model, made.profile.path), len(made.set_aside)


def rust_on_vines(bench):
    """The same on the outlines and shading of rgbn/calibrate, whose lobes try the network."""
    leaves = [tifffile.imread(path) for path in sorted(bench.data.glob("rgbn/calibrate/healthy/*"))]

    def laid_on_vine(spectrum, seed):
        shading = resize(leaves[seed % len(leaves)][..., 1:2], (192, 192)).astype(np.float32)
        return (0.02 + 0.7 * spectrum * shading / np.median(shading[shading > 15])).clip(0, 1)

    rust(bench, laid_on_vine, 1)


def rust(bench, laid_on_leaf=cubes.laid_on_leaf, draws=None):
    """Real spectra, each laid on a whole rendered leaf, in raw cubes with their own references."""
    wavelengths, classes = cubes.myrtle(bench.data)
    light = cubes.lamp("halogen", wavelengths)

    def write(folder, spectrum, rng):
        seed = int(rng.integers(10**6))
        reflectance = laid_on_leaf(spectrum, seed)
        return cubes.write_capture(folder, f"leaf{seed}", reflectance, light, rng, wavelengths)

    def scanned(scanner, spectra, rng):
        for spectrum in spectra:
            yield scanner.scan(write(folder := bench.folder(), spectrum, rng)).to_dict()
            shutil.rmtree(folder)

    for name, draw in product(("treated", "healthy_elsewhere"), range(draws or bench.draws)):
        rng, folder = np.random.default_rng(draw), bench.folder()
        spectra = rng.permutation(classes[name])
        for spectrum in spectra[:50]:
            write(folder, spectrum, rng)
        try:
            scanner, set_aside = bench.calibrated(folder)
        except DoubtfulLeavesError as refusal:
            print(f"{len(refusal.set_aside)} of 50 were doubted, so all were vouched for")
            scanner, set_aside = bench.calibrated(folder, all_healthy=True)
        healthy, rusted = (
            list(scanned(scanner, own, rng)) for own in (spectra[50:], classes["rusted"])
        )
        shares = (f"{counted(own, 'diseased')} of {len(own)}" for own in (rusted, healthy))
        figures = [f"{area(healthy, rusted):.3f}", *shares, str(set_aside)]
        row(f"rust against {name}, draw {draw}: AUROC, found, flagged, set aside", figures)


def encodings(bench):
    """Real photos, healthy and diseased, as simulated instruments would save their scenes."""
    rng, same, otherwise = np.random.default_rng(0), defaultdict(list), Counter()
    curved = []
    for crop in CROPS:
        paths = sorted((bench.data / "leaves" / crop / "train").glob("*/*.jpg"))
        for path in paths[:: len(paths) // (4 * bench.draws)]:
            pixels = photo(path)
            pixels = resize(pixels, shrunk(size_of(pixels), 320))
            verdict, folder = bench.scanner.scan(pixels).verdict, bench.folder()
            for encoding, lamp in product(cubes.ENCODINGS, cubes.LAMPS):
                if encoding != "float reflectance" or lamp == "daylight":
                    own = Path(tempfile.mkdtemp(dir=folder))
                    said = bench.scanner.scan(
                        cubes.encoded(own, pixels, encoding, lamp, rng)
                    ).verdict
                    same[encoding, lamp].append(said == verdict)
                    otherwise[f"{verdict.value} to {said.value}"] += said != verdict
            resized = resize(
                pixels / np.float32(255), shrunk(size_of(pixels), max(size_of(pixels)) - 1)
            )
            curved.append(bench.scanner.scan(resized).verdict == verdict)
            shutil.rmtree(folder)
    for encoding in cubes.ENCODINGS:
        kept = (same[encoding, lamp] for lamp in cubes.LAMPS)
        row(encoding, [f"{sum(own)} of {len(own)}" if own else "" for own in kept])
    print(f"the photo itself in floats, resized: {sum(curved)} of {len(curved)}")
    print(f"same verdict: {np.mean(np.concatenate(list(same.values()))):.1%};", dict(+otherwise))


def memory(bench):
    """A raw cube of 2 GB with its references, under a profile, with --spectra and --save."""
    wavelengths, classes = cubes.myrtle(bench.data)
    fine, rng, folder = np.linspace(505, 1005, 200), np.random.default_rng(0), bench.folder()
    light = cubes.lamp("halogen", fine)
    for at, spectrum in enumerate(classes["treated"][:21]):
        leaf = cubes.laid_on_leaf(np.interp(fine, wavelengths, spectrum), at)
        cubes.write_capture(folder / "fit", at, leaf, light, rng, fine)
    scanner, _ = bench.calibrated(folder / "fit")
    wide = leaf.repeat(16, axis=1)
    header = cubes.write_capture(folder, "large", wide, light, rng, fine)
    header.write_text(header.read_text().replace("lines = 128", "lines = 2560"))
    with header.with_suffix(".raw").open("wb") as file:
        for line in wide:
            file.write(cubes.counts(line.T, light[:, None], rng, cubes.DARK).tobytes() * 20)
    options = [
        "--profile",
        scanner.profile.path,
        "--spectra",
        folder / "s.csv",
        "--save",
        folder,
        *bench.options,
    ]
    peak = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    code = f"{peak}; from leafcheck.cli.main import main; main()"
    shown = subprocess.run(
        [sys.executable, "-c", code, "scan", header, "--csv", *options],
        capture_output=True,
        text=True,
    ).stdout
    verdict, kilobytes = shown.splitlines()[1].split(",")[1], re.search(r"VmHWM:\s*(\d+)", shown)[1]
    print(f"a cube of 2.1 GB: {verdict}, {int(kilobytes) / 1000:.0f} MB")


def report(label, records):
    healthy = records.pop("healthy")
    figures = [
        f"{kind} {area(healthy, own):.3f}, {counted(own, 'diseased')}"
        for kind, own in records.items()
    ]
    row(label, [f"flagged {counted(healthy, 'diseased')} of {len(healthy)}", *figures])


def painted(scanner, paths, draws):
    """By kind of simulated disease. Each leaf is painted `draws` times."""
    rng = np.random.default_rng(0)
    return {
        kind: [
            scanner.scan(simulated(rng, tifffile.imread(path), gains)).to_dict()
            for path in paths * (1 if kind == "healthy" else draws)
        ]
        for kind, gains in SIMULATED.items()
    }


def vines(bench):
    """Within rgbn/calibrate, on which the settings were chosen."""
    paths = sorted((bench.data / "rgbn/calibrate/healthy").iterdir())
    report("no profile", painted(bench.scanner, paths, bench.draws))
    for fitted in VINE_SPLITS:
        folder, own = bench.folder(), [path for path in paths if path.name[2] in fitted]
        for path in own:
            shutil.copy(path, folder)
        scanner, _ = bench.calibrated(folder, false_alarms=max(0.05, 1 / len(own)))
        others = [path for path in paths if path not in own]
        report(f"calibrated on vines {', '.join(fitted)}", painted(scanner, others, bench.draws))


def held_out_vines(bench):
    """rgbn/test: for reporting, never for tuning."""
    folder = bench.data / "rgbn"
    calibrated, _ = bench.calibrated(folder / "calibrate/healthy")
    paths = sorted((folder / "test/healthy").iterdir())
    for label, scanner in (("no profile", bench.scanner), ("calibrated", calibrated)):
        given = {
            kind.name: [result.to_dict() for result in scanner.scan_all(kind)]
            for kind in sorted((folder / "test").iterdir())
        }
        report(f"rgbn/test as given, {label}", given)
        for vine in sorted({path.name[:3] for path in paths}):
            own = [path for path in paths if path.name.startswith(vine)]
            report(f"{vine} painted, {label}", painted(scanner, own, bench.draws))


def tone(bench):
    """Fit the constants of frames/scene.py and development.py again, on the train folders."""
    from sklearn.linear_model import LogisticRegression

    features, said, colours = [], [], []
    for folder in sorted(bench.data.glob("leaves/*/train/*")):
        paths = sorted(folder.iterdir())
        for path in paths[:: len(paths) // 25 + 1]:
            levels = photo(path) / np.float32(255)
            light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
            for values in (levels, light):
                cells = resize(values, shrunk(size_of(values), 96))
                features.append(tone_features(cells, VISIBLE))
                said.append(looks_linear(cells, VISIBLE, in_counts=False))
            if folder.name == "healthy":
                red, green, blue = Scene.of(cells, VISIBLE).green + 1e-5
                colours.append(np.log([red / green, blue / green]))
    fit = LogisticRegression().fit(features, [False, True] * (len(features) // 2))
    print("tone weights", fit.coef_.round(2), "bias", fit.intercept_.round(2))
    print(f"linear: {np.mean(said[1::2]):.0%} of linear, {np.mean(said[::2]):.0%} else")
    print("colours", np.quantile(colours, (0.5, 0.025, 0.975), axis=0).round(2).tolist())


def main(data: Path, model: Path | None = None, only: str = "", draws: int = 3):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEAFCHECK_HOME"] = scratch
        bench = Bench(data, Path(scratch), model, draws)
        for check in (rust, rust_on_vines, memory, encodings, vines, held_out_vines, tone):
            if not only or check.__name__ in only.split(","):
                check(bench)


if __name__ == "__main__":
    typer.run(main)
