"""Simulated examples for the network, on its working grid."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from cytoteach.nuclei.grid import USUAL
from cytoteach.nuclei.levelling import levelled
from cytoteach.simulate.fields import spread
from cytoteach.simulate.microscope import Microscope
from cytoteach.simulate.nuclei import record
from cytoteach.simulate.specimen import Specimen

SCENE = (22, 80, 80)
CROP = (16, 56, 56)
PLAIN = Specimen(shape_spread=0.02, lumps=0, chromatin=0, nucleoli=0, mitoses=0, debris=0, cytoplasm=0)
PERFECT = Microscope(blur_xy=0, blur_z=0, defocus=0, haze=0, shading=0)


@dataclass(frozen=True)
class Scene:
    planes: np.ndarray  # (Z, 2, Y, X)
    labels: np.ndarray
    extents: np.ndarray
    on_scale: bool


def scene(rng: np.random.Generator) -> Scene:
    """Most scenes have the scale of the working grid. The others teach the survey which way to zoom."""
    on_scale = rng.random() < 0.8
    width = spread(rng, 7.5, 14) if on_scale else spread(rng, 3.5, 50)
    specimen, microscope = Specimen.random(rng), Microscope.random(rng)
    if rng.random() < 0.05:  # Beads and drawings, as people try first.
        specimen = replace(PLAIN, layout="full", spacing=specimen.spacing + 0.2, fill=specimen.fill)
        microscope = replace(
            PERFECT, slab=microscope.slab, photons=10 * microscope.photons, flicker=microscope.flicker
        )
    depth = rng.uniform(3.8, 7.8) / (1 + 1.4 * microscope.blur_z)
    if rng.random() < (0.65 if microscope.defocus > 0.55 else 0.3):
        depth = spread(rng, 1.4, 3.6)
    if not on_scale and rng.random() < 0.7:
        depth = spread(rng, 1.1, 20)
    made = record(specimen, microscope, rng, shape=SCENE, width_px=width, depth_planes=depth)
    image, labels = made.image, made.labels
    if rng.random() < 0.12:
        blank_margin(rng, image, labels)
    if labels.any():
        contrast = np.median(image[labels > 0]) - np.quantile(image[:, ::3, ::3], 0.15)
        contrast *= rng.lognormal(0, 0.35) if rng.random() < 0.85 else spread(rng, 0.3, 8)
    else:
        contrast = np.std(image) * spread(rng, 1, 60)
    planes = levelled(image, max(contrast, 1e-3)).transpose(0, 3, 1, 2)
    return Scene(planes.astype(np.float16), labels, made.extents_vox, on_scale)


def blank_margin(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> None:
    """Registration and padding leave margins that are flat, or hold noise alone."""
    axis = rng.integers(3)
    margin = (slice(None),) * axis + (slice(int(image.shape[axis] * rng.uniform(0.15, 0.5))),)
    dark = np.quantile(image, rng.uniform(0.02, 0.4)) - spread(rng, 0.1, 1, 0.25)
    image[margin] = rng.normal(dark, spread(rng, 0.01, 0.15, 0.5), image[margin].shape)
    labels[margin] = 0


def crop(rng: np.random.Generator, source: Scene, shape: tuple[int, int, int]) -> tuple[np.ndarray, ...]:
    """A flipped crop: the input, the voxel targets and weights, and the log sizes."""
    z, y, x = (
        slice(first := rng.integers(whole - part + 1), first + part)
        for whole, part in zip(SCENE, shape, strict=True)
    )
    flip_z, flip_y, flip_x = (slice(None, None, way) for way in rng.choice([-1, 1], 3))
    planes, labels = (
        source.planes[z, :, y, x][flip_z, :, flip_y, flip_x],
        source.labels[z, y, x][flip_z, flip_y, flip_x],
    )
    if rng.random() < 0.5:
        planes, labels = planes.swapaxes(2, 3), labels.swapaxes(1, 2)
    sizes = np.concatenate([[[1, 1]], np.c_[source.extents[:, 0], np.sqrt(source.extents[:, 1:].prod(1))]])
    targets = voxel_targets(np.ascontiguousarray(labels), sizes, 1.0 if source.on_scale else 0.25)
    coarse = labels[:, 2::4, 2::4]
    logs = np.log(sizes / USUAL[:2]).astype(np.float32)[coarse]
    return planes, targets, np.concatenate([logs, (coarse > 0)[..., None]], -1, dtype=np.float32)


@njit(cache=True)
def voxel_targets(labels: np.ndarray, sizes: np.ndarray, importance: float) -> np.ndarray:
    """(Z, Y/2, X/2, 8, 4): inside, centre, three offsets, and the weights of inside, z and xy offsets."""
    sums = np.zeros((len(sizes), 4))
    depth, height, width = labels.shape
    for z, y, x in np.ndindex(labels.shape):
        label = labels[z, y, x]
        if label > 0:
            sums[label, 0] += z
            sums[label, 1] += y
            sums[label, 2] += x
            sums[label, 3] += 1
    out = np.zeros((depth, height // 2, width // 2, 8, 4), np.float32)
    for z, y, x in np.ndindex(labels.shape):
        row, column, k = y // 2, x // 2, 2 * (y % 2) + x % 2
        out[z, row, column, 5, k] = importance
        label = labels[z, y, x]
        if label > 0:
            count = sums[label, 3]
            dz, dy, dx = sums[label, 0] / count - z, sums[label, 1] / count - y, sums[label, 2] / count - x
            reach_z, reach = max(sizes[label, 0], 2.5) / 2, max(sizes[label, 1], 5) / 2
            # Each nucleus counts about the same, whatever its volume.
            weight = importance * min((250 / count) ** 0.5, 2.0)
            out[z, row, column, 0, k] = 1
            out[z, row, column, 1, k] = np.exp(-2.5 * ((dz / reach_z) ** 2 + (dy**2 + dx**2) / reach**2))
            out[z, row, column, 2, k] = dz / 2
            out[z, row, column, 3, k] = dy / 4
            out[z, row, column, 4, k] = dx / 4
            out[z, row, column, 6, k] = weight * 2 / reach_z
            out[z, row, column, 7, k] = weight * 4 / reach
    return out
