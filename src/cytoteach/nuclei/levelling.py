"""Even out the brightness of a block, as the network expects it."""

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.stack import WHOLE, Box

Image = NDArray[np.float32]
CELL = (2, 4, 4)
"""The darkest and brightest values nearby are kept once for so many voxels."""
_CELLS_NEARBY = (1, 2, 2)
REACH = tuple((2 * cells + 1) * cell for cells, cell in zip(_CELLS_NEARBY, CELL, strict=True))
"""No voxel that lies further away has any effect."""
FAINTEST = 0.06
"""Nothing is amplified beyond the inverse of this, relative to a typical nucleus."""


def levelled(image: Image, contrast: float, box: Box = WHOLE) -> Image:
    """The network's input, (Z, Y, X, 2), for the part `box` of a block on the working grid.

    The first channel is the image between the darkest and the brightest place nearby. The second tells how
    that range compares with `contrast`, a typical nucleus's height above its surroundings.
    """
    image = np.ascontiguousarray(image)
    low, high = _cell_extremes(image)
    low, high = -_envelope(-low), _envelope(high)
    span = (high - low) / np.float32(contrast) + np.float32(FAINTEST)
    bounds = np.array([side.indices(length)[:2] for side, length in zip(box, image.shape, strict=True)])
    return _apply(image, np.stack([low, 1 / (span * np.float32(contrast)), np.log(span) / 2]), bounds)


def _envelope(cells: Image) -> Image:
    """The highest value within about a nucleus's width, smoothed."""
    for maximum in (True, False):
        for axis, reach in enumerate(_CELLS_NEARBY):
            lines = cells.reshape(int(np.prod(cells.shape[:axis])), -1)
            cells = _slide(lines, int(np.prod(cells.shape[axis + 1 :])), reach, maximum).reshape(cells.shape)
    return cells


@kernel
def _slide(lines: Image, stride: int, reach: int, maximum: bool) -> Image:
    """The maximum or the mean of the entries of each line that lie up to `reach` strides away."""
    length = lines.shape[1]
    out, counts = np.empty(lines.shape, np.float32), np.zeros(length, np.float32)
    for i in range(len(lines)):
        for k in range(length):
            out[i, k] = lines[i, k] if maximum else 0
        for shift in range(-reach * stride, (reach + 1) * stride, stride):
            first, count = max(-shift, 0), length - abs(shift)
            source, target, seen = lines[i, first + shift :], out[i, first:], counts[first:]
            for k in range(count):
                target[k] = max(target[k], source[k]) if maximum else target[k] + source[k]
            for k in range(count if i == 0 else 0):
                seen[k] += 1
        for k in range(0 if maximum else length):
            out[i, k] /= counts[k]
    return out


@kernel
def _cell_extremes(image: Image) -> tuple[Image, Image]:
    """The least and greatest mean of 2 x 2 pixels in each cell. Rows and columns come in whole cells."""
    depth, height, width = image.shape
    shape = (-(-depth // CELL[0]), height // CELL[1], width // CELL[2])
    low, high = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    for z in range(depth):
        for y in range(0, shape[1] * CELL[1], 2):
            row, below = image[z, y], image[z, y + 1]
            lows, highs = low[z // CELL[0], y // CELL[1]], high[z // CELL[0], y // CELL[1]]
            for cell in range(shape[2]):
                x = 4 * cell
                left = (row[x] + row[x + 1] + below[x] + below[x + 1]) * np.float32(0.25)
                right = (row[x + 2] + row[x + 3] + below[x + 2] + below[x + 3]) * np.float32(0.25)
                lows[cell], highs[cell] = min(lows[cell], left, right), max(highs[cell], left, right)
    return low, high


@kernel
def _between_cells(voxel: int, axis: int, cells: int) -> tuple[int, int, np.float32]:
    place = min(max((voxel + 0.5) / CELL[axis] - 0.5, 0.0), cells - 1.0)
    return int(place), min(int(place) + 1, cells - 1), np.float32(place - int(place))


@kernel
def _apply(image: Image, fields: Image, bounds: NDArray[np.int64]) -> Image:
    """Interpolate the fields (offset, gain, level) between cells, and apply them."""
    top, back, left = bounds[0, 0], bounds[1, 0], bounds[2, 0]
    depth, height, width = bounds[0, 1] - top, bounds[1, 1] - back, bounds[2, 1] - left
    _, cells_z, cells_y, cells_x = fields.shape
    before, after, shares = (
        np.empty(width, np.uint32),
        np.empty(width, np.uint32),
        np.empty(width, np.float32),
    )
    for x in range(width):
        before[x], after[x], shares[x] = _between_cells(left + x, 2, cells_x)
    wide = np.empty((3, cells_z, cells_y, width), np.float32)
    for k in range(3):
        for z in range(cells_z):
            for y in range(cells_y):
                line = fields[k, z, y]
                for x in range(width):
                    wide[k, z, y, x] = line[before[x]] + shares[x] * (line[after[x]] - line[before[x]])
    out, row = np.empty((depth, height, width, 2), np.float32), np.empty((3, width), np.float32)
    for z in range(depth):
        z0, z1, down = _between_cells(top + z, 0, cells_z)
        for y in range(height):
            y0, y1, across = _between_cells(back + y, 1, cells_y)
            for k in range(3):
                a, b, c, d = wide[k, z0, y0], wide[k, z0, y1], wide[k, z1, y0], wide[k, z1, y1]
                for x in range(width):
                    upper = a[x] + across * (b[x] - a[x])
                    row[k, x] = upper + down * (c[x] + across * (d[x] - c[x]) - upper)
            grey, pairs = image[top + z, back + y, left:], out[z, y].reshape(-1)
            for x in range(width):
                value = (grey[x] - row[0, x]) * row[1, x]
                pairs[2 * x] = min(max(value, np.float32(-0.5)), np.float32(2)) * np.float32(2)
                pairs[2 * x + 1] = min(row[2, x], np.float32(2))
    return out
