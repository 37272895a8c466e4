"""Simulated stacks of nuclei, with their truth."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cytoteach.simulate.fields import Image, spread
from cytoteach.simulate.microscope import Microscope, detect, light
from cytoteach.simulate.specimen import Specimen, grow
from cytoteach.stack import Stack

_PLAIN = Specimen(shape_spread=0.02, lumps=0, chromatin=0, nucleoli=0, mitoses=0, debris=0, cytoplasm=0)
_PERFECT = Microscope(blur_xy=0, blur_z=0, defocus=0, haze=0, shading=0)


@dataclass(frozen=True)
class Recording:
    """A simulated stack, in which a typical nucleus has a brightness of about 1."""

    image: Image
    labels: NDArray[np.int16]
    extents_vox: NDArray[np.float64]
    """(n, 3): the whole length of label ``i + 1`` along z, y and x, also where the border cuts it."""


def record(
    specimen: Specimen,
    microscope: Microscope,
    rng: np.random.Generator,
    *,
    shape: tuple[int, int, int],
    width_px: float,
    depth_planes: float,
) -> Recording:
    """Record a specimen whose typical nucleus is `width_px` wide and `depth_planes` deep."""
    # Light comes from between the planes too, and from tissue above and below the stack.
    between, beyond = int(np.ceil(6 / depth_planes)), int(np.ceil(0.4 * depth_planes))
    planes = (np.arange(shape[0]) + beyond) * between + between // 2
    voxel = 1 / np.array([depth_planes, width_px, width_px])
    step = voxel / [between, 1, 1]
    halo = np.array(
        [0.7 * microscope.blur_z + 0.1 * microscope.slab * voxel[0], *[0.45 * microscope.blur_xy] * 2]
    )
    tissue = grow(specimen, rng, ((shape[0] + 2 * beyond) * between, *shape[1:]), step, halo)
    labels = tissue.labels[planes]
    image = light(microscope, rng, tissue.dye, step, planes, voxel[0])
    if labels.any():
        image /= np.median(image[labels > 0])
    return Recording(detect(microscope, rng, image, width_px), labels, tissue.extents / voxel)


def example_stack(seed: int = 0) -> tuple[Stack, NDArray[np.int16]]:
    """A simulated ball of cells in a good confocal, and its true labels."""
    rng = np.random.default_rng(seed)
    recording = record(Specimen(), Microscope(), rng, shape=(40, 160, 160), width_px=20, depth_planes=6.7)
    counts = np.clip(100 + 600 * recording.image, 0, 4095).astype(np.uint16)
    return Stack(counts, voxel_size=(1.5, 0.5, 0.5)), recording.labels


def random_experiment(rng: np.random.Generator) -> tuple[Specimen, Microscope]:
    """Any tissue in any microscope."""
    specimen, microscope = Specimen.random(rng), Microscope.random(rng)
    if rng.random() >= 0.05:
        return specimen, microscope
    # Beads and drawings, as people try first.
    return (
        replace(_PLAIN, layout="full", spacing=specimen.spacing + 0.2, fill=specimen.fill),
        replace(_PERFECT, slab=microscope.slab, photons=10 * microscope.photons, flicker=microscope.flicker),
    )


def random_stack(
    seed: int | tuple[int, ...], *, view: int = 0, shape: tuple[int, int, int] = (22, 104, 104)
) -> tuple[Stack, NDArray[np.int16]]:
    """A stack of a random experiment, with no voxel size, and its true labels.

    Views are stacks of one experiment.
    """
    rng = np.random.default_rng(seed)
    specimen, microscope = random_experiment(rng)
    width, depth = spread(rng, 9, 22), spread(rng, 1.6, 9)
    made = record(
        specimen, microscope, rng.spawn(view + 1)[view], shape=shape, width_px=width, depth_planes=depth
    )
    return Stack(made.image), made.labels
