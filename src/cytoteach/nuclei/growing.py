"""Outline a nucleus from one voxel inside it, where the method proposed nothing."""

import numpy as np
from numpy.typing import NDArray

from cytoteach.blocks import widened
from cytoteach.objects import Body, box_at
from cytoteach.stack import Stack


def grown(stack: Stack, voxel: tuple[int, int, int], size_vox: NDArray[np.float64]) -> Body | None:
    """What stands out around `voxel`, within reach of a nucleus of `size_vox`.

    None if it is no brighter there.
    """
    from scipy import ndimage as ndi

    box = widened(box_at(voxel, (1, 1, 1)), np.ceil(1.2 * size_vox).astype(int).tolist(), stack.shape)
    raw = stack.read(box).astype(np.float64)
    real = np.isfinite(raw)
    image = ndi.gaussian_filter(np.where(real, raw, raw[real].min() if real.any() else 0), size_vox / 14)
    click = np.subtract(voxel, [side.start for side in box])
    places = np.ogrid[tuple(map(slice, image.shape))]

    def away(centre: NDArray[np.float64]) -> NDArray[np.float64]:
        """In radii of a typical nucleus."""
        squares = ((2 * (at - c) / size) ** 2 for at, c, size in zip(places, centre, size_vox, strict=True))
        return np.asarray(np.sqrt(sum(squares)))

    inside, around = np.median(image[away(click) < 0.4]), np.quantile(image, 0.25)
    if not inside > around:
        return None
    bright, centre = image > around + 0.45 * (inside - around), click
    for _ in range(3):  # The click may be off centre.
        parts, _ = ndi.label(bright & (away(centre) < 1.25))
        mask = (parts > 0) & (parts == np.bincount(parts[away(click) < 0.4], minlength=2)[1:].argmax() + 1)
        if not mask.any():
            return None
        centre = np.argwhere(mask).mean(0)
    return Body(0, box, mask).with_mask(np.stack([ndi.binary_fill_holes(plane) for plane in mask]))
