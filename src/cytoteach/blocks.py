"""Cut a volume into blocks with margins."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from cytoteach.stack import Box


@dataclass(frozen=True)
class Block:
    """A part of a volume. The cores of all blocks fill it without overlap."""

    core: Box
    box: Box
    """The core with its margin, cut at the border."""

    @property
    def core_in_box(self) -> Box:
        """Where the core lies in an array that fills `box`."""
        return within(self.core, self.box)


def within(box: Box, outer: Box) -> Box:
    """`box`, counted from the first voxel of `outer`."""
    z, y, x = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))
    return z, y, x


def widened(box: Box, margin: Sequence[int], shape: Sequence[int]) -> Box:
    """`box` with a margin, cut at the border of a volume of `shape`."""
    z, y, x = (
        slice(max(side.start - more, 0), min(side.stop + more, length))
        for side, more, length in zip(box, margin, shape, strict=True)
    )
    return z, y, x


def cuts(length: int, most: int, unit: int = 1) -> list[int]:
    """From 0 to `length`: the ends of the fewest even parts up to `most`, on multiples of `unit`."""
    units, count = -(-length // unit), -(-length // most)
    return [min(units * i // count * unit, length) for i in range(count + 1)]


def split(
    shape: Sequence[int], largest: Sequence[int], margin: Sequence[int], unit: Sequence[int] = (1, 1, 1)
) -> list[Block]:
    """The fewest blocks of even size whose cores do not exceed `largest`, cut on multiples of `unit`."""
    sides = (
        [slice(*pair) for pair in itertools.pairwise(ends)]
        for ends in map(cuts, shape, largest, unit, strict=True)
    )
    return [Block((z, y, x), widened((z, y, x), margin, shape)) for z, y, x in itertools.product(*sides)]
