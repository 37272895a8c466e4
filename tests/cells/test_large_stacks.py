"""Threads, tiles and other machines give the same cells."""

import pickle

import cloudpickle
import numpy as np
import pytest
from cell_cases import assert_cells, centres_of, model_for, recording

import cytoteach as ct
from cytoteach.cells import bodies, grid
from cytoteach.stack import LazyVolume


class Counted(LazyVolume):
    """Notes the largest box that was read."""

    def __init__(self, values):
        super().__init__(values.shape, values.dtype)
        self.values, self.largest = values, 0

    def block(self, box):
        self.largest = max(self.largest, self.values[box].size)
        return self.values[box]


@pytest.fixture(scope="module")
def field():
    """Eight cells, and their result from one piece."""
    stack, _ = recording("cyt", 1, 2)
    stack = ct.Stack(np.tile(stack.read(), (1, 2, 2)), voxel_size=stack.voxel_size)
    result = ct.segment(stack, model_for())
    assert len(result.bodies) == 8
    return stack, result


@pytest.mark.parametrize("threads", ["1", "4"])
def test_the_number_of_threads_does_not_matter(field, threads, monkeypatch):
    stack, whole = field
    monkeypatch.setenv("CYTOTEACH_THREADS", threads)
    result = ct.segment(stack, model_for())
    assert np.array_equal(result.labels, whole.labels)
    assert result.table.equals(whole.table)


@pytest.mark.parametrize("seeded", [False, True])
def test_a_stack_that_does_not_fit_is_read_in_parts_and_gives_the_same_cells(field, seeded, monkeypatch):
    stack, whole = field
    monkeypatch.setattr(grid, "LEVEL_VOXELS", 50_000)
    monkeypatch.setattr(grid, "_TILE", 24)
    monkeypatch.setattr(grid, "_MARGIN", 30)
    monkeypatch.setattr(bodies, "UNPACKED_VOXELS", 0)
    lazy, seeds = Counted(stack.read()), centres_of(whole.labels) if seeded else None
    result = ct.segment(ct.Stack(lazy, voxel_size=stack.voxel_size), model_for(), seeds=seeds)
    assert lazy.largest < lazy.size / 4
    assert_cells(whole.labels, result.labels, 0.97)


def test_fits_that_are_sent_elsewhere_give_the_same_cells(field, monkeypatch):
    stack, whole = field
    monkeypatch.setattr(grid, "_POINTS_PER_TASK", 3)
    sent = []

    def spread(work, items, progress):
        sent.extend(items)
        return [pickle.loads(cloudpickle.dumps(work))(item) for item in items]

    assert np.array_equal(ct.segment(stack, model_for(), spread=spread).labels, whole.labels)
    assert len(sent) == 3
