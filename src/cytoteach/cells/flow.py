"""The method of Keuper et al. 2010: filter response, plane detector, gradient vector flow, active surface."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cytoteach.cells.edges import Edge, EdgeFilter, profiles_at
from cytoteach.cells.grid import Grid, Voxels, value_at
from cytoteach.harmonics import BANDS, UNIT_SPHERE, Floats, globe
from cytoteach.kernels import kernel
from cytoteach.surface import VERTICES

SMOOTHNESS = 0.05
"""The weight of the flow's smoothness, µ in Xu and Prince 1998."""
SHRINKAGE = 0.1
"""With less, the two slopes of a thin lining give two ridges, and the surface settles on the inner."""
_SWEEPS = 6
_STAGES = (3, 5, 8, 12, BANDS)
_ITERATIONS = 30


def maps(grid: Grid, centre: Floats, edges: Sequence[Edge], step: float) -> tuple[Grid, Grid]:
    """The filter response in a cell's crop, and the edge map that the plane detector makes of it."""
    response = filter_response(grid, centre, EdgeFilter(edges, SHRINKAGE), step)
    planes = np.maximum(plane_response(response, step).values, 0)
    return response, replace(grid, values=np.minimum(planes / (np.quantile(planes, 0.999) or 1), 1))


def filter_response(grid: Grid, centre: Floats, edges: EdgeFilter, step: float) -> Grid:
    """``1 - A / max A``, A being the least Mahalanobis distance of a voxel's profile to a chosen edge."""
    distance = np.empty(grid.values.shape, np.float32)
    points = grid.origin + np.indices((1, *distance.shape[1:])).reshape(3, -1).T * grid.spacing
    for z, plane in enumerate(distance):
        points[:, 0] = grid.origin[0] + z * grid.spacing[0]
        plane.flat = np.sqrt(edges.nearest(profiles_at(grid, centre, points, step, edges.length))[0])
    return replace(grid, values=1 - distance / (distance.max() or 1))


def plane_response(grid: Grid, sigma: float) -> Grid:
    """The steerable plane detector of Aguet et al. 2005 at its best orientation: ``trace(H) - 5 λ₁``."""
    smooth = np.pad(grid.smoothed(sigma).values, 1, mode="edge")
    return replace(grid, values=_planeness(smooth, sigma / grid.spacing))


@kernel
def _planeness(v: Voxels, scale: Floats) -> Voxels:
    found = np.empty((v.shape[0] - 2, v.shape[1] - 2, v.shape[2] - 2), np.float32)
    for z in range(1, v.shape[0] - 1):
        for y in range(1, v.shape[1] - 1):
            for x in range(1, v.shape[2] - 1):
                zz = (v[z - 1, y, x] - 2 * v[z, y, x] + v[z + 1, y, x]) * scale[0] * scale[0]
                yy = (v[z, y - 1, x] - 2 * v[z, y, x] + v[z, y + 1, x]) * scale[1] * scale[1]
                xx = (v[z, y, x - 1] - 2 * v[z, y, x] + v[z, y, x + 1]) * scale[2] * scale[2]
                zy = v[z + 1, y + 1, x] - v[z + 1, y - 1, x] - v[z - 1, y + 1, x] + v[z - 1, y - 1, x]
                zx = v[z + 1, y, x + 1] - v[z + 1, y, x - 1] - v[z - 1, y, x + 1] + v[z - 1, y, x - 1]
                yx = v[z, y + 1, x + 1] - v[z, y + 1, x - 1] - v[z, y - 1, x + 1] + v[z, y - 1, x - 1]
                a, b, c = (
                    zy * scale[0] * scale[1] / 4,
                    zx * scale[0] * scale[2] / 4,
                    yx * scale[1] * scale[2] / 4,
                )
                # The lowest eigenvalue, by the trigonometric solution of the cubic.
                mean = (zz + yy + xx) / 3
                zz, yy, xx = zz - mean, yy - mean, xx - mean
                spread = math.sqrt((zz * zz + yy * yy + xx * xx + 2 * (a * a + b * b + c * c)) / 6) + 1e-20
                determinant = zz * (yy * xx - c * c) - a * (a * xx - c * b) + b * (a * c - yy * b)
                angle = math.acos(min(max(determinant / (2 * spread**3), -1.0), 1.0)) / 3
                found[z - 1, y - 1, x - 1] = 3 * mean - 5 * (
                    mean + 2 * spread * math.cos(angle + 2 * math.pi / 3)
                )
    return found


def gradient_vector_flow(edges: Grid, smoothness: float = SMOOTHNESS) -> Voxels:
    """The (3, Z, Y, X) field v with ``smoothness * laplace(v) = |g|² (v - g)``, g being the map's gradient.

    Lengths are in widths of the grid's voxels. Each finer grid starts from the solution on a coarser one.
    """
    spacing = edges.spacing / edges.spacing[2]
    slopes = np.array(np.gradient(np.pad(edges.values, 1, mode="edge"), *spacing), np.float32)[
        :, 1:-1, 1:-1, 1:-1
    ]
    weight = np.einsum("i...,i...", slopes, slopes)
    return np.ascontiguousarray(
        _flow(np.concatenate([weight * slopes, weight[None]]), smoothness / spacing**2)[:, 1:-1, 1:-1, 1:-1]
    )


def _flow(terms: Voxels, coupling: Floats) -> Voxels:
    """`terms` are |g|² g and |g|². The field has a rim of one voxel."""
    shape = np.array(terms.shape[1:])
    if coarsest := shape.max() <= 8:
        field = np.zeros((3, *shape + 2), np.float32)
    else:
        coarse = np.pad(terms, [(0, 0), *((0, side % 2) for side in shape)], mode="edge")
        coarse = coarse[:, ::2] + coarse[:, 1::2]
        coarse = coarse[:, :, ::2] + coarse[:, :, 1::2]
        field = _flow((coarse[..., ::2] + coarse[..., 1::2]) / 8, coupling / 4)
        for axis, side in enumerate(shape, 1):
            field = field.take((np.arange(side + 2) + 1) // 2, axis)
    sweeps = 100 if coarsest else _SWEEPS
    for component, pull in zip(field, terms, strict=False):
        _relax(component, pull, terms[3], coupling.astype(np.float32), sweeps)
    return field


@kernel
def _relax(field: Voxels, pull: Voxels, weight: Voxels, coupling: Voxels, sweeps: int) -> None:
    """Gauss-Seidel from row to row, with no flux through the border."""
    depth, height, width = pull.shape
    along_z, along_y, along_x = coupling[0], coupling[1], coupling[2]
    total, fresh = np.float32(2 * (along_z + along_y + along_x)), np.empty(width, np.float32)
    for _ in range(sweeps):
        for z in range(depth):
            for y in range(height):
                row, pulls, weights = field[z + 1, y + 1], pull[z, y], weight[z, y]
                above, below = field[max(z, 1), y + 1], field[min(z + 2, depth), y + 1]
                before, behind = field[z + 1, max(y, 1)], field[z + 1, min(y + 2, height)]
                row[0], row[width + 1] = row[1], row[width]
                for x in range(width):
                    around = along_z * (above[x + 1] + below[x + 1]) + along_y * (
                        before[x + 1] + behind[x + 1]
                    )
                    fresh[x] = (around + along_x * (row[x] + row[x + 2]) + pulls[x]) / (total + weights[x])
                for x in range(width):
                    row[x + 1] = fresh[x]


def evolved(grid: Grid, field: Voxels, centre: Floats, radius: float, step: float) -> Floats:
    """The coefficients of a sphere after the radial part of the field on `grid` has moved it."""
    sphere = globe(VERTICES)
    start, scale = (centre - grid.origin) / grid.spacing, 1 / grid.spacing
    coefficients = np.zeros(BANDS**2)
    coefficients[0] = radius * UNIT_SPHERE
    for bands in _STAGES:
        for turn in range(_ITERATIONS):
            forces = _radial_forces(
                field, start, scale, sphere.directions, sphere.values(coefficients[: bands**2])
            )
            coefficients[: bands**2] += step * (1 - turn / _ITERATIONS) * sphere.expansion(forces, bands)
    return coefficients


@kernel
def _radial_forces(field: Voxels, start: Floats, scale: Floats, directions: Floats, radii: Voxels) -> Floats:
    forces = np.empty(len(radii))
    for ray in range(len(radii)):
        a, b, c = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        far = radii[ray]
        z, y, x = start[0] + far * a * scale[0], start[1] + far * b * scale[1], start[2] + far * c * scale[2]
        u, v, w = value_at(field[0], z, y, x), value_at(field[1], z, y, x), value_at(field[2], z, y, x)
        forces[ray] = (u * a + v * b + w * c) / (math.sqrt(u * u + v * v + w * w) + 1e-9)
    return forces
