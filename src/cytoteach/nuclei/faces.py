"""Tell a nucleus that a face of the stack cuts from one that ends just short of it.

The working grid is too coarse for that, and the table's border columns depend on it.
"""

from collections.abc import Sequence

import numpy as np

from cytoteach.blocks import within
from cytoteach.objects import Body, box_at
from cytoteach.stack import Stack


def clear_of_dark_faces(bodies: Sequence[Body], darks: Sequence[float], stack: Stack) -> list[Body]:
    """Take from each body its voxels on a face of the stack, if their raw mean is below its `darks`."""
    trimmed = list(bodies)
    ends = np.array([(side.start, side.stop) for body in bodies for side in body.box], int).reshape(-1, 3, 2)
    for axis, length in enumerate(stack.shape):
        for end, face in enumerate((0, length - 1)):
            touching = np.flatnonzero((ends[:, axis, end] == end * length) & (np.ptp(ends[:, axis], 1) > 2))
            if not len(touching):
                continue
            first, stop = ends[touching, :, 0].min(0), ends[touching, :, 1].max(0)
            first[axis], stop[axis] = face, face + 1
            region = box_at(first, stop - first)
            layer: tuple[slice | int, ...] = (*[slice(None)] * axis, -end)
            raw = stack.read(region)[layer]
            for index in touching.tolist():
                body = trimmed[index]
                beside = tuple(side for each, side in enumerate(within(body.box, region)) if each != axis)
                on_face = body.box[axis].start <= face < body.box[axis].stop
                if on_face and not raw[beside][body.mask[layer]].mean(dtype=float) >= darks[index]:
                    mask = body.mask.copy()
                    mask[layer] = False
                    trimmed[index] = body.with_mask(mask) or body
    return trimmed
