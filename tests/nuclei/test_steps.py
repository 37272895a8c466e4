import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import cytoteach as ct
from cytoteach.blocks import split
from cytoteach.nuclei.candidates import choose
from cytoteach.nuclei.evidence import MIDDLE, Foreground
from cytoteach.nuclei.grid import Grid, Levels
from cytoteach.nuclei.levelling import REACH, levelled
from cytoteach.nuclei.outlines import Outlines
from cytoteach.nuclei.pieces import pieces
from cytoteach.nuclei.teaching.bench import lineage
from cytoteach.objects import box_at

quick = settings(deadline=None, derandomize=True, max_examples=60)
AS_IS = Levels(floor=0, ceiling=1000, base=0, span=1)


def shrunk(raw, shape, levels=AS_IS):
    return Grid(np.shape(raw), shape).shrink(ct.Stack(np.float32(raw)), box_at((0, 0, 0), shape), levels)


def test_shrinking_shares_a_voxel_between_the_two_that_cover_it():
    # Each working voxel covers one and a half: (3 + 6 / 2) / 1.5 and (6 / 2 + 12) / 1.5.
    np.testing.assert_allclose(shrunk([[[3, 6, 12]]], (1, 1, 2)), [[[4, 10]]], rtol=1e-6)


def test_shrinking_drops_hot_voxels_and_takes_nan_for_dark():
    assert shrunk([[[4, 65535, 6, np.nan]]], (1, 1, 4)).tolist() == [[[4, 4, 6, 0]]]


def test_levelling_sees_no_further_than_its_reach():
    image = np.random.default_rng(0).random((24, 64, 64), np.float32)
    inner = box_at(REACH, np.subtract((20, 56, 56), np.multiply(REACH, 2)))
    assert (levelled(image[:20, :56, :56], 1, inner) == levelled(image, 1)[inner]).all()


def test_touching_voxels_that_point_apart_become_two_pieces():
    x = np.arange(12)
    codes = np.full((12, 7), MIDDLE, np.uint8)
    codes[:, 4] = MIDDLE + 10 * (np.where(x < 7, 3, 9) - x)  # Ten steps are one pixel.
    found = Foreground(np.c_[0 * x, 0 * x, x].astype(np.int32), codes)
    assert pieces(found, (1, 1, 12)).piece.tolist() == [0] * 7 + [1] * 5


@st.composite
def forests(draw):
    count = draw(st.integers(1, 7))
    parent = [draw(st.sampled_from([-1, *range(node + 1, count)])) for node in range(count)]
    return np.int32(parent), np.float64([draw(st.integers(-3, 5)) for _ in parent])


@quick
@given(forests())
def test_the_choice_is_the_best_set_without_overlap(forest):
    parent, worth = forest
    nodes = range(len(parent))

    def apart(chosen):
        return not any(above in chosen for node in chosen for above in lineage(parent, node)[1:])

    every = itertools.chain.from_iterable(itertools.combinations(nodes, size) for size in range(8))
    chosen = np.flatnonzero(choose(parent, worth) == nodes).tolist()
    assert apart(chosen)
    assert worth[chosen].sum() == max(worth[list(each)].sum() for each in every if apart(each))


def test_a_voxel_that_two_outlines_claim_goes_to_the_surer():
    outlines = Outlines(np.int32([[0, 0, 0, 1, 1, 3], [0, 0, 1, 1, 1, 4]]), np.uint8([9, 9, 2, 1, 5, 9]))
    outlines.separate()
    assert [box[2] for box, _ in outlines.masks()] == [slice(0, 2), slice(2, 4)]


@quick
@given(*[st.tuples(*[st.integers(1, 12)] * 3)] * 2)
def test_the_cores_of_blocks_fill_a_volume_once(shape, largest):
    filled = np.zeros(shape, int)
    for block in split(shape, largest, (1, 2, 3)):
        filled[block.box][block.core_in_box] += 1
        assert all(np.less_equal(filled[block.core].shape, largest))
    assert (filled == 1).all()
