"""The planes that the sweep sees: shrunk, smoothed, freed of haze, and quantised."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage as ndi

from cytoteach.nuclei.grid import Grid, Image
from cytoteach.nuclei.survey import Survey
from cytoteach.objects import box_at
from cytoteach.stack import Box, Stack
from cytoteach.threads import Progress, in_parallel, silent

Mask = NDArray[np.bool_]
WIDTH = 13.0
"""Frames are shrunk until a nucleus is this many pixels wide."""
MOST_PLANES = 10.0
"""Planes are averaged until a nucleus has no more than these."""
_KNEE, _STEP = 0.3, 0.03
HEIGHTS = (_KNEE * np.sinh(_STEP * np.arange(256))).astype(np.float32)
"""The thresholds, as shares of a typical nucleus's contrast: 0.01 apart at first, then 3 % apart."""
_PLANES_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Frames:
    """A stack on the working grid. `levels` index `HEIGHTS`; `width` and `depth` are a typical nucleus's."""

    grid: Grid
    levels: NDArray[np.uint8]
    width: float
    depth: float

    @classmethod
    def of(cls, stack: Stack, survey: Survey, progress: Progress = silent) -> Self:
        """The frames of a stack in which the survey saw nuclei."""
        size = survey.size_vox
        steps = np.maximum(size / (MOST_PLANES, WIDTH, WIDTH), 1)
        steps[steps < 1.25] = 1  # Blending so few voxels would blur more than it saves.
        depth, rows, columns = (max(round(side), 1) for side in np.divide(stack.shape, steps))
        grid = Grid(stack.shape, (depth, rows, columns))
        size = size / grid.steps
        width, contrast = math.sqrt(size[1] * size[2]), survey.contrast / survey.levels.span
        levels = np.empty(grid.shape, np.uint8)

        def fill(first: int) -> None:
            box = box_at((first, 0, 0), (min(_PLANES_AT_ONCE, depth - first), rows, columns))
            image = ndi.gaussian_filter(
                grid.shrink(stack, box, survey.levels), width / 14, axes=(1, 2), truncate=3
            )
            heights = (image - _haze(image, width)) / np.float32(contrast * _KNEE)
            levels[box] = np.clip(np.arcsinh(heights) / _STEP, 0, 255)

        in_parallel(fill, range(0, depth, _PLANES_AT_ONCE), progress)
        return cls(grid, levels, width, float(size[0]))

    @property
    def area(self) -> float:
        """Pixels in the widest plane of a typical nucleus."""
        return math.pi / 4 * self.width**2

    @property
    def volume(self) -> float:
        """Voxels in a typical nucleus."""
        return self.area * max(2 / 3 * self.depth, 1)

    def nearby(self, z: int) -> Image:
        """(3, Y, X): a plane below `z`, one above, and the highest value within a nucleus's reach."""
        step, reach = max(round(self.depth / 4), 1), max(round(self.depth / 2), 1)
        below, above = self.levels[max(z - step, 0)], self.levels[min(z + step, len(self.levels) - 1)]
        highest = self.levels[max(z - reach, 0) : z + reach + 1].max(axis=0)
        return np.take(HEIGHTS, np.stack([below, above, highest]))

    def to_stack(self, box: Box, mask: Mask) -> tuple[Box, Mask]:
        """A mask on the stack's own grid. Masks that were apart stay apart."""
        return _resampled(box, mask, self.grid.shape, self.grid.raw_shape)

    def from_stack(self, box: Box, mask: Mask) -> tuple[Box, Mask]:
        """A mask of the stack on the working grid; it may come out empty."""
        return _resampled(box, mask, self.grid.raw_shape, self.grid.shape)


def _haze(image: Image, width: float) -> Image:
    """What is left of each plane when all that is up to about two nuclei wide has been taken away."""
    stride = max(round(width / 4), 1)
    coarse = ndi.grey_opening(image[:, ::stride, ::stride], (1, 11, 11))
    coarse = ndi.uniform_filter(coarse, (1, 7, 7))
    rows, columns = (
        _interpolation(np.minimum(np.arange(side) / stride, count - 1), np.arange(count))
        for side, count in zip(image.shape[1:], coarse.shape[1:], strict=True)
    )
    return np.asarray(rows @ coarse @ columns.T)


def _interpolation(places: NDArray[np.float64], known: NDArray[np.int64]) -> Image:
    """The matrix that interpolates linearly from the whole numbers `known` to `places`."""
    return np.asarray(np.maximum(1 - np.abs(places[:, None] - known), 0), np.float32)


def _resampled(box: Box, mask: Mask, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> tuple[Box, Mask]:
    share, start = mask.astype(np.float32), []
    for side, length, new_length in zip(box, shape, new_shape, strict=True):
        first, stop = side.start * new_length // length, -(-side.stop * new_length // length)
        places = np.clip((np.arange(first, stop) + 0.5) * length / new_length - 0.5, 0, length - 1)
        # Contracting the first axis appends the new one, so three turns restore the order.
        share = np.tensordot(share, _interpolation(places, np.arange(side.start, side.stop)), (0, 1))
        start.append(first)
    return box_at(start, share.shape), share > 0.5001
