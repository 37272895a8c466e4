"""A voting Hough transform for spheres (after Schulz et al. 2006)."""

import math

import numpy as np

from cytoteach.cells.grid import Grid, Voxels
from cytoteach.harmonics import Floats
from cytoteach.kernels import kernel

RADIUS_VOXELS = 5
"""A sphere is sought on the grid on which its radius is this many voxels."""
LEAST_VOTES = 1.6
"""Per voxel. A round cell gets about 10, and noise about 1."""


def sphere_centres(grid: Grid, radius: float) -> Floats:
    """(n, 3) likely centres of spheres of about `radius`, those with most votes first.

    Each voxel votes along its gradient, to both sides, so that bright, dark and hollow spheres all count.
    Votes that come from one side only, as those of a wall do, cancel.
    """
    from scipy import ndimage

    if min(grid.values.shape) < 2:
        return np.empty((0, 3))
    slopes = np.array(np.gradient(grid.values, *grid.spacing.astype(np.float32)), float, order="C")
    strength = np.sqrt(np.einsum("i...,i...", slopes, slopes))
    noise, strong = np.percentile(strength.ravel()[::7], (25, 97))
    tallies = np.zeros((4, *strength.shape), np.float32)
    _vote(slopes, strength, 1.5 * noise, strong / 5, radius / grid.spacing, tallies)
    tallies = ndimage.gaussian_filter(
        tallies, (0, *(0.2 * radius / grid.spacing)), mode="constant", truncate=2
    )
    votes = tallies[0] - np.sqrt(np.einsum("i...,i...", tallies[1:], tallies[1:]))
    places = np.argwhere((votes > LEAST_VOTES) & (votes == ndimage.maximum_filter(votes, 3)))
    return np.asarray(grid.origin + places[np.argsort(-votes[tuple(places.T)], kind="stable")] * grid.spacing)


@kernel
def _vote(
    slopes: Floats, strength: Floats, noise: float, strong: float, reach: Floats, tallies: Voxels
) -> None:
    depth, height, width = strength.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                size = strength[z, y, x]
                if size <= noise:
                    continue
                # Saturating, so that the dim far side of a cell has nearly the say of its bright near side.
                weight = (size - noise) / (size - noise + strong)
                for side in (-1 / size, 1 / size):
                    a, b, c = side * slopes[0, z, y, x], side * slopes[1, z, y, x], side * slopes[2, z, y, x]
                    i = math.floor(z + a * reach[0] + 0.5)
                    j = math.floor(y + b * reach[1] + 0.5)
                    k = math.floor(x + c * reach[2] + 0.5)
                    if 0 <= i < depth and 0 <= j < height and 0 <= k < width:
                        tallies[0, i, j, k] += weight
                        tallies[1, i, j, k] += weight * a
                        tallies[2, i, j, k] += weight * b
                        tallies[3, i, j, k] += weight * c
