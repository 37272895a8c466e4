"""Voxels that were decoded once are not decoded again, whatever the order in which they are asked for."""

import itertools
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.io.image import packed_steps, window
from cytoteach.objects import box_at, common
from cytoteach.stack import Box

Read = Callable[[Box], NDArray[Any]]
_TILE = (1, 512, 1024)
"""Chunks are gathered into tiles of at least this size."""


class InMemory:
    """Keeps the planes of a small volume. A file gives `depth` of them for the price of one."""

    def __init__(self, read: Read, shape: Sequence[int], dtype: np.dtype[Any], depth: int) -> None:
        self._read, self._depth = read, depth
        self._kept, self._missing = np.empty(shape, dtype), np.ones(shape[0], bool)

    def __call__(self, box: Box) -> NDArray[Any]:
        if (missing := box[0].start + np.flatnonzero(self._missing[box[0]])).size:
            first, last = (int(plane) // self._depth * self._depth for plane in missing[[0, -1]])
            planes = slice(first, min(last + self._depth, len(self._kept)))
            self._kept[planes] = self._read((planes, *(slice(0, side) for side in self._kept.shape[1:])))  # type: ignore[arg-type]
            self._missing[planes] = False
        return self._kept[box]


class OnDisk:
    """Keeps the tiles of a large volume in a nameless temporary file, which ends with the process.

    It takes at most half of the free space there. Tiles that do not fit are decoded each time.
    """

    def __init__(self, read: Read, shape: Sequence[int], dtype: np.dtype[Any], chunk: Sequence[int]) -> None:
        self._read, self._shape, self._dtype = read, shape, dtype
        self._tile = [-(-least // side) * side for least, side in zip(_TILE, chunk, strict=True)]
        self._offsets: dict[tuple[int, ...], int] = {}
        self._file: Any = None

    def __call__(self, box: Box) -> NDArray[Any]:
        values = np.empty([side.stop - side.start for side in box], self._dtype)
        starts = (
            range(side.start // step * step, side.stop, step)
            for side, step in zip(box, self._tile, strict=True)
        )
        for start in itertools.product(*starts):
            shape = np.minimum(self._tile, np.subtract(self._shape, start)).tolist()
            both = common(box, box_at(start, shape))
            assert both
            values[both[0]] = self._part(start, shape, both[1])
        return values

    def _part(self, start: tuple[int, ...], shape: list[int], part: Box) -> NDArray[Any]:
        if start in self._offsets:
            return window(
                self._file, self._offsets[start], packed_steps(shape, self._dtype), self._dtype, part
            )
        tile = np.ascontiguousarray(self._read(box_at(start, shape)), self._dtype)
        with suppress(OSError):
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            end = self._file.seek(0, 2)
            fits = end + 2 * tile.nbytes < shutil.disk_usage(tempfile.gettempdir()).free
            if fits and self._file.write(tile.view(np.uint8).data) == tile.nbytes:
                self._offsets[start] = end
        return tile[part]
