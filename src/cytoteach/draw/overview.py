"""Three sections through a stack, in true proportions, with the outlines of its objects."""

import io
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from cytoteach.measure.labels import LabelVolume
from cytoteach.objects import box_at
from cytoteach.stack import Stack
from cytoteach.wording import counted

# Okabe and Ito's colours, which colour-blind readers tell apart.
OUTLINE_COLOURS = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 190, 140),
    (240, 228, 66),
    (240, 110, 30),
    (224, 131, 183),
)
_GREYS = 64
"""As many as the eye tells apart on a screen. More would only keep noise, which is slow to compress."""
_WHITE, _PAPER, _FIRST_COLOUR = _GREYS - 1, _GREYS, _GREYS + 1
_PALETTE = [
    *(round(255 * grey / _WHITE) for grey in range(_GREYS) for _ in "rgb"),
    *(32, 36, 44),
    *(value for colour in OUTLINE_COLOURS for value in colour),
]
_BRIGHTEST = 50
"""Of the image. On white, outlines would vanish."""
_SIDE_PIXELS = (440, 1200)
_MOST_OBJECTS_ACROSS = 60
_WIDEST_WITH_NO_OBJECTS = 4096
_BOLD_FROM_PIXELS = 60
"""Wider objects get outlines of two pixels."""
_GAP, _CAPTION = 10, 22


def overview(stack: Stack, found: LabelVolume | None = None) -> Image.Image:
    """The xy, xz and yz sections that cut the most objects. Only these are read and painted.

    Of a stack so large that its outlines would be specks, they show the part with the most objects.
    """
    labels = LabelVolume([], stack.shape) if found is None else found
    voxel = _proportions(stack, labels)
    window, boxes = _window(labels, voxel)
    z, y, x = at = [_busiest(boxes[:, :, axis], window[axis]) for axis in range(3)]
    shape = [side.stop - side.start for side in window]
    extents = voxel * shape
    pixels = np.clip(2.5 * max(shape), *_SIDE_PIXELS) / (extents[0] + extents[1:].max())
    depth, height, width = np.maximum(np.round(extents * pixels), 8).astype(int).tolist()
    sections = [(*window[:axis], at[axis], *window[axis + 1 :]) for axis in range(3)]
    views = [np.asarray(stack.data[section]) for section in sections], [labels[each] for each in sections]
    for three in views:
        three[2] = three[2].T
    low, high = _display_range(*views)
    is_bold = len(boxes) > 0 and np.median(boxes[:, 1, 2] - boxes[:, 0, 2]) * pixels > _BOLD_FROM_PIXELS

    right, below = max(width, 200) + 2 * _GAP, height + 2 * _CAPTION + _GAP
    picture = Image.new("P", (right + max(depth, 80) + _GAP, below + depth + _CAPTION + _GAP), _PAPER)
    corners = [(_GAP, _CAPTION + 2), (_GAP, below - 4), (right, _CAPTION + 2)]
    sizes = [(width, height), (width, depth), (depth, height)]
    cut = (
        f", {axis} from {side.start} to {side.stop}"
        for axis, side, whole in zip("zyx", window, stack.shape, strict=True)
        if side.stop - side.start < whole
    )
    captions = [f"xy at z = {z}{''.join(cut)}", f"xz at y = {y}", f"yz at x = {x}"]
    for values, ids, (left, top), size, caption in zip(*views, corners, sizes, captions, strict=True):
        panel = _greys(values, size, low, high)
        _outline(panel, ids, 2 if is_bold else 1)
        picture.paste(Image.frombytes("P", size, panel.tobytes()), (left, top))
        _write(picture, caption, left, top - _CAPTION + 4)
    bottom, count = picture.height - _CAPTION - 2, counted(len(labels.bodies), "object")
    if found is not None:
        _write(picture, count, min(right, picture.width - 8 * len(count)), bottom)
    _scale_bar(picture, bottom, width / shape[2], stack.voxel_size[2])
    picture.putpalette(_PALETTE)
    return picture


def overview_png(stack: Stack, found: LabelVolume | None = None) -> bytes:
    """The `overview` as the content of a file."""
    overview(stack, found).save(content := io.BytesIO(), "PNG", compress_level=1)
    return content.getvalue()


def _window(labels: LabelVolume, voxel: NDArray[np.float64]) -> tuple[list[slice], NDArray[np.int64]]:
    """The part to show, and the boxes of the objects in it."""
    boxes, shape = labels.boxes, np.array(labels.shape)
    if not len(boxes):
        sides = np.minimum(shape, _WIDEST_WITH_NO_OBJECTS)
        return list(box_at((shape - sides) // 2, sides)), boxes
    widest = max(_MOST_OBJECTS_ACROSS * np.median(boxes[:, 1, 2] - boxes[:, 0, 2]), _SIDE_PIXELS[1])
    sides = np.minimum(np.ceil(widest / voxel).astype(int), shape)
    centres = boxes.sum(axis=1) // 2
    tiles = np.ravel_multi_index(tuple((centres // sides).T), labels.shape, "clip")
    numbers, counts = np.unique(tiles, return_counts=True)
    start = np.clip(centres[tiles == numbers[counts.argmax()]].mean(axis=0) - sides // 2, 0, shape - sides)
    start = start.astype(int)
    inside = ((centres >= start) & (centres < start + sides)).all(axis=1)
    return list(box_at(start, sides)), boxes[inside]


def _busiest(spans: NDArray[np.int64], side: slice) -> int:
    """The section that passes near the middle of the most objects; the central one among equals."""
    (start, stop), length = spans.T - side.start, side.stop - side.start
    rim = (stop - start) // 3
    opened, closed = (
        np.bincount(np.clip(at, 0, length), minlength=length + 1) for at in (start + rim, stop - rim)
    )
    cut = (opened - closed).cumsum()[:length]
    return int(side.start + np.argmax(cut - np.abs(np.arange(length) - length // 2) / length))


def _proportions(stack: Stack, labels: LabelVolume) -> NDArray[np.float64]:
    """The voxel's sides in pixel widths. An unknown z step is drawn so that the objects look round."""
    z, y, x = stack.voxel_size
    sides = labels.boxes[:, 1] - labels.boxes[:, 0]
    guess = np.median(sides[:, 2] / sides[:, 0]) if len(sides) and not (z and x) else 1.0
    return np.array([z / x if z and x else guess, y / x if y and x else 1.0, 1.0])


def _display_range(values: list[NDArray[Any]], ids: list[NDArray[Any]]) -> tuple[float, float]:
    """From the background to the bright parts of objects, however few those are."""
    sample, inside = (
        np.concatenate([view.flat[:: view.size // 4000 * 2 + 1] for view in three]) for three in (values, ids)
    )
    finite = np.isfinite(sample)
    everywhere, objects = np.sort(sample[finite]), np.sort(sample[finite & (inside > 0)])
    if not everywhere.size:
        return 0.0, 1.0
    low, high = float(everywhere[everywhere.size // 50]), float(everywhere[everywhere.size * 997 // 1000])
    high = max(high, float(objects[objects.size * 98 // 100])) if objects.size else high
    return low, high if high > low else low + max(abs(low), 1)


def _greys(values: NDArray[Any], size: tuple[int, int], low: float, high: float) -> NDArray[np.uint8]:
    shares = np.fmin(np.fmax((values.astype(np.float32) - low) / (high - low), 0), 1)
    greys = Image.fromarray((_BRIGHTEST * shares**0.75).astype(np.uint8))  # The power lifts dim objects.
    enlarged = size[0] >= values.shape[1] and size[1] >= values.shape[0]
    return np.array(greys.resize(size, Image.Resampling.NEAREST if enlarged else Image.Resampling.BOX))


def _outline(panel: NDArray[np.uint8], ids: NDArray[Any], thickness: int) -> None:
    """Colour the outermost pixels of each object."""
    shown = np.asarray(
        Image.fromarray(ids.astype(np.int32)).resize(panel.shape[::-1], Image.Resampling.NEAREST)
    )
    edge, t = np.zeros(shown.shape, bool), thickness
    down, across = shown[t:] != shown[:-t], shown[:, t:] != shown[:, :-t]
    edge[t:] |= down
    edge[:-t] |= down
    edge[:, t:] |= across
    edge[:, :-t] |= across
    edge &= shown != 0
    panel[edge] = _FIRST_COLOUR + shown[edge] % len(OUTLINE_COLOURS)


def _scale_bar(picture: Image.Image, top: int, pixels_per_voxel: float, step_um: float | None) -> None:
    pixels_per_unit = pixels_per_voxel / (step_um or 1)
    power = 10.0 ** math.floor(math.log10(110 / pixels_per_unit))
    length = max(each * power for each in (1, 2, 5) if each * power * pixels_per_unit <= 110.001)
    end = _GAP + round(length * pixels_per_unit)
    picture.paste(_WHITE, (_GAP, top + 7, end, top + 11))
    _write(picture, f"{length:g} {'µm' if step_um else 'pixels'}", end + 8, top)


def _write(picture: Image.Image, text: str, left: int, top: int) -> None:
    for letter in text:
        glyph = _glyph(letter)
        picture.paste(glyph, (left, top))
        left += glyph.width


@cache
def _glyph(letter: str) -> Image.Image:
    """A letter in greys on the paper. Drawn once: setting text costs more than the rest of a picture."""
    font, drawn = ImageFont.load_default(14), letter.replace("µ", "u")
    ink = Image.new("L", (round(font.getlength(drawn)), 18))
    draw = ImageDraw.Draw(ink)
    draw.text((0, 0), drawn, 255, font)
    if letter == "µ":  # Pillow's font has none.
        draw.line([(1, 10), (1, 17)], 230)
    cover = np.asarray(ink) / 255
    greys = np.where(cover > 0.05, 9 + cover * (_WHITE - 15), _PAPER).astype(np.uint8)
    return Image.frombytes("P", ink.size, greys.tobytes())
