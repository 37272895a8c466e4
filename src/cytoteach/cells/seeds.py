"""Check the points that a user gives."""

from typing import Any

import numpy as np

from cytoteach.errors import CytoteachError
from cytoteach.harmonics import Floats
from cytoteach.stack import Stack

MOST_SEEDS = 1_000_000


def labelled_seeds(seeds: Any, stack: Stack) -> tuple[list[int], Floats]:
    """Labels and (n, 3) voxels, from voxels or from a label image, whose objects keep their ids."""
    if len(shape := getattr(seeds, "shape", ())) != 3:
        voxels = checked_voxels(seeds, stack, "seed")
        labels = list(range(1, len(voxels) + 1))
    elif tuple(shape) != stack.shape:
        raise CytoteachError(
            f"The seeds are a label image of shape {tuple(shape)}, and the stack has {stack.shape}; "
            "pass labels of this stack."
        )
    else:
        from cytoteach.measure.labels import bodies_in

        bodies = bodies_in(seeds)
        labels = [body.label for body in bodies]
        middles = [np.argwhere(body.mask).mean(0) + [side.start for side in body.box] for body in bodies]
        voxels = np.array(middles).reshape(-1, 3)
    if len(voxels) > MOST_SEEDS:
        raise CytoteachError(
            f"There are {len(voxels):,} seeds; give one for each cell, {MOST_SEEDS:,} at most."
        )
    seen: dict[tuple[float, ...], int] = {}
    for label, voxel in zip(labels, voxels.tolist(), strict=True):
        if (first := seen.setdefault(tuple(voxel), label)) != label:
            raise CytoteachError(
                f"Seeds {first} and {label} are both at {_shown(voxel)}; give one for each cell."
            )
    return labels, voxels


def checked_voxels(points: Any, stack: Stack, what: str) -> Floats:
    """(n, 3) voxels inside the stack; `what` is the user's word for one of them."""
    try:
        voxels = np.array(points, float, order="C")
    except TypeError, ValueError:
        raise CytoteachError(f"The {what}s are not numbers; give each as (z, y, x) in voxels.") from None
    if voxels.shape in ((0,), (3,)):
        voxels = voxels.reshape(-1, 3)
    if voxels.ndim != 2 or voxels.shape[1] != 3:
        raise CytoteachError(f"The {what}s have shape {voxels.shape}; give each as (z, y, x) in voxels.")
    inside = np.all((voxels >= -0.5) & (voxels < stack.shape), axis=1)
    if not inside.all():
        first = int(inside.argmin())
        raise CytoteachError(
            f"{what.capitalize()} {first + 1} is at {_shown(voxels[first])}, outside the stack of shape "
            f"{stack.shape}; give it as (z, y, x) in voxels, counted from 0."
        )
    return voxels


def _shown(voxel: Any) -> str:
    return "({:g}, {:g}, {:g})".format(*voxel)
