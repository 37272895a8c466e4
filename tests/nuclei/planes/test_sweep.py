import math

import numpy as np
import pytest
from scipy import ndimage as ndi

from cytoteach.boosting import Rule, Tree
from cytoteach.nuclei.grid import Grid
from cytoteach.nuclei.planes.features import COMPLAINTS, N_FEATURES, Feature
from cytoteach.nuclei.planes.frames import HEIGHTS, Frames
from cytoteach.nuclei.planes.maxtree import max_tree, runs
from cytoteach.nuclei.planes.sweep import AREA_LIMITS, Components


def frames_of(levels, width=6.0):
    levels = np.array(levels, np.uint8)
    return Frames(Grid(levels.shape, levels.shape), levels, width, 2.0)


def blobs(seed):
    noise = ndi.gaussian_filter(np.random.default_rng(seed).normal(size=(3, 24, 31)), (0, 1.3, 1.3))
    return frames_of(np.clip(noise / noise.std() * 6 + 8, 0, 255))


def slow_features(frames, z, component):
    """The features that depend on the component alone, straight from their definitions."""
    stack = HEIGHTS[frames.levels].astype(float)
    plane, area = stack[z], component.sum()
    values, column = plane[component], stack[max(z - 1, 0) : z + 2].max(axis=0)[component]
    short, long = np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(component), bias=True) + np.eye(2) / 12))
    drops, on_border = [], 0
    for y, x in np.argwhere(component):
        for near in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if not (0 <= near[0] < plane.shape[0] and 0 <= near[1] < plane.shape[1]):
                on_border += 1
            elif not component[near]:
                drops.append(plane[y, x] - plane[near])
    neighbours = [stack[np.clip(near, 0, len(stack) - 1)][component].sum() for near in (z - 1, z + 1)]
    return {
        Feature.AREA: area / frames.area,
        Feature.ELONGATION: long / short,
        Feature.ELLIPSE_FILL: area / (math.pi * 2 * long * 2 * short),
        Feature.RAGGEDNESS: (len(drops) + on_border) / (8 * (long + short)),
        Feature.BRIGHTNESS: values.mean(),
        Feature.EDGE_LEVEL: values.min() / values.max(),
        Feature.EDGE_LEVEL_IN_DEPTH: values.min() / column.max(),
        Feature.STEEPNESS: np.mean(drops) * math.sqrt(frames.area) / values.mean(),
        Feature.FOCUS: values.sum() / column.sum(),
        Feature.DIMMER_NEIGHBOUR: min(neighbours) / values.sum(),
        Feature.BRIGHTER_NEIGHBOUR: max(neighbours) / values.sum(),
        Feature.TEXTURE: values.std() / values.mean(),
        Feature.BORDER: on_border / (len(drops) + on_border),
    }


def poster_sweep(frame, is_good):
    """Lines 2 to 13 of the poster's pseudocode."""
    frame, segments = frame.copy(), []
    for threshold in range(256):
        elements, count = ndi.label(frame > threshold)
        for j in range(1, count + 1):
            element = elements == j
            if is_good(element):
                frame[element] = 0
                segments.append(element)
    return segments


def test_max_tree_of_a_small_plane():
    plane = np.array([[1, 3, 1, 2], [0, 3, 1, 4], [5, 0, 0, 2]], np.uint8)
    node_of, parent, level = max_tree(plane)
    # The 5 touches the 3 only at a corner, so it is a root of its own.
    assert level.tolist() == [1, 2, 3, 4, 5]
    assert parent.tolist() == [-1, 0, 0, 1, -1]
    assert node_of.reshape(3, 4).tolist() == [[0, 2, 0, 1], [-1, 2, 0, 3], [4, -1, -1, 1]]
    pixels, start, area = runs(node_of, parent)
    components = [sorted(pixels[first : first + size]) for first, size in zip(start, area, strict=True)]
    assert components == [[0, 1, 2, 3, 5, 6, 7, 11], [3, 7, 11], [1, 5], [7], [8]]


@pytest.mark.parametrize("seed", range(6))
def test_the_sweep_is_the_posters_pseudocode(seed):
    frames, z = blobs(seed), seed % 3
    rules = (
        Rule(parent=0, feature=Feature.AREA, threshold=1.21, below=1, above=-1),
        Rule(parent=1, feature=Feature.ELLIPSE_FILL, threshold=0.87, below=-2, above=0),
        Rule(parent=0, feature=Feature.EDGE_LEVEL, threshold=0.613, below=-1.5, above=0),
        Rule(parent=2, feature=Feature.ELONGATION, threshold=1.63, below=2, above=0),
    )
    tree = Tree(n_features=N_FEATURES, rules=rules)

    def is_good(element):
        if not AREA_LIMITS[0] <= element.sum() / frames.area <= AREA_LIMITS[1]:
            return False
        features = slow_features(frames, z, element)
        return tree.score([[features.get(feature, 0) for feature in Feature]])[0] > 0

    expected = [np.flatnonzero(element).tolist() for element in poster_sweep(frames.levels[z], is_good)]
    components = Components.of_plane(frames, z)
    segments = components.first_good(tree.score(components.features) > 0)
    assert len(expected) > 3
    assert sorted(sorted(segments.pixels_of(i)) for i in range(len(segments.z))) == sorted(expected)


def test_features_from_one_pass_equal_their_definitions():
    frames = blobs(7)
    components = Components.joined([Components.of_plane(frames, z) for z in range(3)])
    assert len(components.z) > 100
    for index, (z, row) in enumerate(zip(components.z, components.features, strict=True)):
        component = np.zeros(frames.levels.shape[1:], bool)
        component.flat[components.pixels_of(index)] = True
        expected = slow_features(frames, z, component)
        assert row[list(expected)] == pytest.approx(list(expected.values()), rel=1e-3, abs=1e-3)


def test_features_of_a_branch_worked_by_hand():
    # A typical nucleus has 3.14 pixels, so the 14 pixels at level 10 are surroundings.
    frames = frames_of([[[10, 10, 10, 10, 40, 40, 40, 20, 30, 30, 10, 10, 10, 10]]], width=2.0)
    components = Components.of_plane(frames, 0)
    assert components.area.tolist() == [14, 6, 2, 3]
    pair, (h10, h20, h30, h40) = components.features[1], HEIGHTS[[10, 20, 30, 40]]
    assert pair[Feature.SECOND_PART] == pytest.approx(2 / math.pi)
    assert pair[Feature.SECOND_PEAK] == pytest.approx(1 - h20 / h30)
    assert pair[Feature.CONTRAST] == pytest.approx(1 - h10 / np.mean([h40] * 3 + [h20] + [h30] * 2))
    assert pair[Feature.EDGE_LEVEL_OVER_SURROUNDINGS] == pytest.approx((h20 - h10) / (h40 - h10), rel=0.01)
    slope, steepest = (h40 + h30) / 2 - h10, h40 - (h10 + h20) / 2
    assert pair[Feature.STEEPNESS_ON_BRANCH] == pytest.approx(slope / steepest, rel=0.01)
    assert not components.features[2:, [Feature.SECOND_PART, Feature.SECOND_PEAK]].any()


@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_plane_has_no_segments(level):
    components = Components.of_plane(frames_of(np.full((1, 20, 20), level)), 0)
    assert len(components.first_good(np.ones(len(components.z), bool)).z) == 0


def test_every_feature_can_be_put_into_words():
    assert set(COMPLAINTS) == set(Feature)
