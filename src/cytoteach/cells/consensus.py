"""Pick one radius per direction, so that the evidence is high and neighbouring directions agree.

This is a Markov random field on the sphere, solved by tree-reweighted message passing (Kolmogorov 2006).
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from cytoteach.harmonics import Floats, globe
from cytoteach.kernels import kernel

_STEEPEST = 1.3  # Change in the logarithm of the radius per radian.
_WALL_BINS = 7


def agreed_bins(evidence: Floats, growth: float, stiffness: float, sweeps: int = 3) -> NDArray[np.int64]:
    """The chosen bin of each direction of a `globe`.

    `evidence` is (directions, bins), from 0 to about 1. The logarithm of the radius grows by `growth` a bin.
    Each pair of neighbours pays `stiffness` times the squared slope between them.
    """
    slope = growth / np.sqrt(1.15 * globe(len(evidence)).solid_angle)
    costs = stiffness * (slope * np.arange(int(_STEEPEST / slope) + 2)) ** 2
    links = _links(len(evidence))
    return _pass_messages(np.array(evidence, np.float32, order="C"), *links, costs.astype(np.float32), sweeps)


def passed(evidence: Floats) -> Floats:
    """For each bin, the strongest edge well inside it: the ray has probably left its cell there."""
    strongest = np.zeros_like(evidence)
    np.maximum.accumulate(evidence[:, :-_WALL_BINS], 1, out=strongest[:, _WALL_BINS:])
    return strongest


@cache
def _links(count: int) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Directed links by source: each direction's first link, each link's target and its reverse."""
    faces = globe(count).faces.astype(np.int64)
    codes = np.sort((faces * count + np.roll(faces, 1, axis=1)).ravel())
    sources, targets = np.divmod(codes, count)
    return (
        np.searchsorted(sources, np.arange(count + 1)),
        targets,
        np.searchsorted(codes, targets * count + sources),
    )


@kernel
def _pass_messages(
    evidence: NDArray[np.float32],
    firsts: NDArray[np.int64],
    targets: NDArray[np.int64],
    reverses: NDArray[np.int64],
    costs: NDArray[np.float32],
    sweeps: int,
) -> NDArray[np.int64]:
    count, bins = evidence.shape
    reach = len(costs) - 1
    heard = np.zeros((len(targets), bins), np.float32)
    belief, padded = np.empty(bins, np.float32), np.full(bins + 2 * reach, -1e9, np.float32)
    chosen = np.zeros(count, np.int64)
    for sweep in range(2 * sweeps):
        for turn in range(count):
            node = count - 1 - turn if sweep % 2 else turn
            earlier = 0
            for at in range(bins):
                belief[at] = evidence[node, at]
            for link in range(firsts[node], firsts[node + 1]):
                earlier += targets[link] < node
                for at in range(bins):
                    belief[at] += heard[link, at]
            best = 0
            for at in range(bins):
                if belief[at] > belief[best]:
                    best = at
            chosen[node], top = best, belief[best]
            share = np.float32(1 / max(earlier, firsts[node + 1] - firsts[node] - earlier))
            for link in range(firsts[node], firsts[node + 1]):
                if (targets[link] < node) != (sweep % 2 == 1):
                    continue
                said, offer = heard[reverses[link]], padded[reach:]
                for at in range(bins):
                    offer[at] = share * (belief[at] - top) - (heard[link, at] - heard[link, best])
                    said[at] = offer[at]
                for jump in range(1, reach + 1):
                    below, above, cost = padded[reach - jump :], padded[reach + jump :], costs[jump]
                    for at in range(bins):
                        said[at] = max(said[at], max(below[at], above[at]) - cost)
    return chosen
