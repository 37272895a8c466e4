"""Objects as runs of voxels along x, the form in which they are painted and measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel


@dataclass(frozen=True)
class Runs:
    """The voxels of several objects."""

    members: NDArray[np.intp]
    """The index of each object in its list."""
    first: NDArray[np.int64]
    """Object ``i`` has the runs ``first[i]:first[i + 1]``."""
    runs: NDArray[np.int32]
    """Rows of z, y, first x and x past the last, in the stack's coordinates and in scan order."""

    @classmethod
    def of(cls, members: NDArray[np.intp], masks: Sequence[NDArray[Any]], boxes: NDArray[np.int64]) -> Runs:
        """Encode `masks`, which fill `boxes`, an (n, 2, 3) array of starts and stops."""
        flat = np.concatenate(masks, axis=None, dtype=bool, casting="unsafe")
        shapes = boxes[:, 1] - boxes[:, 0]
        if flat.size != shapes.prod(axis=1).sum():
            raise ValueError("a mask does not fill its box")
        most = np.count_nonzero(flat[1:] > flat[:-1]) + (shapes[:, 0] * shapes[:, 1]).sum()
        first, runs = np.zeros(len(masks) + 1, np.int64), np.empty((most, 4), np.int32)
        _encode(flat, boxes, first, runs)
        return cls(members, first, runs[: first[-1]])

    def paint(self, canvas: NDArray[Any], origin: NDArray[np.int64], values: NDArray[Any]) -> None:
        """Give each object its value in `canvas`, whose first voxel is `origin`."""
        _paint(self.first, self.runs, values, origin, canvas)

    def moments(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """For each object, the (4, 4) sums of products of (z, y, x, 1), and its tight box.

        The coordinates count from the box's start, which keeps the sums exact.
        """
        sums, boxes = np.zeros((len(self.members), 4, 4)), np.zeros((len(self.members), 2, 3), np.int64)
        _moments(self.first, self.runs, sums, boxes)
        return sums, boxes


@kernel
def _encode(
    flat: NDArray[np.bool_], boxes: NDArray[np.int64], first: NDArray[np.int64], runs: NDArray[np.int32]
) -> None:
    at = count = 0
    for i in range(len(boxes)):
        left, width = boxes[i, 0, 2], boxes[i, 1, 2] - boxes[i, 0, 2]
        for z in range(boxes[i, 0, 0], boxes[i, 1, 0]):
            for y in range(boxes[i, 0, 1], boxes[i, 1, 1]):
                x = 0
                while x < width:
                    while x < width and not flat[np.uint64(at + x)]:
                        x += 1
                    start = x
                    while x < width and flat[np.uint64(at + x)]:
                        x += 1
                    if x > start:
                        runs[count, 0], runs[count, 1] = z, y
                        runs[count, 2], runs[count, 3] = left + start, left + x
                        count += 1
                at += width
        first[i + 1] = count


@kernel
def _paint(
    first: NDArray[np.int64],
    runs: NDArray[np.int32],
    values: NDArray[Any],
    origin: NDArray[np.int64],
    canvas: NDArray[Any],
) -> None:
    depth, height, width = canvas.shape
    for i in range(len(values)):
        value = values[i]
        for r in range(first[i], first[i + 1]):
            z, y = runs[r, 0] - origin[0], runs[r, 1] - origin[1]
            if 0 <= z < depth and 0 <= y < height:
                for x in range(max(runs[r, 2] - origin[2], 0), min(runs[r, 3] - origin[2], width)):
                    canvas[np.uint64(z), np.uint64(y), np.uint64(x)] = value


@kernel
def _moments(
    first: NDArray[np.int64], runs: NDArray[np.int32], sums: NDArray[np.float64], boxes: NDArray[np.int64]
) -> None:
    for i in range(len(sums)):
        if first[i] == first[i + 1]:
            continue
        top = left = 2**31
        bottom = right = 0
        for r in range(first[i], first[i + 1]):
            top, bottom = min(top, runs[r, 1]), max(bottom, runs[r, 1] + 1)
            left, right = min(left, runs[r, 2]), max(right, runs[r, 3])
        front = runs[first[i], 0]
        boxes[i, 0, 0], boxes[i, 0, 1], boxes[i, 0, 2] = front, top, left
        boxes[i, 1, 0], boxes[i, 1, 1], boxes[i, 1, 2] = runs[first[i + 1] - 1, 0] + 1, bottom, right
        for r in range(first[i], first[i + 1]):
            length = float(runs[r, 3] - runs[r, 2])
            middle = (
                float(runs[r, 0] - front),
                float(runs[r, 1] - top),
                runs[r, 2] - left + (length - 1) / 2,
                1.0,
            )
            for a in range(4):
                for b in range(4):
                    sums[i, a, b] += length * middle[a] * middle[b]
            sums[i, 2, 2] += length * (length * length - 1) / 12
