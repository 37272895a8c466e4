"""One pass over a stack: the range of its values, and a coarse map of where its signal is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.blocks import Block, split
from cytoteach.kernels import kernel
from cytoteach.nuclei.grid import Levels, for_kernels
from cytoteach.stack import Stack
from cytoteach.threads import Progress, in_parallel

_CELLS = np.array([24, 48, 48])
_RAW_VOXELS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Overview:
    """A stack at a glance."""

    levels: Levels
    signal: NDArray[np.float64]
    """For each cell, how far it stands above the stack's median, compressed."""
    cell: NDArray[np.int64]
    """The size of a cell in voxels."""

    def busiest(self, window_vox: NDArray[np.float64], count: int = 1) -> list[NDArray[np.float64]]:
        """The centres, in voxels, of up to `count` windows with much signal that overlap little."""
        reach = np.maximum(window_vox / self.cell / 2, 0.51)
        tents = [
            np.maximum(1 - (np.subtract.outer(np.arange(side), np.arange(side)) / each) ** 2, 0)
            for side, each in zip(self.signal.shape, reach, strict=True)
        ]
        amount = np.tensordot(tents[0], tents[1] @ self.signal @ tents[2], 1)
        centres: list[NDArray[np.float64]] = []
        least = 0.25 * amount.max()
        while len(centres) < count and amount.max() >= least:
            best = np.array(np.unravel_index(amount.argmax(), amount.shape))
            centres.append((best + 0.5) * self.cell)
            amount[
                tuple(
                    slice(max(int(at - 2 * each) + 1, 0), int(at + 2 * each) + 1)
                    for at, each in zip(best, reach, strict=True)
                )
            ] = -1
        return centres


def overview(stack: Stack, progress: Progress) -> Overview | None:
    """None if all voxels are the same."""
    cell = np.maximum(-(-np.array(stack.shape) // _CELLS), (1, 4, 4))
    planes = np.clip(_RAW_VOXELS_AT_ONCE // (stack.shape[1] * stack.shape[2]), 1, stack.shape[0])

    def look(block: Block) -> NDArray[np.float64]:
        return _plane_cells(for_kernels(stack.read(block.core)), cell[1], cell[2])

    slabs = split(stack.shape, (int(planes), *stack.shape[1:]), (0, 0, 0))
    total, count, lowest, highest = np.concatenate(in_parallel(look, slabs, progress), 1)
    top, bottom = highest.max(), lowest.min()
    if not top > bottom:
        return None
    filled = count > 0
    floor = _floor(total[filled] / count[filled], lowest[filled], highest[filled], bottom)
    total, count = (np.add.reduceat(each, np.arange(0, len(each), cell[0])) for each in (total, count))
    means = np.maximum((total / np.maximum(count, 1) - floor) / (top - floor), 0) * (count > 0)
    levels = Levels(floor=floor, ceiling=top + 0.5 * (top - floor), base=floor, span=top - floor)
    return Overview(levels, np.sqrt(np.maximum(means - np.median(means), 0)), cell)


def _floor(
    means: NDArray[np.float64], lowest: NDArray[np.float64], highest: NDArray[np.float64], bottom: float
) -> float:
    """The lowest value that was recorded.

    Margins that software filled in can lie far below the camera's offset.
    """
    recorded = (lowest > bottom) & (highest > lowest)
    blank, mixed = highest == bottom, (lowest == bottom) & (highest > bottom)
    if not blank.any() or recorded.sum() < 2 * mixed.sum() or not recorded.any():
        return bottom
    dark, usual = np.quantile(lowest[recorded], 0.02), np.median(means[recorded])
    return (
        float(dark)
        if dark - bottom > 2 * (usual - dark) and highest.max() - usual > 8 * (usual - dark)
        else bottom
    )


@kernel
def _plane_cells(raw: NDArray[Any], cell_y: int, cell_x: int) -> NDArray[np.float64]:
    """Sum, count, least and greatest value for each cell of each plane.

    Every second row is enough. Of two neighbours the lower counts, which removes hot pixels; NaN does not
    count.
    """
    depth, height, width = raw.shape
    out = np.zeros((4, depth, -(-height // cell_y), -(-width // cell_x)))
    out[2], out[3] = np.inf, -np.inf
    total, count, low, high = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    for z in range(depth):
        for row in range(out.shape[2]):
            total[:], count[:], low[:], high[:] = 0, 0, np.inf, -np.inf
            for y in range(row * cell_y, min((row + 1) * cell_y, height), 2):
                line, below = raw[z, y], raw[z, y + 1 if y + 1 < height else y - 1]
                for x in range(width):
                    value = np.float64(line[x] if line[x] < below[x] else below[x])
                    real = abs(value) < 1e300
                    total[x] += value if real else 0.0
                    count[x] += 1.0 if real else 0.0
                    low[x] = value if real & (value < low[x]) else low[x]
                    high[x] = value if real & (value > high[x]) else high[x]
            for column in range(out.shape[3]):
                for x in range(column * cell_x, min((column + 1) * cell_x, width)):
                    out[0, z, row, column] += total[x]
                    out[1, z, row, column] += count[x]
                    out[2, z, row, column] = min(out[2, z, row, column], low[x])
                    out[3, z, row, column] = max(out[3, z, row, column], high[x])
    return out
