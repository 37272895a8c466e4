"""A star-shaped surface in spherical harmonics: its voxels, its mesh and its measures."""

import math
from functools import cache, lru_cache
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cytoteach.harmonics import BANDS, DEGREES, UNIT_SPHERE, Floats, band_energy, basis, combined, globe
from cytoteach.kernels import kernel
from cytoteach.stack import Box
from cytoteach.stored import Record

Length = Annotated[float, Field(gt=1e-9, lt=1e12)]
Signed = Annotated[float, Field(gt=-1e12, lt=1e12)]

VERTICES = 2560
_QUARTER = 32  # Entries of the radius table in a quarter turn.


class Surface(Record):
    """The radius about `centre` as a function of direction, in 16 bands (see `harmonics`).

    Lengths are micrometres if `calibrated`, else pixel widths. Voxel (0, 0, 0) is centred on the origin.
    """

    centre: tuple[Signed, Signed, Signed]
    coefficients: Annotated[tuple[Signed, ...], Field(min_length=BANDS**2, max_length=BANDS**2)]
    spacing: tuple[Length, Length, Length]
    """The size of the stack's voxels."""
    calibrated: bool

    @classmethod
    def about_centroid(cls, centre: Floats, coefficients: Floats, spacing: Floats, calibrated: bool) -> Self:
        """The same shape, expanded about its centroid, so that shapes can be compared."""
        sphere, table = globe(VERTICES), radius_table(coefficients)
        shift = centroid(sphere.directions, sphere.values(coefficients))
        radii = _radii_from(table, shift, sphere.directions)
        mean = radii.mean()  # Taken out first, since the quadrature is only nearly exact.
        moved = sphere.expansion(radii - mean)
        moved[0] += mean * UNIT_SPHERE
        return cls(
            centre=(centre + shift).tolist(),
            coefficients=moved.tolist(),
            spacing=spacing.tolist(),
            calibrated=calibrated,
        )

    @property
    def radius(self) -> float:
        """The mean radius."""
        return self.coefficients[0] / UNIT_SPHERE

    def mesh(self) -> tuple[Floats, NDArray[np.int32]]:
        """(n, 3) vertices in (z, y, x) and (m, 3) triangles, wound as `Globe.faces` says. It is closed."""
        sphere = globe(VERTICES)
        radii = np.maximum(sphere.values(np.array(self.coefficients)), 0)
        return sphere.directions * radii[:, None] + self.centre, sphere.faces.copy()

    def depth(self, voxels: NDArray[np.number]) -> Floats:
        """How far (n, 3) voxels lie under the surface, along the radius; negative outside."""
        offsets = np.ascontiguousarray(voxels * np.array(self.spacing) - self.centre)
        return depths(_table_of(self.coefficients), offsets)

    def reached(self, voxels: NDArray[np.number]) -> Floats:
        """For (n, 3) voxels: 0 at the centre, 1 on the surface."""
        distances = np.linalg.norm(voxels * np.array(self.spacing) - self.centre, axis=1)
        return np.asarray(distances / np.maximum(distances + self.depth(voxels), 1e-12))

    def voxels(self, shape: tuple[int, int, int]) -> tuple[Box, NDArray[np.bool_]]:
        """A box in a stack of `shape`, which may be empty, and the voxels in it whose centres are inside."""
        vertices, spacing = self.mesh()[0], np.array(self.spacing)
        low = np.clip(np.floor(vertices.min(0) / spacing), 0, shape).astype(int)
        high = np.clip(np.ceil(vertices.max(0) / spacing) + 1, low, shape).astype(int)
        mask = np.zeros(high - low, bool)
        stride = min(max(int(self.radius / spacing[1:].max() / 12), 1), 8)
        _fill(mask, _table_of(self.coefficients), low * spacing - self.centre, spacing, stride)
        z, y, x = (slice(int(first), int(last)) for first, last in zip(low, high, strict=True))
        return (z, y, x), mask

    def columns(self) -> dict[str, float]:
        """Its entries in the table. Those in micrometres are NaN where the stack has no calibration."""
        vertices, faces = self.mesh()
        a, b, c = (vertices - self.centre)[faces.T]
        normals = np.cross(b - a, c - a)
        area, volume = float(np.linalg.norm(normals, axis=1).sum() / 2), float(np.sum(a * normals) / 6)
        unit = 1 if self.calibrated else math.nan
        energy = band_energy(np.array(self.coefficients))
        return {
            "fitted_volume_um3": volume * unit,
            "fitted_area_um2": area * unit,
            "fitted_sphericity": math.cbrt(36 * math.pi * volume**2) / area if area else math.nan,
            **{f"band_energy_{degree}": float(energy[degree]) for degree in range(1, BANDS)},
            **{
                name: value * unit
                for name, value in zip(_coefficient_names(), self.coefficients, strict=True)
            },
        }


def centroid(directions: Floats, radii: Floats) -> Floats:
    """The centre of mass of a star-shaped body, from its radii in evenly spread directions."""
    cubes = np.maximum(radii, 1e-12).astype(float) ** 3
    return np.asarray(0.75 * np.einsum("i,ij->j", cubes * radii, directions) / cubes.sum())


def radius_table(coefficients: Floats) -> NDArray[np.float32]:
    """Radii on a grid of latitudes and longitudes that needs no trigonometry to look up."""
    return combined(coefficients, _table_basis()).reshape(2 * _QUARTER + 1, 4 * _QUARTER + 1)


@lru_cache(256)  # A cell in a tissue is compared with each of its neighbours.
def _table_of(coefficients: tuple[float, ...]) -> NDArray[np.float32]:
    return radius_table(np.array(coefficients))


@cache
def _coefficient_names() -> list[str]:
    return [f"harmonic_{degree}_{index - degree * (degree + 1)}_um" for index, degree in enumerate(DEGREES)]


@cache
def _table_basis() -> NDArray[np.float32]:
    # Angles are measured along the sides of the diamond |a| + |b| = 1.
    up, turn = np.meshgrid(
        np.linspace(-1, 1, 2 * _QUARTER + 1), np.linspace(-2, 2, 4 * _QUARTER + 1), indexing="ij"
    )
    x = 1 - np.abs(turn)
    y = np.sign(turn) * (1 - np.abs(x))
    ring = (1 - np.abs(up)) / np.hypot(y, x)
    directions = np.stack([up, ring * y, ring * x], -1).reshape(-1, 3)
    return basis(directions / np.linalg.norm(directions, axis=1, keepdims=True))


@kernel
def _depth(table: NDArray[np.float32], z: float, y: float, x: float) -> float:
    ring = y * y + x * x
    row = _QUARTER * (1 + z / (abs(z) + math.sqrt(ring) + 1e-30))
    column = _QUARTER * (2 + math.copysign(1 - x / (abs(x) + abs(y) + 1e-30), y))
    i, j = min(max(int(row), 0), 2 * _QUARTER - 1), min(max(int(column), 0), 4 * _QUARTER - 1)
    near = table[i, j] + (column - j) * (table[i, j + 1] - table[i, j])
    far = table[i + 1, j] + (column - j) * (table[i + 1, j + 1] - table[i + 1, j])
    return float(near + (row - i) * (far - near) - math.sqrt(ring + z * z))


@kernel
def depths(table: NDArray[np.float32], offsets: Floats) -> Floats:
    """How far points, given from the centre, lie under the surface of a `radius_table`."""
    found = np.empty(len(offsets))
    for index in range(len(offsets)):
        found[index] = _depth(table, offsets[index, 0], offsets[index, 1], offsets[index, 2])
    return found


def _radii_from(table: NDArray[np.float32], origin: Floats, directions: Floats) -> Floats:
    radii = np.full(len(directions), table.mean(), float)
    for _ in range(8):
        radii = np.maximum(radii + 0.8 * depths(table, origin + directions * radii[:, None]), 0)
    return radii


@kernel
def _fill(
    mask: NDArray[np.bool_], table: NDArray[np.float32], corner: Floats, spacing: Floats, stride: int
) -> None:
    """Look the depth up at every `stride`-th voxel of each plane, and interpolate between."""
    depth, height, width = mask.shape
    lattice = np.empty((height // stride + 2, width // stride + 2), np.float32)
    line = np.full(lattice.shape[1] + 1, -1, np.float32)  # The last entry ends any run.
    for i in range(depth):
        z = corner[0] + i * spacing[0]
        for j in range(len(lattice)):
            for k in range(len(line) - 1):
                lattice[j, k] = _depth(
                    table, z, corner[1] + j * stride * spacing[1], corner[2] + k * stride * spacing[2]
                )
        for j in range(height):
            near, far, share = lattice[j // stride], lattice[j // stride + 1], np.float32(j % stride / stride)
            for k in range(len(near)):
                line[k] = near[k] + share * (far[k] - near[k])
            first = 0
            for k in range(len(near)):
                if (line[k] >= 0) != (line[k + 1] >= 0):
                    crossing = math.ceil(stride * (k + line[k] / (line[k] - line[k + 1])))
                    if line[k] >= 0:
                        run = mask[i, j, first:crossing]
                        for at in range(len(run)):
                            run[at] = True
                    first = crossing
