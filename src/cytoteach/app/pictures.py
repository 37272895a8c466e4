"""Sections and thumbnails for the page. Only the voxels that they show are read."""

import io
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cytoteach.app.overlays import Overlay
from cytoteach.objects import Body
from cytoteach.stack import Stack, Volume

Spans = Sequence[range]
"""The voxels of a section along z, y and x."""
_THUMBNAIL_SIDE = 320
_levels: WeakKeyDictionary[Stack, dict[int, dict[str, float]]] = WeakKeyDictionary()


def values_in(volume: Volume, spans: Spans) -> NDArray[np.float32]:
    """The raw values; NaN stays NaN."""
    return np.asarray(volume[tuple(slice(span.start, span.stop, span.step) for span in spans)], np.float32)


def greys(values: NDArray[np.float32], low: float, high: float) -> NDArray[np.uint8]:
    """From 0 at `low` to 255 at `high`."""
    shares = (values - low) / (high - low or 1)
    return np.asarray(np.fmin(np.fmax(shares, 0), 1) * 255, np.uint8)


def flat(block: NDArray[Any], axis: int) -> NDArray[Any]:
    """A section across `axis` as the page shows it: xy, xz, or yz with z running to the right."""
    return np.ascontiguousarray(block[:, :, 0].T if axis == 2 else block.squeeze(axis))


def labels_in(bodies: Sequence[Body], spans: Spans) -> NDArray[np.uint32]:
    """The labels at these voxels. The shared pool may be busy with a model, so they are painted here."""
    canvas = np.zeros([len(span) for span in spans], np.uint32)
    for body in bodies:
        there, here = [], []
        for span, side in zip(spans, body.box, strict=True):
            first, last = (max(-((span.start - edge) // span.step), 0) for edge in (side.start, side.stop))
            some = span[first:last]
            here.append(slice(first, last))
            there.append(
                slice(some.start - side.start, some.stop - side.start, span.step) if some else slice(0)
            )
        canvas[tuple(here)][body.mask[tuple(there)]] = body.label
    return canvas


def section(layers: Sequence[NDArray[np.uint8]], overlay: Overlay | None, spans: Spans, axis: int) -> bytes:
    """The greys of each layer, then the labels as runs: all their starts, and all their values."""
    bodies = overlay.near([span.start for span in spans], [span.stop for span in spans]) if overlay else []
    labels = flat(labels_in(bodies, spans), axis).ravel()
    starts = np.append(0, np.flatnonzero(labels[1:] != labels[:-1]) + 1)
    runs = np.array([starts, labels[starts]], "<u4")
    return b"".join(flat(layer, axis).tobytes() for layer in layers) + runs.tobytes()


def sample(stack: Stack, channel: int, side: int) -> NDArray[np.float32]:
    """A few planes, thinned to at most `side` pixels each way."""
    depth, height, width = stack.shape
    step = -(-max(height, width) // side)
    count = int(np.clip(8e6 / (height * width), 3, 16))
    planes = np.unique(np.linspace(0, depth, count + 2)[1:-1].astype(int)).tolist()
    across = range(0, height, step), range(0, width, step)
    return np.concatenate(
        [values_in(stack.channels[channel].data, (range(z, z + 1), *across)) for z in planes]
    )


def levels(values: NDArray[np.float32]) -> dict[str, float]:
    """The least and the most of a sample, and a display range that suits sparse stacks too."""
    finite = values[np.isfinite(values)].astype(float)
    if not finite.size or finite.min() == finite.max():
        least = float(finite.min(initial=0))
        return {"least": least, "low": least, "high": least + 1, "most": least + 1}
    low, median, usual, top = np.quantile(finite, (0.02, 0.5, 0.998, 0.9999))
    bright = finite[finite > median + 0.25 * (top - median)]
    high = max(usual, np.quantile(bright, 0.9)) if bright.size else finite.max()
    return {
        "least": finite.min(),
        "low": low,
        "high": high if high > low else finite.max(),
        "most": finite.max(),
    }


def stack_levels(stack: Stack, channel: int) -> dict[str, float]:
    """The `levels` of a whole channel."""
    known = _levels.setdefault(stack, {})
    if channel not in known:
        known[channel] = levels(sample(stack, channel, 512))
    return known[channel]


def thumbnail(stack: Stack, channel: int) -> bytes:
    """A PNG of the brightest of a few planes."""
    brightest = np.fmax.reduce(sample(stack, channel, _THUMBNAIL_SIDE))
    shown, png = levels(brightest), io.BytesIO()
    Image.fromarray(greys(brightest, shown["low"], shown["high"])).save(png, "PNG", compress_level=1)
    return png.getvalue()
