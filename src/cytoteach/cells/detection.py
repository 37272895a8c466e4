"""Where the cells are and how large, with or without seeds."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from cytoteach.cells.grid import Pyramid
from cytoteach.cells.hough import RADIUS_VOXELS, sphere_centres
from cytoteach.cells.sketch import Sketch, enclosing, sketched
from cytoteach.harmonics import Floats
from cytoteach.surface import Surface
from cytoteach.threads import Progress, in_parallel, part, silent

Range = tuple[float, float]
"""The least and the greatest radius."""

LEAST_QUALITY, _ENCLOSING_QUALITY, _CLEAR_QUALITY = 0.45, 0.5, 0.55
_SIZE_SPREAD = 3
"""What is this many times narrower than the typical cell of its stack is taken for debris."""
_TILE_RADII = 16


def detected(pyramid: Pyramid, radii: Range, progress: Progress = silent) -> list[Sketch]:
    """Cells whose centres lie in no other, in the order of z, y and x. Large ones are sought first."""
    proposed: list[Sketch] = []
    kept: list[Sketch] = []
    scales = _scales(pyramid, radii)
    for done, radius in enumerate(scales):
        if kept and radius < typical_radius(kept) / _SIZE_SPREAD:
            break
        stage = part(progress, done / len(scales), (done + 1) / len(scales))
        tiles = in_parallel(
            partial(_centres_in, pyramid, radius), _tiles(pyramid, radius), part(stage, 0, 0.5)
        )
        # What lies in a clear cell of twice this size is one of its organelles.
        hosts = [each for each in kept if each.quality > _CLEAR_QUALITY and each.radius > 2 * radius]
        centres = _outside(np.concatenate(tiles), hosts)
        sketches = in_parallel(partial(sketched, pyramid, radius=radius), centres, part(stage, 0.5, 1))
        sketches = [each for each in sketches if each.quality > LEAST_QUALITY]
        proposed += [each for each in sketches + _around_cores(pyramid, sketches) if _within(each, radii)]
        kept = _without_rivals(proposed)
    least = typical_radius(kept) / _SIZE_SPREAD if kept else 0
    return sorted((each for each in kept if each.radius > least), key=lambda each: tuple(each.centroid))


def seeded(pyramid: Pyramid, seeds: Floats, radii: Range, progress: Progress = silent) -> list[Sketch]:
    """One cell around each of (n, 3) seeds."""
    others = nearest_others(seeds)
    return pyramid.each_near(
        lambda i: around_seed(pyramid, seeds[i], seeds[others[i]], radii), seeds, progress
    )


def around_seed(pyramid: Pyramid, seed: Floats, others: Floats, radii: Range) -> Sketch:
    """The best cell that holds `seed`, which may lie far from its centre, and none of `others`."""
    room = np.linalg.norm(others - seed, axis=1)
    widest = max(min(radii[1], np.sort(room)[:3].mean() if len(room) > 2 else np.inf), radii[0])
    scales = _scales(pyramid, (radii[0], widest))
    sketches = [sketched(pyramid, seed, radius, others) for radius in scales[::2]]
    for radius in scales:
        centres = _centres_in(pyramid, radius, (seed - radius, seed + radius))
        near = [each for each in centres if 0.3 < np.linalg.norm(each - seed) / radius < 1]
        sketches += [sketched(pyramid, each, radius) for each in near[:1]]
    sketches += [outer for each in sketches if (outer := _around_core(pyramid, each, others))]

    def rank(sketch: Sketch) -> tuple[bool, bool, float]:
        alone = sketch.reached(seed[None])[0] < 1 and bool(np.all(sketch.reached(others) > 1))
        return alone, _within(sketch, radii), sketch.merit

    return max(sketches, key=rank)


def repeats(surfaces: Sequence[Surface], scores: Sequence[float]) -> set[int]:
    """The indices of surfaces whose centres lie in a better one: a flat cell is detected at both ends."""
    centres, dropped = np.array([surface.centre for surface in surfaces]), set[int]()
    near = nearest_others(centres, 6)
    merits = [score * surface.radius**2 for surface, score in zip(surfaces, scores, strict=True)]
    for own in sorted(range(len(surfaces)), key=lambda i: -merits[i]):
        if own not in dropped:
            reached = surfaces[own].reached(centres[near[own]] / surfaces[own].spacing)
            dropped |= {
                i for i, far in zip(near[own], reached, strict=True) if far < 1 and merits[i] <= merits[own]
            }
    return dropped


def nearest_others(points: Floats, count: int = 16) -> list[list[int]]:
    """For each of (n, 3) points, the indices of up to `count` others, nearest first."""
    if len(points) < 2:
        return [[] for _ in points]
    from scipy.spatial import KDTree

    _, near = KDTree(points).query(points, min(count + 1, len(points)))
    return [[other for other in row if other != own] for own, row in enumerate(near.tolist())]


def typical_radius(sketches: Sequence[Sketch]) -> float:
    """The median radius by volume, which specks do not move."""
    radii = np.sort([each.radius for each in sketches])
    volumes = np.cumsum(radii**3)
    return float(radii[np.searchsorted(volumes, volumes[-1] / 2)])


def _around_core(pyramid: Pyramid, sketch: Sketch, others: Floats) -> Sketch | None:
    """The cell, if `sketch` is only a bright nucleus in it, which stands out more."""
    if not sketch.filled or sketch.quality < _CLEAR_QUALITY:
        return None
    outer = enclosing(pyramid, sketch, others)
    return outer if outer.quality > _ENCLOSING_QUALITY else None


def _around_cores(pyramid: Pyramid, sketches: list[Sketch]) -> list[Sketch]:
    """The cells that each hold one of the bright `sketches`, and no other."""
    cores = _without_rivals([each for each in sketches if each.filled])
    centres = np.array([each.centre for each in cores]).reshape(-1, 3)
    others = nearest_others(centres)
    cells = pyramid.each_near(lambda i: _around_core(pyramid, cores[i], centres[others[i]]), centres, silent)
    return [each for each in cells if each]


def _within(sketch: Sketch, radii: Range) -> bool:
    return radii[0] <= sketch.radius <= radii[1]


def _scales(pyramid: Pyramid, radii: Range) -> list[float]:
    widest = min(radii[1], 0.7 * np.median(pyramid.high - pyramid.low))
    first, last = (
        pyramid.level_of(max(each, pyramid.finest) / RADIUS_VOXELS) for each in (1.15 * radii[0], widest)
    )
    return [RADIUS_VOXELS * pyramid.size_of(level) for level in range(max(first, last), first - 1, -1)]


def _tiles(pyramid: Pyramid, radius: float) -> list[tuple[Floats, Floats]]:
    low, high = pyramid.low - pyramid.spacing, pyramid.high + pyramid.spacing
    counts = np.ceil((high - low) / (_TILE_RADII * radius)).astype(int)
    side = (high - low) / counts
    return [(low + side * index, low + side * np.add(index, 1)) for index in np.ndindex(*counts)]


def _centres_in(pyramid: Pyramid, radius: float, tile: tuple[Floats, Floats]) -> Floats:
    middle, reach = (tile[0] + tile[1]) / 2, (tile[1] - tile[0]) / 2 + 1.8 * radius
    grid = pyramid.around(middle, reach, radius / RADIUS_VOXELS).crop(middle - reach, middle + reach)
    centres = sphere_centres(grid, radius)
    return centres[np.all((centres >= tile[0]) & (centres < tile[1]), axis=1)]


def _outside(points: Floats, sketches: list[Sketch]) -> list[Floats]:
    free = np.ones(len(points), bool)
    if sketches and len(points):
        from scipy.spatial import KDTree

        tree = KDTree(points)
        for sketch in sketches:
            near = tree.query_ball_point(sketch.centre, sketch.radii.max())
            free[near] &= sketch.reached(points[near]) > 1
    return list(points[free])


def _without_rivals(sketches: list[Sketch]) -> list[Sketch]:
    """Best first, each unless it holds the centre of one that is kept, or its own centre is held."""
    side = max((each.radii.max() for each in sketches), default=1)
    cubes: defaultdict[tuple[int, ...], list[Sketch]] = defaultdict(list)
    for sketch in sorted(sketches, key=lambda each: -each.merit):
        home = [math.floor(each / side) for each in sketch.centre]
        block = itertools.product(*(range(each - 1, each + 2) for each in home))
        near = [other for cube in block for other in cubes.get(cube, ())]
        centres = np.array([other.centre for other in near]).reshape(-1, 3)
        within_reach = np.flatnonzero(np.linalg.norm(centres - sketch.centre, axis=1) < side)
        if np.all(sketch.reached(centres) > 1) and all(
            near[i].reached(sketch.centre[None])[0] > 1 for i in within_reach
        ):
            cubes[tuple(home)].append(sketch)
    return [sketch for cube in cubes.values() for sketch in cube]
