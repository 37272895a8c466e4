"""Simulated examples for the network, on its working grid."""

from typing import NamedTuple

import numpy as np

from cytoteach.nuclei.levelling import levelled
from cytoteach.simulate.fields import spread
from cytoteach.simulate.nuclei import random_experiment, record

SCENE = (22, 80, 80)
MOST_NUCLEI = 2**15


class Scene(NamedTuple):
    planes: np.ndarray  # (Z, Y, X, 2)
    labels: np.ndarray
    sizes: np.ndarray  # (MOST_NUCLEI, 2): the depth and width of each label
    importance: np.float32


def scene(rng: np.random.Generator) -> Scene:
    """Most scenes have the scale of the working grid. The others teach the survey which way to zoom."""
    on_scale = rng.random() < 0.8
    width = spread(rng, 7.5, 14) if on_scale else spread(rng, 3.5, 50)
    specimen, microscope = random_experiment(rng)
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
    sizes, extents = np.ones((MOST_NUCLEI, 2), np.float16), made.extents_vox
    sizes[1 : len(extents) + 1] = np.c_[extents[:, 0], np.sqrt(extents[:, 1:].prod(1))]
    planes = levelled(image, max(contrast, 1e-3)).astype(np.float16)
    return Scene(planes, labels, sizes, np.float32(1 if on_scale else 0.25))


def blank_margin(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> None:
    """Registration and padding leave margins that are flat, or hold noise alone."""
    axis = rng.integers(3)
    margin = (slice(None),) * axis + (slice(int(image.shape[axis] * rng.uniform(0.15, 0.5))),)
    dark = np.quantile(image, rng.uniform(0.02, 0.4)) - spread(rng, 0.1, 1, 0.25)
    image[margin] = rng.normal(dark, spread(rng, 0.01, 0.15, 0.5), image[margin].shape)
    labels[margin] = 0
