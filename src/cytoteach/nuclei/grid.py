"""The working grid, on which a nucleus is about ten voxels wide and at most five deep."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cytoteach.blocks import split
from cytoteach.kernels import kernel
from cytoteach.objects import box_at
from cytoteach.stack import Box, Stack, Triple
from cytoteach.threads import in_parallel

Image = NDArray[np.float32]
USUAL = np.array([5.0, 10.0, 10.0])
"""The size of a nucleus that the network knows best."""
UNIT = (1, 8, 8)
"""The network takes multiples of these."""
_RAW_VOXELS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Levels:
    """What the raw values of a stack mean."""

    floor: float
    """Lower values, and NaN, are margins without signal."""
    ceiling: float
    """A lone voxel above this is a fault of the detector."""
    base: float
    span: float
    """The working image is (raw - base) / span, so that float32 suits any range."""


@dataclass(frozen=True)
class Grid:
    """A coarser grid over the same space as a stack's own."""

    raw_shape: tuple[int, int, int]
    shape: tuple[int, int, int]

    @classmethod
    def for_nuclei(cls, raw_shape: tuple[int, int, int], size_vox: Triple | NDArray[np.float64]) -> Self:
        """The grid for nuclei of this size. Planes are never added, and pixels at most halved."""
        steps = np.maximum(size_vox / USUAL, [1, 0.5, 0.5])
        if steps[0] < 1.25:  # Blending planes would blur more than it saves.
            steps[0] = 1
        z, y, x = (int(side) for side in np.maximum(np.round(raw_shape / steps / UNIT), 1) * UNIT)
        return cls(raw_shape, (z, y, x))

    @property
    def steps(self) -> NDArray[np.float64]:
        """Raw voxels per working voxel, along (z, y, x)."""
        return np.divide(self.raw_shape, self.shape)

    def shrink(self, stack: Stack, box: Box, levels: Levels) -> Image:
        """The part `box` of the working image: each voxel is the mean of the raw ones that it covers."""
        image = np.empty([side.stop - side.start for side in box], np.float32)
        steps = self.steps
        planes = max(int(_RAW_VOXELS_AT_ONCE / (image[0].size * steps.prod())), 1)

        def fill(planes: slice) -> None:
            part = (slice(box[0].start + planes.start, box[0].start + planes.stop), *box[1:])
            firsts, weights = zip(*map(_taps, part, steps, self.raw_shape, strict=True), strict=True)
            start = [first[0] for first in firsts]
            shape = [
                first[-1] + each.shape[1] - first[0] for first, each in zip(firsts, weights, strict=True)
            ]
            raw = for_kernels(stack.read(box_at(start, shape)))
            firsts = tuple(first - first[0] for first in firsts)
            _shrink(
                raw, firsts, weights, levels.floor, levels.ceiling, levels.base, levels.span, image[planes]
            )

        in_parallel(
            fill, [each.core[0] for each in split(image.shape, (planes, *image.shape[1:]), (0, 0, 0))]
        )
        return image


def for_kernels(raw: NDArray[Any]) -> NDArray[Any]:
    """Contiguous, read-only floats, so that a loop is compiled once for all usual types of number."""
    view = np.ascontiguousarray(raw, np.result_type(raw.dtype, np.float32)).view()
    view.flags.writeable = False
    return view


def _taps(side: slice, step: float, length: int) -> tuple[NDArray[np.int64], Image]:
    """For each working voxel along an axis: the first raw voxel that it covers, and its share of each."""
    width = max(step, 1)
    low = (np.arange(side.start, side.stop) + 0.5) * step - width / 2
    count = min(int(np.ceil(width)) + (step != round(step)), length)
    first = np.clip(np.floor(low + 1e-9).astype(np.int64), 0, length - count)
    raw = first[:, None] + np.arange(count)
    shares = np.maximum(np.minimum(raw + 1, low[:, None] + width) - np.maximum(raw, low[:, None]), 0)
    return first, (shares / shares.sum(1, keepdims=True)).astype(np.float32)


@kernel
def _shrink(
    raw: NDArray[Any],
    firsts: tuple[NDArray[np.int64], ...],
    weights: tuple[Image, ...],
    floor: float,
    ceiling: float,
    base: float,
    span: float,
    out: Image,
) -> None:
    _, height, width = raw.shape
    plane, row = np.empty((height, width), np.float32), np.empty(width, np.float32)
    lowest, highest, gain = np.float32((floor - base) / span), np.float32((ceiling - base) / span), 1 / span
    for z in range(out.shape[0]):
        plane[:] = 0
        for tap in range(weights[0].shape[1]):
            source, weight = raw[firsts[0][z] + tap], weights[0][z, tap]
            for y in range(height if weight > 0 else 0):
                hot = np.int64(0)
                for x in range(width):
                    value = np.float32((source[y, x] - base) * gain)
                    row[x] = value if value > lowest else lowest
                    hot += value > highest
                for x in range(width if hot else 0):
                    if row[x] > highest:
                        row[x] = min(row[x - 1], row[(x + 1) % width], highest)
                for x in range(width):
                    plane[y, x] += weight * row[x]
        for y in range(out.shape[1]):
            row[:] = 0
            for tap in range(weights[1].shape[1]):
                line, weight = plane[firsts[1][y] + tap], weights[1][y, tap]
                for x in range(width):
                    row[x] += weight * line[x]
            first, shares = firsts[2], weights[2]
            for x in range(out.shape[2]):
                total = np.float32(0)
                for tap in range(shares.shape[1]):
                    total += shares[x, tap] * row[np.uint64(first[x] + tap)]
                out[z, y, x] = total
