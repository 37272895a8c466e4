import itertools

import numpy as np
import pytest
from balls import assert_same_objects, ball_labels, partners, recorded
from scipy import ndimage as ndi

import cytoteach as ct
from cytoteach.simulate.brightness import Changes

EIGHT = [(10, 10, 10), (22, 10, 10), *((16, y, x) for y, x in itertools.product((10, 26, 42), (27, 43)))]
VOXEL = (1, 0.5, 0.5)


def assert_solid(result):
    for body in result.bodies:
        assert ndi.label(body.mask)[1] == 1
        assert (ndi.binary_fill_holes(body.mask) == body.mask).all()


@pytest.mark.parametrize("voxel_size", [(0.5, 0.5, 0.5), (2, 0.33, 0.33), (0.2, 1, 1)])
def test_balls_keep_their_volume_at_any_sampling(voxel_size):
    truth = ball_labels(EIGHT, 5, (32, 52, 54), voxel_size)
    result = ct.segment(recorded(truth > 0, voxel_size))
    assert_same_objects(truth, result.labels)
    assert_solid(result)
    assert result.table["volume_um3"].to_numpy() == pytest.approx(524, rel=0.15)


def test_a_stack_without_voxel_size_gives_the_same_balls_in_voxels():
    truth = ball_labels(EIGHT, 5, (32, 52, 54), (2, 0.33, 0.33))
    taught = ct.NucleusLesson([recorded(truth > 0, (2, 0.33, 0.33))], diameter=10).model
    result = ct.segment(recorded(truth > 0, None), taught)
    assert_same_objects(truth, result.labels)
    assert_solid(result)
    assert result.table["volume_um3"].isna().all()


@pytest.fixture(scope="module")
def twenty():
    rng = np.random.default_rng(1)
    places = itertools.product(range(9, 64, 14), range(9, 72, 14))
    truth = ball_labels([(rng.uniform(6, 18), y, x) for y, x in places], 4, (24, 60, 74), VOXEL)
    stack = recorded(truth > 0, VOXEL)
    plain = ct.segment(stack).labels
    assert_same_objects(truth, plain)
    return Changes(stack, truth), plain


@pytest.mark.parametrize("change", Changes.NAMES)
def test_brightness_and_background_change_no_nucleus(twenty, change):
    changes, plain = twenty
    changed = getattr(changes, change)()
    result = ct.segment(changed.stack)
    labels = changed.restore(result.labels)
    assert len(result.bodies) == 20
    assert_same_objects(plain, labels)
    volumes = np.bincount(labels.ravel())[partners(plain, labels)]
    assert volumes == pytest.approx(np.bincount(plain.ravel())[1:], rel=0.15)


@pytest.mark.parametrize(
    "shape", [(24, 96, 96), (3, 32, 32), (1, 64, 64), (40, 200, 31), (1, 1, 1), (2, 3, 5)]
)
@pytest.mark.parametrize(
    "kind", ["zero", "constant", "poisson", "rare photons", "gaussian", "uniform", "nan"]
)
def test_a_stack_without_nuclei_gives_an_empty_table(kind, shape):
    rng = np.random.default_rng(0)
    image = {
        "zero": np.zeros(shape, np.uint16),
        "constant": np.full(shape, 7, np.uint16),
        "poisson": rng.poisson(100, shape).astype(np.uint16),
        "rare photons": rng.poisson(0.05, shape).astype(np.uint16),
        "gaussian": rng.standard_normal(shape, np.float32),
        "uniform": rng.integers(256, size=shape, dtype=np.uint16),
        "nan": np.full(shape, np.nan, np.float32),
    }[kind]
    result = ct.segment(ct.Stack(image, voxel_size=VOXEL))
    assert result.bodies == []
    assert "volume_um3" in result.table


def test_empty_planes_separate_and_a_weak_plane_does_not():
    truth = ball_labels([(9.5, 12, 12), (29.5, 12, 12), (19.5, 30, 30)], 7.5, (39, 44, 44), VOXEL)
    brightness = (truth > 0).astype(float)
    brightness[19] /= 2
    result = ct.segment(recorded(brightness, VOXEL))
    assert_same_objects(truth, result.labels)
    assert_solid(result)


def test_balls_cut_by_any_face_are_kept_and_marked():
    cut = [(0, 14, 14), (40, 14, 14), (20, 0, 25), (20, 50, 25), (20, 25, 0), (20, 25, 50)]
    truth = ball_labels([(20, 25, 25), (6, 36, 36), *cut], 5, (40, 50, 50), VOXEL)
    result = ct.segment(recorded(truth > 0, VOXEL))
    assert_same_objects(truth, result.labels)
    rows = result.table.set_index("label").loc[partners(truth, result.labels)]
    assert rows["touches_z_border"].tolist() == [False] * 2 + [True] * 2 + [False] * 4
    assert rows["touches_xy_border"].tolist() == [False] * 4 + [True] * 4


@pytest.mark.parametrize("planes", [1, 2, 3, 5])
def test_a_monolayer_that_fills_a_thin_stack_is_kept(planes):
    places = itertools.product(range(8, 50, 13), repeat=2)
    truth = ball_labels([(planes / 2, y, x) for y, x in places], 5, (planes, 55, 55), VOXEL)
    assert_same_objects(truth, ct.segment(recorded(truth > 0, VOXEL)).labels)


@pytest.mark.parametrize("width_px", [6, 30, 110])
def test_a_lone_nucleus_of_any_size_is_found(width_px):
    voxel_size = (1, 10 / width_px, 10 / width_px)
    truth = ball_labels([(9, 13, 11)], 5, (20, 26, 26), voxel_size)
    assert_same_objects(truth, ct.segment(recorded(truth > 0, voxel_size)).labels)


@pytest.mark.parametrize(("diameter", "cause"), [(0, "above 0"), ("ten", "above 0"), (0.2, "0.4 pixels")])
def test_an_impossible_diameter_is_refused(diameter, cause):
    with pytest.raises(ct.CytoteachError, match=cause):
        ct.segment(recorded(np.zeros((4, 32, 32)), VOXEL), diameter=diameter)
