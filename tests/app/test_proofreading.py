"""Hand-worked cases of the proofreading tools."""

import numpy as np
import pytest
from balls import ball_labels, recorded

import cytoteach as ct
from cytoteach import proofreading
from cytoteach.corrections import corrected
from cytoteach.measure.labels import LabelVolume, bodies_in

VOXEL_SIZE = (2, 0.5, 0.5)


def after(labels, tool):
    """The labels once `tool(stack, bodies)` has made its correction."""
    stack, bodies = recorded(labels > 0, VOXEL_SIZE), bodies_in(labels)
    return LabelVolume(corrected(bodies, stack, [tool(stack, bodies)]), labels.shape)[:]


def bars(*spans):
    """Label i + 1 fills span i along x."""
    labels = np.zeros((4, 10, 60), np.uint8)
    for label, (start, stop) in enumerate(spans, 1):
        labels[1:3, 1:9, start:stop] = label
    return labels


def test_a_dumbbell_is_cut_at_its_waist_wherever_the_clicks_are():
    truth = ball_labels([(9, 9, 9), (9, 9, 20)], 6, (18, 18, 30), VOXEL_SIZE)
    fused = (truth > 0).astype(np.uint8)
    parts = after(fused, lambda stack, bodies: proofreading.split(stack, *bodies, (4, 18, 10), (4, 18, 36)))
    assert np.array_equal(parts > 0, fused > 0)
    # The waist is at x = 14.5 µm, or voxel 29. Halfway between the clicks would be 23.
    assert len(np.unique(parts[4, 18, 7:27])) == len(np.unique(parts[4, 18, 31:51])) == 1
    assert parts[4, 18, 26] != parts[4, 18, 31]


def test_a_merge_fills_the_gap_but_takes_nothing_from_a_third():
    labels = bars((5, 15), (17, 27))
    labels[1, 1, 15] = 3
    merged = after(labels, lambda stack, bodies: proofreading.merge(stack, *bodies[:2], bodies))
    expected = bars((5, 27))
    expected[1, 1, 15] = 3
    assert np.array_equal(merged[1:3, 1:9], expected[1:3, 1:9])


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (lambda stack, bodies: proofreading.merge(stack, *bodies), "too far apart"),
        (lambda stack, bodies: proofreading.merge(stack, bodies[0], bodies[0]), "same object"),
        (
            lambda stack, bodies: proofreading.split(stack, bodies[0], (1, 4, 6), (1, 4, 50)),
            "two places inside",
        ),
        (
            lambda stack, bodies: proofreading.split(stack, bodies[0], (1, 4, 6), (1, 4, 6)),
            "two places inside",
        ),
        (
            lambda stack, bodies: proofreading.add(ct.NucleusLesson(stack), stack, (1, 4, 6), bodies),
            "already",
        ),
    ],
)
def test_senseless_corrections_are_refused(tool, cause):
    with pytest.raises(ct.CytoteachError, match=cause):
        after(bars((5, 15), (45, 55)), tool)
