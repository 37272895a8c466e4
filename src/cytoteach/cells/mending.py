"""Bend a cell's surface through points that the user clicked on its true boundary."""

import numpy as np

from cytoteach.cells import rays
from cytoteach.cells.edges import EdgeFilter
from cytoteach.cells.grid import Pyramid
from cytoteach.cells.model import CellModel
from cytoteach.cells.sketch import NOBODY
from cytoteach.errors import CytoteachError
from cytoteach.harmonics import BANDS, DEGREES, Floats, basis
from cytoteach.stack import Stack
from cytoteach.surface import Surface

_FARTHEST_RADII = 4


def mended(stack: Stack, model: CellModel, surface: Surface, voxels: Floats) -> tuple[Surface, float]:
    """The surface through (n, 3) voxels, drawn to the chosen edges between them, and its confidence."""
    spacing, centre = np.array(surface.spacing), np.array(surface.centre)
    offsets = voxels * spacing - centre
    distances = np.linalg.norm(offsets, axis=1)
    if distances.min() < 0.1 * surface.radius or distances.max() > _FARTHEST_RADII * surface.radius:
        raise CytoteachError("A point is at the cell's centre or far from the cell; click on its boundary.")
    scale = model.scale
    step = scale.step * (1 if scale.calibrated == surface.calibrated else surface.radius / scale.radius)
    radius = max(surface.radius, 1.1 * distances.max() / rays.FARTHEST)
    reach = rays.FARTHEST * radius + len(model.edges[0].mean) * step
    pyramid = Pyramid(stack, spacing, step, (centre - reach, centre + reach))
    seen = rays.sighted(pyramid, rays.Guess(centre, radius), NOBODY, EdgeFilter(model.edges), model.boundary)
    functions = basis(offsets / distances[:, None])
    coefficients = _through(np.array(surface.coefficients), functions, distances, 0.4)
    for window in (3, 2, 1):
        coefficients = _through(
            rays.settled(seen, coefficients, [(BANDS, window * step)]), functions, distances, 0.2
        )
    score, _ = rays.support(seen, coefficients)
    return Surface.about_centroid(centre, coefficients, spacing, surface.calibrated), score


def _through(coefficients: Floats, functions: Floats, distances: Floats, width: float) -> Floats:
    """Add a bump about `width` radians wide at each point, so that the surface passes through all of them."""
    bumps = functions * np.exp(-0.5 * width**2 * DEGREES * (DEGREES + 1))[:, None]
    effects = functions.T @ bumps
    # The ridge makes two clicks in one direction meet halfway.
    heights = np.linalg.solve(
        effects + 0.02 * np.diag(np.diag(effects)), distances - coefficients @ functions
    )
    return np.asarray(coefficients + bumps @ heights)
