"""From a lesson to the cells of other stacks."""

import numpy as np
import pytest
from balls import ball_labels, recorded
from cell_cases import assert_cells, centres_of, lesson_on, model_for, recording
from scipy import ndimage as ndi

import cytoteach as ct
from cytoteach.simulate.protoplasts import tissue


@pytest.mark.parametrize("stain", ["cyt", "er", "golgi"])
def test_cells_that_touch_are_found_with_no_seed_or_radius(stain):
    stack, truth = recording(stain, 1, 2)
    assert_cells(truth, ct.segment(stack, model_for(stain)).labels)


def test_the_published_method_outlines_them_too():
    stack, truth = recording("cyt", 1, 2)
    assert_cells(truth, ct.segment(stack, model_for("cyt", "flow")).labels, 0.85)


def test_the_table_and_the_mesh_describe_the_fitted_surface():
    stack, truth = recording("cyt", 2)
    result = ct.segment(stack, model_for())
    (row,) = result.table.to_dict("records")
    assert row["volume_um3"] == pytest.approx(truth.sum() * np.prod(stack.voxel_size), rel=0.06)
    assert row["fitted_volume_um3"] == pytest.approx(row["volume_um3"], rel=0.01)
    assert 0.9 < row["fitted_sphericity"] <= 1
    assert sum(name.startswith("harmonic_") for name in row) == 256
    assert result.mesh(1).vertices.mean(0) == pytest.approx(centres_of(truth)[0] * stack.voxel_size, abs=0.4)


def test_confidence_falls_with_the_share_of_the_boundary_that_is_missing():
    size = (0.5, 0.28, 0.28)
    outer, inner = (ball_labels([(13, 13, 13)], radius, (26, 26, 26), size) for radius in (10, 9))
    shell, scores = 0.2 * (outer - inner), []
    for planes in (0, 16):  # The cap that goes is a quarter of the sphere.
        shell[:planes] = 0
        scores += (
            ct.segment(recorded(shell, size), model_for(), seeds=[(26, 46, 46)]).table["confidence"].tolist()
        )
    assert scores == pytest.approx([1, 0.75], abs=0.1)


@pytest.mark.parametrize(("rising", "radius"), [(False, 10), (True, 6)])
def test_the_choice_of_clusters_decides_between_outer_and_inner_boundary(rising, radius):
    size = (0.5, 0.28, 0.28)
    balls = {each: ball_labels([(13, 13, 13)], each, (26, 26, 26), size) for each in (10, 6)}
    stack, lesson = recorded(0.2 * (balls[10] - balls[6]), size), ct.CellLesson()
    lesson.choose([cluster for cluster in lesson.add_sample(stack) if cluster.edge.rising == rising])
    assert_cells(balls[radius], ct.segment(stack, lesson.model).labels, 0.95)


@pytest.mark.parametrize("seeded", [True, False])
def test_packed_cells_meet_in_the_middle_of_their_wall(seeded):
    (sample, known), (stack, truth) = tissue(seed=0, cells=(2, 2, 2)), tissue(seed=1)
    lesson = ct.CellLesson()
    lesson.choose(lesson.add_sample(sample, seeds=centres_of(known)))
    labels = ct.segment(stack, lesson.model, seeds=centres_of(truth) if seeded else None).labels
    assert_cells(truth, labels, 0.85)
    assert np.mean(labels[ndi.binary_erosion(truth > 0, iterations=2)] > 0) > 0.97


def cells_with_bright_nuclei(nucleus_um, shift_um):
    size, centres = (1, 0.4, 0.4), np.array([(13, 13, 13), (13, 14, 36)])
    cells = ball_labels(centres, 10, (26, 28, 50), size)
    nuclei = ball_labels(centres + np.array([0, shift_um, shift_um]), nucleus_um, (26, 28, 50), size)
    return recorded(ndi.gaussian_filter(0.12 * (cells > 0) + 0.38 * (nuclei > 0), 0.7), size), cells, nuclei


@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize(("nucleus_um", "shift_um"), [(3, 1), (4.5, 3), (6, 0)])
def test_a_bright_nucleus_is_not_taken_for_its_cell(nucleus_um, shift_um, seeded):
    stack, cells, nuclei = cells_with_bright_nuclei(nucleus_um, shift_um)
    seeds = nuclei if seeded else None
    assert_cells(cells, ct.segment(stack, lesson_on(stack, seeds=seeds).model, seeds=seeds).labels, 0.95)


def test_the_diameter_asks_for_the_bright_nucleus():
    stack, _, nuclei = cells_with_bright_nuclei(4.5, 1)
    assert_cells(nuclei, ct.segment(stack, lesson_on(stack, diameter=9).model).labels, 0.85)


def test_a_clump_of_bright_cells_is_not_taken_for_one_cell_around_a_nucleus():
    size, centres = (1, 0.7, 0.7), 12 + 10.5 * np.indices((3, 3, 3)).reshape(3, -1).T
    truth = ball_labels(centres, 5, (45, 45, 45), size)
    stack = recorded(truth > 0, size)
    lesson = lesson_on(stack, seeds=centres[13] / size)
    assert_cells(truth == 14, ct.segment(stack, lesson.model, seeds=lesson.seeds).labels, 0.75)
    assert len(ct.segment(stack, lesson.model).bodies) == 27


def test_flat_nuclei_are_outlined_from_their_envelope():
    size, centres = (0.5, 0.3, 0.3), [(8, 14, 14), (17, 15, 17)]
    truth = ball_labels(centres, (3, 7, 10), (25, 30, 32), size)
    envelope = (truth > 0) & ~ndi.binary_erosion(truth)
    stack = recorded(ndi.gaussian_filter(0.5 * envelope, (0.8, 0.7, 0.7)), size)
    assert_cells(truth, ct.segment(stack, lesson_on(stack, seeds=truth).model, seeds=truth).labels, 0.75)


def test_seed_i_becomes_label_i_plus_1_also_far_from_the_centre():
    stack, truth = recording("cyt", 1, 2)
    seeds = np.rint(centres_of(truth)[::-1] + np.array([0, 18, 0])).astype(int)
    labels = ct.segment(stack, model_for(), seeds=seeds).labels
    assert labels[tuple(seeds.T)].tolist() == [1, 2]
    assert_cells(truth, labels)


def test_seeds_from_a_label_image_keep_their_ids():
    stack, truth = recording("cyt", 1, 2)
    nuclei = np.zeros(truth.shape, np.int32)
    places = tuple(centres_of(truth).astype(int).T)
    nuclei[places] = 70_000, 5
    assert ct.segment(stack, model_for(), seeds=nuclei).labels[places].tolist() == [70_000, 5]


def test_no_seeds_give_no_cells():
    assert ct.segment(recording()[0], model_for(), seeds=[]).table.empty


@pytest.mark.parametrize(
    ("seeds", "words"),
    [
        ([(5, 5, 5), (5, 5, 900)], "Seed 2 is at .* outside the stack"),
        ([(5, 5, np.nan)], "outside the stack"),
        ([(5, 5, 5), (5, 5, 5)], "Seeds 1 and 2 are both at"),
        ([(5, 5)], r"give each as \(z, y, x\)"),
        ("middle", "not numbers"),
        (np.ones((3, 4, 5), int), "label image of shape"),
    ],
)
def test_bad_seeds_are_refused(seeds, words):
    with pytest.raises(ct.CytoteachError, match=words):
        ct.segment(recording()[0], model_for(), seeds=seeds)
