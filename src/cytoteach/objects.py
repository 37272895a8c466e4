"""A found nucleus or cell, and its outline as plain data."""

import math
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from cytoteach.stack import Box
from cytoteach.stored import Record
from cytoteach.surface import Surface

Index = Annotated[int, Field(ge=0, lt=2**31)]
UNPACKED_VOXELS = 100_000_000
"""The bodies of a larger stack are `packed`."""


@dataclass(frozen=True, slots=True)
class Bits:
    """A mask in an eighth of its memory."""

    packed: bytes
    shape: tuple[int, ...]

    def unpacked(self) -> NDArray[np.bool_]:
        """A new array each time."""
        bits = np.unpackbits(np.frombuffer(self.packed, np.uint8), count=math.prod(self.shape))
        return bits.reshape(self.shape).view(bool)


class _Mask:
    """A field that is set to an array or to `Bits`, and always read as an array."""

    def __get__(self, body: object, owner: type) -> NDArray[np.bool_]:
        if body is None:
            raise AttributeError("mask")  # This tells dataclass that the field has no default.
        mask: NDArray[np.bool_] | Bits = vars(body)["_mask"]
        return mask.unpacked() if isinstance(mask, Bits) else mask

    def __set__(self, body: object, mask: NDArray[np.bool_] | Bits) -> None:
        vars(body)["_mask"] = mask


class _Row(Mapping[str, float]):
    """Named numbers in a quarter of a dictionary's memory, since each cell has hundreds."""

    def __init__(self, numbers: dict[str, float]) -> None:
        self._places, self._numbers = _places(tuple(numbers)), array("d", numbers.values())

    def __getitem__(self, name: str) -> float:
        return self._numbers[self._places[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


@cache
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


@dataclass(frozen=True, eq=False)
class Body:
    """One object. The bodies of one result never share a voxel."""

    label: int
    box: Box
    """Three slices with their start and stop, inside the stack."""
    mask: _Mask = _Mask()
    """Booleans that fill `box`."""
    score: float = math.nan
    """From 0 to 1; doubtful objects are low."""
    columns: Mapping[str, float] = field(default_factory=dict)
    """Further entries for its row in the table."""
    surface: Surface | None = None
    """The fitted surface of a cell. The mask is what lies inside it, in the stack and in no neighbour."""

    @classmethod
    def of_cell(cls, label: int, box: Box, mask: NDArray[np.bool_], surface: Surface, score: float) -> Self:
        """A cell with the columns that follow from its surface."""
        return cls(label, box, mask, score, _Row({"confidence": score, **surface.columns()}), surface)

    def packed(self) -> Self:
        """The same with its mask kept as bits, for stacks whose masks would not fit in memory."""
        mask = self.mask
        return replace(self, mask=Bits(np.packbits(mask).tobytes(), mask.shape))

    def numbered(self, label: int) -> Self:
        """The same under another label. A packed mask stays packed."""
        return replace(self, label=label, mask=vars(self)["_mask"])

    def with_mask(self, mask: NDArray[np.bool_]) -> Self | None:
        """The body with other voxels of its box, and the box drawn tight; None if no voxel is left."""
        plan = np.asarray(mask.any(0))
        spans = [np.flatnonzero(each) for each in (mask.any((1, 2)), plan.any(1), plan.any(0))]
        if not len(spans[0]):
            return None
        first, shape = [span[0] for span in spans], [span[-1] + 1 - span[0] for span in spans]
        box = box_at((side.start + offset for side, offset in zip(self.box, first, strict=True)), shape)
        return replace(self, box=box, mask=np.ascontiguousarray(mask[box_at(first, shape)]))


class Outline(Record):
    """The voxels of one object, as lessons store them."""

    start: tuple[Index, Index, Index]
    shape: tuple[Index, Index, Index]
    bits: bytes
    surface: Surface | None = None
    score: Annotated[float, Field(ge=0, le=1)] | None = None

    @classmethod
    def of(cls, box: Box, mask: NDArray[np.bool_]) -> Self:
        """Pack a mask that fills `box`."""
        z, y, x = (int(side.start) for side in box)
        depth, height, width = mask.shape
        return cls(start=(z, y, x), shape=(depth, height, width), bits=zlib.compress(np.packbits(mask).data))

    @classmethod
    def of_body(cls, body: Body) -> Self:
        """Pack a body with its score and, if it is a cell, its surface."""
        score = None if math.isnan(body.score) else float(body.score)
        return cls.of(body.box, body.mask).model_copy(update={"surface": body.surface, "score": score})

    def body(self, label: int) -> Body:
        """Unpack it. An outline with no score is the user's own, and so beyond doubt."""
        score = 1.0 if self.score is None else self.score
        if self.surface is None:
            return Body(label, self.box, self.mask, score)
        return Body.of_cell(label, self.box, self.mask, self.surface, score)

    @property
    def box(self) -> Box:
        """Where it lies in its stack."""
        return box_at(self.start, self.shape)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Its voxels; fills `box`."""
        return Bits(zlib.decompress(self.bits), self.shape).unpacked()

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
