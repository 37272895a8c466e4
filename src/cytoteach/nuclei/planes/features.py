"""Shape and intensity features of all components of a plane, accumulated along its max-tree."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.nuclei.planes.maxtree import Indices

Floats = NDArray[np.float32]


class Feature(IntEnum):
    """The columns that a tree reads. Saved models depend on their order and meaning."""

    AREA = 0
    ELONGATION = 1
    ELLIPSE_FILL = 2
    RAGGEDNESS = 3
    BRIGHTNESS = 4
    EDGE_LEVEL = 5
    EDGE_LEVEL_IN_DEPTH = 6
    EDGE_LEVEL_OVER_SURROUNDINGS = 7
    CONTRAST = 8
    STEEPNESS = 9
    STEEPNESS_ON_BRANCH = 10
    SECOND_PART = 11
    SECOND_PEAK = 12
    FOCUS = 13
    DIMMER_NEIGHBOUR = 14
    BRIGHTER_NEIGHBOUR = 15
    TEXTURE = 16
    BORDER = 17


N_FEATURES = len(Feature)
COMPLAINTS = {
    Feature.AREA: ("small", "large"),
    Feature.ELONGATION: ("round", "elongated"),
    Feature.ELLIPSE_FILL: ("unlike an ellipse", "like an ellipse"),
    Feature.RAGGEDNESS: ("smooth in outline", "ragged in outline"),
    Feature.BRIGHTNESS: ("dim", "bright"),
    Feature.EDGE_LEVEL: ("wide for its bright part", "tight around its bright part"),
    Feature.EDGE_LEVEL_IN_DEPTH: ("far out in the nucleus's glow", "deep inside the nucleus's glow"),
    Feature.EDGE_LEVEL_OVER_SURROUNDINGS: ("far out in its surroundings", "far from its surroundings"),
    Feature.CONTRAST: ("like its surroundings", "much brighter than its surroundings"),
    Feature.STEEPNESS: ("blurred at its edge", "sharp at its edge"),
    Feature.STEEPNESS_ON_BRANCH: ("far from the steepest edge", "close to the steepest edge"),
    Feature.SECOND_PART: ("much of one piece", "much like two parts"),
    Feature.SECOND_PEAK: ("even between its bright spots", "dark between two bright spots"),
    Feature.FOCUS: ("far out of focus", "close to the brightest plane"),
    Feature.DIMMER_NEIGHBOUR: ("dark above or below", "bright both above and below"),
    Feature.BRIGHTER_NEIGHBOUR: ("dark both above and below", "bright above or below"),
    Feature.TEXTURE: ("even inside", "uneven inside"),
    Feature.BORDER: ("far from the border", "much cut by the border"),
}
"""What a component is too much of, when a feature is too low and when it is too high."""

_Y, _X, _YY, _XX, _XY, _VALUE, _SQUARE, _PERIMETER, _DROP, _BORDER, _BELOW, _ABOVE, _COLUMN = range(13)
_TINY = 1e-3


@kernel
def measure(
    plane: Floats,
    nearby: Floats,
    node_of: Indices,
    parent: Indices,
    area: Indices,
    threshold: Floats,
    wanted: Indices,
    typical_area: float,
) -> Floats:
    """The (len(wanted), N_FEATURES) features of the `wanted` nodes, which are in the tree's order.

    `nearby` is (3, Y, X): a plane below, a plane above, and the highest value within a nucleus's depth.
    """
    sums, peak, column_peak = _pixel_sums(plane, nearby, node_of, len(parent))
    second_area, second_peak = _gather(sums, peak, column_peak, parent, area, threshold, typical_area)

    # The surroundings are the threshold at which a component has become far larger than a nucleus.
    surroundings = np.zeros(len(parent), np.float32)
    steepest = np.zeros(len(parent), np.float32)
    for node in range(len(parent)):
        if area[node] > 4 * typical_area:
            surroundings[node] = threshold[node]
        elif parent[node] >= 0:
            surroundings[node] = surroundings[parent[node]]
    for node in wanted[::-1]:
        steepest[node] = max(steepest[node], sums[node, _DROP] / max(sums[node, _PERIMETER], 1))
        if parent[node] >= 0:
            steepest[parent[node]] = max(steepest[parent[node]], steepest[node])

    features = np.empty((len(wanted), N_FEATURES), np.float32)
    for index, node in enumerate(wanted):
        row, total, size = features[index], sums[node], area[node]
        y, x, mean = total[_Y] / size, total[_X] / size, total[_VALUE] / size
        # A pixel is a square, whose own variance is 1/12.
        yy, xx = total[_YY] / size - y * y + 1 / 12, total[_XX] / size - x * x + 1 / 12
        xy = total[_XY] / size - y * x
        spread = math.sqrt(((yy - xx) / 2) ** 2 + xy * xy)
        long, short = math.sqrt((yy + xx) / 2 + spread), math.sqrt((yy + xx) / 2 - spread)
        edge, around = threshold[node], surroundings[node]
        slope = total[_DROP] / max(total[_PERIMETER], 1)
        rim = total[_PERIMETER] + total[_BORDER]
        row[Feature.AREA.value] = size / typical_area
        row[Feature.ELONGATION.value] = long / short
        row[Feature.ELLIPSE_FILL.value] = size / (4 * math.pi * long * short)
        row[Feature.RAGGEDNESS.value] = rim / (8 * (long + short))
        row[Feature.BRIGHTNESS.value] = mean
        row[Feature.EDGE_LEVEL.value] = edge / peak[node]
        row[Feature.EDGE_LEVEL_IN_DEPTH.value] = edge / column_peak[node]
        row[Feature.EDGE_LEVEL_OVER_SURROUNDINGS.value] = (edge - around) / (peak[node] - around + _TINY)
        row[Feature.CONTRAST.value] = 1 - around / mean
        row[Feature.STEEPNESS.value] = slope * math.sqrt(typical_area) / mean
        row[Feature.STEEPNESS_ON_BRANCH.value] = slope / (steepest[node] + _TINY)
        row[Feature.SECOND_PART.value] = second_area[node] / typical_area
        row[Feature.SECOND_PEAK.value] = second_peak[node]
        row[Feature.FOCUS.value] = total[_VALUE] / total[_COLUMN]
        row[Feature.DIMMER_NEIGHBOUR.value] = min(total[_BELOW], total[_ABOVE]) / total[_VALUE]
        row[Feature.BRIGHTER_NEIGHBOUR.value] = max(total[_BELOW], total[_ABOVE]) / total[_VALUE]
        row[Feature.TEXTURE.value] = math.sqrt(max(total[_SQUARE] / size - mean * mean, 0)) / mean
        row[Feature.BORDER.value] = total[_BORDER] / rim
    return features


@kernel
def _pixel_sums(
    plane: Floats, nearby: Floats, node_of: Indices, count: int
) -> tuple[NDArray[np.float64], Floats, Floats]:
    """Sums and maxima over the pixels that belong to each node and to none of its children."""
    height, width = plane.shape
    sums = np.zeros((count, _COLUMN + 1))
    peak, column_peak = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for y in range(height):
        for x in range(width):
            node, value = node_of[y * width + x], plane[y, x]
            if node < 0:
                continue
            total = sums[node]
            for column, amount in enumerate((y, x, y * y, x * x, x * y)):
                total[column] += amount
            total[_VALUE] += value
            total[_SQUARE] += value * value
            total[_BELOW] += nearby[0, y, x]
            total[_ABOVE] += nearby[1, y, x]
            total[_COLUMN] += nearby[2, y, x]
            peak[node], column_peak[node] = max(peak[node], value), max(column_peak[node], nearby[2, y, x])
            # Between two pixels of one component these terms cancel, which leaves those of its rim.
            for near_y, near_x in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if 0 <= near_y < height and 0 <= near_x < width:
                    drop = value - plane[near_y, near_x]
                    total[_DROP] += drop
                    total[_PERIMETER] += np.sign(drop)
                else:
                    total[_BORDER] += 1
    return sums, peak, column_peak


@kernel
def _gather(
    sums: NDArray[np.float64],
    peak: Floats,
    column_peak: Floats,
    parent: Indices,
    area: Indices,
    threshold: Floats,
    typical_area: float,
) -> tuple[Indices, Floats]:
    """Add each node to its parent, in place, and note how each falls apart at higher thresholds.

    Returns the area of the largest second part, and how far a second peak rises above its pass, as a share of
    its height.
    """
    largest_child, second_area = np.zeros(len(parent), np.int32), np.zeros(len(parent), np.int32)
    highest_child, second_peak = np.zeros(len(parent), np.float32), np.zeros(len(parent), np.float32)
    for node in range(len(parent) - 1, -1, -1):
        up = parent[node]
        if up < 0:
            continue
        for column in range(sums.shape[1]):
            sums[up, column] += sums[node, column]
        peak[up], column_peak[up] = max(peak[up], peak[node]), max(column_peak[up], column_peak[node])
        second_area[up] = max(second_area[up], second_area[node], min(largest_child[up], area[node]))
        largest_child[up] = max(largest_child[up], area[node])
        second_peak[up] = max(second_peak[up], second_peak[node])
        if area[node] > 0.05 * typical_area:
            if highest_child[up] > 0:
                second_peak[up] = max(second_peak[up], 1 - threshold[up] / min(highest_child[up], peak[node]))
            highest_child[up] = max(highest_child[up], peak[node])
    return second_area, second_peak
