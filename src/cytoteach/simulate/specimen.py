"""Simulated tissue: where nuclei lie, their shapes, and the dye in and around them.

Lengths are in diameters of a typical nucleus.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from cytoteach.kernels import kernel
from cytoteach.simulate.fields import Image, spread, texture

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Specimen:
    """A kind of tissue. The defaults are a well-stained ball of cells."""

    layout: str = "ball"
    spacing: float = 1.05
    """The least distance of two centres, over the sum of their radii. Below 1, nuclei press on each other."""
    fill: float = 1.0
    in_rows: bool = False
    size_spread: float = 0.1
    shape_spread: float = 0.12
    flatness: float = 0.0
    aligned: bool = False
    lumps: float = 0.04
    gap: float = 0.05
    brightness_spread: float = 0.25
    chromatin: float = 0.2
    grain: float = 0.14
    rim: float = 0.0
    """Above 0 the edge is brighter than the middle, as with an envelope stain; below 0 it is dimmer."""
    nucleoli: int = 2
    nucleolus_radius: float = 0.12
    chromocentres: int = 0
    mitoses: float = 0.03
    debris: float = 0.1
    cytoplasm: float = 0.04
    vacuoles: float = 0.0
    """How much of the cytoplasm's dye they lack."""
    walls: float = 0.0
    """The brightness of thin sheets and fibres: cell walls, a cuticle, a coverslip."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Any tissue, from lone round nuclei to packed, flat or barely stained ones."""
        nucleoli = int(rng.choice([0, 0, 1, 2, 4]))
        return cls(
            layout=str(
                rng.choice(["full", "ball", "shell", "sheet", "patches"], p=[0.3, 0.3, 0.15, 0.1, 0.15])
            ),
            spacing=rng.uniform(0.75, 1.1) if rng.random() < 0.55 else rng.uniform(1.0, 1.6),
            fill=1.0 if rng.random() < 0.65 else spread(rng, 0.002, 0.2, 0.9),
            in_rows=rng.random() < 0.15,
            size_spread=rng.uniform(0.03, 0.25),
            shape_spread=spread(rng, 0.04, 0.3, 0.92),
            flatness=rng.uniform(-0.65, 0.85) * (rng.random() < 0.45),
            aligned=rng.random() < 0.5,
            lumps=spread(rng, 0.02, 0.11, 0.8),
            gap=spread(rng, 0.02, 0.14, 0.85),
            brightness_spread=spread(rng, 0.1, 0.9, 0.92),
            chromatin=spread(rng, 0.06, 0.55, 0.85),
            grain=spread(rng, 0.07, 0.3),
            rim=float(
                rng.choice([0, rng.uniform(-0.8, 0), rng.uniform(0, 0.55), 0.92], p=[0.4, 0.3, 0.26, 0.04])
            ),
            nucleoli=nucleoli,
            nucleolus_radius=rng.uniform(0.1, 0.27) / max(nucleoli, 1) ** 0.4,
            chromocentres=int(rng.choice([0, 0, 0, 3, 8])),
            mitoses=spread(rng, 0.02, 0.15, 0.55),
            debris=spread(rng, 0.05, 2, 0.45),
            cytoplasm=spread(rng, 0.03, 0.65, 0.65),
            vacuoles=rng.uniform(0.4, 1) * (rng.random() < 0.4),
            walls=spread(rng, 0.25, 4, 0.22),
        )


@dataclass(frozen=True)
class Tissue:
    """A specimen drawn on a grid."""

    dye: Image
    labels: NDArray[np.int16]
    extents: Floats
    """(n, 3): each nucleus's whole length along z, y and x."""


def grow(
    specimen: Specimen, rng: np.random.Generator, shape: tuple[int, int, int], step: Floats, halo: Floats
) -> Tissue:
    """Draw a specimen on voxels of size `step`. Labels reach `halo` beyond the dye, as outlines by eye do."""
    region, normals = _region(specimen, rng, shape, step)
    centres, radii = _places(specimen, rng, region, step)
    count = len(centres)
    flatness = specimen.flatness * rng.uniform(rng.choice([-0.2, 0.8]), 1.1, (count, 1))
    logs = rng.normal(0, specimen.shape_spread, (count, 3)) + flatness * [-1, 0.5, 0.5]
    dividing = rng.random(count) < specimen.mitoses
    logs[dividing] = rng.normal([-0.6, 0.2, 0.1], 0.15, (dividing.sum(), 3))
    axes = radii[:, None] * np.exp(logs - logs.mean(1, keepdims=True)) * np.where(dividing, 0.8, 1)[:, None]
    frames = rng.normal(size=(count, 3, 3))
    if specimen.aligned:
        frames[~dividing, :, 0] = (normals(centres) + rng.normal(0, 0.15, (count, 3)))[~dividing]
    frames = np.linalg.qr(frames)[0] if count else frames
    extents = 2 * np.linalg.norm(frames * axes[:, None], axis=2)
    to_ball = np.ascontiguousarray(frames.transpose(0, 2, 1) / axes[:, :, None])

    lumps = specimen.lumps * texture(rng, shape, 0.45 / step)
    owner, depth, rival = _territories(centres, to_ball, extents, np.ones((count, 3)), lumps, step)
    labels, label_depth, _ = _territories(centres, to_ball, extents, 1 + 2 * halo / extents, lumps, step)
    labels[label_depth >= 1] = 0

    brightness = np.exp(rng.normal(0, specimen.brightness_spread, count)) * np.where(dividing, 2, 1)
    roughness = np.where(dividing, 0.45, specimen.chromatin * rng.uniform(0.6, 1.3, count))
    rims = np.where(dividing, 0, specimen.rim)
    chromatin = texture(rng, shape, specimen.grain / step)
    stain, cover = _stain(owner, depth, rival, chromatin, brightness, roughness, rims, specimen.gap, step[2])
    for number, radius, gain in (
        (specimen.nucleoli, specimen.nucleolus_radius, rng.uniform(-0.95, -0.4)),
        (specimen.chromocentres, rng.uniform(0.05, 0.1), rng.uniform(0.7, 2.5)),
    ):
        inner = rng.uniform(-1, 1, (count, number, 3)) * max(0.62 - 1.6 * radius, 0.1) * axes[:, None]
        places = (centres[:, None] + inner @ frames.transpose(0, 2, 1)).reshape(-1, 3)
        sizes = 2 * radius * np.repeat(radii, number) * rng.uniform(0.7, 1.2, len(places))
        stain *= 1 + np.float32(gain) * _spots(shape, step, places, sizes, np.ones(len(places)))

    around = _surroundings(specimen, rng, region, step)
    return Tissue(stain + around * (1 - cover), labels, extents + 2 * halo)


def _surroundings(specimen: Specimen, rng: np.random.Generator, region: Image, step: Floats) -> Image:
    """The dye that is not in nuclei."""
    shape = region.shape
    mottle = np.exp(np.float32(rng.uniform(0.05, 0.5)) * texture(rng, shape, spread(rng, 0.15, 1.2) / step))
    around = np.float32(specimen.cytoplasm) * region * mottle
    if specimen.vacuoles and specimen.cytoplasm:
        holes = texture(rng, shape, spread(rng, 0.35, 1.3) / step) - np.float32(rng.uniform(-0.5, 0.8))
        around *= 1 - np.float32(specimen.vacuoles) * np.clip(holes * np.float32(rng.uniform(2, 8)), 0, 1)
    if specimen.walls:
        grain, thickness = spread(rng, 1.2, 6), max(spread(rng, 0.03, 0.1), 0.7 * step[2])
        sheet, patches = (texture(rng, shape, grain / step) for _ in range(2))
        width = np.float32(1.2 * thickness / grain)
        fade = 1 - np.abs(patches) / (3 * width) if rng.random() < 0.25 else 0.8 + patches / 2
        around += np.float32(specimen.walls) * np.maximum(1 - (sheet / width) ** 2, 0) * np.maximum(fade, 0)
    specks = rng.poisson(specimen.debris * 0.15 * np.prod(shape * step))
    places = rng.uniform(0, shape * step, (specks, 3))
    if rng.random() < 0.4:  # Dead cells leave their fragments in heaps.
        places = places[np.arange(specks) // 4] + rng.normal(0, 0.25, (specks, 3))
    around += _spots(shape, step, places, rng.uniform(0.04, 0.15, specks), rng.lognormal(0.2, 0.9, specks))
    return np.asarray(around)


def _region(
    specimen: Specimen, rng: np.random.Generator, shape: tuple[int, int, int], step: Floats
) -> tuple[Image, Any]:
    """Where there is tissue, from 0 to 1, and a function that gives its normals at (n, 3) points."""
    size = shape * step
    middle = size * rng.uniform(0.35, 0.65, 3)
    z, y, x = (
        np.float32(grid * each - mid)
        for grid, each, mid in zip(np.ogrid[tuple(map(slice, shape))], step, middle, strict=True)
    )
    direction = Rotation.random(rng=rng).apply([1, 0, 0])
    if specimen.layout in ("ball", "shell"):
        radius = size[1:].mean() * rng.uniform(0.25, 0.55)
        inward = np.float32(radius) - np.sqrt((z * np.float32(rng.uniform(0.8, 1.4))) ** 2 + y**2 + x**2)
        if specimen.layout == "shell":
            inward = np.minimum(inward, np.float32(rng.uniform(0.8, 2)) - inward)
    elif specimen.layout == "sheet":
        direction = np.array([1, *rng.normal(0, 0.08, 2)], np.float32)
        inward = np.float32(rng.uniform(0.35, 0.8)) - np.abs(z + direction[1] * y + direction[2] * x)
    elif specimen.layout == "patches":
        inward = texture(rng, shape, rng.uniform(1.2, 3) / step) + np.float32(rng.uniform(-0.6, 0.8))
    else:
        inward = np.full(shape, 9, np.float32)

    def normals(points: Floats) -> Floats:
        outward = points - middle if specimen.layout in ("ball", "shell") else points * 0 + direction
        return np.asarray(outward / np.linalg.norm(outward, axis=1, keepdims=True))

    return np.clip(inward * 2 + 0.4, 0, 1), normals


def _places(
    specimen: Specimen, rng: np.random.Generator, region: Image, step: Floats
) -> tuple[Floats, Floats]:
    """Centres and radii of nuclei, thrown at the tissue until no more fit."""
    size = region.shape * step
    tries = rng.poisson(specimen.fill * 14 * np.prod(size + 0.6))
    centres = rng.uniform(-0.3, size + 0.3, (tries, 3))
    if specimen.in_rows:
        pitch = 1.12 * specimen.spacing
        turn = Rotation.from_rotvec([rng.uniform(0, 3), *rng.normal(0, 0.05, 2)]).as_matrix()
        centres = np.round(centres @ turn / pitch) * pitch @ turn.T + rng.normal(0, 0.07, centres.shape)
    voxels = np.clip(centres / step, 0, np.array(region.shape) - 1).astype(int)
    centres = centres[region[tuple(voxels.T)] > 0.9]
    radii = 0.5 * np.exp(np.clip(rng.normal(0.3, 1, len(centres)), -2, 2.5) * specimen.size_spread)
    kept = _kept_apart(centres, radii * specimen.spacing)
    return centres[kept], radii[kept]


@kernel
def _kept_apart(centres: Floats, radii: Floats) -> NDArray[np.int64]:
    kept, count = np.empty(len(centres), np.int64), 0
    for i in range(len(centres)):
        for j in kept[:count]:
            square = 0.0
            for axis in range(3):
                square += (centres[i, axis] - centres[j, axis]) ** 2
            if square < (radii[i] + radii[j]) ** 2:
                break
        else:
            kept[count] = i
            count += 1
    return kept[:count]


@kernel
def _span(centre: float, reach: float, step: float, side: int) -> range:
    return range(max(int((centre - reach) / step), 0), min(int((centre + reach) / step) + 2, side))


@kernel
def _territories(
    centres: Floats, to_ball: Floats, extents: Floats, swelling: Floats, lumps: Image, step: Floats
) -> tuple[NDArray[np.int16], Image, Image]:
    """For each voxel: the nearest nucleus, how far out it lies in that (1 on the surface) and in the next."""
    owner = np.zeros(lumps.shape, np.int16)
    depth, rival = np.full(lumps.shape, 9, np.float32), np.full(lumps.shape, 9, np.float32)
    for i in range(len(centres)):
        reach, m = 0.66 * extents[i] * swelling[i], to_ball[i]
        for z in _span(centres[i, 0], reach[0], step[0], lumps.shape[0]):
            dz = (z * step[0] - centres[i, 0]) / swelling[i, 0]
            for y in _span(centres[i, 1], reach[1], step[1], lumps.shape[1]):
                dy = (y * step[1] - centres[i, 1]) / swelling[i, 1]
                for x in _span(centres[i, 2], reach[2], step[2], lumps.shape[2]):
                    dx = (x * step[2] - centres[i, 2]) / swelling[i, 2]
                    square = 0.0
                    for row in range(3):
                        square += (m[row, 0] * dz + m[row, 1] * dy + m[row, 2] * dx) ** 2
                    here = np.sqrt(square) * (1 + lumps[z, y, x] * (1 - 2 * (i % 2)))
                    if here < depth[z, y, x]:
                        rival[z, y, x], depth[z, y, x], owner[z, y, x] = depth[z, y, x], here, i + 1
                    elif here < rival[z, y, x]:
                        rival[z, y, x] = here
    return owner, depth, rival


@kernel
def _stain(
    owner: NDArray[np.int16],
    depth: Image,
    rival: Image,
    chromatin: Image,
    brightness: Floats,
    roughness: Floats,
    rims: Floats,
    gap: float,
    pixel: float,
) -> tuple[Image, Image]:
    """The dye in nuclei, and the share of each voxel that they cover."""
    dye, cover = np.zeros(owner.shape, np.float32), np.zeros(owner.shape, np.float32)
    for at in np.ndindex(owner.shape):
        if depth[at] < 1.3:
            i = owner[at] - 1
            own, other = float(depth[at]), float(rival[at])
            edge = min(max(0.5 + (1 - own) / (2 * pixel), 0), 1)
            wall = max(1 - (other - own) / (4 * max(gap, pixel)), 0) * min(gap / pixel, 1)
            cover[at] = min(edge, 1 - wall)
            out = min(max(own, 1 - (other - own) / 2), 1)
            profile = (
                1 - rims[i] + 1.6 * rims[i] * out**6 if rims[i] > 0 else 1 - rims[i] * (0.6 - 1.5 * out**2)
            )
            dye[at] = cover[at] * brightness[i] * profile * np.exp(roughness[i] * chromatin[at])
    return dye, cover


@kernel
def _spots(shape: tuple[int, int, int], step: Floats, places: Floats, radii: Floats, values: Floats) -> Image:
    image = np.zeros(shape, np.float32)
    for i in range(len(places)):
        pz, py, px = places[i]
        for z in _span(pz, radii[i] + step[2], step[0], shape[0]):
            for y in _span(py, radii[i] + step[2], step[1], shape[1]):
                for x in _span(px, radii[i] + step[2], step[2], shape[2]):
                    away = np.sqrt(
                        (z * step[0] - pz) ** 2 + (y * step[1] - py) ** 2 + (x * step[2] - px) ** 2
                    )
                    image[z, y, x] = max(
                        image[z, y, x], values[i] * min(0.5 + (radii[i] - away) / step[2], 1)
                    )
    return image
