"""Link the segments of neighbouring planes into nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import ndimage as ndi

from cytoteach.kernels import kernel
from cytoteach.nuclei.planes.features import Feature
from cytoteach.nuclei.planes.frames import Frames, Mask
from cytoteach.nuclei.planes.sweep import Components, Places
from cytoteach.objects import box_at
from cytoteach.stack import Box
from cytoteach.stored import Record

LEAST_DEPTH_TO_BRIDGE = 3.5
"""In thinner nuclei one plane is all the gap that there is between two of them."""
_WITHIN_PLANES = np.pad(ndi.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


class Size(NamedTuple):
    """A nucleus's planes and voxels, as shares of a typical one's."""

    depth: float
    volume: float


class Linking(Record):
    """The size of the nuclei that the user calls good, in multiples of what the survey finds."""

    depth: float = Field(gt=0, le=100)
    least_volume: float = Field(ge=0, le=100)
    """As a share of the ellipsoid with the survey's width and depth."""

    @classmethod
    def fitted(cls, whole: Sequence[Size], pointed_at: Sequence[Size]) -> Self:
        """From the sizes of whole nuclei, and the guessed sizes of those that were missed."""
        # Two nuclei of the survey's size keep the first answers from counting too much.
        depth, volume = np.median([Size(1, 1), Size(1, 1), *whole], axis=0)
        small = np.percentile([1, *(size.volume for size in (*whole, *pointed_at))], 10)
        return cls(depth=min(depth, 100), least_volume=min(0.2 * volume, 0.7 * small, 100))


@dataclass(frozen=True, eq=False)
class Nuclei:
    """Linked segments. Nucleus i is made of the segments ``members[i]``, from low z to high."""

    frames: Frames
    segments: Components
    members: list[Places]

    @classmethod
    def linked(cls, frames: Frames, segments: Components, linking: Linking) -> Self:
        """Chain the segments that overlap most, bridge single planes, and cut the chains at their necks."""
        depth = frames.depth * linking.depth
        successor, shared = np.full(len(segments.z), -1, np.int64), np.zeros(len(segments.z), np.int64)
        for step in (1, 2) if depth >= LEAST_DEPTH_TO_BRIDGE else (1,):
            runs = (segments.z, segments.start, segments.area, segments.pixels)
            _pair(*runs, frames.levels[0].size, step, successor, shared)
        brightness = segments.features[:, Feature.BRIGHTNESS].astype(np.float64)
        order, begins = _cut_chains(successor, shared, segments.z, segments.area, brightness, depth)
        firsts = np.flatnonzero(begins)
        volumes = np.bincount(np.cumsum(begins) - 1, segments.area[order])
        large = volumes >= linking.least_volume * frames.volume
        stops = np.append(firsts, len(order))[1:]
        return cls(frames, segments, [order[a:b] for a, b in zip(firsts[large], stops[large], strict=True)])

    def mask(self, index: int) -> tuple[Box, Mask]:
        """One nucleus on the working grid, as its segments cover it."""
        members = self.members[index]
        z = np.repeat(self.segments.z[members], self.segments.area[members])
        pixels = np.concatenate([self.segments.pixels_of(member) for member in members])
        voxels = np.stack([z, *np.divmod(pixels, self.frames.levels.shape[2])])
        start = voxels.min(axis=1)
        mask = np.zeros(voxels.max(axis=1) - start + 1, bool)
        mask[tuple(voxels - start[:, None])] = True
        return box_at(start, mask.shape), mask

    def solid_masks(self) -> list[tuple[Box, Mask]]:
        """All nuclei, with their holes and weak planes filled where no other nucleus is."""
        masks = [self.mask(index) for index in range(len(self.members))]
        taken = np.zeros(self.frames.levels.shape, bool)
        for box, mask in masks:
            taken[box] |= mask
        for box, mask in masks:
            mask |= filled(mask) & ~taken[box]
            taken[box] |= mask
        return masks


def filled(mask: Mask) -> Mask:
    """A mask with all that lies between two of its planes, and without holes in any plane."""
    closed = mask.copy()
    closed[1:-1] |= mask[:-2] & mask[2:]
    return np.asarray(ndi.binary_fill_holes(closed, _WITHIN_PLANES))


@kernel
def _pair(
    z: Places,
    start: Places,
    area: Places,
    pixels: NDArray[np.int32],
    plane_size: int,
    step: int,
    successor: Places,
    shared: Places,
) -> None:
    """Link loose ends that are `step` planes apart, are each other's largest overlap, and overlap enough."""
    count = len(z)
    has_predecessor = np.zeros(count, np.bool_)
    for upper in successor:
        if upper >= 0:
            has_predecessor[upper] = True
    owner, votes = np.full(plane_size, -1, np.int64), np.zeros(count, np.int64)
    suitor, suitor_shares = np.full(count, -1, np.int64), np.zeros(count, np.int64)
    painted = 0
    for lower in range(count):
        while painted < count and z[painted] <= z[lower] + step:
            for place in range(start[painted], start[painted] + area[painted]):
                owner[pixels[place]] = painted
            painted += 1
        if successor[lower] >= 0:
            continue
        own = pixels[start[lower] : start[lower] + area[lower]]
        best, most = -1, 0
        for pixel in own:
            upper = owner[pixel]
            if upper >= 0 and z[upper] == z[lower] + step and not has_predecessor[upper]:
                votes[upper] += 1
                if votes[upper] > most:
                    best, most = upper, votes[upper]
        for pixel in own:
            votes[owner[pixel]] = 0
        if best >= 0 and most > suitor_shares[best] and 2 * most >= min(area[lower], area[best]):
            suitor[best], suitor_shares[best] = lower, most
    for upper in range(count):
        if suitor[upper] >= 0:
            successor[suitor[upper]], shared[suitor[upper]] = upper, suitor_shares[upper]


@kernel
def _cut_chains(
    successor: Places, shared: Places, z: Places, area: Places, brightness: NDArray[np.float64], depth: float
) -> tuple[Places, NDArray[np.bool_]]:
    """The segments chain by chain, and which of them begin a nucleus."""
    count = len(successor)
    order, begins = np.empty(count, np.int64), np.zeros(count, np.bool_)
    seen = np.zeros(count, np.bool_)
    light, neck = np.empty(count), np.empty(count)
    stop = 0
    for head in range(count):
        first, segment = stop, head
        while segment >= 0 and not seen[segment]:
            seen[segment], order[stop] = True, segment
            light[stop] = np.sqrt(area[segment]) * brightness[segment]
            neck[stop] = np.sqrt(shared[segment]) * min(brightness[segment], brightness[successor[segment]])
            stop, segment = stop + 1, successor[segment]
        if depth >= LEAST_DEPTH_TO_BRIDGE:
            # One weak plane is no neck: it is as good as the weaker of the links on either side of it.
            for at in range(first + 2, stop - 2):
                around = min(neck[at - 2], neck[at + 1])
                if max(neck[at - 1], neck[at]) < 0.8 * around:
                    neck[at - 1] = neck[at] = around
        while first < stop:
            begins[first], end = True, stop
            for at in range(stop - 1, first, -1):
                end = at if begins[at] else end
            cut = _narrowest(
                light[first:end], neck[first:end], (z[order[end - 1]] - z[order[first]] + 1) / depth
            )
            if cut:
                begins[first + cut] = True
            else:
                first = end
    return order, begins


@kernel
def _narrowest(light: NDArray[np.float64], neck: NDArray[np.float64], length: float) -> int:
    """Before which segment to cut a chain that is `length` nuclei long; 0 if nowhere.

    A neck is measured against the weaker of the peaks on its two sides. A cut that leaves two whole
    nuclei needs only a slight neck, and one that leaves a sliver needs a deep one.
    """
    cut, least = 0, 1.0
    for at in range(1, len(light)):
        below, above = 0.0, 0.0
        for other in range(len(light)):
            if other < at:
                below = max(below, light[other])
            else:
                above = max(above, light[other])
        shorter = length * min(at, len(light) - at) / len(light)
        limit = min(0.15 + 0.85 * shorter, 0.9)
        ratio = neck[at - 1] / min(below, above) / limit
        if ratio < least:
            cut, least = at, ratio
    return cut
