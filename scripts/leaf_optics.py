"""Write leafcheck/models/leaf_optics.csv: what PROSPECT-D says of healthy leaves.

    pip install prosail && python scripts/leaf_optics.py

PROSPECT-D is the model of leaf optics by Feret, Gitelson, Noble and Jacquemoud (Remote Sensing of
Environment, 2017). Each row has the reflectance and transmittance of an ordinary leaf, and how far
the log of its reflectance moves when one trait goes from that leaf's towards another healthy one's.
"""

from pathlib import Path

import numpy as np
from prosail import run_prospect

TABLE = Path(__file__).parents[1] / "leafcheck/models/leaf_optics.csv"
# Layers; micrograms, centimetres and grams to a square centimetre. Healthy leaves have no brown.
ORDINARY = {"n": 1.5, "cab": 35, "car": 8, "ant": 0.5, "cbrown": 0, "cw": 0.012, "cm": 0.005}
OTHERS = {
    "chlorophyll": {"cab": 35 / 1.3, "car": 8 / 1.3},  # the two rise and fall together
    "carotenoids": {"car": 8 * 1.3},
    "anthocyanins": {"ant": 1.5},
    "structure": {"n": 1.7},
    "water": {"cw": 0.012 * 1.3},
    "dry_matter": {"cm": 0.005 * 1.3},
}


def leaf(**changes):
    return np.array(run_prospect(**ORDINARY | changes, prospect_version="D"))[:, ::10]


if __name__ == "__main__":
    ordinary = leaf()
    effects = [np.log(leaf(**changes)[1] / ordinary[1]) for changes in OTHERS.values()]
    header = ",".join(["wavelength", "reflectance", "transmittance", *OTHERS])
    np.savetxt(
        TABLE, np.vstack([ordinary, *effects]).T.round(5), "%g", ",", header=header, comments=""
    )
