"""The default method: find the chosen edges on rays from the centre, and fit a surface through them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from cytoteach.cells.consensus import agreed_bins, passed
from cytoteach.cells.edges import EdgeFilter
from cytoteach.cells.grid import Pyramid, Voxels, along_rays, exits
from cytoteach.cells.sketch import Sketch, limits
from cytoteach.harmonics import BANDS, Floats, globe
from cytoteach.kernels import kernel
from cytoteach.surface import centroid

Boundary = Literal["falling", "rising", "crest"]
"""Where on a band of stain the surface lies: on its outer slope, on its inner slope, or in its middle."""

NEAREST, FARTHEST = 0.35, 2.0
"""The part of a ray that is searched, in radii of the cell."""
_GROWTH = 0.04
_RAYS, _FEW_RAYS, _PATCHES = 2560, 640, 320
_CLEAR_SLOPE = 3.0
"""A slope of this many times the noise has half its weight."""
_UNLIKE = 50.0
"""So has a profile at this squared Mahalanobis distance."""
_CLIMB = 8
"""Half steps from a slope to its crest, at most."""
_STIFFNESS, _BENDING = 0.15, 1e-5
_CROSSING = 0.8
"""The cost of passing an edge on the way out."""
_COVERED = 0.6
"""A patch of surface rests wholly on evidence if this share of its rays does, so dotted stains count."""
_CORE = 1.25
"""A slope within this many radii of a core is the core's own."""
_PASSES = 3
_STILL_ROUND = 1.3
"""A cell is fitted again if one of its axes is longer or shorter than was guessed by more than this."""


@dataclass(frozen=True, eq=False)
class Guess:
    """The ellipsoid that a search starts from."""

    centre: Floats
    radius: float
    """That of a ball of the same volume."""
    squeeze: Floats = field(default_factory=lambda: np.eye(3))
    """The matrix that turns it into that ball."""
    core: Sketch | None = None
    """A bright body inside the cell, whose edge is passed over."""

    @classmethod
    def like(cls, centre: Floats, coefficients: Floats) -> Self:
        """The ellipsoid with the centroid and the proportions of a surface."""
        directions = globe(_FEW_RAYS).directions
        radii = globe(_FEW_RAYS).values(coefficients).astype(float)
        radii = np.maximum(radii, 0.05 * np.abs(radii).max())
        shift = centroid(directions, radii)
        moments = 0.6 * np.einsum("i,ij,ik->jk", radii**5, directions, directions) / np.sum(radii**3)
        variances, axes = np.linalg.eigh(moments - np.outer(shift, shift))
        squeeze = (axes * np.sqrt(np.cbrt(variances.prod()) / variances)) @ axes.T
        return cls(centre + shift, float(np.cbrt(np.mean(radii**3))), squeeze)

    def radii(self, count: int) -> Floats:
        """In each direction of a `globe`."""
        squeezed = np.einsum("ij,jk->ik", globe(count).directions, self.squeeze)
        return np.asarray(self.radius / np.linalg.norm(squeezed, axis=1))


@dataclass(frozen=True, eq=False)
class Sightings:
    """The places on the rays from a cell's centre that look like the boundary."""

    guess: Guess
    step: float
    ray: NDArray[np.int64]
    distance: Floats
    weight: Floats
    """From 0 to 1."""
    exits: Floats
    """For each ray of a `globe`, where it leaves the stack."""


def outlined(
    pyramid: Pyramid, guess: Guess, others: Floats, edges: EdgeFilter, boundary: Boundary, *, seeded: bool
) -> tuple[Sightings, Floats]:
    """A cell's sightings and its coefficients about their centre. `others` are its neighbours' centres.

    Smoothness is judged against the guess, so a flat or long cell is fitted again with its own proportions.
    The centre of a `seeded` cell keeps clear of the others, which would else share one outline with it.
    """
    start, room = guess.centre, np.linalg.norm(others - guess.centre, axis=1).min(initial=np.inf)
    for _ in range(_PASSES):
        seen = sighted(pyramid, guess, others, edges, boundary)
        coarse = max(seen.step, guess.radius / 40)
        stages = [(8, 2.5 * coarse), (12, 1.5 * coarse), (BANDS, 1.5 * coarse), (BANDS, seen.step)]
        coefficients = settled(seen, _consensus(seen), stages)
        better = Guess.like(guess.centre, coefficients)
        change = np.abs(np.log(better.radii(_PATCHES) / better.radius * guess.radius / guess.radii(_PATCHES)))
        if change.max() < math.log(_STILL_ROUND):
            break
        centre = (
            guess.centre if seeded and np.linalg.norm(better.centre - start) > room / 4 else better.centre
        )
        guess = Guess(np.clip(centre, pyramid.low, pyramid.high), better.radius, better.squeeze, guess.core)
    return seen, coefficients


def sighted(
    pyramid: Pyramid, guess: Guess, others: Floats, edges: EdgeFilter, boundary: Boundary
) -> Sightings:
    """Weigh each slope on each ray by its likeness to the chosen edges and by its signal-to-noise ratio."""
    step, centre, expected = pyramid.finest, guess.centre, guess.radii(_PATCHES)
    directions = globe(_RAYS if guess.radius > 12 * step else _FEW_RAYS).directions
    stride = step / 2
    nearest, farthest = NEAREST * expected.min(), max(FARTHEST * guess.radius, 1.5 * float(expected.max()))
    radii = np.arange(nearest - (edges.length + 2) * stride, farthest + edges.length * stride, stride)
    grid = pyramid.around(centre, radii[-1], step)
    ends = exits(grid, centre, directions)
    lasts = ((np.minimum(ends, limits(centre, directions, others)) - radii[0]) / stride).astype(np.int64)
    values = along_rays(grid, centre, directions, radii)
    slopes = np.abs(values[::7, 2:] - values[::7, :-2])[np.arange(2, len(radii)) < lasts[::7, None]]
    slopes = slopes[slopes > 1e-5 * np.abs(values[::7]).max()]
    noise = float(np.median(slopes)) if len(slopes) else math.inf
    sign = {"falling": -1, "rising": 1, "crest": 0}[boundary]
    ray, place, size, profiles = _slopes(values, lasts, edges.length, sign, 1.5 * noise, _CLIMB)
    distance = np.maximum(radii[0] + place * stride, stride)
    if guess.core and boundary != "rising":
        size = np.where(
            guess.core.reached(centre + directions[ray] * distance[:, None]) < _CORE, 1e-3 * noise, size
        )
    largest = np.zeros(len(directions))
    np.maximum.at(largest, ray, size)
    likeness = 1 / (1 + (edges.nearest(np.ascontiguousarray(profiles.T))[0] / _UNLIKE) ** 2)
    weight = likeness * np.sqrt(size / largest[ray]) / (1 + (_CLEAR_SLOPE * noise / size) ** 4)
    return Sightings(guess, step, ray, distance, weight, ends)


@kernel
def _slopes(
    values: Voxels, lasts: NDArray[np.int64], length: int, sign: int, least: float, climb: int
) -> tuple[NDArray[np.int64], Floats, Floats, Voxels]:
    """Extremes of the derivative with this sign: ray, place, size and profile.

    With a sign of 0 both kinds count, and each is placed on the crest that it leads up to.
    """
    rays, samples = values.shape
    ray, found = np.empty(values.size, np.int64), np.empty((2, values.size))
    profiles, slope = np.empty((values.size, length), np.float32), np.zeros(samples, np.float32)
    count = 0
    for own in range(rays):
        line = values[own]
        for at in range(1, samples - 1):
            slope[at] = line[at + 1] - line[at - 1]
        for at in range(length + 2, min(samples - length - 1, lasts[own])):
            way = 1 if slope[at] > 0 else -1
            before, size, after = way * slope[at - 1], way * slope[at], way * slope[at + 1]
            if size <= least or size <= before or size < after or way == -sign:
                continue
            shift = 0.5 * (before - after) / (before - 2 * size + after)
            below, top = at + math.floor(shift), size
            for entry in range(length):
                index = below + 2 * (entry - length // 2)
                value = slope[index] + (shift % 1) * (slope[index + 1] - slope[index])
                profiles[count, entry], top = value, max(top, abs(value))
            for entry in range(length):
                profiles[count, entry] /= top
            place = at + shift
            if sign == 0:
                foot = at
                while abs(foot - at) < min(climb, length) and way * slope[foot + way] > 0.15 * size:
                    foot += way
                place = foot + way * min(
                    way * slope[foot] / max(way * (slope[foot] - slope[foot + way]), 1e-3 * size), 1
                )
            ray[count], found[0, count], found[1, count] = own, place, size
            count += 1
    return ray[:count], found[0, :count], found[1, :count], profiles[:count]


def settled(seen: Sightings, coefficients: Floats, stages: Sequence[tuple[int, float]]) -> Floats:
    """Draw a surface to the sightings near it. Each stage gives its bands, and how far is near."""
    rays = globe(len(seen.exits))
    for bands, width in stages:
        now = rays.values(coefficients)
        weight = _near(seen, now, width)
        total = np.bincount(seen.ray, weight, len(now))
        wanted = np.bincount(seen.ray, weight * seen.distance, len(now)) / (total + 1e-12)
        coefficients = rays.fit(wanted, total / (total + 0.2), coefficients, bands, _BENDING)
    return coefficients


def support(seen: Sightings, coefficients: Floats) -> tuple[float, float]:
    """The share of a surface that rests on evidence, and the share that lies inside the stack."""
    now = globe(len(seen.exits)).values(coefficients)
    patch = _patches(len(now), 160)
    evidence = np.minimum(np.bincount(seen.ray, _near(seen, now, seen.step), len(now)), 1)
    shares = np.bincount(patch, evidence) / np.bincount(patch)
    return float(np.minimum(shares / _COVERED, 1).mean()), float(np.mean(now < seen.exits))


def _near(seen: Sightings, radii: Floats, width: float) -> Floats:
    return np.asarray(seen.weight * np.exp(-0.5 * ((seen.distance - radii[seen.ray]) / width) ** 2))


@cache
def _patches(rays: int, count: int) -> NDArray[np.intp]:
    """For each ray, the nearest of `count` directions."""
    return np.asarray(np.einsum("ij,kj->ik", globe(rays).directions, globe(count).directions).argmax(1))


def _consensus(seen: Sightings) -> Floats:
    """The coefficients of a coarse surface, through one radius for each patch of neighbouring rays."""
    from scipy import ndimage

    patch = _patches(len(seen.exits), _PATCHES)
    sizes, expected = np.bincount(patch), seen.guess.radii(len(patch))
    factors = np.exp(np.arange(math.log(NEAREST), math.log(FARTHEST), _GROWTH))
    bins = np.rint(np.log(seen.distance / expected[seen.ray] / NEAREST) / _GROWTH).astype(int)
    places = patch[seen.ray] * len(factors) + np.clip(bins, 0, len(factors) - 1)
    votes = np.bincount(places, seen.weight, _PATCHES * len(factors)).reshape(_PATCHES, -1)
    evidence = np.minimum(ndimage.convolve1d(votes / sizes[:, None], [0.6, 1, 0.6]), 1)
    evidence *= 1.2 / (evidence.max(1, keepdims=True) + 0.2)  # A faint edge counts where it is the only one.
    beyond = factors > (np.bincount(patch, seen.exits / expected) / sizes)[:, None]
    merit = np.maximum(evidence, 0.2 * beyond) - _CROSSING * passed(evidence)
    chosen = factors[agreed_bins(merit, _GROWTH, _STIFFNESS)] * seen.guess.radii(_PATCHES)
    return globe(_PATCHES).expansion(chosen, 8)
