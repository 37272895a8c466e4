"""One object enlarged, with its surroundings."""

import base64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cytoteach.app.overlays import middle
from cytoteach.app.pictures import Spans, flat, greys, labels_in, levels, stack_levels, values_in
from cytoteach.objects import Body
from cytoteach.stack import Stack

MOST_STRIP_PLANES = 12
_FRAME = 1.6
"""What is in sight for certain, in lengths of the object."""
_SURPLUS = 1.45
"""So much more is sent, which fills a picture that is not square."""
_FEWEST_PIXELS = 16
_VIEW_PIXELS, _STRIP_PIXELS = 192, 72
_MOST_GAIN = 4
"""Over the viewer's contrast. With more, noise would look like a dim nucleus."""


def close_up(stack: Stack, body: Body, usual: ArrayLike | None, *, strip: bool) -> dict[str, Any]:
    """Three sections through a body, and with `strip` its planes, each with the body's mask.

    A body that is smaller than the `usual` (z, y, x) size in voxels looks smaller too.
    """
    shape = np.array(body.mask.shape)
    typical = shape if usual is None else np.asarray(usual, float)
    depth, *across = np.maximum(shape, typical)
    reach = np.array([depth + 1, *[max(*across, _FEWEST_PIXELS)] * 2]) * _FRAME / 2
    focus = [side.start for side in body.box] + shape / 2
    z, _, x = stack.voxel_size
    steps = np.array([z / x if z and x else typical[2] / typical[0], 1, 1])

    def spans(axis: int, at: int, extent: NDArray[np.float64], pixels: int) -> Spans:
        ends = np.clip([np.floor(focus - extent), np.ceil(focus + extent)], 0, stack.shape).astype(int)
        whole = [range(start, stop, -((start - stop) // pixels)) for start, stop in ends.T.tolist()]
        return [*whole[:axis], range(at, at + 1), *whole[axis + 1 :]]

    centre, beside = middle(body), _SURPLUS * (reach * steps).max() / steps
    cuts = [
        (axis, spans(axis, at, beside if axis else _SURPLUS * reach, _VIEW_PIXELS))
        for axis, at in enumerate(centre)
    ]
    if strip:
        first, last = max(body.box[0].start - 1, 0), min(body.box[0].stop, stack.shape[0] - 1)
        planes = np.unique(np.linspace(first, last, MOST_STRIP_PLANES).round().astype(int)).tolist()
        cuts += [(0, spans(0, at, 1.15 * reach, _STRIP_PIXELS)) for at in planes]
    values = [values_in(stack.data, where) for _, where in cuts]
    near = levels(np.concatenate([each.ravel() for each in values[:3]]))
    overall = stack_levels(stack, stack.channel)
    low = near["low"]
    high = max(near["high"], low + (overall["high"] - overall["low"]) / _MOST_GAIN)
    alone = [Body(1, body.box, body.mask)]
    pictures = [
        {
            "axis": axis,
            "spans": [[span.start, span.stop, span.step] for span in where],
            "focus": focus.tolist(),
            "reach": reach.tolist(),
            "greys": _text(flat(greys(block, low, high), axis)),
            "mask": _text(flat(labels_in(alone, where), axis).astype(np.uint8)),
        }
        for (axis, where), block in zip(cuts, values, strict=True)
    ]
    box = [[int(side.start), int(side.stop)] for side in body.box]
    return {"centre": centre, "box": box, "views": pictures[:3], "strip": pictures[3:]}


def _text(pixels: NDArray[np.uint8]) -> str:
    return base64.b64encode(pixels.tobytes()).decode()
