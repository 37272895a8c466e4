"""What every reader returns, and the ways of fetching voxels that readers share."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.io.units import UNCALIBRATED
from cytoteach.stack import VoxelSize

Index = tuple[slice, ...]
"""One slice for each axis, with its start and stop."""
Fetch = Callable[[Index], NDArray[Any]]
MOST_PLANES = 5_000_000
MOST_PIXELS = 2**30
"""In one plane, or in one chunk of a file."""


class Damage(ValueError):
    """A reader's own finding that a file is not whole. The message goes on from "The file is damaged:"."""


@dataclass(frozen=True)
class Image:
    """An array in a file, with its axes in the file's own order."""

    axes: str
    """T, Z, Y, X; C for channels and S for colours; M for scenes; ? where the file does not say."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Fetch
    voxel_size: VoxelSize = UNCALIBRATED
    name: str = ""
    channels: Sequence[str] = ()
    dyes: Sequence[str] = ()
    times_s: Sequence[float | None] = ()
    interval_s: float | None = None
    """Serves where `times_s` does not."""
    stages_um: Sequence[tuple[float | None, float | None]] = ()
    """The (y, x) of the stage for each of its scenes."""
    has_merged_copy: bool = False
    """It holds tiles of a mosaic that is also in the file as one image."""
    parts: frozenset[Path] = frozenset()
    """The other files that it is stored in."""
    problem: str = ""
    """Why it cannot be read, where the rest of the file can. It goes on from the file's name."""


def by_plane(leading: int, dtype: np.dtype[Any], read: Callable[[tuple[int, ...], Index], Any]) -> Fetch:
    """Fetch by calling `read` with each position on the `leading` axes, and the slices of the other axes."""

    def fetch(index: Index) -> NDArray[Any]:
        values = np.empty([side.stop - side.start for side in index], dtype.newbyteorder("="))
        planes = values.reshape(-1, *values.shape[leading:])
        positions = itertools.product(*(range(side.start, side.stop) for side in index[:leading]))
        for plane, position in zip(planes, positions, strict=True):
            part = read(position, index[leading:])
            if part.shape != plane.shape:
                raise Damage("a plane has another size than the header says")
            plane[...] = part
        return values

    return fetch


def uncompressed(
    path: Path, offset: int, shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int] | None = None
) -> Fetch:
    """Fetch from an array that lies in a file as it would in memory. Only the rows in question are read."""
    steps = strides or [math.prod(shape[k + 1 :]) * dtype.itemsize for k in range(len(shape))]

    def span(sizes: Sequence[int], steps: Sequence[int]) -> int:
        return sum((size - 1) * step for size, step in zip(sizes, steps, strict=True)) + dtype.itemsize

    if min(offset, *steps) < 0 or offset + span(shape, steps) > path.stat().st_size:
        raise Damage("it is shorter than its header says")
    # A last axis as short as colours or channels belongs to the pixel, so the plane starts one axis earlier.
    leading = max(len(shape) - (3 if shape[-1] <= 8 else 2), 0)

    def read(position: tuple[int, ...], within: Index) -> NDArray[Any]:
        first, sizes = (*position, *(side.start for side in within)), [s.stop - s.start for s in within]
        with path.open("rb") as file:
            file.seek(offset + sum(at * step for at, step in zip(first, steps, strict=True)))
            return np.ndarray(sizes, dtype, file.read(span(sizes, steps[leading:])), 0, steps[leading:])

    return by_plane(leading, dtype, read)


def require_plausible(claimed_bytes: int, stored_bytes: Callable[[], int]) -> None:
    """Formats that leave out empty chunks can claim any size. Refuse a huge one with nothing behind it."""
    if claimed_bytes > 8e9 and claimed_bytes > 10_000 * stored_bytes():
        raise Damage(f"its header claims {claimed_bytes / 1e9:,.0f} GB, and next to none of that is there")
