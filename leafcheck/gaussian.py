"""A cloud of healthy measurements, and how far from it a new one lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leafcheck.arrays import Array


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: Array
    covariance: Array

    @classmethod
    def fit(cls, samples: Array, *, shrink: float = 0.0, floor: float = 1e-3) -> "Gaussian":
        """From (count, features). `shrink` adds that share of the mean variance to every feature,
        for when samples are few; `floor` is the least standard deviation in any direction."""
        mean = samples.mean(axis=0, dtype=np.float64)
        covariance = (samples - mean).T @ (samples - mean) / max(len(samples) - 1, 1)
        ridge = shrink * covariance.diagonal().mean() + floor**2
        return cls(mean, covariance + ridge * np.eye(len(mean)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> "Gaussian | None":
        if f"{name}_mean" not in arrays:
            return None
        return cls(arrays[f"{name}_mean"], arrays[f"{name}_covariance"])

    def to_arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}_mean": self.mean, f"{name}_covariance": self.covariance}

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.covariance)

    def distance(self, samples: Array) -> Array:
        """Mahalanobis distance along the last axis, scaled so that healthy samples are near 1."""
        centred = samples - self.mean  # in doubles: a spectrum's variances span a million to one
        squares = np.einsum("...i,...i->...", centred @ self.precision, centred)
        return np.asarray(np.sqrt(np.maximum(squares, 0) / len(self.mean)), np.float32)
