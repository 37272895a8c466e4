"""The closed surface of an object."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoteach.objects import Body
from cytoteach.stack import VoxelSize


class Mesh(NamedTuple):
    """A closed surface of triangles."""

    vertices: NDArray[np.float64]
    """(n, 3) points as (z, y, x) in µm, or in voxels if there is no voxel size. Voxel (0, 0, 0) is at 0."""
    faces: NDArray[np.int32]
    """(m, 3) indices of vertices. They face outwards by the right-hand rule in (z, y, x)."""


def is_calibrated(voxel_size: VoxelSize) -> bool:
    """Whether all three steps are known."""
    return None not in voxel_size


def mesh_of(body: Body, voxel_size: VoxelSize) -> Mesh:
    """A cell's fitted surface; for any other body, a smooth surface around exactly its voxels."""
    steps = np.array(voxel_size if is_calibrated(voxel_size) else (1, 1, 1), float)
    if body.surface:
        vertices, faces = body.surface.mesh()
        return Mesh(vertices / body.surface.spacing * steps, faces)

    from scipy.ndimage import gaussian_filter
    from skimage.measure import marching_cubes

    inside = np.pad(body.mask, 1)
    smooth = gaussian_filter(inside.astype(np.float32), 0.7, mode="constant")
    field = np.where(inside, np.maximum(smooth, 0.6), np.minimum(smooth, 0.45))  # Thin parts must not vanish.
    vertices, faces, *_ = marching_cubes(field, 0.5, gradient_direction="ascent")
    return Mesh((vertices + [side.start - 1 for side in body.box]) * steps, faces.astype(np.int32))
