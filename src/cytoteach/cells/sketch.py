"""A cell's rough shape, from its strongest edges alone. It needs no lesson."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.cells.consensus import agreed_bins, passed
from cytoteach.cells.grid import Pyramid, along_rays, exits
from cytoteach.harmonics import Floats, globe
from cytoteach.surface import centroid

DIRECTIONS = 100
NOBODY = np.empty((0, 3))
_GROWTH = 0.06
_RADII = np.exp(_GROWTH * np.arange(-19.5, 13))
_NEAREST_SHARE = 0.45
_CROSSING = 0.3
_UNSEEN = 0.45  # The evidence that a ray is granted beyond the stack's border.


@dataclass(frozen=True, eq=False)
class Sketch:
    """Radii about `centre` in the directions of ``globe(DIRECTIONS)``."""

    centre: Floats
    radii: Floats
    quality: float
    """From 0 to 1: how clearly an edge surrounds it."""
    hollowness: float
    """The share of that edge at which the stain gets brighter outwards."""
    levels: tuple[float, float, float] = (0, 0, 0)
    """The brightness halfway to that edge, just inside it, and outside."""
    core: Sketch | None = None
    """A bright body inside it, such as a nucleus, whose edge is not the cell's."""

    @property
    def radius(self) -> float:
        """That of a ball of the same volume."""
        return float(np.cbrt(np.mean(self.radii**3)))

    @property
    def filled(self) -> bool:
        """Whether its middle is bright too, and not only its rim."""
        middle, rim, outside = self.levels
        return 0 < rim - outside < 2 * (middle - outside)

    @property
    def merit(self) -> float:
        """Decides between rivals. Small and dark ones lose: organelles are often rounder than their cell.

        One with a core explains two edges, so it beats that core.
        """
        own = self.quality - 0.3 * self.hollowness + 0.1 * float(np.log(self.radius))
        return max(own, self.core.merit) + 0.15 if self.core else own

    @property
    def centroid(self) -> Floats:
        """Its centre of mass."""
        return self.centre + centroid(globe(DIRECTIONS).directions, self.radii)

    def reached(self, points: Floats) -> Floats:
        """For (n, 3) points: 0 at the centre, 1 on the surface."""
        offsets = points - self.centre
        nearest = np.einsum("ij,kj->ik", offsets, globe(DIRECTIONS).directions).argmax(1)
        return np.asarray(np.linalg.norm(offsets, axis=1) / self.radii[nearest])


def sketched(pyramid: Pyramid, centre: Floats, radius: float, others: Floats = NOBODY) -> Sketch:
    """The best closed edge within a factor of two of `radius`, clear of the (n, 3) centres of `others`."""
    for _ in range(4):
        sketch = _sketch_from(pyramid, centre, radius, others, None)
        moved = np.clip(sketch.centroid, pyramid.low, pyramid.high)
        if np.linalg.norm(moved - centre) < 0.1 * radius and 0.8 < sketch.radius / radius < 1.25:
            break
        centre, radius = moved, max(sketch.radius, pyramid.finest)
    return sketch


def enclosing(pyramid: Pyramid, core: Sketch, others: Floats) -> Sketch:
    """The best closed edge around `core`, as a cell's is around its nucleus."""
    first = _sketch_from(pyramid, core.centre, 2 * core.radius, others, core)
    second = _sketch_from(
        pyramid, np.clip(first.centroid, pyramid.low, pyramid.high), first.radius, others, core
    )
    return max(first, second, key=lambda each: each.quality)


def _sketch_from(
    pyramid: Pyramid, centre: Floats, radius: float, others: Floats, core: Sketch | None
) -> Sketch:
    directions = globe(DIRECTIONS).directions
    grid = pyramid.around(centre, radius * _RADII[-1], radius / 10)
    radii = radius * np.sqrt(_RADII[1:] * _RADII[:-1])
    values = along_rays(grid, centre, directions, radius * _RADII)
    falling = -np.diff(values) / np.diff(_RADII)
    seen = radii < exits(grid, centre, directions)[:, None]
    own = radii < limits(centre, directions, others)[:, None]
    if core:
        points = centre + directions[:, None] * radii[:, None]
        own &= _beyond(core.reached(points.reshape(-1, 3)).reshape(falling.shape), falling)
    slope = np.maximum(falling, -0.6 * falling) * (seen & own)
    peaks = slope.max(1, keepdims=True)
    # Rounding leaves ripples on a constant stack.
    floor = 0.2 * peaks.mean() + 1e-4 * np.abs(values).max() + 1e-35
    evidence = slope / (peaks + floor)
    merit = np.where(
        seen, evidence - _CROSSING * passed(evidence), _UNSEEN - _CROSSING * evidence.max(1, keepdims=True)
    )
    bins = agreed_bins(np.where(own, merit, -1), _GROWTH, 0.25, sweeps=2)
    rays = np.flatnonzero(seen[np.arange(DIRECTIONS), bins])
    aside = radii < 0.7 * radii[bins, None]
    if core:  # Little may be left between the two, so what lies outside counts as well.
        aside = seen & own & (np.abs(np.arange(len(radii)) - bins[:, None]) > 3)
    inner = (falling / (peaks + floor))[aside]
    if len(rays) <= DIRECTIONS / (2.5 if core else 5) or len(inner) <= DIRECTIONS:
        return Sketch(centre, radii[bins], 0, 0)
    # Edges inside speak against a cell, but not those that only rise: they surround a dark nucleus.
    falls, rises = np.maximum(inner, 0).mean(), np.maximum(-inner, 0).mean()
    quality = evidence[rays, bins[rays]].mean() - falls - min(falls, rises)
    if core:  # Neighbours around a bright body also end in an edge, but a broken one.
        quality -= np.mean(falling[rays, bins[rays]] < 0.5 * (peaks + floor)[rays, 0])
    hollowness = float(np.mean(falling[rays, bins[rays]] < 0))
    middle, rim, outside = (
        float(values[rays, np.clip(bins[rays] + shift, 0, len(radii))].mean()) for shift in (-12, -2, 4)
    )
    if core and rim - outside > 0.5 * (core.levels[0] - outside):
        quality = 0  # These are the core's equals, in a clump.
    return Sketch(centre, radii[bins], float(quality), hollowness, (middle, rim, outside), core)


def _beyond(reached: Floats, falling: Floats) -> NDArray[np.bool_]:
    """The bins of each ray that come after a core, and after the foot of its blurred edge."""
    later = np.logical_and.accumulate(reached[:, ::-1] > 1, axis=1)[:, ::-1]
    return np.logical_or.accumulate(later & (np.diff(falling, append=np.inf) >= 0), axis=1)


def limits(centre: Floats, directions: Floats, others: Floats) -> Floats:
    """How far each ray may run before it is much nearer to one of `others` than to `centre`."""
    offsets = others - centre
    along, squares = np.einsum("ij,kj->ik", directions, offsets), np.sum(offsets**2, 1)
    room = along**2 - (1 - _NEAREST_SHARE**2) * squares
    reach = (along - np.sqrt(np.abs(room))) / (1 - _NEAREST_SHARE**2)
    return np.asarray(np.min(reach, 1, where=(room > 0) & (along > 0), initial=np.inf))
