"""Group the edges of a sample by their profiles (paper, 2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.cells.edges import Edge, candidates, profiles_at
from cytoteach.cells.grid import Pyramid
from cytoteach.cells.rays import Boundary
from cytoteach.cells.sketch import DIRECTIONS, Sketch
from cytoteach.cells.survey import Survey
from cytoteach.harmonics import Floats, globe
from cytoteach.surface import depths, radius_table
from cytoteach.threads import Progress, in_parallel, silent

PROFILES_PER_CLUSTER = 4000
FEWEST_CLUSTERS, MOST_CLUSTERS = 6, 10
MOST_CELLS = 40


@dataclass(frozen=True, eq=False)
class Cluster:
    """Edges of a sample that look alike."""

    points: Floats
    """(n, 3) voxels, not rounded."""
    edge: Edge
    suggested: bool
    """Whether it seems to lie on the outer boundary."""

    @property
    def profile(self) -> Floats:
        """The mean change of brightness outwards, from -1 to 1, one entry a step."""
        return np.array(self.edge.mean)


def clustered(survey: Survey, length: int, progress: Progress = silent) -> list[Cluster]:
    """The clusters of the edges in and around these cells, from the outermost inwards."""
    pyramid, sketches, step = survey.pyramid, survey.sketches, survey.step
    spread = np.unique(np.linspace(0, len(sketches) - 1, MOST_CELLS).astype(int))
    parts = in_parallel(lambda i: _edges_of(pyramid, sketches[i], step, length), spread.tolist(), progress)
    points, profiles, below = (np.concatenate(each) for each in zip(*parts, strict=True))
    if len(points) < 10 * FEWEST_CLUSTERS:
        return []
    count = int(np.clip(round(len(points) / PROFILES_PER_CLUSTER), FEWEST_CLUSTERS, MOST_CLUSTERS))
    member = k_means(profiles, count)
    groups = [member == each for each in np.unique(member)]
    groups.sort(key=lambda group: float(np.median(below[group])))
    edges = [Edge.of(profiles[group], float(group.mean())) for group in groups]
    deepest = 2.5 if survey.packed else 1
    near = np.array([np.mean((below[group] > -1) & (below[group] < deepest)) for group in groups])
    suggested = near >= min(0.6, near.max())
    if not survey.packed:  # Both slopes of a shared wall belong to it, but a lining has an inner one.
        rising = np.array([edge.rising for edge in edges])
        # Around a bright cell, an edge that rises is its neighbour's.
        bright = np.mean([each.hollowness for each in sketches]) < 0.5 and np.any(suggested & ~rising)
        suggested &= ~rising if bright else rising == rising[suggested.argmax()]
    return [
        Cluster(points[group] / pyramid.spacing, edge, bool(likely))
        for group, edge, likely in zip(groups, edges, suggested, strict=True)
    ]


def boundary_meant(chosen: Sequence[Edge], offered: Sequence[Edge], packed: bool) -> Boundary:
    """Where the user wants the surface. To choose both slopes of a band of stain is to choose its crest.

    The inner slope of a thin lining is easily chosen along with the outer one, so a part of it is not enough,
    unless the cells are packed and the band is thus a wall that they share.
    """
    taken, total = (
        np.bincount([edge.rising for edge in edges], [edge.share for edge in edges], 2)
        for edges in (chosen, offered)
    )
    if np.all(taken > (0.3 if packed else 0.7) * total):
        return "crest"
    return "rising" if taken[1] > 2 * taken[0] else "falling"


def _edges_of(pyramid: Pyramid, sketch: Sketch, step: float, length: int) -> tuple[Floats, Floats, Floats]:
    """A cell's strong edges, their profiles, and their depths under its sketch in units of its tolerance."""
    reach = 1.2 * float(sketch.radii.max()) + length * step
    grid = pyramid.around(sketch.centre, reach, step).crop(sketch.centre - reach, sketch.centre + reach)
    points, strength, usual = candidates(grid)
    table = radius_table(globe(DIRECTIONS).expansion(sketch.radii, 6))
    below = depths(table, points - sketch.centre)
    own = below > -max(0.1 * sketch.radius, 3 * step)
    if own.any():
        # Most maxima are noise, but never take so few that they could not cover the surface.
        enough = min(4 * np.pi * (sketch.radius / step) ** 2 / own.sum(), 1)
        noise, strong, least = np.quantile(strength[own], (0.25, 0.99, 1 - enough))
        noise = min(noise, 1.5 * usual)  # In a clean stack, even the weaker maxima are edges.
        own &= strength >= min(max(3 * noise, 0.1 * strong), max(least, 2.2 * noise))
    profiles = profiles_at(grid, sketch.centre, points[own], step, length).T
    return points[own], profiles, (below[own] - 0.04 * sketch.radius) / max(0.06 * sketch.radius, 2 * step)


def k_means(rows: Floats, count: int) -> NDArray[np.intp]:
    """The cluster of each row: the best of three seeded runs of k-means++ on up to 12,000 of them."""
    from scipy.cluster.vq import vq

    rng = np.random.default_rng(0)
    sample = rows[rng.permutation(len(rows))[:12_000]].astype(float)
    best, least = sample[:1], np.inf
    for _ in range(3):
        means = sample[rng.integers(len(sample))][None]
        while len(means) < count and (total := (squares := vq(sample, means)[1] ** 2).sum()) > 0:
            means = np.vstack([means, rng.choice(sample, p=squares / total)])
        for _ in range(25):
            member, distances = vq(sample, means)
            sizes = np.bincount(member)
            means = (
                np.array([np.bincount(member, column) for column in sample.T]).T[sizes > 0]
                / sizes[sizes > 0, None]
            )
        if (spread := np.sum(distances**2)) < least:
            best, least = means, spread
    return np.asarray(vq(rows.astype(float), best)[0], np.intp)
