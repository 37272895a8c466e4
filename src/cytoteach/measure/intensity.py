"""Raw values inside each object, in a shell around it, and in the background nearby."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.measure.runs import Runs
from cytoteach.stack import VoxelSize

MEASURES = ("intensity_mean", "intensity_sd", "intensity_max", "intensity_sum", "shell_mean", "background")
"""The columns for each channel, which `saturated_share` follows."""
BACKGROUND_REACH = 3
"""How far the background is sought beyond an object's box, in thicknesses of the shell."""
_SHELL_UM = 1.0
_SHELL_PIXELS = (1, 10)
_UNCALIBRATED_SHELL_PIXELS = 2
_FULL_SCALES = 2.0 ** np.array([8, 10, 12, 14, 15, 16]) - 1
_FEWEST_SAMPLES, _MOST_SAMPLES = 128, 4096


def shell_reach(voxel_size: VoxelSize) -> NDArray[np.int64]:
    """The ball that widens an object into its shell: its reach along x at each (z, y), or -1 outside it."""
    z, y, x = voxel_size
    if y is None or x is None:
        z, y, x = None, 1.0, 1.0
        thickness = float(_UNCALIBRATED_SHELL_PIXELS)
    else:
        thinnest, thickest = (pixels * max(y, x) for pixels in _SHELL_PIXELS)
        thickness = min(max(_SHELL_UM, thinnest), thickest)
    # A step that is unknown keeps the shell within the object's own planes.
    radii = np.minimum(thickness / np.array([z or np.inf, y, x]), 4 * _SHELL_PIXELS[1]) + 1e-6
    dz, dy = (np.arange(-int(radius), int(radius) + 1) / radius for radius in radii[:2])
    left = 1 - dz[:, None] ** 2 - dy**2
    return np.where(left < 0, -1, radii[2] * np.sqrt(np.abs(left))).astype(np.int64)


def background_margin(reach: NDArray[np.int64]) -> NDArray[np.int64]:
    """The voxels along (z, y, x) beyond an object's box that its measures depend on."""
    return BACKGROUND_REACH * np.array([reach.shape[0] // 2, reach.shape[1] // 2, reach.max()], np.int64)


def intensities(
    runs: Runs,
    boxes: NDArray[np.int64],
    wanted: NDArray[np.bool_],
    origin: NDArray[np.int64],
    taken: NDArray[Any],
    channels: Sequence[NDArray[Any]],
    reach: NDArray[np.int64],
) -> NDArray[np.float64]:
    """For each channel and `wanted` object, `MEASURES` and the number of voxels at a full scale.

    `taken` (not 0 inside any object) and `channels` are C-ordered blocks that start at `origin`. They hold
    the tight `boxes` of the wanted objects with their `background_margin`, as far as the stack does.
    """
    margin = background_margin(reach)
    around = np.clip(boxes + np.array([-margin, margin]) - origin, 0, taken.shape)
    local = runs.runs - origin[[0, 1, 2, 2]].astype(np.int32)
    sides = (around[:, 1] - around[:, 0]) * wanted[:, None]
    places, ends = np.empty(sides.prod(axis=1).sum() + 1, np.int64), np.zeros(2 * len(boxes) + 1, np.int64)
    _, rows, columns = sides.max(axis=0)
    # Kernels that allocate take much longer to compile.
    scratch = np.zeros((rows, columns + 1), np.int32), np.empty((rows, 2), np.int64)
    samples, strides = np.empty(_MOST_SAMPLES, np.int64), _strides(sides)
    flat_taken, plane = taken.reshape(-1), (taken.shape[1], taken.shape[2])
    _surroundings(
        runs.first, local, strides, around, flat_taken, *plane, reach, *scratch, samples, places, ends
    )
    measured = np.full((len(channels), len(boxes), len(MEASURES) + 1), np.nan)
    for values, out in zip(channels, measured, strict=True):
        flat = values.reshape(-1)
        flat.flags.writeable = False  # Else each type would be compiled twice.
        _measure(runs.first, local, wanted, *plane, places, ends, flat, samples.view(np.float64), out)
    return measured[:, wanted]


def saturated_voxels(measured: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[np.float64]:
    """The voxels of each object at which one channel's detector was full; NaN where that cannot be known.

    A 12-bit detector is stored in 16 bits, and exports forget that. So the detector counts as full where the
    brightest value of all objects is the largest number of 8, 10, 12, 14, 15 or 16 bits.
    """
    peaks, at_peak = measured[:, MEASURES.index("intensity_max")], measured[:, -1]
    brightest = np.fmax.reduce(peaks, initial=-np.inf)
    if brightest in _FULL_SCALES:
        return np.where(peaks == brightest, at_peak, 0.0)
    return np.full(len(peaks), np.nan if dtype.kind == "f" else 0.0)


def _strides(sides: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every how many voxels of each box the background is sampled; 0 for an empty box."""
    voxels = sides.prod(axis=1)
    strides = np.maximum(np.minimum(voxels // _FEWEST_SAMPLES, 61), voxels // _MOST_SAMPLES + 1)
    # A stride that shares no factor with the row's length samples every column.
    while (shared := np.gcd(strides, sides[:, 2]) > 1).any():
        strides += shared
    return np.where(voxels > 0, strides, 0)


@kernel
def _surroundings(
    first: NDArray[np.int64],
    runs: NDArray[np.int32],
    strides: NDArray[np.int64],
    around: NDArray[np.int64],
    taken: NDArray[Any],
    height: int,
    width: int,
    reach: NDArray[np.int64],
    steps: NDArray[np.int32],
    spans: NDArray[np.int64],
    samples: NDArray[np.int64],
    places: NDArray[np.int64],
    ends: NDArray[np.int64],
) -> None:
    """List flat indices: for object i its shell up to ``ends[2i + 1]``, then its background samples.

    In `steps`, each widened run adds 1 where it starts and takes it off where it ends.
    """
    far_z, far_y = reach.shape[0] // 2, reach.shape[1] // 2
    count = 0
    for i in range(len(strides)):
        found, stride = 0, strides[i]
        if stride:
            front, top, left = around[i, 0, 0], around[i, 0, 1], around[i, 0, 2]
            back, rows, columns = around[i, 1, 0], around[i, 1, 1] - top, around[i, 1, 2] - left
            sample, oldest = stride // 2, first[i]
            for z in range(front, back):
                for y in range(rows):
                    spans[y, 0], spans[y, 1] = columns, 0
                while oldest < first[i + 1] and runs[oldest, 0] < z - far_z:
                    oldest += 1
                for r in range(oldest, first[i + 1]):
                    dz, row = runs[r, 0] - z + far_z, runs[r, 1] - top
                    if dz > 2 * far_z:
                        break
                    for y in range(max(row - far_y, 0), min(row + far_y + 1, rows)):
                        dx = reach[np.uint64(dz), np.uint64(y - row + far_y)]
                        if dx >= 0:
                            at = np.uint64(y)
                            start, stop = max(runs[r, 2] - left - dx, 0), min(runs[r, 3] - left + dx, columns)
                            steps[at, np.uint64(start)] += 1
                            steps[at, np.uint64(stop)] -= 1
                            spans[at, 0], spans[at, 1] = min(spans[at, 0], start), max(spans[at, 1], stop)
                for y in range(rows):
                    base, start, stop = (z * height + top + y) * width + left, spans[y, 0], spans[y, 1]
                    while sample < columns:
                        samples[found] = base + sample
                        found += (taken[base + sample] == 0) & ((sample < start) | (sample >= stop))
                        sample += stride
                    sample -= columns
                    cover = 0
                    for x in range(start, stop):
                        cover += steps[np.uint64(y), np.uint64(x)]
                        steps[np.uint64(y), np.uint64(x)] = 0
                        places[np.uint64(count)] = base + x
                        count += (cover > 0) & (taken[np.uint64(base + x)] == 0)
                    steps[y, stop] = 0
        ends[2 * i + 1] = count
        for k in range(found):
            places[count + k] = samples[k]
        count += found
        ends[2 * i + 2] = count


@kernel
def _measure(
    first: NDArray[np.int64],
    runs: NDArray[np.int32],
    wanted: NDArray[np.bool_],
    height: int,
    width: int,
    places: NDArray[np.int64],
    ends: NDArray[np.int64],
    values: NDArray[Any],
    samples: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Values that are NaN or infinite are left out."""
    for i in range(len(wanted)):
        if not wanted[i]:
            continue
        count, total, squares, peak, at_peak = 0, 0.0, 0.0, -np.inf, 0
        for r in range(first[i], first[i + 1]):
            base = (runs[r, 0] * height + runs[r, 1]) * width
            for at in range(base + runs[r, 2], base + runs[r, 3]):
                value = np.float64(values[np.uint64(at)])
                if abs(value) < np.inf:
                    count, total, squares = count + 1, total + value, squares + value * value
                    if value >= peak:
                        peak, at_peak = value, at_peak + 1 if value == peak else 1
        if count:
            mean = total / count
            out[i, 0], out[i, 1] = mean, np.sqrt(max(squares / count - mean * mean, 0.0))
            out[i, 2], out[i, 3], out[i, 6] = peak, total, at_peak
        count, total = 0, 0.0
        for k in range(ends[2 * i], ends[2 * i + 1]):
            value = np.float64(values[np.uint64(places[np.uint64(k)])])
            if abs(value) < np.inf:
                count, total = count + 1, total + value
        out[i, 4] = total / count
        count = 0
        for k in range(ends[2 * i + 1], ends[2 * i + 2]):
            samples[count] = values[places[k]]
            count += abs(samples[count]) < np.inf
        if count:
            out[i, 5] = _lower_median(samples, count)


@kernel
def _lower_median(values: NDArray[np.float64], count: int) -> float:
    """Hoare's selection among the first `count` values; it compiles in a fraction of `np.median`'s time."""
    low, high, middle = 0, count - 1, (count - 1) // 2
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if i > middle:
            high = j
    return float(values[middle])
