"""Hand what the user said of a 3D outline down to the components of its planes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage as ndi

from cytoteach.nuclei.answers import Verdict
from cytoteach.nuclei.planes.features import Feature, Floats
from cytoteach.nuclei.planes.frames import Frames, Mask
from cytoteach.nuclei.planes.linking import Size
from cytoteach.nuclei.planes.seed import SEED
from cytoteach.nuclei.planes.sweep import Components, Places
from cytoteach.objects import box_at
from cytoteach.stack import Box
from cytoteach.threads import in_parallel

_GUESS = 0.7
"""What an outline that had to be guessed counts, beside one that the user approved."""
_FRAGMENT = 0.3
"""An outline with less than this share of the typical volume is too far off to guess from."""


class Examples(NamedTuple):
    """The features of components that are all good or all bad, and the weight that they share."""

    features: Floats
    good: bool
    weight: float


class Evidence(NamedTuple):
    """What one action teaches: examples for the tree, and sizes for the linking."""

    examples: tuple[Examples, ...] = ()
    whole: tuple[Size, ...] = ()
    """Approved nuclei, and the halves of two that were merged on top of each other."""
    pointed_at: tuple[Size, ...] = ()


class _Overlaps(NamedTuple):
    """The components that touch a mask; `section` is the mask's area in the plane of each."""

    z: Places
    features: Floats
    area: Places
    shared: Places
    section: Places

    @property
    def iou(self) -> Floats:
        return np.asarray(self.shared / (self.area + self.section - self.shared), np.float32)

    @property
    def standing_for_it(self) -> Floats:
        """The features of those that lie mostly inside the mask, or hold most of it."""
        return self.features[(self.shared > 0.5 * self.area) | (self.shared > 0.8 * self.section)]


@dataclass(frozen=True, eq=False)
class Swept:
    """A stack's frames and all their components, which no answer changes. Masks are on the working grid."""

    frames: Frames
    components: Components

    @classmethod
    def of(cls, frames: Frames) -> Self:
        """Find and measure the components of every frame."""
        planes = in_parallel(lambda z: Components.of_plane(frames, z), range(len(frames.levels)))
        return cls(frames, Components.joined(planes))

    def judged(self, box: Box, mask: Mask, verdict: Verdict) -> Evidence:
        """What a verdict on an outline says of the components around it."""
        size = Size(mask.any(axis=(1, 2)).sum() / self.frames.depth, mask.sum() / self.frames.volume)
        if not mask.any() or (verdict == "too_small" and size.volume < _FRAGMENT):
            return Evidence()
        match verdict:
            case "good":
                return Evidence(self._outlined(box, mask, 1, 1.15), whole=(size,))
            case "too_small":
                near = self._overlaps(*self._grown(box, mask))
                wider = (near.iou > 0.75) & (near.area > 0.9 * near.section)
                return Evidence((Examples(near.features[wider], True, 1),))
            case "too_large":
                levels = self.frames.levels[box]
                core = mask & (levels >= np.median(levels[mask]))
                spare_planes = self._overlaps(box, mask & ~core.any(axis=(1, 2), keepdims=True))
                spare = Examples(spare_planes.standing_for_it, False, _GUESS)
                return Evidence((*self._outlined(box, core, _GUESS, 1.25), spare))
            case "merged":
                stacked = size.depth > 1 and mask.sum(axis=(1, 2)).max() < 1.3 * self.frames.area
                halves = (Size(size.depth / 2, size.volume / 2),) if stacked else ()
                return Evidence(self._parted(box, mask), whole=halves)
            case "not_nucleus":
                return Evidence((Examples(self._overlaps(box, mask).standing_for_it, False, 3),))

    def pointed_at(self, z: int, y: int, x: int) -> Evidence:
        """The likeliest components through a voxel, in its plane and in those nearby, are good."""
        reach = int(self.frames.depth / 3)
        first, stop = max(z - reach, 0), min(z + reach + 1, len(self.frames.levels))
        line = np.ones((stop - first, 1, 1), bool)
        near = self._overlaps(box_at((first, y, x), line.shape), line)
        area = near.features[:, Feature.AREA]
        merit = SEED.score(near.features) - np.abs(np.log(area / 0.8))
        best = np.full(stop, -np.inf)
        np.maximum.at(best, near.z, merit)
        chosen = (merit > best[near.z] - 0.8) & (area < 2.5)
        if not chosen.any():
            return Evidence()
        width = float(np.sqrt(area[chosen].max()))
        return Evidence((Examples(near.features[chosen], True, _GUESS),), pointed_at=(Size(width, width**3),))

    def widest_section(self, box: Box, mask: Mask) -> Floats | None:
        """The features of the component that is most like the widest plane of a mask."""
        near = self._overlaps(box, mask)
        return near.features[np.lexsort((near.iou, near.section))[-1]] if len(near.z) else None

    def _outlined(self, box: Box, mask: Mask, weight: float, widest: float) -> tuple[Examples, ...]:
        """Components like a plane of `mask` are good; those over `widest` times its area would hide them."""
        near = self._overlaps(box, mask)
        too_wide = (near.shared > 0.7 * near.section) & (near.area > widest * near.section)
        # The sweep takes the widest good component, so calling wider ones good would inflate every outline.
        alike = (near.iou > 0.6) & (near.area <= 1.05 * near.section)
        return Examples(near.features[alike], True, weight), Examples(near.features[too_wide], False, weight)

    def _parted(self, box: Box, mask: Mask) -> tuple[Examples, ...]:
        """Large sections that fall apart at a higher threshold are bad, and their parts are good."""
        near = self._overlaps(box, mask)
        # Other sections are left alone: nuclei on top of each other can be merged with every plane right.
        splits = near.features[:, Feature.SECOND_PART] > 0.05
        joined = splits & (near.shared > 0.4 * near.section) & (near.features[:, Feature.AREA] > 1)
        parts = ~splits & (near.shared > 0.9 * near.area) & (near.area > 0.2 * near.section)
        parts &= np.isin(near.z, near.z[joined])
        return Examples(near.features[joined], False, 1), Examples(near.features[parts], True, _GUESS)

    def _grown(self, box: Box, mask: Mask) -> tuple[Box, Mask]:
        """`mask` with half as many voxels again: the brightest of those next to it."""
        reach = (max(round(self.frames.depth / 4), 1), *[round(self.frames.width / 4)] * 2)
        pads = [
            (min(more, side.start), min(more, length - side.stop))
            for side, more, length in zip(box, reach, self.frames.levels.shape, strict=True)
        ]
        mask = np.pad(mask, pads)
        box = box_at((side.start - pad[0] for side, pad in zip(box, pads, strict=True)), mask.shape)
        levels = self.frames.levels[box]
        room = ndi.maximum_filter(mask, [2 * more + 1 for more in reach])
        room = mask | (room & (levels <= np.percentile(levels[mask], 30)))  # What is brighter is a neighbour.
        lowest = np.quantile(levels[room], max(1 - 1.5 * mask.sum() / room.sum(), 0))
        return box, mask | (room & (levels >= lowest))

    def _overlaps(self, box: Box, mask: Mask) -> _Overlaps:
        components, found = self.components, [np.empty((3, 0), np.int64)]
        for z, section in enumerate(mask, box[0].start):
            first, stop = np.searchsorted(components.z, (z, z + 1))
            if first == stop or not section.any():
                continue
            plane = np.zeros(self.frames.levels.shape[1:], bool)
            plane[box[1:]] = section
            start = components.start[first:stop]
            end = start + components.area[first:stop]
            hits = start[0] + np.flatnonzero(plane.ravel()[components.pixels[start[0] : end.max()]])
            shared = np.searchsorted(hits, end) - np.searchsorted(hits, start)
            touch = np.flatnonzero(shared)
            found.append(np.stack([first + touch, shared[touch], np.full(len(touch), section.sum())]))
        index, shared, sections = np.concatenate(found, axis=1)
        return _Overlaps(
            components.z[index], components.features[index], components.area[index], shared, sections
        )
