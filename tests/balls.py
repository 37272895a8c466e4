"""Stacks of plain balls, whose answer is known."""

import numpy as np

import cytoteach as ct


def ball_labels(centres_um, radius_um, size_um, voxel_size):
    """Ball i has the label i + 1. A radius may be three semi-axes."""
    shape = np.round(np.divide(size_um, voxel_size)).astype(int)
    places = [
        (grid + 0.5) * step for grid, step in zip(np.ogrid[tuple(map(slice, shape))], voxel_size, strict=True)
    ]
    labels = np.zeros(shape, np.uint8)
    for label, centre in enumerate(centres_um, 1):
        axes = np.broadcast_to(radius_um, 3)
        labels[sum(((at - c) / r) ** 2 for at, c, r in zip(places, centre, axes, strict=True)) <= 1] = label
    return labels


def recorded(brightness, voxel_size, seed=0):
    """A brightness of 1 is 1000 counts over a background of 100, with Poisson noise."""
    counts = np.random.default_rng(seed).poisson(100 + 1000 * np.asarray(brightness, float))
    return ct.Stack(counts.astype(np.uint16), voxel_size=voxel_size)


def partners(truth, labels, iou=0.5):
    """For each true label from 1, the label that matches it, or 0."""
    shared = np.zeros((truth.max() + 1, labels.max() + 2))
    either = (truth > 0) | (labels > 0)
    np.add.at(shared, (truth[either], labels[either]), 1)
    union = shared.sum(1, keepdims=True) + shared.sum(0) - shared
    matched = (shared > iou * union)[1:, 1:]
    return np.where(matched.any(1), matched.argmax(1) + 1, 0)


def assert_same_objects(truth, labels, iou=0.5):
    assert sorted(partners(truth, labels, iou)) == np.unique(labels[labels > 0]).tolist()
