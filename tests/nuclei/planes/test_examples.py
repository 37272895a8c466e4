import numpy as np

from cytoteach.nuclei.grid import Grid
from cytoteach.nuclei.planes.examples import Evidence, Swept
from cytoteach.nuclei.planes.features import Feature
from cytoteach.nuclei.planes.frames import Frames
from cytoteach.nuclei.planes.linking import Size
from cytoteach.objects import box_at

# One row, whose components are 1, 2, ... 12 pixels long. A typical nucleus has 7.07 pixels, and one plane.
RAMP = [[np.arange(120, 0, -10)]]


def swept(levels):
    levels = np.array(levels, np.uint8)
    return Swept.of(Frames(Grid(levels.shape, levels.shape), levels, 3.0, 1.0))


def judged(levels, length, verdict):
    mask = np.ones((len(levels), 1, length), bool)
    return swept(levels).judged(box_at((0, 0, 0), mask.shape), mask, verdict)


def lengths(evidence, good):
    groups = [group.features[:, Feature.AREA] for group in evidence.examples if group.good == good]
    return sorted(round(share * np.pi / 4 * 9) for group in groups for share in group)


def test_good_approves_its_own_planes_and_rules_out_what_would_hide_them():
    evidence = judged(RAMP, 8, "good")
    assert (lengths(evidence, True), lengths(evidence, False)) == ([5, 6, 7, 8], [10, 11, 12])


def test_too_large_speaks_for_the_brighter_half():
    evidence = judged(RAMP, 8, "too_large")
    assert (lengths(evidence, True), lengths(evidence, False)) == ([3, 4], [6, 7, 8, 9, 10, 11, 12])


def test_too_large_rules_out_dim_end_planes():
    assert lengths(judged([[[90] * 4], [[20] * 4]], 4, "too_large"), False) == [4]


def test_too_small_speaks_only_for_wider_components():
    evidence = judged(RAMP, 4, "too_small")
    assert (lengths(evidence, True), lengths(evidence, False)) == ([5, 6], [])
    assert judged(RAMP, 1, "too_small") == Evidence()


def test_not_nucleus_rules_out_the_whole_branch():
    evidence = judged(RAMP, 4, "not_nucleus")
    assert (lengths(evidence, True), lengths(evidence, False)) == ([], list(range(1, 13)))


def test_merged_side_by_side_speaks_for_the_parts():
    evidence = judged([[[90] * 4 + [50] + [90] * 5]], 10, "merged")
    assert (lengths(evidence, True), lengths(evidence, False), evidence.whole) == ([4, 5], [10], ())


def test_merged_along_z_leaves_the_planes_alone_and_shortens_nuclei():
    evidence = judged([[[90] * 7]] * 3, 7, "merged")
    assert lengths(evidence, True) == lengths(evidence, False) == []
    assert np.allclose(evidence.whole, [Size(1.5, 10.5 / 7.0686)])


def test_a_pointer_into_darkness_teaches_nothing():
    assert swept([[[90, 90, 90, 0, 0]]]).pointed_at(0, 0, 4) == Evidence()
