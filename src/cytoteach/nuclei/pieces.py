"""Cut the network's foreground into pieces: voxels that point at the same centre."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.nuclei.evidence import Foreground

Image = NDArray[np.float32]
Ids = NDArray[np.int32]
Z_WEIGHT = 1.7
"""A step along z counts as this many along y or x."""
_FEWEST_VOTES = 5


@dataclass(frozen=True)
class Pieces:
    """The foreground voxels of a block, as a list and as volumes."""

    voxels: Ids
    """(n, 3)"""
    votes: Image
    """(n, 7), from `Foreground.votes`."""
    piece: Ids
    """(n,), from 0; -1 where too few voxels agree."""
    count: int
    entry: Ids
    """(Z, Y, X): one more than the voxel's place in the list; 0 in the background."""


def pieces(found: Foreground, shape: tuple[int, ...]) -> Pieces:
    """Let each voxel vote for its centre, and group the voxels by the peak that their votes belong to."""
    votes, entry = found.votes(), np.zeros(shape, np.int32)
    _enter(found.voxels, entry)
    return Pieces(found.voxels, votes, *_peaks(votes, entry.shape), entry)


@kernel
def _enter(voxels: Ids, entry: Ids) -> None:
    for i in range(len(voxels)):
        entry[voxels[i, 0], voxels[i, 1], voxels[i, 2]] = i + 1


@kernel
def _peaks(votes: Image, shape: tuple[int, ...]) -> tuple[Ids, int]:
    """Each vote climbs the smoothed tally to a peak. Ties go to the first neighbour in C order."""
    down, across = (shape[1] + 2) * (shape[2] + 2), shape[2] + 2
    tally = np.zeros((shape[0] + 2) * down, np.float32)  # With a rim of zeros, which no climb leaves.
    cell = np.empty(len(votes), np.int64)
    for i in range(len(votes)):
        at = 0
        for axis, stride in enumerate((down, across, 1)):
            place = votes[i, axis] + 0.5
            at += (1 + (min(int(place), shape[axis] - 1) if place < 1e9 and place > 0 else 0)) * stride
        cell[i] = at
        tally[at] += votes[i, 3]
    around = np.array([z * down + y * across + x for z in (-1, 0, 1) for y in (-1, 0, 1) for x in (-1, 0, 1)])
    near = np.array(
        [0.4 ** abs(z) * 0.6 ** (abs(y) + abs(x)) for z in (-1, 0, 1) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    )
    slot, cells = np.zeros(len(tally), np.int32), [0]
    for voted in cell:
        if slot[voted] == 0:
            slot[voted] = len(cells)
            cells.append(int(voted))
    height = np.zeros(len(cells))
    for c in range(1, len(cells)):
        for k in range(27):
            height[c] += near[k] * tally[cells[c] + around[k]]
    uphill = np.arange(len(cells))
    for c in range(1, len(cells)):
        for k in range(27):
            other = slot[cells[c] + around[k]]
            if height[other] > height[uphill[c]]:
                uphill[c] = other
    members, piece = np.zeros(len(cells), np.int32), np.empty(len(votes), np.int32)
    for i in range(len(votes)):
        peak = slot[cell[i]]
        while uphill[peak] != peak:
            peak = uphill[peak]
        piece[i] = peak
        members[peak] += 1
    number, count = np.full(len(cells), -1, np.int32), 0
    for c in range(len(cells)):
        if members[c] >= _FEWEST_VOTES:
            number[c] = count
            count += 1
    return number[piece], count
