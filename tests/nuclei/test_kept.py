"""Files of format version 1 keep working."""

from pathlib import Path

import pytest
import tifffile
from balls import assert_same_objects

import cytoteach as ct

KEPT = Path(__file__).parent / "version-1"
pytestmark = pytest.mark.parametrize("method", ["network", "planes"])


def test_a_kept_model_finds_what_it_found(method):
    stack = ct.open_stack(KEPT / "balls.tif", voxel_size=(1.5, 0.8, 0.8))
    labels = ct.segment(stack, ct.load_model(KEPT / f"{method}.model.json")).labels
    assert_same_objects(tifffile.imread(KEPT / f"{method}.labels.tif"), labels, iou=0.98)


def test_a_kept_lesson_opens_whole_and_teaches_todays_model(method):
    lesson = ct.open_lesson(KEPT / f"{method}.lesson.json")
    assert (len(lesson.actions), len(lesson.undone)) == (7, 1)
    labels = ct.segment(lesson.stacks[0], lesson.model).labels
    assert_same_objects(tifffile.imread(KEPT / f"{method}.labels.tif"), labels)
