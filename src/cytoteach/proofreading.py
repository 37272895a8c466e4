"""Delete, add, split and merge objects. Each call makes a `Correction` for `lesson.record`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.blocks import within
from cytoteach.cells.lesson import CellLesson
from cytoteach.cells.seeds import checked_voxels
from cytoteach.corrections import Correction
from cytoteach.errors import CytoteachError
from cytoteach.nuclei.lesson import NucleusLesson
from cytoteach.objects import Body, Outline, box_at, common
from cytoteach.stack import Stack
from cytoteach.threads import silent

Point = Sequence[float]
"""A voxel, as (z, y, x)."""
_SMALLEST_PART = 0.15
"""A cut that leaves less than this share on one side has found no waist."""


def body_at(bodies: Iterable[Body], voxel: Point) -> Body | None:
    """The one of `bodies` that holds a (z, y, x) voxel."""
    place = [round(float(each)) for each in voxel]
    for body in bodies:
        inside = all(side.start <= at < side.stop for side, at in zip(body.box, place, strict=True))
        if inside and body.mask[tuple(place - _start(body))]:
            return body
    return None


def delete(stack: Stack, *bodies: Body) -> Correction:
    """Take objects out of the results."""
    return _exchange(stack, bodies, ())


def keep(stack: Stack, *bodies: Body) -> Correction:
    """Approve objects: they stay as they are whatever is taught later, and are no longer doubtful."""
    return _exchange(stack, (), [replace(body, score=1.0) for body in bodies])


def add(
    lesson: NucleusLesson | CellLesson, stack: Stack, voxel: Point, present: Sequence[Body]
) -> Correction:
    """Outline a missed object around `voxel`. It takes no voxel from those that are `present`."""
    seeds = checked_voxels([voxel], stack, "point")
    if body_at(present, voxel):
        raise CytoteachError("That place is outlined already. Delete or split that object first.")
    if isinstance(lesson, CellLesson):
        bodies = lesson.model.find(stack, seeds=seeds, diameter=None, progress=silent).bodies
    else:
        question = lesson.outline_at(lesson.add_stack(stack), voxel)
        bodies = [Body(0, question.box, question.mask, 1.0)] if question else []
    if not (bodies := clear_of(bodies, present)):
        raise CytoteachError("Nothing stands out from the background there. Try the middle of the object.")
    return _exchange(stack, (), bodies)


def split(stack: Stack, body: Body, one: Point, other: Point) -> Correction:
    """Cut an object between two voxels, one in each part: at its waist, or halfway if it has none."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter
    from skimage.segmentation import watershed

    places = np.rint(checked_voxels([one, other], stack, "point")).astype(int) - _start(body)
    if not (body_at([body], one) and body_at([body], other)) or (places[0] == places[1]).all():
        raise CytoteachError("To split an object, give two places inside it, one in each part.")
    steps = _steps(stack, body)
    depth = distance_transform_edt(np.pad(body.mask, 1), steps)[1:-1, 1:-1, 1:-1]
    values = np.nan_to_num(stack.read(body.box).astype(np.float32), posinf=0, neginf=0)
    light = gaussian_filter(values, 0.25 * depth.max() / steps)
    # A waist is narrow, and usually dim too.
    height = depth / depth.max() + 0.5 * light / (np.ptp(light) or 1)
    # A click stands for its whole hill, or one on a flank would be overrun from the other side.
    hills = watershed(-height, mask=body.mask)
    first_hill, second_hill = (hills == hill for hill in hills[tuple(places.T)])
    basins = watershed(-height, np.select([first_hill, second_hill], [1, 2]), mask=body.mask)
    grid: Sequence[NDArray[np.int64]] = np.indices(body.mask.shape, sparse=True)
    near, far = (
        sum(((axis - at) * step) ** 2 for axis, at, step in zip(grid, place, steps, strict=True))
        for place in places
    )
    has_waist = min((basins == 1).sum(), (basins == 2).sum()) > _SMALLEST_PART * body.mask.sum()
    first = np.where((basins > 0) & has_waist, basins == 1, near <= far)
    plain = Body(0, body.box, body.mask, 1.0)
    return _exchange(
        stack, [body], filter(None, (plain.with_mask(body.mask & side) for side in (first, ~first)))
    )


def merge(stack: Stack, one: Body, other: Body, present: Sequence[Body] = ()) -> Correction:
    """Join two neighbours, and fill the gap between them where none of those that are `present` lies."""
    from scipy.ndimage import distance_transform_edt

    if one is other:
        raise CytoteachError("That is the same object twice. Choose two that lie side by side.")
    apart = CytoteachError("These two lie too far apart to be one object. Choose two that lie side by side.")
    starts, shapes = np.array([_start(one), _start(other)]), np.array([one.mask.shape, other.mask.shape])
    shape = (starts + shapes).max(0) - starts.min(0)
    if np.any(shape > shapes.sum(0) + shapes.max(0)):
        raise apart
    box = box_at(starts.min(0), shape)
    masks = np.zeros((2, *shape), bool)
    for mask, body in zip(masks, (one, other), strict=True):
        mask[within(body.box, box)] = body.mask
    steps = _steps(stack, max(one, other, key=lambda body: body.mask.size))
    detour = distance_transform_edt(~masks[0], steps) + distance_transform_edt(~masks[1], steps)
    if detour.min() > 0.5 * (shapes * steps).max() + steps.max():
        raise apart
    joined = Body(0, box, masks.any(0) | (detour <= detour.min() + 1.01 * steps[2]), 1.0)
    bystanders = [body for body in present if body is not one and body is not other]
    return _exchange(stack, [one, other], clear_of([joined], bystanders))


def _exchange(stack: Stack, removed: Iterable[Body], kept: Iterable[Body]) -> Correction:
    return Correction(
        stack=stack.fingerprint,
        removed=tuple(Outline.of(body.box, body.mask) for body in removed),
        kept=tuple(map(Outline.of_body, kept)),
    )


def clear_of(bodies: Sequence[Body], others: Sequence[Body]) -> list[Body]:
    """`bodies` without the voxels of `others`. Those with none left are dropped."""
    trimmed = []
    for body in bodies:
        mask = body.mask.copy()
        for other in others:
            if both := common(body.box, other.box):
                mask[both[0]] &= ~other.mask[both[1]]
        trimmed.append(body.with_mask(mask))
    return list(filter(None, trimmed))


def _start(body: Body) -> NDArray[Any]:
    return np.array([side.start for side in body.box])


def _steps(stack: Stack, body: Body) -> NDArray[np.float64]:
    """A voxel's sides in pixel widths. Where the z step is unknown, the body counts as about round."""
    z, y, x = stack.voxel_size
    depth, *across = body.mask.shape
    return np.array([z / x if z and x else max(min(across) / depth, 1), y / x if y and x else 1, 1], float)
