"""Even out the brightness of a block, as the network expects it."""

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel

Image = NDArray[np.float32]
CELL = (2, 4, 4)
"""The darkest and brightest values nearby are kept once for so many voxels."""
FAINTEST = 0.06
"""Nothing is amplified beyond the inverse of this, relative to a typical nucleus."""


def levelled(image: Image, contrast: float) -> Image:
    """The network's input, (Z, 2, Y, X), for a block on the working grid.

    The first channel is the image between the darkest and the brightest place nearby. The second tells how that
    range compares with `contrast`, a typical nucleus's height above its surroundings.
    """
    low, high = _cell_extremes(image)
    low, high = -_envelope(-low), _envelope(high)
    span = (high - low) / np.float32(contrast) + np.float32(FAINTEST)
    return _apply(image, np.stack([low, 1 / (span * np.float32(contrast)), np.log(span) / 2]))


def _envelope(cells: Image) -> Image:
    """The highest value within about a nucleus's width, smoothed."""
    for maximum in (True, False):
        for axis, reach in enumerate((1, 2, 2)):
            lines = np.ascontiguousarray(cells).reshape(
                int(np.prod(cells.shape[:axis])), cells.shape[axis], -1
            )
            cells = _slide(lines, reach, maximum).reshape(cells.shape)
    return cells


@kernel
def _slide(lines: Image, reach: int, maximum: bool) -> Image:
    """The maximum or the mean of a window along the middle axis."""
    out = lines.copy()
    outer, length, inner = lines.shape
    for i in range(outer):
        for j in range(length):
            first, last = max(j - reach, 0), min(j + reach + 1, length)
            for k in range(inner):
                value = lines[i, first, k]
                for near in range(first + 1, last):
                    value = max(value, lines[i, near, k]) if maximum else value + lines[i, near, k]
                out[i, j, k] = value if maximum else value / (last - first)
    return out


@kernel
def _cell_extremes(image: Image) -> tuple[Image, Image]:
    """The least and greatest mean of 2 x 2 pixels in each cell."""
    depth, height, width = image.shape
    shape = (-(-depth // CELL[0]), -(-height // CELL[1]), -(-width // CELL[2]))
    low, high = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    for z in range(depth):
        for y in range(0, height, 2):
            row, below = image[z, y], image[z, min(y + 1, height - 1)]
            lows, highs = low[z // CELL[0], y // CELL[1]], high[z // CELL[0], y // CELL[1]]
            for x in range(0, width, 2):
                right, cell = min(x + 1, width - 1), x // CELL[2]
                mean = (row[x] + row[right] + below[x] + below[right]) * np.float32(0.25)
                lows[cell], highs[cell] = min(lows[cell], mean), max(highs[cell], mean)
    return low, high


@kernel
def _between_cells(voxel: int, axis: int, cells: int) -> tuple[int, int, np.float32]:
    place = min(max((voxel + 0.5) / CELL[axis] - 0.5, 0.0), cells - 1.0)
    return int(place), min(int(place) + 1, cells - 1), np.float32(place - int(place))


@kernel
def _apply(image: Image, fields: Image) -> Image:
    """Interpolate the fields (offset, gain, level) between cells, and apply them."""
    depth, height, width = image.shape
    _, cells_z, cells_y, cells_x = fields.shape
    wide = np.empty((3, cells_z, cells_y, width), np.float32)
    for x in range(width):
        x0, x1, share = _between_cells(x, 2, cells_x)
        for at in np.ndindex(3, cells_z, cells_y):
            wide[at][x] = fields[at][x0] + share * (fields[at][x1] - fields[at][x0])
    out, row = np.empty((depth, 2, height, width), np.float32), np.empty((3, width), np.float32)
    for z in range(depth):
        z0, z1, down = _between_cells(z, 0, cells_z)
        for y in range(height):
            y0, y1, across = _between_cells(y, 1, cells_y)
            for k in range(3):
                a, b, c, d = wide[k, z0, y0], wide[k, z0, y1], wide[k, z1, y0], wide[k, z1, y1]
                for x in range(width):
                    upper = a[x] + across * (b[x] - a[x])
                    row[k, x] = upper + down * (c[x] + across * (d[x] - c[x]) - upper)
            for x in range(width):
                value = (image[z, y, x] - row[0, x]) * row[1, x]
                out[z, 0, y, x] = min(max(value, np.float32(-0.5)), np.float32(2)) * np.float32(2)
                out[z, 1, y, x] = min(row[2, x], np.float32(2))
    return out
