"""Candidate nuclei: the pieces, and the unions of pieces that may belong together, as a forest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel
from cytoteach.nuclei.pieces import Z_WEIGHT, Ids, Image, Pieces

Floats = NDArray[np.float64]

# What is summed over a candidate's voxels, each weighted by its chance of being inside.
VOXELS, MASS, SURE, CENTRAL, GREY, GREY_SQUARED, LOG_DEPTH, LOG_WIDTH, ON_Z_FACE, ON_SIDE = range(10)
PLACE, PLACE_SQUARED, VOTE, VOTE_SQUARED, PLACE_YX = (
    slice(10, 13),
    slice(13, 16),
    slice(16, 19),
    slice(19, 22),
    22,
)
OPEN_FACES, GREY_OUTSIDE, SHARED_FACES, CONVERGENCE = range(23, 27)
_SUMS = 27
FAR = 12.0
"""The gap of a candidate that touches no other."""
_WIDEST_GAP = 8.0


@dataclass(frozen=True)
class Candidates:
    """Parents follow their children. The first candidates are the pieces."""

    parent: Ids
    """-1 for a root."""
    sums: Floats
    peak: Floats
    """The highest chance of being central."""
    boxes: Ids
    """(n, 6): start and stop along (z, y, x)."""
    inner_gap: Floats
    """How far apart the centres of its two parts are; 0 for a piece."""
    outer_gap: Floats
    """The same towards the nearest piece that it touches."""

    @property
    def centres(self) -> Floats:
        """(n, 3) working voxels."""
        return self.sums[:, PLACE] / self.sums[:, [MASS]]


def candidates(parts: Pieces, image: Image) -> Candidates:
    """Join touching pieces, those whose centres are nearest first."""
    sums, peak, boxes, contacts = _piece_sums(
        parts.voxels, parts.votes, parts.piece, parts.count, parts.entry, image
    )
    keys, faces = np.unique(contacts, return_counts=True)
    pairs = np.stack(np.divmod(keys, max(parts.count, 1)), 1)
    centres = sums[:, VOTE] / sums[:, [MASS]] * [Z_WEIGHT, 1, 1]
    gaps = np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)
    order = np.argsort(gaps, kind="stable")
    return Candidates(*_joined(sums, peak, boxes, pairs[order], gaps[order], faces[order]))


@kernel
def choose(parent: Ids, worth: Floats) -> Ids:
    """Choose the set of candidates without overlap that is worth most. A tie goes to the parts.

    For each candidate, it gives the chosen one that it is part of, or -1.
    """
    below = np.zeros(len(parent))
    for node in range(len(parent)):
        if parent[node] >= 0:
            below[parent[node]] += max(worth[node], below[node])
    chosen = np.full(len(parent), -1, np.int32)
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] >= 0 and chosen[parent[node]] >= 0:
            chosen[node] = chosen[parent[node]]
        elif worth[node] > below[node]:
            chosen[node] = node
    return chosen


@kernel
def _piece_sums(
    voxels: Ids, votes: Image, piece: Ids, count: int, entry: Ids, image: Image
) -> tuple[Floats, Floats, Ids, NDArray[np.int64]]:
    """Sums, peaks and boxes of the pieces, and a key for each face between two of them."""
    sums, peak, boxes = np.zeros((count, _SUMS)), np.zeros(count), np.zeros((count, 6), np.int32)
    boxes[:, :3] = 2**30
    contacts, faces = np.empty(3 * len(voxels), np.int64), 0
    depth, height, width = entry.shape
    for i in range(len(voxels)):
        own = piece[i]
        if own < 0:
            continue
        z, y, x = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        weight, grey = np.float64(votes[i, 3]), np.float64(image[z, y, x])
        sums[own, VOXELS] += 1
        sums[own, MASS] += weight
        sums[own, SURE] += weight * weight
        sums[own, CENTRAL] += votes[i, 4]
        sums[own, GREY] += weight * grey
        sums[own, GREY_SQUARED] += weight * grey * grey
        sums[own, LOG_DEPTH] += weight * votes[i, 5]
        sums[own, LOG_WIDTH] += weight * votes[i, 6]
        sums[own, ON_Z_FACE] += weight * (z == 0 or z == depth - 1)
        sums[own, ON_SIDE] += weight * (y == 0 or y == height - 1 or x == 0 or x == width - 1)
        sums[own, PLACE_YX] += weight * y * x
        peak[own] = max(peak[own], votes[i, 4])
        for axis in range(3):
            place, vote = voxels[i, axis], np.float64(votes[i, axis])
            sums[own, 10 + axis] += weight * place
            sums[own, 13 + axis] += weight * place * place
            sums[own, 16 + axis] += weight * vote
            sums[own, 19 + axis] += weight * vote * vote
            sums[own, CONVERGENCE] += weight * (vote - place) ** 2
            boxes[own, axis] = min(boxes[own, axis], place)
            boxes[own, 3 + axis] = max(boxes[own, 3 + axis], place + 1)
        for dz, dy, dx in ((0, 0, 1), (0, 0, -1), (0, 1, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0)):
            if 0 <= z + dz < depth and 0 <= y + dy < height and 0 <= x + dx < width:
                beside = entry[z + dz, y + dy, x + dx] - 1
                other = piece[beside] if beside >= 0 else -1
                if other < 0 and dz == 0:
                    sums[own, OPEN_FACES] += 1
                    sums[own, GREY_OUTSIDE] += image[z, y + dy, x + dx]
                elif other >= 0 and other != own:
                    sums[own, SHARED_FACES] += 1
                    if own < other:
                        contacts[faces] = np.int64(own) * count + other
                        faces += 1
    return sums, peak, boxes, contacts[:faces]


@kernel
def _joined(
    piece_sums: Floats,
    piece_peak: Floats,
    piece_boxes: Ids,
    pairs: NDArray[np.int64],
    gaps: Floats,
    faces: NDArray[np.int64],
) -> tuple[Ids, Floats, Floats, Ids, Floats, Floats]:
    count = len(piece_sums)
    sums, peak = np.concatenate((piece_sums, piece_sums)), np.concatenate((piece_peak, piece_peak))
    boxes, parent = np.concatenate((piece_boxes, piece_boxes)), np.full(2 * count, -1, np.int32)
    inner, outer = np.zeros(2 * count), np.full(2 * count, FAR)
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        while one != other and max(parent[one], parent[other]) >= 0:
            # Parents have higher numbers, so raising the lower one meets the nearest common ancestor.
            if parent[other] < 0 or (parent[one] >= 0 and one < other):
                one = parent[one]
            else:
                other = parent[other]
        if one != other:
            outer[one], outer[other] = min(outer[one], gaps[pair]), min(outer[other], gaps[pair])
            apart = 0.0
            for axis in range(3):
                step = sums[one, 16 + axis] / sums[one, MASS] - sums[other, 16 + axis] / sums[other, MASS]
                apart += (step * (Z_WEIGHT if axis == 0 else 1)) ** 2
            if max(gaps[pair], np.sqrt(apart)) > _WIDEST_GAP:
                continue
            for k in range(_SUMS):
                sums[count, k] = sums[one, k] + sums[other, k]
            for k in range(3):
                boxes[count, k] = min(boxes[one, k], boxes[other, k])
                boxes[count, 3 + k] = max(boxes[one, 3 + k], boxes[other, 3 + k])
            peak[count], inner[count] = max(peak[one], peak[other]), np.sqrt(apart)
            parent[one] = parent[other] = count
            one = count
            count += 1
        while one >= 0:  # These faces are inside the union now.
            sums[one, SHARED_FACES] -= 2 * faces[pair]
            one = parent[one]
    return parent[:count], sums[:count], peak[:count], boxes[:count], inner[:count], outer[:count]
