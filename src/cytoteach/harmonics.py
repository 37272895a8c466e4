"""Real spherical harmonics, and evenly spread directions to sample them on.

Directions are unit vectors in (z, y, x), with z as the pole. Coefficient ``l * l + l + m`` belongs to
degree l and order m. The functions are orthonormal: a sphere has the one coefficient ``r * sqrt(4 pi)``.
"""

import math
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel

Floats = NDArray[np.floating]

BANDS = 16
DEGREES = np.repeat(np.arange(BANDS), 2 * np.arange(BANDS) + 1)
UNIT_SPHERE = math.sqrt(4 * math.pi)


def basis(directions: Floats) -> NDArray[np.float32]:
    """All 256 functions at (n, 3) directions, as (256, n). Negative orders are the sines."""
    z, y, x = np.asarray(directions, np.float64).T
    values = np.empty((BANDS**2, len(z)), np.float32)
    # This carries the factor sin(theta)^m, so the recurrence over degrees is on polynomials in z.
    around = np.ones(len(z), complex)
    diagonal = 1 / UNIT_SPHERE
    for order in range(BANDS):
        before, now = np.zeros(len(z)), np.full(len(z), diagonal * math.sqrt(2 if order else 1))
        for degree in range(order, BANDS):
            values[degree * degree + degree - order] = now * around.imag
            values[degree * degree + degree + order] = now * around.real
            gain = math.sqrt((4 * (degree + 1) ** 2 - 1) / ((degree + 1) ** 2 - order**2))
            loss = math.sqrt((degree**2 - order**2) / abs(4 * degree**2 - 1))
            before, now = now, gain * (z * now - loss * before)
        around = around * (x + 1j * y)
        diagonal *= math.sqrt((2 * order + 3) / (2 * order + 2))
    return values


def band_energy(coefficients: Floats) -> Floats:
    """Each band's sum of squares over that of band 0: the same under rotation and scaling."""
    energy = np.bincount(DEGREES, np.square(coefficients))
    return np.asarray(energy / energy[0])


def combined(weights: Floats, rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """The weighted sum of the first ``len(weights)`` rows. Unlike BLAS, it starts no threads."""
    return _combined(np.array(weights[: len(rows)], np.float32), rows)


@kernel
def _combined(weights: NDArray[np.float32], rows: NDArray[np.float32]) -> NDArray[np.float32]:
    total = np.zeros(rows.shape[1], np.float32)
    for index in range(len(weights)):
        weight, row = weights[index], rows[index]
        for column in range(len(total)):
            total[column] += weight * row[column]
    return total


class Globe:
    """Directions that each stand for an equal part of the sphere: a Fibonacci spiral."""

    def __init__(self, count: int) -> None:
        turn = np.arange(count) * math.pi * (3 - math.sqrt(5))
        z = 1 - (2 * np.arange(count) + 1) / count
        ring = np.sqrt(1 - z * z)
        self.directions = np.column_stack([z, ring * np.sin(turn), ring * np.cos(turn)])
        self.solid_angle = 4 * math.pi / count
        self._columns: dict[int, NDArray[np.float32]] = {}

    @cached_property
    def faces(self) -> NDArray[np.int32]:
        """Triangles over the directions. Their normals point outwards in right-handed (z, y, x)."""
        from scipy.spatial import ConvexHull

        faces: NDArray[np.int32] = ConvexHull(self.directions).simplices
        inward = np.linalg.det(self.directions[faces]) < 0
        faces[inward] = faces[inward, ::-1]
        return faces

    @cached_property
    def _rows(self) -> NDArray[np.float32]:
        return basis(self.directions)

    def values(self, coefficients: Floats) -> NDArray[np.float32]:
        """The inverse transform: the function's value in each direction."""
        return combined(coefficients, self._rows)

    def expansion(self, values: Floats, bands: int = BANDS) -> NDArray[np.float32]:
        """The transform: the coefficients of the first `bands` bands, from one value per direction."""
        if bands not in self._columns:
            self._columns[bands] = (self._rows[: bands**2].T * np.float32(self.solid_angle)).copy()
        return combined(values, self._columns[bands])

    def fit(self, values: Floats, weights: Floats, start: Floats, bands: int, stiffness: float) -> Floats:
        """Weighted least squares with a penalty on bending, by conjugate gradient steps from `start`."""
        degrees = DEGREES[: bands**2]
        # Size, shift and stretch come free, so a gap in the data is bridged by an ellipsoid.
        bending = stiffness * np.maximum(degrees * (degrees + 1.0) - 6, 0) ** 2
        scale = 1 / (bending + weights.mean() + 1e-9)
        found = np.zeros(bands**2)
        found[: len(start)] = start[: bands**2]
        rest = self.expansion(weights * (values - self.values(found)), bands) - bending * found
        way, size = scale * rest, float(np.sum(scale * rest * rest))
        for _ in range(6):
            pull = self.expansion(weights * self.values(way), bands) + bending * way
            if (curvature := float(np.sum(way * pull))) <= 0:
                break
            found += size / curvature * way
            rest -= size / curvature * pull
            size, last = float(np.sum(scale * rest * rest)), size
            way = scale * rest + size / last * way
        return found


@cache
def globe(count: int) -> Globe:
    """The one `Globe` of `count` directions."""
    return Globe(count)
