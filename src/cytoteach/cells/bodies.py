"""From surfaces to bodies that share no voxel."""

from collections.abc import Sequence

import numpy as np

from cytoteach.objects import Body, common
from cytoteach.surface import Surface
from cytoteach.threads import in_parallel


def bodies_of(
    labels: Sequence[int], surfaces: Sequence[Surface], scores: Sequence[float], shape: tuple[int, int, int]
) -> list[Body]:
    """A voxel inside several surfaces goes to the one that it is deepest in, in shares of the radius.

    A tie goes to the first. A cell's score falls with the share of its voxels that it loses so, and a cell
    that is left with none is dropped.
    """
    filled = in_parallel(lambda surface: surface.voxels(shape), surfaces)
    rivals = _rivals(surfaces)

    def body(own: int) -> Body | None:
        box, whole = filled[own]
        mask = whole
        for other in rivals[own]:
            if both := common(box, filled[other][0]):
                shared = np.argwhere(mask[both[0]] & filled[other][1][both[1]]) + [s.start for s in both[0]]
                if len(shared):
                    voxels = shared + [side.start for side in box]
                    lead = surfaces[other].reached(voxels) - surfaces[own].reached(voxels)
                    mask = mask.copy()
                    mask[tuple(shared[lead <= 0 if other < own else lead < 0].T)] = False
        kept = 1 if mask is whole else np.count_nonzero(mask) / np.count_nonzero(whole)
        return Body.of_cell(labels[own], box, mask, surfaces[own], float(scores[own] * kept)).with_mask(mask)

    return [each for each in in_parallel(body, range(len(surfaces))) if each]


def _rivals(surfaces: Sequence[Surface]) -> list[set[int]]:
    """For each surface, all that could touch it."""
    rivals: list[set[int]] = [set() for _ in surfaces]
    if len(surfaces) > 1:
        from scipy.spatial import KDTree

        centres = np.array([surface.centre for surface in surfaces])
        reaches = [
            2.1 * np.linalg.norm(surface.mesh()[0] - surface.centre, axis=1).max() for surface in surfaces
        ]
        for own, near in enumerate(KDTree(centres).query_ball_point(centres, reaches)):
            for other in set(near) - {own}:
                rivals[own].add(other)
                rivals[other].add(own)
    return rivals
