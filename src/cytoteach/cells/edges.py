"""Edge candidates, their radial profiles, and the Gaussians of the chosen ones (paper, 2.1 and 2.2)."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from cytoteach.cells.grid import Grid, Voxels, value_at
from cytoteach.harmonics import Floats
from cytoteach.kernels import kernel
from cytoteach.stored import Record

Unit = Annotated[float, Field(ge=-1.01, le=1.01)]
SHORTEST_PROFILE, LONGEST_PROFILE = 4, 32
SHRINKAGE = 0.02
"""Added to each variance, since normalising pins one entry of a profile."""


class Edge(Record):
    """One kind of edge: the Gaussian of a cluster's normalised profiles."""

    mean: Annotated[tuple[Unit, ...], Field(min_length=SHORTEST_PROFILE, max_length=LONGEST_PROFILE)]
    covariance: tuple[tuple[Unit, ...], ...]
    share: Annotated[float, Field(gt=0, le=1)]
    """Of its sample's profiles."""

    @classmethod
    def of(cls, profiles: Floats, share: float) -> Self:
        """From (n, length) profiles."""
        mean = profiles.mean(0, dtype=float)
        spread = np.einsum("ij,ik->jk", profiles - mean, profiles - mean) / len(profiles)
        return cls(mean=mean.round(5).tolist(), covariance=spread.round(5).tolist(), share=share)

    @property
    def rising(self) -> bool:
        """Whether the stain gets brighter outwards here."""
        return self.mean[len(self.mean) // 2] > 0

    def whitening(self, shrinkage: float = SHRINKAGE) -> Floats:
        """The lower triangular matrix that turns Mahalanobis distances into plain ones."""
        lower = np.linalg.cholesky(np.array(self.covariance) + shrinkage * np.eye(len(self.mean)))
        return np.linalg.inv(lower)

    @model_validator(mode="after")
    def _is_a_gaussian(self) -> Self:
        if [len(row) for row in self.covariance] != [len(self.mean)] * len(self.mean):
            raise ValueError("the covariance does not fit the mean")
        self.whitening()  # LinAlgError is a ValueError.
        return self


def candidates(grid: Grid) -> tuple[Floats, Floats, float]:
    """(n, 3) maxima of the gradient's magnitude along the gradient, that magnitude, and its median in all."""
    if min(grid.values.shape) < 2:
        return np.empty((0, 3)), np.empty(0), 0
    slopes = np.array(np.gradient(grid.values, *grid.spacing), float, order="C")
    strength = np.sqrt(np.einsum("i...,i...", slopes, slopes))
    found = _ridges(
        slopes, (strength / (strength.max() or 1)).astype(np.float32), grid.spacing.min() / grid.spacing
    )
    usual = float(np.median(strength.ravel()[::7]))
    return grid.origin + found[:, :3] * grid.spacing, found[:, 3] * strength.max(), usual


@kernel
def _ridges(slopes: Floats, strength: Voxels, stride: Floats) -> Floats:
    found = np.empty((strength.size, 4))
    count = 0
    for z in range(strength.shape[0]):
        for y in range(strength.shape[1]):
            for x in range(strength.shape[2]):
                here, a, b, c = strength[z, y, x], slopes[0, z, y, x], slopes[1, z, y, x], slopes[2, z, y, x]
                if here < 1e-4:
                    continue
                size = math.sqrt(a * a + b * b + c * c)
                a, b, c = a / size * stride[0], b / size * stride[1], c / size * stride[2]
                behind, ahead = (
                    value_at(strength, z - a, y - b, x - c),
                    value_at(strength, z + a, y + b, x + c),
                )
                if here > behind and here >= ahead:
                    shift = 0.5 * (behind - ahead) / (behind - 2 * here + ahead)
                    found[count, 0], found[count, 1], found[count, 2] = (
                        z + shift * a,
                        y + shift * b,
                        x + shift * c,
                    )
                    found[count, 3] = here
                    count += 1
    return found[:count]


def profiles_at(grid: Grid, centre: Floats, points: Floats, step: float, length: int) -> Voxels:
    """Normalised radial derivatives at (n, 3) points, as (length, n), centred on entry ``length // 2``."""
    offsets = np.ascontiguousarray(points - centre)
    return _profiles(
        grid.values, (centre - grid.origin) / grid.spacing, offsets, 1 / grid.spacing, step, length
    )


@kernel
def _profiles(
    values: Voxels, start: Floats, offsets: Floats, scale: Floats, step: float, length: int
) -> Voxels:
    found = np.empty((length, len(offsets)), np.float32)
    for point in range(len(offsets)):
        z, y, x = offsets[point, 0], offsets[point, 1], offsets[point, 2]
        stride = step / (math.sqrt(z * z + y * y + x * x) + 1e-6 * step)
        z, y, x = z * scale[0], y * scale[1], x * scale[2]
        before, largest = 0.0, 1e-35
        for entry in range(-1, length):
            far = 1 + (entry + 0.5 - length // 2) * stride
            value = value_at(values, start[0] + far * z, start[1] + far * y, start[2] + far * x)
            if entry >= 0:
                found[entry, point] = value - before
                largest = max(largest, abs(value - before))
            before = value
        for entry in range(length):
            found[entry, point] /= largest
    return found


class EdgeFilter:
    """The Gaussians of the chosen clusters, ready for use."""

    def __init__(self, edges: Sequence[Edge], shrinkage: float = SHRINKAGE) -> None:
        self.length = len(edges[0].mean)
        self._means = np.array([edge.mean for edge in edges], np.float32)
        self._whitening = np.array([edge.whitening(shrinkage) for edge in edges], np.float32)

    def nearest(self, profiles: Voxels) -> tuple[Voxels, NDArray[np.int32]]:
        """For (length, n) profiles, the least squared Mahalanobis distance, and which edge has it."""
        return _nearest(profiles, self._means, self._whitening)


@kernel
def _nearest(profiles: Voxels, means: Voxels, whitening: Voxels) -> tuple[Voxels, NDArray[np.int32]]:
    length, count = profiles.shape
    least, which = np.full(count, np.inf, np.float32), np.zeros(count, np.int32)
    whitened, total = np.empty(1024, np.float32), np.empty(1024, np.float32)
    for first in range(0, count, 1024):
        size = min(1024, count - first)
        for edge in range(len(means)):
            for at in range(size):
                total[at] = 0
            for row in range(length):
                for at in range(size):
                    whitened[at] = 0
                for column in range(row + 1):
                    weight, mean, entries = (
                        whitening[edge, row, column],
                        means[edge, column],
                        profiles[column, first:],
                    )
                    for at in range(size):
                        whitened[at] += weight * (entries[at] - mean)
                for at in range(size):
                    total[at] += whitened[at] * whitened[at]
            for at in range(size):
                if total[at] < least[first + at]:
                    least[first + at], which[first + at] = total[at], edge
    return least, which
