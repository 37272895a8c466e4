"""Small simulated cells, and a teacher that knows their truth."""

from functools import cache

import numpy as np
from scipy import ndimage as ndi

import cytoteach as ct
from cytoteach.simulate.protoplasts import protoplasts


@cache
def recording(stain="cyt", seed=0, cells=1):
    return protoplasts(stain, seed=seed, cells=cells, radius_um=(8, 10))


def lesson_on(stack, *, seeds=None, **options):
    """A lesson in which the suggested clusters were confirmed."""
    lesson = ct.CellLesson(**options)
    lesson.choose([cluster for cluster in lesson.add_sample(stack, seeds=seeds) if cluster.suggested])
    return lesson


@cache
def model_for(stain="cyt", method="rays"):
    return lesson_on(recording(stain)[0], method=method).model


def centres_of(truth):
    return np.array(ndi.center_of_mass(truth > 0, truth, range(1, truth.max() + 1)))


def assert_cells(truth, labels, iou=0.9):
    """Each true cell has its match, and there is no other."""
    assert len(np.unique(labels)) == len(np.unique(truth))
    for label in np.unique(truth[truth > 0]):
        true = truth == label
        found = labels == np.bincount(labels[true]).argmax()
        assert np.sum(true & found) / np.sum(true | found) > iou
