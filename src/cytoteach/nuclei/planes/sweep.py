"""The threshold sweep: the components of each plane, and the first good one on each branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.nuclei.planes.features import Floats, measure
from cytoteach.nuclei.planes.frames import HEIGHTS, Frames
from cytoteach.nuclei.planes.maxtree import max_tree, runs

Places = NDArray[np.int64]
AREA_LIMITS = (0.06, 6.0)
"""Components outside these shares of a typical nucleus's area are never good."""


@dataclass(frozen=True, eq=False)
class Components:
    """Connected components, plane by plane, each followed by those inside it.

    Component i is ``pixels[start[i] : start[i] + area[i]]``, as flat places in plane ``z[i]``.
    """

    z: Places
    start: Places
    area: Places
    features: Floats
    pixels: NDArray[np.int32]

    @classmethod
    def of_plane(cls, frames: Frames, z: int) -> Self:
        """All components of one frame, at all thresholds."""
        node_of, parent, level = max_tree(frames.levels[z])
        pixels, start, area = runs(node_of, parent)
        least, most = (share * frames.area for share in AREA_LIMITS)
        wanted = np.flatnonzero((area >= least) & (area <= most)).astype(np.int32)
        plane = HEIGHTS[frames.levels[z]]
        features = measure(
            plane, frames.nearby(z), node_of, parent, area, HEIGHTS[level], wanted, frames.area
        )
        order = np.argsort(start[wanted], kind="stable")
        first, size = (each[wanted[order]].astype(np.int64) for each in (start, area))
        return cls(np.full(len(order), z, np.int64), first, size, features[order], pixels)

    @classmethod
    def joined(cls, planes: Sequence[Self]) -> Self:
        """The components of several planes, in their order."""
        offsets = np.cumsum([0] + [len(plane.pixels) for plane in planes[:-1]])
        return cls(
            np.concatenate([plane.z for plane in planes]),
            np.concatenate([plane.start + offset for plane, offset in zip(planes, offsets, strict=True)]),
            np.concatenate([plane.area for plane in planes]),
            np.concatenate([plane.features for plane in planes]),
            np.concatenate([plane.pixels for plane in planes]),
        )

    def first_good(self, good: NDArray[np.bool_]) -> Self:
        """The segments: each good component that lies in no good component of a lower threshold."""
        kept, pixels = _first_good(self.start, self.area, self.pixels, good)
        area = self.area[kept]
        return type(self)(self.z[kept], np.cumsum(area) - area, area, self.features[kept], pixels)

    def pixels_of(self, index: int) -> NDArray[np.int32]:
        """The flat places of one component in its plane."""
        return self.pixels[self.start[index] : self.start[index] + self.area[index]]


@kernel
def _first_good(
    start: Places, area: Places, pixels: NDArray[np.int32], good: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    kept, kept_pixels = np.zeros(len(start), np.bool_), np.empty_like(pixels)
    masked_until = count = 0
    for index in range(len(start)):
        if good[index] and start[index] >= masked_until:
            kept[index], masked_until = True, start[index] + area[index]
            for place in range(start[index], masked_until):
                kept_pixels[count] = pixels[place]
                count += 1
    return kept, kept_pixels[:count].copy()
