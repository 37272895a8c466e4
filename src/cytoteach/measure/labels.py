"""From a list of objects to a label image, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.measure.runs import Runs
from cytoteach.objects import Body, box_at
from cytoteach.stack import Box, LazyVolume, Volume, slabs
from cytoteach.threads import Progress, in_parallel, silent

LARGEST_LABEL = 2**32 - 1
_TASK_VOXELS = 1_000_000


class LabelVolume(LazyVolume):
    """The label image of `bodies`, painted only where it is indexed. It has 32 bits if an id needs them."""

    def __init__(self, bodies: Sequence[Body], shape: Sequence[int]) -> None:
        self.bodies = bodies
        self.ids = np.array([body.label for body in bodies], np.int64)
        edges = [edge for body in bodies for side in body.box for edge in (side.start, side.stop)]
        self.boxes = np.array(edges, np.int64).reshape(-1, 3, 2).transpose(0, 2, 1).copy()
        """The (n, 2, 3) starts and stops."""
        if (self.boxes < 0).any() or (self.boxes > shape).any():
            raise ValueError("a body's box leaves the stack")
        super().__init__(shape, np.uint16 if self.ids.max(initial=0) < 2**16 else np.uint32)
        self._latest: tuple[bytes, list[Runs]] = (b"", [])

    def runs_near(self, box: Box) -> list[Runs]:
        """The bodies whose boxes meet `box`, in portions that are each a task for one thread."""
        start, stop = corners(box)
        near = np.flatnonzero(((self.boxes[:, 0] < stop) & (self.boxes[:, 1] > start)).all(axis=1))
        latest = self._latest  # The labels and the table ask for the same.
        if latest[0] != near.tobytes():
            voxels = (self.boxes[near, 1] - self.boxes[near, 0]).prod(axis=1)
            portions = np.split(near, np.flatnonzero(np.diff(voxels.cumsum() // _TASK_VOXELS)) + 1)
            self._latest = latest = near.tobytes(), in_parallel(self._encoded, portions if near.size else [])
        return latest[1]

    def block(self, box: Box) -> NDArray[Any]:
        start, stop = corners(box)
        canvas, ids = np.zeros(stop - start, self.dtype), self.ids.astype(self.dtype)
        in_parallel(lambda runs: runs.paint(canvas, start, ids[runs.members]), self.runs_near(box))
        return canvas

    def _encoded(self, members: NDArray[np.intp]) -> Runs:
        return Runs.of(members, [self.bodies[i].mask for i in members.tolist()], self.boxes[members])


def corners(box: Box) -> NDArray[np.int64]:
    """The start and the stop of a box, as two rows."""
    return np.array([[side.start for side in box], [side.stop for side in box]], np.int64)


def checked_ids(labels: NDArray[Any], name: object) -> NDArray[Any]:
    """`labels` as integers. `name` says in a refusal where they came from."""
    whole = labels.dtype.kind != "f" or (labels == np.floor(labels)).all()
    if not whole or labels.min() < 0 or int(min(labels.max(), np.float64(2**33))) > LARGEST_LABEL:
        raise CytoteachError(
            f"{name} is not a label image: its values must be whole numbers from 0 to {LARGEST_LABEL:,}."
        )
    return labels.astype(np.uint32)


def bodies_in(labels: Volume, name: object = "labels", progress: Progress = silent) -> list[Body]:
    """The objects of a label image, in the order of their ids. It is read slab by slab."""
    if isinstance(labels, LabelVolume):
        return sorted(labels.bodies, key=lambda body: body.label)
    pieces: dict[int, list[Body]] = {}
    room = 0
    for slab in slabs(labels.shape):
        for piece in _pieces(checked_ids(np.asarray(labels[slab]), name), slab[0].start):
            pieces.setdefault(piece.label, []).append(piece)
            room += piece.mask.size
            if room > 2**28 + 30 * np.prod(labels.shape[1:]) * slab[0].stop:
                raise CytoteachError(f"{name} is not a label image: its values are scattered all over it.")
        progress(slab[0].stop / labels.shape[0])
    return [_joined(pieces.pop(label)) for label in sorted(pieces)]


def _pieces(slab: NDArray[np.uint32], first_plane: int) -> Iterator[Body]:
    from scipy.ndimage import find_objects

    ids: Any = range(int(slab.max()) + 1)
    if len(ids) > slab.size:  # A few huge ids must not cost a table with a row for every number.
        ids = np.union1d(slab, [0])
        slab = np.searchsorted(ids, slab).astype(np.uint32)
    for number, box in enumerate(find_objects(slab), 1):
        if box:
            planes = slice(box[0].start + first_plane, box[0].stop + first_plane)
            yield Body(int(ids[number]), (planes, box[1], box[2]), slab[box] == number)


def _joined(pieces: list[Body]) -> Body:
    if len(pieces) == 1:
        return pieces[0]
    boxes = np.array([corners(piece.box) for piece in pieces])
    start, stop = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    mask = np.zeros(stop - start, bool)
    for piece, (low, high) in zip(pieces, boxes, strict=True):
        mask[box_at(low - start, high - low)] = piece.mask
    return Body(pieces[0].label, box_at(start, mask.shape), mask)
