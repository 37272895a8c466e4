"""From surfaces to bodies that share no voxel."""

import math
from collections.abc import Sequence

import numpy as np

from cytoteach.measure.labels import corners
from cytoteach.objects import UNPACKED_VOXELS, Body, common
from cytoteach.surface import Surface
from cytoteach.threads import in_parallel


def bodies_of(
    labels: Sequence[int], surfaces: Sequence[Surface], scores: Sequence[float], shape: tuple[int, int, int]
) -> list[Body]:
    """A voxel inside several surfaces goes to the one that it is deepest in, in shares of the radius.

    A tie goes to the first. A cell's score falls with the share of its voxels that it loses so, and a cell
    that is left with none is dropped.
    """
    large = math.prod(shape) > UNPACKED_VOXELS

    def filled(surface: Surface) -> Body:
        whole = Body(0, *surface.voxels(shape))
        return whole.packed() if large else whole

    wholes = in_parallel(filled, surfaces)
    rivals = _rivals(wholes, surfaces)

    def body(own: int) -> Body | None:
        box, whole = wholes[own].box, wholes[own].mask
        mask = whole.copy() if rivals[own] else whole
        for other in rivals[own]:
            if both := common(box, wholes[other].box):
                shared = np.argwhere(mask[both[0]] & wholes[other].mask[both[1]])
                if len(shared):
                    shared += [side.start for side in both[0]]
                    voxels = shared + [side.start for side in box]
                    lead = surfaces[other].reached(voxels) - surfaces[own].reached(voxels)
                    mask[tuple(shared[lead <= 0 if other < own else lead < 0].T)] = False
        kept = np.count_nonzero(mask) / (np.count_nonzero(whole) or 1)
        cell = Body.of_cell(labels[own], box, mask, surfaces[own], float(scores[own] * kept)).with_mask(mask)
        return cell.packed() if cell and large else cell

    return [each for each in in_parallel(body, range(len(surfaces))) if each]


def _rivals(bodies: Sequence[Body], surfaces: Sequence[Surface]) -> list[set[int]]:
    """For each body, all whose boxes could meet its own."""
    rivals: list[set[int]] = [set() for _ in bodies]
    if len(bodies) > 1:
        from scipy.spatial import KDTree

        ends = np.array([corners(body.box) for body in bodies]) * surfaces[0].spacing
        middles, widths = ends.mean(1), np.ptp(ends, axis=1).max(1)
        for own, near in enumerate(KDTree(middles).query_ball_point(middles, widths, p=np.inf)):
            for other in set(near) - {own}:
                rivals[own].add(other)
                rivals[other].add(own)
    return rivals
