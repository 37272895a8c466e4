"""Cut the network's foreground into pieces: voxels that point at the same centre. No piece spans two nuclei."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.nuclei.evidence import Evidence

Image = NDArray[np.float32]
Ids = NDArray[np.int32]
FOREGROUND = -1.8
"""Log odds from which a voxel takes part. It is low, so that faint nuclei can be proposed."""
Z_WEIGHT = 1.7
"""A step along z counts as this many along y or x."""
_FEWEST_VOTES = 5


@dataclass(frozen=True)
class Pieces:
    """The foreground voxels of a block, as a list and as volumes."""

    voxels: Ids
    """(n, 3)"""
    votes: Image
    """(n, 7): where each sees its centre (z, y, x), its chances of being inside and central, log depth and width."""
    piece: Ids
    """(n,), from 0; -1 where too few voxels agree."""
    count: int
    entry: Ids
    """(Z, Y, X): one more than the voxel's place in the list; 0 in the background."""


def pieces(found: Evidence) -> Pieces:
    """Let each voxel vote for its centre, and group the voxels by the peak of votes that theirs belongs to."""
    voxels, votes, entry = _votes(found.voxels, found.sizes)
    piece, count = _peaks(votes, entry.shape)
    return Pieces(voxels, votes, piece, count, entry)


@kernel
def _votes(outputs: Image, sizes: Image) -> tuple[Ids, Image, Ids]:
    depth, _, rows, columns = outputs.shape
    count = 0
    for z in range(depth):
        for value in outputs[z, :4].ravel():
            count += value > FOREGROUND
    voxels, votes = np.empty((count, 3), np.int32), np.empty((count, 7), np.float32)
    entry = np.zeros((depth, 2 * rows, 2 * columns), np.int32)
    i = 0
    for z in range(depth):
        for y in range(2 * rows):
            for x in range(2 * columns):
                k, row, column = 2 * (y & 1) + (x & 1), y >> 1, x >> 1
                if outputs[z, k, row, column] > FOREGROUND:
                    voxels[i, 0], voxels[i, 1], voxels[i, 2] = z, y, x
                    votes[i, 0] = z + 2 * outputs[z, 8 + k, row, column]
                    votes[i, 1] = y + 4 * outputs[z, 12 + k, row, column]
                    votes[i, 2] = x + 4 * outputs[z, 16 + k, row, column]
                    for j in range(2):
                        votes[i, 3 + j] = np.float32(1) / (
                            np.float32(1) + np.exp(-outputs[z, 4 * j + k, row, column])
                        )
                        votes[i, 5 + j] = sizes[z, j, y >> 2, x >> 2]
                    i += 1
                    entry[z, y, x] = i
    return voxels, votes, entry


@kernel
def _peaks(votes: Image, shape: tuple[int, int, int]) -> tuple[Ids, int]:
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
    for at in cell:
        if slot[at] == 0:
            slot[at] = len(cells)
            cells.append(at)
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
