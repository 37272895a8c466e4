import numpy as np
import pytest

from cytoteach.nuclei.grid import Grid
from cytoteach.nuclei.planes.frames import Frames
from cytoteach.nuclei.planes.linking import Linking, Nuclei, Size
from cytoteach.nuclei.planes.sweep import Components


def discs(radii, x=10):
    """One disc in each plane; radius 0 leaves the plane empty."""
    rows, columns = np.ogrid[:21, :40]
    return np.array([np.hypot(rows - 10, columns - x) < radius for radius in radii]) * np.uint8(60)


def linked(levels, depth):
    frames = Frames(Grid(levels.shape, levels.shape), levels, 12.0, depth)
    components = Components.joined([Components.of_plane(frames, z) for z in range(len(levels))])
    segments = components.first_good(np.ones(len(components.z), bool))
    return Nuclei.linked(frames, segments, Linking(depth=1, least_volume=0.2)).solid_masks()


def plane_ranges(masks):
    return sorted((box[0].start, box[0].stop) for box, _ in masks)


@pytest.mark.parametrize(
    ("radii", "depth", "expected"),
    [
        ([0, 0, 0], 5, []),
        ([0, 4, 6, 6, 4, 0, 0, 4, 6, 6, 4, 0], 4, [(1, 5), (7, 11)]),
        ([3, 5, 6, 5, 3, 3, 5, 6, 5, 3], 5, [(0, 5), (5, 10)]),
        ([3, 5, 6, 5, 3, 0, 3, 5, 6, 5, 3], 5, [(0, 5), (6, 11)]),
        ([3, 5, 6, 5, 3] * 3, 5, [(0, 5), (5, 10), (10, 15)]),
        ([3, 4, 5, 6, 6, 6, 6, 5, 4, 3], 5, [(0, 10)]),
        ([6, 6, 0, 6, 6], 2, [(0, 2), (3, 5)]),
        ([0, 2, 0], 5, []),
    ],
    ids=["empty", "apart", "stacked", "one plane apart", "three", "long without a neck", "thin", "speck"],
)
def test_planes_of_each_nucleus(radii, depth, expected):
    assert plane_ranges(linked(discs(radii), depth)) == expected


@pytest.mark.parametrize("weak", [0, 2])
def test_a_missing_or_shrunken_plane_is_bridged_and_filled(weak):
    [(_, mask)] = linked(discs([3, 5, 6, 6, weak, 6, 6, 5, 3]), 5)
    assert mask.shape[0] == 9
    assert (mask[4] == mask[3]).all()


def test_a_step_sideways_begins_another_nucleus():
    assert plane_ranges(linked(np.concatenate([discs([6] * 4), discs([6] * 4, x=18)]), 4)) == [(0, 4), (4, 8)]


def test_a_hole_is_filled_unless_another_nucleus_lies_in_it():
    ring = discs([9] * 3) - discs([7] * 3)
    [(_, solid)] = linked(ring, 3)
    assert solid.sum() == np.count_nonzero(discs([9] * 3))
    sizes = [mask.sum() for _, mask in linked(ring + discs([5] * 3), 3)]
    assert (len(sizes), sum(sizes)) == (2, solid.sum())


def test_linking_follows_the_approved_nuclei_and_admits_small_ones_that_were_pointed_at():
    assert Linking.fitted([], []) == Linking(depth=1, least_volume=0.2)
    assert Linking.fitted([Size(1.5, 2)] * 3, []) == Linking(depth=1.5, least_volume=0.4)
    assert Linking.fitted([Size(1, 1)] * 5, [Size(0.5, 0.1)] * 2).least_volume < 0.1
