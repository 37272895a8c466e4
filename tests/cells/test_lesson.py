"""Samples, choices, undo, mending, and what is stored."""

import json
from pathlib import Path

import numpy as np
import pytest
from cell_cases import assert_cells, centres_of, lesson_on, model_for, recording
from scipy import ndimage as ndi

import cytoteach as ct

STORED = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("stain", ["cyt", "er", "golgi"])
def test_the_suggested_clusters_lie_on_the_outer_boundary(stain):
    stack, truth = recording(stain)
    gap = ndi.distance_transform_edt((truth > 0) == ndi.binary_erosion(truth), stack.voxel_size)
    clusters = ct.CellLesson().add_sample(stack)
    suggested = np.concatenate([cluster.points for cluster in clusters if cluster.suggested])
    assert 6 <= len(clusters) <= 10
    assert np.mean(ndi.map_coordinates(gap, suggested.T, order=0, mode="nearest") < 1) > 0.75


def test_the_profile_is_the_papers_on_the_papers_voxels_unless_it_is_given():
    assert (model_for().scale.step, len(model_for().edges[0].mean)) == (0.56, 8)
    stack, truth = recording()
    model = lesson_on(stack, step=0.4, length=12).model
    assert (model.scale.step, len(model.edges[0].mean)) == (0.4, 12)
    assert_cells(truth, ct.segment(stack, model).labels)


def test_a_choice_replaces_that_of_its_sample_and_keeps_those_of_others():
    lesson = lesson_on(recording()[0])
    first = lesson.model.edges
    clusters = lesson.add_sample(recording("er")[0])
    lesson.choose(clusters[:3])
    lesson.choose(clusters[1:2])
    assert lesson.model.edges == (*first, clusters[1].edge)
    assert lesson.chosen == [clusters[1]]


def test_undo_and_redo_restore_each_model_also_after_reopening(tmp_path):
    lesson, models = ct.CellLesson(), []
    lesson.save(tmp_path / "cells.lesson.json")
    clusters = lesson.add_sample(recording()[0])
    for count in (1, 3, 2):
        lesson.choose(clusters[:count])
        models.append(lesson.model)
    for model in models[1::-1]:
        lesson.undo()
        assert lesson.model == model
    again = ct.open_lesson(tmp_path / "cells.lesson.json")
    for model in models[1:]:
        again.redo()
        assert again.model == model
    assert [cluster.edge for cluster in again.chosen] == [cluster.edge for cluster in clusters[:2]]


def test_accepted_cells_stay_while_the_others_are_redone():
    stack, _ = recording("cyt", 1, 2)
    lesson = lesson_on(stack)
    right, wrong = ct.segment(stack, lesson.model).bodies
    lesson.accept(stack, [right])
    lesson.choose([cluster for cluster in lesson.clusters if cluster.edge.rising])
    kept, redone = ct.segment(stack, lesson.model, corrections=lesson.corrections).bodies
    assert (kept.label, kept.surface) == (right.label, right.surface)
    assert np.array_equal(kept.mask, right.mask)
    assert redone.surface != wrong.surface


def test_seeds_can_be_removed_and_added():
    stack, truth = recording("cyt", 1, 2)
    lesson, (one, other) = lesson_on(stack), centres_of(truth)
    lesson.remove_seed(one)
    assert lesson.seeds == pytest.approx(other[None], abs=3)
    with pytest.raises(ct.CytoteachError, match="only seed"):
        lesson.remove_seed(other)
    lesson.add_seed(one)
    assert len(lesson.preview()) == 2


def test_a_mended_surface_passes_through_the_points_and_stays_elsewhere():
    stack, _ = recording()
    lesson = lesson_on(stack)
    (cell,) = lesson.preview()
    rim = cell.surface.mesh()[0]
    points = (rim[[rim[:, 2].argmax(), rim[:, 2].argmin()]] - [(0, 0, 2), (0, 0, 0)]) / stack.voxel_size
    lesson.mend(stack, cell, points[:1])
    (mended,) = ct.segment(stack, lesson.model, corrections=lesson.corrections).bodies
    assert mended.surface.depth(points) == pytest.approx([0, 0], abs=0.2)


def test_the_edge_map_is_bright_on_the_boundary():
    stack, truth = recording()
    maps, origin, steps = lesson_on(stack, method="flow").edge_maps()
    rim = (np.argwhere((truth > 0) & ~ndi.binary_erosion(truth)) - origin) / steps
    assert [channel.name for channel in maps.channels] == ["filter response", "edge map"]
    assert ndi.map_coordinates(maps.read(), rim.T, order=1).mean() > 2 * maps.read().mean()


@pytest.mark.parametrize(
    ("options", "words"),
    [({"method": "snake"}, "rays or flow"), ({"length": 2}, "from 4 to 32"), ({"step": -1}, "above 0")],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(ct.CytoteachError, match=words):
        ct.CellLesson(**options)


def test_each_step_out_of_order_is_refused():
    lesson = ct.CellLesson()
    with pytest.raises(ct.CytoteachError, match="no sample"):
        lesson.choose([])
    with pytest.raises(ct.CytoteachError, match="No cell with edges"):
        lesson.add_sample(ct.Stack(np.zeros((20, 50, 50)), voxel_size=(1, 1, 1)))
    earlier = lesson.add_sample(recording("er")[0])
    lesson.add_sample(recording()[0])
    with pytest.raises(ct.CytoteachError, match="the last add_sample"):
        lesson.choose(earlier)
    lesson.choose([])
    with pytest.raises(ct.CytoteachError, match="No cluster has been chosen"):
        _ = lesson.model


def test_a_model_of_version_1_opens_whole_and_finds_its_cells():
    stored = json.loads((STORED / "cells.model.json").read_bytes())
    model = ct.load_model(STORED / "cells.model.json")
    assert {
        "format": "cytoteach-model",
        "version": 1,
        **model.model_dump(mode="json", exclude_unset=True),
    } == stored
    stack = ct.Stack(np.load(next(STORED.glob("*.stacks/*.npy"))), voxel_size=(1, 0.5, 0.5))
    assert ct.segment(stack, model).table["volume_um3"].tolist() == pytest.approx([524, 524], rel=0.1)


def test_a_lesson_of_version_1_opens_whole():
    stored = json.loads((STORED / "cells.lesson.json").read_bytes())
    lesson = ct.open_lesson(STORED / "cells.lesson.json")
    for name in ("actions", "undone"):
        assert [each.model_dump(mode="json", exclude_unset=True) for each in getattr(lesson, name)] == stored[
            name
        ]
    assert lesson.model == ct.load_model(STORED / "cells.model.json")
    kept, _ = ct.segment(
        lesson.sample, lesson.model, seeds=lesson.seeds, corrections=lesson.corrections
    ).bodies
    assert kept.surface == lesson.corrections[0].kept[0].surface
