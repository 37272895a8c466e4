"""Changes to a stack that must not change which cells are found."""

import numpy as np
import pytest
from balls import ball_labels, recorded
from cell_cases import assert_cells, lesson_on, model_for, recording

import cytoteach as ct
from cytoteach.simulate.brightness import Changes

EIGHT = [(z, y, x) for z in (8, 20) for y in (9, 24) for x in (9, 24)]
FINE = (0.5, 0.5, 0.5)


def eight_balls(voxel_size):
    truth = ball_labels(EIGHT, 5, (28, 33, 33), voxel_size)
    return recorded(truth > 0, voxel_size), truth


@pytest.fixture(scope="module")
def ball_model():
    return lesson_on(eight_balls(FINE)[0]).model


@pytest.mark.parametrize("voxel_size", [FINE, (2, 0.33, 0.33), (0.2, 1, 1), (0.25, 0.25, 0.25)])
def test_any_voxel_size_gives_the_same_volumes(ball_model, voxel_size):
    stack, truth = eight_balls(voxel_size)
    result = ct.segment(stack, ball_model)
    assert_cells(truth, result.labels, 0.85)
    assert result.table["volume_um3"].tolist() == pytest.approx([524] * 8, rel=0.15)


def test_without_a_voxel_size_the_scale_comes_from_the_cells(ball_model):
    stack, truth = eight_balls((2, 0.33, 0.33))
    result = ct.segment(ct.Stack(stack.data), ball_model)
    assert_cells(truth, result.labels, 0.85)
    assert result.table.filter(like="_um").isna().all(axis=None)


@pytest.mark.parametrize("change", [name for name in Changes.NAMES if name != "padding"])
def test_brightness_and_storage_do_not_matter(change):
    stack, truth = recording("cyt", 2)
    changed = getattr(Changes(stack, truth), change)()
    result = ct.segment(changed.stack, model_for())
    assert len(result.bodies) == 1
    assert_cells(truth, changed.restore(result.labels), 0.85)


def test_padding_with_noise_adds_no_cell(ball_model):
    truth = ball_labels([(9, 40, 70)], 5, (20, 130, 130), FINE)
    assert_cells(truth, ct.segment(recorded(truth > 0, FINE), ball_model).labels)


NOISE = np.random.default_rng(0).poisson(5, (40, 100, 100))
EMPTY = {
    "zero": 0 * NOISE,
    "constant": 0 * NOISE + 77,
    "noise": NOISE,
    "rare photons": NOISE > 11,
    "no signal": NOISE * np.nan,
    "slope": NOISE + np.arange(100),
    "one plane": NOISE[:1],
    "one voxel": NOISE[:1, :1, :1],
}


@pytest.mark.parametrize("voxel_size", [(0.5, 0.28, 0.28), None])
@pytest.mark.parametrize("name", EMPTY)
def test_a_stack_with_no_cell_gives_none(name, voxel_size):
    result = ct.segment(ct.Stack(EMPTY[name], voxel_size=voxel_size), model_for())
    assert result.table.empty
    assert not result.labels.any()


@pytest.mark.parametrize("method", ["rays", "flow"])
@pytest.mark.parametrize("name", ["zero", "noise", "no signal", "one plane", "one voxel"])
def test_a_seed_in_nothing_is_doubtful(name, method):
    stack = ct.Stack(EMPTY[name], voxel_size=(0.5, 0.28, 0.28))
    (body,) = ct.segment(stack, model_for("cyt", method), seeds=[np.array(stack.shape) // 2]).bodies
    assert body.score < 0.3


def test_cells_at_the_border_are_kept_and_marked(ball_model):
    halved = [(0, 12, 12), (40, 12, 12), (20, 0, 20), (20, 40, 20), (20, 20, 0), (20, 20, 40)]
    truth = ball_labels([(20, 20, 20), (5.6, 29, 29), *halved], 5, (40, 40, 40), FINE)
    result = ct.segment(recorded(truth > 0, FINE), ball_model)
    assert_cells(truth, result.labels, 0.85)
    assert result.table[["touches_z_border", "touches_xy_border"]].sum().tolist() == [2, 4]


def test_a_monolayer_that_touches_both_faces_is_kept(ball_model):
    truth = ball_labels([(2.5, y, x) for y in (8, 21) for x in (8, 21)], 5, (5, 29, 29), FINE)
    assert_cells(truth, ct.segment(recorded(truth > 0, FINE), ball_model).labels, 0.85)


def test_a_dim_cell_is_found_beside_a_bright_one(ball_model):
    truth = ball_labels([(8, 8, 8), (8, 8, 20)], 5, (16, 16, 28), FINE)
    assert_cells(truth, ct.segment(recorded(np.array([0, 1, 0.1])[truth], FINE), ball_model).labels, 0.85)


def test_a_protoplast_cut_by_the_border_is_found():
    stack, truth = recording("cyt", 2)
    part = np.s_[:, :, : int(0.62 * truth.shape[2])]
    cut = ct.Stack(stack.read()[part], voxel_size=stack.voxel_size)
    assert_cells(truth[part], ct.segment(cut, model_for()).labels)


def test_a_voxel_size_in_the_wrong_unit_is_refused():
    with pytest.raises(ct.CytoteachError, match="check the stack's voxel size"):
        ct.segment(ct.Stack(recording()[0].data, voxel_size=(500, 280, 280)), model_for())
