"""Tell pure noise from a faint specimen.

In a small stack, a chance clump of noise can look like a nucleus.
"""

import numpy as np
from numpy.typing import NDArray

from cytoteach.blocks import widened
from cytoteach.nuclei.grid import Levels
from cytoteach.objects import box_at
from cytoteach.stack import Stack

_STANDARD_ERRORS = 4.5


def has_structure(
    stack: Stack, levels: Levels, centre_vox: NDArray[np.float64], size_vox: NDArray[np.float64]
) -> bool:
    """Around a place: are neighbours more alike than chance allows, as voxels or as thirds of a nucleus?"""
    centre = np.minimum(centre_vox, np.subtract(stack.shape, 1))
    reach = np.minimum(np.ceil(2 * size_vox), (8, 128, 128)).astype(int).tolist()
    raw = stack.read(widened(box_at(centre, (1, 1, 1)), reach, stack.shape)).astype(np.float64)
    real = np.isfinite(raw) & (raw <= levels.ceiling)
    raw = np.where(real, raw, raw[real].mean() if real.any() else 0)
    cell = np.clip(size_vox // 3, 1, raw.shape).astype(int)
    counts = raw.shape // cell
    pooled = raw[box_at((0, 0, 0), counts * cell)].reshape(np.c_[counts, cell].ravel()).mean((1, 3, 5))
    return _alike(pooled) or _alike(raw)


def _alike(image: NDArray[np.float64]) -> bool:
    """Flicker between planes and an even slope of the light are no specimen."""
    excess = image - image.mean((1, 2), keepdims=True)
    for ramp in np.indices(image.shape)[1:] - np.reshape(image.shape[1:], (2, 1, 1, 1)) / 2 + 0.5:
        excess -= ramp * (ramp * excess).sum() / max((ramp**2).sum(), 1)
    products = np.append(excess[:, 1:] * excess[:, :-1], excess[:, :, 1:] * excess[:, :, :-1])
    return bool(products.sum() > _STANDARD_ERRORS * np.sqrt(len(products)) * np.mean(excess**2))
