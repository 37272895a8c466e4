"""A found nucleus or cell, and its outline as plain data."""

import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from cytoteach.stack import Box
from cytoteach.stored import Record

Index = Annotated[int, Field(ge=0, lt=2**31)]


@dataclass(frozen=True, eq=False)
class Body:
    """One object. The bodies of one result never share a voxel."""

    label: int
    box: Box
    """Three slices with their start and stop, inside the stack."""
    mask: NDArray[np.bool_]
    """Fills `box`."""
    score: float = math.nan
    """From 0 to 1; doubtful objects are low."""
    columns: Mapping[str, float] = field(default_factory=dict)
    """Further entries for its row in the table."""


class Outline(Record):
    """The voxels of one object, as lessons store them."""

    start: tuple[Index, Index, Index]
    shape: tuple[Index, Index, Index]
    bits: bytes

    @classmethod
    def of(cls, box: Box, mask: NDArray[np.bool_]) -> Self:
        """Pack a mask that fills `box`."""
        z, y, x = (int(side.start) for side in box)
        depth, height, width = mask.shape
        return cls(start=(z, y, x), shape=(depth, height, width), bits=zlib.compress(np.packbits(mask).data))

    @property
    def box(self) -> Box:
        """Where it lies in its stack."""
        return box_at(self.start, self.shape)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Its voxels; fills `box`."""
        packed = np.frombuffer(zlib.decompress(self.bits), np.uint8)
        return np.unpackbits(packed, count=math.prod(self.shape)).reshape(self.shape).view(bool)

    @model_validator(mode="after")
    def _bits_fill_box(self) -> Self:
        expected, stream = -(-math.prod(self.shape) // 8), zlib.decompressobj()
        try:
            whole = 0 < expected < 2**29 and len(stream.decompress(self.bits, expected + 1)) == expected
        except zlib.error:
            whole = False
        if not (whole and stream.eof):
            raise ValueError("the outline does not fill its box")
        return self


def box_at(start: Iterable[Any], shape: Iterable[Any]) -> Box:
    """The box of `shape` whose first voxel is `start`."""
    z, y, x = (slice(int(first), int(first + size)) for first, size in zip(start, shape, strict=True))
    return z, y, x


def common(one: Box, other: Box) -> tuple[Box, Box] | None:
    """Where two boxes overlap, as a box within each; None if they are apart."""
    low = [max(a.start, b.start) for a, b in zip(one, other, strict=True)]
    shape = [min(a.stop, b.stop) - first for a, b, first in zip(one, other, low, strict=True)]
    if min(shape) <= 0:
        return None
    within = (
        box_at((first - side.start for first, side in zip(low, box, strict=True)), shape)
        for box in (one, other)
    )
    return next(within), next(within)


def shared_voxels(box: Box, mask: NDArray[np.bool_], other_box: Box, other_mask: NDArray[np.bool_]) -> int:
    """The number of voxels that two masks have in common."""
    both = common(box, other_box)
    return int(np.count_nonzero(mask[both[0]] & other_mask[both[1]])) if both else 0
