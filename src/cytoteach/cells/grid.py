"""Smoothed copies of a stack at the scales that each step needs, read piece by piece.

Positions and lengths in this package are micrometres, or pixel widths where a stack has no calibration.
Voxel (0, 0, 0) is centred on the origin.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.harmonics import Floats
from cytoteach.kernels import kernel
from cytoteach.objects import box_at
from cytoteach.stack import Stack
from cytoteach.threads import Progress, Spread, in_parallel

Voxels = NDArray[np.float32]

SLAB_VOXELS = 1 << 19
LEVEL_VOXELS = 32_000_000
"""Larger levels of a pyramid are not kept, but made tile by tile."""
_TILE, _MARGIN = 160, 52
_POINTS_PER_TASK = 100


@dataclass(frozen=True, eq=False)
class Grid:
    """Values at ``origin + index * spacing``."""

    values: Voxels
    origin: Floats
    spacing: Floats

    @property
    def frame(self) -> Floats:
        """Origin and spacing as the one array that kernels take."""
        return np.array([self.origin, self.spacing], float)

    def crop(self, low: Floats, high: Floats) -> Grid:
        """A copy of the part between two corners."""
        first, count = _span(self.values.shape, self.origin, self.spacing, low, high)
        return Grid(
            self.values[box_at(first, count)].copy(), self.origin + first * self.spacing, self.spacing
        )

    def smoothed(self, sigma: float, size: float = 0) -> Grid:
        """The same region after a Gaussian, with voxels of about `size` where its own are finer."""
        end = self.origin + np.array(self.values.shape) * self.spacing
        return resampled(Stack(self.values), self.origin, self.spacing, self.origin, end, size, sigma)


class Pyramid:
    """A region of a stack with voxels of ``finest * sqrt(2) ** level``, smoothed by half of that."""

    def __init__(
        self, stack: Stack, spacing: Floats, finest: float, region: tuple[Floats, Floats] | None = None
    ):
        self.stack, self.spacing, self.finest = stack, spacing, finest
        end = (np.array(stack.shape) - 1) * spacing
        low, high = region or (np.zeros(3), end)
        self.low, self.high = np.clip(low, 0, end), np.clip(high, 0, end)
        self._levels: dict[int, Grid] = {}
        self._tiles: dict[tuple[float, ...], Grid] = {}
        self._lock = RLock()

    def level_of(self, size: float) -> int:
        """The level whose voxels are nearest to `size`."""
        return max(round(2 * math.log2(size / self.finest)), 0)

    def size_of(self, level: int) -> float:
        """The side of a level's voxels, along the axes on which the stack's own are finer."""
        return float(self.finest * 2 ** (level / 2))

    def around(self, centre: Floats, reach: float | Floats, size: float) -> Grid:
        """A grid with voxels of about `size` that covers at least `reach` to each side of `centre`."""
        level = self.level_of(size)
        if whole := self._whole(level):
            return whole
        size = self.size_of(level)
        if np.max(reach) > _MARGIN * size:
            return self._read(centre - reach, centre + reach, size)
        place = np.floor(centre / (_TILE * size))
        margin = _MARGIN if np.max(reach) > _MARGIN / 2 * size else _MARGIN / 2
        with self._lock:
            key = (level, margin, *place)
            if (tile := self._tiles.pop(key, None)) is None:
                low = (place * _TILE - margin) * size
                tile = self._read(low, low + (_TILE + 2 * margin) * size, size)
            self._tiles[key] = tile
            while (
                sum(each.values.size for each in self._tiles.values()) > 2 * LEVEL_VOXELS
                and len(self._tiles) > 1
            ):
                del self._tiles[next(iter(self._tiles))]
            return tile

    def each_near[Outcome](
        self, work: Callable[[int], Outcome], points: Floats, progress: Progress, spread: Spread | None = None
    ) -> list[Outcome]:
        """``work(i)`` for each of (n, 3) points, in an order in which tiles are reused."""
        order = np.lexsort(np.floor(points / (_TILE * self.finest)).T[::-1]).tolist()
        if spread and len(order) > _POINTS_PER_TASK:
            tasks = [
                order[first : first + _POINTS_PER_TASK] for first in range(0, len(order), _POINTS_PER_TASK)
            ]
            outcomes = [each for some in spread(partial(in_parallel, work), tasks, progress) for each in some]
        else:
            outcomes = in_parallel(work, order, progress)
        return [outcomes[turn] for turn in np.argsort(order)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine makes its own levels."""
        return Pyramid, (self.stack, self.spacing, self.finest, (self.low, self.high))

    def _read(self, low: Floats, high: Floats, size: float) -> Grid:
        return resampled(self.stack, np.zeros(3), self.spacing, low, high, size, size / 2)

    def _whole(self, level: int) -> Grid | None:
        size = self.size_of(level)
        if np.prod((self.high - self.low) / _step(self.spacing, size) + 1) > LEVEL_VOXELS:
            return None
        with self._lock:
            if level not in self._levels:
                finer = self._whole(level - 2 if level > 2 else 0) if level else None
                self._levels[level] = (
                    finer.smoothed(size / 2, size) if finer else self._read(self.low, self.high, size)
                )
            return self._levels[level]


def resampled(
    stack: Stack, origin: Floats, spacing: Floats, low: Floats, high: Floats, size: float, sigma: float
) -> Grid:
    """A Gaussian of `sigma`, taken between two corners at steps of `size`, or the source's if coarser."""
    first, count = _span(stack.shape, origin, spacing, low, high)
    step = _step(spacing, size)
    shape = np.ceil((count - 1) * spacing / step - 1e-6).astype(int) + 1
    # Stretch the steps a little, so that the grid ends where its source does.
    step = np.where(shape > 1, (count - 1) * spacing / np.maximum(shape - 1, 1), step)
    taps = [_taps(*each) for each in zip(count, shape, step / spacing, sigma / spacing, strict=True)]
    values = np.zeros(shape, np.float32)
    planes = max(SLAB_VOXELS // (count[1] * count[2]), 1 if isinstance(stack.data, np.ndarray) else 8)
    for z in range(0, count[0], planes):
        box = box_at((first[0] + z, *first[1:]), (min(planes, count[0] - z), *count[1:]))
        _add_planes(_finite(stack.read(box)), z, *taps[0], *taps[1], *taps[2], values)
    return Grid(values, origin + first * spacing, step)


def _step(spacing: Floats, size: float) -> Floats:
    return np.where(size < 1.3 * spacing, spacing, size)


def _span(
    shape: tuple[int, ...], origin: Floats, spacing: Floats, low: Floats, high: Floats
) -> tuple[Any, Any]:
    last = np.array(shape) - 1
    first = np.clip(np.floor((low - origin) / spacing), 0, last).astype(int)
    return first, np.clip(np.ceil((high - origin) / spacing), first, last).astype(int) + 1 - first


def _taps(count: int, wanted: int, stride: float, sigma: float) -> tuple[NDArray[np.int64], Voxels]:
    """For each new position along an axis, its first source voxel and the weights from there on."""
    width = min(2 * max(round(2.3 * sigma), 1) + 1, count)
    places = np.arange(wanted) * stride
    starts = np.clip(np.rint(places).astype(np.int64) - width // 2, 0, count - width)
    weights = np.exp(-0.5 * ((starts[:, None] + np.arange(width) - places[:, None]) / sigma) ** 2)
    return starts, (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _finite(raw: NDArray[Any]) -> Voxels:
    """As float32, with the background's level where there is no signal."""
    values = np.array(raw, np.float32, order="C")
    if raw.dtype.kind == "f" and not (known := np.isfinite(values)).all():
        values[~known] = np.percentile(values[known][::7], 25) if known.any() else 0
    return values


@kernel
def _add_planes(
    slab: Voxels,
    first: int,
    z_starts: NDArray[np.int64],
    z_taps: Voxels,
    y_starts: NDArray[np.int64],
    y_taps: Voxels,
    x_starts: NDArray[np.int64],
    x_taps: Voxels,
    out: Voxels,
) -> None:
    height, width = out.shape[1:]
    row = np.empty(slab.shape[2], np.float32)
    # Turned, so that the pass along x also runs over whole rows.
    turned = np.empty((slab.shape[2], height), np.float32)
    column, plane = np.empty(height, np.float32), np.empty(height * width, np.float32)
    for z in range(len(slab)):
        for y in range(height):
            _mix(slab[z], y_starts[y], y_taps[y], row)
            for x in range(len(row)):
                turned[x, y] = row[x]
        for x in range(width):
            _mix(turned, x_starts[x], x_taps[x], column)
            for y in range(height):
                plane[y * width + x] = column[y]
        for target in range(len(out)):
            tap = first + z - z_starts[target]
            if 0 <= tap < z_taps.shape[1]:
                weight, flat = z_taps[target, tap], out[target].reshape(height * width)
                for at in range(len(plane)):
                    flat[at] += weight * plane[at]


@kernel
def _mix(rows: Voxels, start: int, taps: Voxels, out: Voxels) -> None:
    for at in range(len(out)):
        out[at] = 0
    for tap in range(len(taps)):
        weight, row = taps[tap], rows[start + tap]
        for at in range(len(out)):
            out[at] += weight * row[at]


@kernel
def value_at(values: Voxels, z: float, y: float, x: float) -> float:
    """Trilinear interpolation at an index; beyond the border, the nearest value."""
    depth, height, width = values.shape
    z, y, x = min(max(z, 0.0), depth - 1.0), min(max(y, 0.0), height - 1.0), min(max(x, 0.0), width - 1.0)
    i, j, k = np.uint64(z), np.uint64(y), np.uint64(x)
    m, n, o = (
        np.uint64(min(z + 1, depth - 1.0)),
        np.uint64(min(y + 1, height - 1.0)),
        np.uint64(min(x + 1, width - 1.0)),
    )
    z, y, x = z - i, y - j, x - k
    a = values[i, j, k] + x * (values[i, j, o] - values[i, j, k])
    b = values[i, n, k] + x * (values[i, n, o] - values[i, n, k])
    c = values[m, j, k] + x * (values[m, j, o] - values[m, j, k])
    d = values[m, n, k] + x * (values[m, n, o] - values[m, n, k])
    a, c = a + y * (b - a), c + y * (d - c)
    return float(a + z * (c - a))


def along_rays(grid: Grid, centre: Floats, directions: Floats, radii: Floats) -> Voxels:
    """The grid's values in each of n directions at each of m radii, as (n, m)."""
    return _along_rays(grid.values, (centre - grid.origin) / grid.spacing, directions / grid.spacing, radii)


@kernel
def _along_rays(values: Voxels, start: Floats, ways: Floats, radii: Floats) -> Voxels:
    found = np.empty((len(ways), len(radii)), np.float32)
    for ray in range(len(ways)):
        z, y, x = ways[ray, 0], ways[ray, 1], ways[ray, 2]
        for at in range(len(radii)):
            radius = radii[at]
            found[ray, at] = value_at(
                values, start[0] + radius * z, start[1] + radius * y, start[2] + radius * x
            )
    return found


def exits(grid: Grid, centre: Floats, directions: Floats) -> Floats:
    """How far each ray runs until it leaves the grid."""
    far = grid.origin + (np.array(grid.values.shape) - 1) * grid.spacing
    room = np.where(directions > 0, far - centre, centre - grid.origin) + grid.spacing / 2
    return np.asarray((room / np.maximum(np.abs(directions), 1e-9)).min(1))
