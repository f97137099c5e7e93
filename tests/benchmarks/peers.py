"""Fit anomalib's PatchCore and PaDiM on each crop's calibration leaves and rank its test leaves.

Runs in anomalib's own environment (see docs/benchmarks.md) and does not import leafcheck. It writes
OUT/peers.json and, from the first crop, an ONNX file of each model for `speed.py`.

    python tests/benchmarks/peers.py DATA OUT [CROP...]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import torch
from anomalib.data import Folder
from anomalib.data.utils import read_image
from anomalib.engine import Engine
from anomalib.models import Padim, Patchcore
from sklearn.metrics import roc_auc_score

CROPS = ["coffee", "cherry", "apple", "blackgram", "bean"]
PEERS = {
    "padim": Padim,
    "patchcore": Patchcore,
    "patchcore_mobilenet": lambda: Patchcore("mobilenetv2_100", ("blocks.2", "blocks.4")),
}
SPEED_ONLY = "patchcore_mobilenet"


class RawScore(torch.nn.Module):
    """The network alone: no resizing before it, and no clipping of scores after it."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, batch):
        output = self.network(batch)
        return output.pred_score, output.anomaly_map


def fit(name, healthy):
    model = PEERS[name]()
    leaves = Folder(
        "leaves", healthy, num_workers=0, test_split_mode="none", val_split_mode="none", seed=0
    )
    with tempfile.TemporaryDirectory() as scratch:
        engine = Engine(
            default_root_dir=scratch, limit_val_batches=0, logger=False, enable_progress_bar=False
        )
        started = time.perf_counter()
        engine.fit(model, datamodule=leaves)
        return model.eval(), time.perf_counter() - started


def auroc(model, folder):
    paths = sorted(folder.glob("*/*.jpg"))
    with torch.inference_mode():
        batches = (model.pre_processor(read_image(path, as_tensor=True)[None]) for path in paths)
        scores = [model.model(batch).pred_score.item() for batch in batches]
    return roc_auc_score([path.parent.name != "healthy" for path in paths], scores)


def main(data, out, crops):
    out.mkdir(parents=True, exist_ok=True)
    record = out / "peers.json"
    results = json.loads(record.read_text()) if record.exists() else {}
    for crop in crops:
        for name in PEERS:
            onnx_file = out / f"{name}.onnx"
            if crop in results.get(name, {}) or (name == SPEED_ONLY and onnx_file.exists()):
                continue
            torch.manual_seed(0)
            model, seconds = fit(name, data / "leaves" / crop / "calibrate/healthy")
            if not onnx_file.exists():
                example = torch.rand(1, 3, 256, 256)
                torch.onnx.export(RawScore(model.model).eval(), example, onnx_file, dynamo=False)
            ranked = auroc(model, data / "leaves" / crop / "test")
            results.setdefault(name, {})[crop] = {"auroc": ranked, "fit_seconds": seconds}
            record.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or CROPS)
