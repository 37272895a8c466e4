"""Light meshes of many objects, for the 3D view."""

import numpy as np

from cytoteach.app.catalogue import Voxel
from cytoteach.app.overlays import Overlay
from cytoteach.measure.meshes import Mesh, mesh_of
from cytoteach.objects import Body, box_at

MOST_SOLIDS = 600
_TRIANGLES = 120_000
_TRIANGLES_PER_SQUARE = 9
"""A ball that is n voxels wide gets about so many times n² triangles."""


def solids(overlay: Overlay, cursor: Voxel) -> bytes:
    """The objects nearest the cursor, as 32-bit numbers.

    First the counts of vertices and of triangles; then each vertex as three floats, in voxels; then each
    triangle as three vertices and its label.
    """
    distances = np.linalg.norm(overlay.boxes.mean(1) - cursor, axis=1)
    bodies = [overlay.bodies[index] for index in np.argsort(distances)[:MOST_SOLIDS]]
    width = min((_TRIANGLES / max(len(bodies), 1) / _TRIANGLES_PER_SQUARE) ** 0.5, 24)
    vertices, triangles, count = [np.empty((0, 3))], [np.empty((0, 4), int)], 0
    for body in bodies:
        if mesh := _coarse_mesh(body, width):
            vertices.append(mesh.vertices)
            triangles.append(np.c_[mesh.faces + count, np.full(len(mesh.faces), body.label)])
            count += len(mesh.vertices)
    faces = np.concatenate(triangles).astype("<u4")
    counts = np.array([count, len(faces)], "<u4")
    return counts.tobytes() + np.concatenate(vertices).astype("<f4").tobytes() + faces.tobytes()


def _coarse_mesh(body: Body, width: float) -> Mesh | None:
    steps = np.maximum(np.rint(np.divide(body.mask.shape, width)), 1).astype(int)
    mask = body.mask[tuple(slice(step // 2, None, step) for step in steps)]
    if not mask.any():
        return None
    vertices, faces = mesh_of(Body(0, box_at((0, 0, 0), mask.shape), mask), (None, None, None))
    return Mesh(vertices * steps + steps // 2 + [side.start for side in body.box], faces)
