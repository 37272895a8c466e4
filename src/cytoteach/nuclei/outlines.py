"""Settle outlines on the stack's own grid. How far they extend is apart from which objects there are."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cytoteach.kernels import kernel
from cytoteach.nuclei.pieces import Ids, Image
from cytoteach.stored import Record

Floats = NDArray[np.float64]
Strengths = NDArray[np.uint8]
LEVEL = 0.45
"""An outline runs where the chance of being inside falls to this share of the object's highest."""
Factor = Annotated[float, Field(ge=0.25, le=4)]


class Extent(Record):
    """How a laboratory draws its outlines, against how the network would."""

    along_z: Factor = 1.0
    along_xy: Factor = 1.0
    """Outlines are stretched about their centres by these factors."""
    with_brightness: Annotated[float, Field(ge=-0.5, le=0.5)] = 0.0
    """Above 0, bright nuclei are drawn wider and dim ones tighter, as one threshold for all would."""

    def stretches(self, log_brightness: Floats) -> Floats:
        """(n, 3) factors along (z, y, x), for nuclei of these brightnesses relative to a typical one."""
        swelling = np.exp(self.with_brightness * log_brightness[:, None] * [2, 1, 1])
        return np.asarray(swelling * [self.along_z, self.along_xy, self.along_xy])


@dataclass(frozen=True)
class Outlines:
    """Masks in boxes, packed end to end. A voxel's strength is 0 outside, and higher the surer it is."""

    boxes: Ids
    """(n, 6): start and stop along (z, y, x)."""
    strengths: Strengths

    @property
    def ends(self) -> NDArray[np.int64]:
        """Where each mask starts in `strengths`, and where the last one ends."""
        return np.append(0, np.cumsum((self.boxes[:, 3:] - self.boxes[:, :3]).prod(1, dtype=np.int64)))

    @classmethod
    def joined(cls, several: list[Outlines]) -> Outlines:
        """All in one."""
        return cls(
            np.concatenate([each.boxes for each in several]),
            np.concatenate([each.strengths for each in several]),
        )

    def separate(self) -> None:
        """Give each voxel that two outlines claim to the surer one, and to the earlier on a tie."""
        _separate(self.boxes, self.ends, self.strengths, np.argsort(self.boxes[:, 2]))

    def masks(self) -> list[tuple[tuple[slice, slice, slice], NDArray[np.bool_]] | None]:
        """Each outline in its tightest box; None where it is empty."""
        tight, packed = _tightened(self.boxes, self.ends, self.strengths)
        masks: list[tuple[tuple[slice, slice, slice], NDArray[np.bool_]] | None] = []
        end = 0
        for z0, y0, x0, z1, y1, x1 in tight.tolist():
            start, end = end, end + (z1 - z0) * (y1 - y0) * (x1 - x0)
            box = slice(z0, z1), slice(y0, y1), slice(x0, x1)
            masks.append((box, packed[start:end].reshape(z1 - z0, y1 - y0, x1 - x0)) if end > start else None)
        return masks


@kernel
def draw(
    nodes: Ids,
    boxes: Ids,
    centres: Floats,
    parent: Ids,
    entry: Ids,
    piece: Ids,
    votes: Image,
    origin: Floats,
    steps: Floats,
    stretches: Floats,
    raw_shape: NDArray[np.int64],
) -> tuple[Ids, Strengths]:
    """The outlines of the candidates `nodes`, by interpolating each one's chances of being inside.

    `entry`, `piece` and `votes` are the `Pieces` of a block of the working grid that starts at `origin`.
    """
    raw_boxes, total = np.empty((len(nodes), 6), np.int32), 0
    for i, node in enumerate(nodes):
        size, stretch = 1, stretches[i]
        for axis in range(3):
            centre = centres[node, axis]
            low = origin[axis] + 0.5 + centre + (boxes[node, axis] - 1 + LEVEL - centre) * stretch[axis]
            high = origin[axis] + 0.5 + centre + (boxes[node, 3 + axis] - LEVEL - centre) * stretch[axis]
            raw_boxes[i, axis] = min(max(np.ceil(low * steps[axis] - 0.5), 0), raw_shape[axis])
            raw_boxes[i, 3 + axis] = min(
                max(np.floor(high * steps[axis] + 0.5), raw_boxes[i, axis]), raw_shape[axis]
            )
            size *= raw_boxes[i, 3 + axis] - raw_boxes[i, axis]
        total += size
    strengths, at = np.zeros(total, np.uint8), 0
    for i, node in enumerate(nodes):
        field = _field(node, boxes[node], parent, entry, piece, votes)
        cut, stretch = np.float32(LEVEL * field.max()), stretches[i]
        z0, zs = _places(0, raw_boxes[i], boxes[node], centres[node], origin, steps, stretch, field.shape[0])
        y0, ys = _places(1, raw_boxes[i], boxes[node], centres[node], origin, steps, stretch, field.shape[1])
        x0, xs = _places(2, raw_boxes[i], boxes[node], centres[node], origin, steps, stretch, field.shape[2])
        wide = np.empty((field.shape[0], field.shape[1], len(xs)), np.float32)
        for z in range(field.shape[0]):
            for y in range(field.shape[1]):
                for x in range(len(xs)):
                    wide[z, y, x] = field[z, y, x0[x]] + xs[x] * (field[z, y, x0[x] + 1] - field[z, y, x0[x]])
        plane, row = np.empty((field.shape[1], len(xs)), np.float32), len(xs)
        for z in range(len(zs)):
            upper, lower, down = wide[z0[z]].ravel(), wide[z0[z] + 1].ravel(), zs[z]
            flat = plane.ravel()
            for k in range(len(flat)):
                flat[k] = upper[k] + down * (lower[k] - upper[k])
            for y in range(len(ys)):
                near, far, across, out = plane[y0[y]], plane[y0[y] + 1], ys[y], strengths[at : at + row]
                for x in range(row):
                    value = near[x] + across * (far[x] - near[x])
                    out[x] = np.uint8(np.int32(value * np.float32(250)) + 1) if value > cut else np.uint8(0)
                at += row
    return raw_boxes, strengths


@kernel
def _field(node: int, box: Ids, parent: Ids, entry: Ids, piece: Ids, votes: Image) -> Image:
    """A candidate's chances in its box, with a rim of one voxel. The block's border carries on outwards."""
    field = np.zeros((box[3] - box[0] + 2, box[4] - box[1] + 2, box[5] - box[2] + 2), np.float32)
    for z in range(field.shape[0]):
        at_z = min(max(box[0] + z - 1, 0), entry.shape[0] - 1)
        for y in range(field.shape[1]):
            at_y = min(max(box[1] + y - 1, 0), entry.shape[1] - 1)
            for x in range(field.shape[2]):
                at_x = min(max(box[2] + x - 1, 0), entry.shape[2] - 1)
                i = entry[at_z, at_y, at_x] - 1
                owner = piece[i] if i >= 0 else -1
                while 0 <= owner < node:
                    owner = parent[owner]
                if owner == node:
                    field[z, y, x] = votes[i, 3]
    return field


@kernel
def _places(
    axis: int,
    raw_box: Ids,
    box: Ids,
    centre: Floats,
    origin: Floats,
    steps: Floats,
    stretch: Floats,
    side: int,
) -> tuple[Ids, Image]:
    """For each raw voxel along an axis: the entry of the field before it, and the way to the next."""
    count = raw_box[3 + axis] - raw_box[axis]
    before, share = np.empty(count, np.int32), np.empty(count, np.float32)
    for i in range(count):
        working = (raw_box[axis] + i + 0.5) / steps[axis] - 0.5 - origin[axis]
        place = min(
            max(centre[axis] + (working - centre[axis]) / stretch[axis] - box[axis] + 1, 0.0), side - 1.0
        )
        before[i] = min(int(place), side - 2)
        share[i] = place - before[i]
    return before, share


@kernel
def _row(boxes: Ids, ends: NDArray[np.int64], i: int, z: int, y: int, x: int) -> int:
    """Where the voxel (z, y, x) of outline `i` is kept."""
    rows = (z - boxes[i, 0]) * (boxes[i, 4] - boxes[i, 1]) + y - boxes[i, 1]
    return int(ends[i] + rows * (boxes[i, 5] - boxes[i, 2]) + x - boxes[i, 2])


@kernel
def _separate(boxes: Ids, ends: NDArray[np.int64], strengths: Strengths, order: NDArray[np.int64]) -> None:
    for rank in range(len(order)):
        for later in range(rank + 1, len(order)):
            if boxes[order[later], 2] >= boxes[order[rank], 5]:
                break
            i, j = min(order[rank], order[later]), max(order[rank], order[later])
            first_y, last_y = max(boxes[i, 1], boxes[j, 1]), min(boxes[i, 4], boxes[j, 4])
            x, last_x = max(boxes[i, 2], boxes[j, 2]), min(boxes[i, 5], boxes[j, 5])
            for y in range(first_y, last_y):
                for z in range(max(boxes[i, 0], boxes[j, 0]), min(boxes[i, 3], boxes[j, 3])):
                    one, other = (
                        strengths[_row(boxes, ends, i, z, y, x) :],
                        strengths[_row(boxes, ends, j, z, y, x) :],
                    )
                    for k in range(last_x - x):
                        if one[k] >= other[k]:
                            other[k] = 0
                        else:
                            one[k] = 0


@kernel
def _tightened(boxes: Ids, ends: NDArray[np.int64], strengths: Strengths) -> tuple[Ids, NDArray[np.bool_]]:
    tight, packed, at = np.zeros_like(boxes), np.empty(len(strengths), np.bool_), 0
    for i in range(len(boxes)):
        width = boxes[i, 5] - boxes[i, 2]
        columns, z0, y0, z1, y1 = np.zeros(width, np.uint8), 2**30, 2**30, 0, 0
        for z in range(boxes[i, 0], boxes[i, 3]):
            for y in range(boxes[i, 1], boxes[i, 4]):
                row, any_inside = strengths[_row(boxes, ends, i, z, y, boxes[i, 2]) :], np.uint8(0)
                for x in range(width):
                    columns[x] |= row[x]
                    any_inside |= row[x]
                if any_inside:
                    z0, y0, z1, y1 = min(z0, z), min(y0, y), z + 1, max(y1, y + 1)
        if z1:
            used = np.flatnonzero(columns)
            x0, x1 = boxes[i, 2] + used[0], boxes[i, 2] + used[-1] + 1
            tight[i, 0], tight[i, 1], tight[i, 2], tight[i, 3], tight[i, 4], tight[i, 5] = (
                z0,
                y0,
                x0,
                z1,
                y1,
                x1,
            )
            for z in range(z0, z1):
                for y in range(y0, y1):
                    row, out = strengths[_row(boxes, ends, i, z, y, x0) :], packed[at:]
                    for x in range(x1 - x0):
                        out[x] = row[x] > 0
                    at += x1 - x0
    return tight, packed
