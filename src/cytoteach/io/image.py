"""What every reader returns, and the ways of fetching voxels that readers share."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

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
_BYTES_PER_CALL = 16_000
"""Reading this much takes as long as asking for it."""
_MOST_AT_ONCE = 2**23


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
    chunk: tuple[int, ...] | None = None
    """Along the last axes, the size of what is decoded in one piece. None if nothing needs decoding."""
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
    """Fetch from an array that lies in a file as it would in memory."""
    steps = strides or packed_steps(shape, dtype)
    if min(offset, *steps) < 0 or offset + _span(shape, steps, dtype) > path.stat().st_size:
        raise Damage("it is shorter than its header says")

    def fetch(index: Index) -> NDArray[Any]:
        with path.open("rb", buffering=0) as file:
            return window(file, offset, steps, dtype, index)

    return fetch


def packed_steps(shape: Sequence[int], dtype: np.dtype[Any]) -> list[int]:
    """The bytes from one place to the next along each axis of an array with no gaps."""
    return [math.prod(shape[k + 1 :]) * dtype.itemsize for k in range(len(shape))]


def window(
    file: BinaryIO, offset: int, steps: Sequence[int], dtype: np.dtype[Any], index: Index
) -> NDArray[Any]:
    """A part of an array in a file. It is read and not mapped, so none of the file stays resident."""
    sizes = [side.stop - side.start for side in index]
    first = offset + sum(side.start * step for side, step in zip(index, steps, strict=True))

    def cost(leading: int) -> float:
        span = _span(sizes[leading:], steps[leading:], dtype)
        return math.prod(sizes[:leading]) * (span + _BYTES_PER_CALL) if span <= _MOST_AT_ONCE else math.inf

    leading = min(range(len(sizes) + 1), key=cost)  # One read for each place on the leading axes.
    buffer = np.empty(_span(sizes[leading:], steps[leading:], dtype), np.uint8)
    piece = np.ndarray(sizes[leading:], dtype, buffer, 0, steps[leading:])
    values = np.empty(sizes, dtype.newbyteorder("="))
    starts = first + np.tensordot(steps[:leading], np.indices(sizes[:leading]), 1).astype(np.int64)
    for part, start in zip(values.reshape(-1, 1, *piece.shape), starts.ravel().tolist(), strict=True):
        file.seek(start)
        if file.readinto(buffer) != len(buffer):  # type: ignore[attr-defined]
            raise Damage("it is shorter than its header says")
        part[0] = piece
    return values


def _span(sizes: Sequence[int], steps: Sequence[int], dtype: np.dtype[Any]) -> int:
    return sum((size - 1) * step for size, step in zip(sizes, steps, strict=True)) + dtype.itemsize


def require_plausible(claimed_bytes: int, stored_bytes: Callable[[], int]) -> None:
    """Formats that leave out empty chunks can claim any size. Refuse a huge one with nothing behind it."""
    if claimed_bytes > 8e9 and claimed_bytes > 10_000 * stored_bytes():
        raise Damage(f"its header claims {claimed_bytes / 1e9:,.0f} GB, and next to none of that is there")
