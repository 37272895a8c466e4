"""Simulated stacks of whole cells, with their truth: leaf protoplasts, and tissue with stained walls.

The protoplasts follow the description in Keuper et al. 2010: voxels of 0.28 x 0.28 x 0.4 or 0.5 µm, a stain
that lies between plasma membrane and vacuole around unstained chloroplasts, and signal that fades with depth.
"""

import itertools
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.objects import box_at
from cytoteach.simulate.fields import Image, blurred, texture
from cytoteach.stack import Stack

Stain = Literal["cyt", "er", "golgi"]
"""Cytoplasm, the mesh of the endoplasmic reticulum, or the spots of the Golgi apparatus."""
Vectors = NDArray[np.floating]


class _Shape:
    """An ellipsoid with smooth bulges and dents."""

    def __init__(self, rng: np.random.Generator, size: float) -> None:
        age = rng.integers(3)  # Roundish, elongated, deformed.
        stretch = rng.uniform(*[(1.0, 1.1), (1.15, 1.45), (1.1, 1.4)][age])
        self.size, self._long, self._short = size, size * stretch ** (2 / 3), size * stretch ** (-1 / 3)
        self._axis = _unit(rng.normal(size=3) * [0.4, 1, 1])
        heights = rng.uniform(-1, 1, 6) * [0.03, 0.06, 0.16][age]
        bumps = _unit(rng.normal(size=(6, 3)))
        self._bumps = list(zip(bumps, heights.tolist(), rng.uniform(3, 9, 6).tolist(), strict=True))

    def radii(self, directions: Vectors) -> Vectors:
        along = (directions @ self._axis) ** 2
        radii = 1 / np.sqrt(along / self._long**2 + (1 - along) / self._short**2)
        for bump, height, sharpness in self._bumps:
            radii *= 1 + height * np.exp(sharpness * (directions @ bump - 1))
        return np.asarray(radii)

    def under_surface(self, rng: np.random.Generator, depths: Vectors) -> Vectors:
        directions = _unit(rng.normal(size=(len(depths), 3)))
        return directions * (self.radii(directions) - depths)[:, None]


def protoplasts(
    stain: Stain = "cyt", *, seed: int = 0, cells: int = 1, radius_um: tuple[float, float] = (14, 24)
) -> tuple[Stack, NDArray[np.int16]]:
    """A row of cells that almost touch, and their true labels, which reach to the plasma membrane."""
    if stain not in get_args(Stain):
        raise CytoteachError(f"The stain is {stain!r}; choose one of {', '.join(get_args(Stain))}.")
    rng = np.random.default_rng([get_args(Stain).index(stain), seed])
    spacing = np.array([rng.choice([0.4, 0.5]), 0.28, 0.28])
    shapes = [_Shape(rng, rng.uniform(*radius_um)) for _ in range(cells)]
    centres = np.zeros((cells, 3))
    for index, (before, after) in enumerate(itertools.pairwise(shapes)):
        way = _unit(np.array([[rng.uniform(-0.1, 0.1), rng.uniform(-0.4, 0.4), 1]]))
        gap = before.radii(way) + after.radii(-way) + rng.uniform(0, 2)
        centres[index + 1] = centres[index] + way[0] * gap
    hulls = centres[:, None] + [shape.under_surface(rng, np.zeros(3000)) for shape in shapes]
    low = hulls.min((0, 1)) - rng.uniform(2, 7, 3)
    sides = np.ceil((hulls.max((0, 1)) + rng.uniform(2, 7, 3) - low) / spacing).astype(int)

    count = rng.integers(12)
    places = rng.uniform(0, sides * spacing, (count, 3))
    dye = _balls(sides, spacing, places, rng.uniform(0.4, 1.5, count), rng.uniform(0.3, 1.5, count))
    labels = np.zeros(sides, np.int16)
    for label, (shape, centre, hull) in enumerate(zip(shapes, centres - low, hulls - low, strict=True), 1):
        first, last = (hull.min(0) / spacing - 1).astype(int), (hull.max(0) / spacing + 3).astype(int)
        box = box_at(first, last - first)
        own, inside = _cell(rng, stain, shape, centre - first * spacing, last - first, spacing)
        free = inside & (labels[box] == 0)
        dye[box][free], labels[box][free] = own[free] * rng.uniform(0.6, 1.3), label
    travelled = blurred(np.cumsum(labels > 0, axis=0, dtype=np.float32), (0, 8, 8))
    dye *= np.exp(travelled * float(-spacing[0] / rng.uniform(18, 40)))
    return _recorded(rng, dye, spacing), labels


def tissue(
    *, seed: int = 0, cells: tuple[int, int, int] = (2, 3, 3), width_um: float = 9
) -> tuple[Stack, NDArray[np.int16]]:
    """A block of packed cells, so many along (z, y, x), with shared stained walls; and their labels."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(seed)
    spacing = np.array([0.6, 0.3, 0.3])
    # A layer of unseen cells around the block gives its outer cells their walls.
    lattice = np.indices([count + 2 for count in cells]).reshape(3, -1).T
    real = np.all((lattice > 0) & (lattice <= cells), axis=1)
    centres = (lattice - 0.15 + rng.uniform(-0.22, 0.22, lattice.shape)) * width_um
    sides = np.ceil((np.array(cells) + 0.7) * width_um / spacing).astype(int)
    distances, nearest = KDTree(centres).query(np.indices(sides).reshape(3, -1).T * spacing, 2)
    labels = (np.cumsum(real) * real)[nearest[:, 0]].reshape(sides).astype(np.int16)
    apart = np.linalg.norm(centres[nearest[:, 0]] - centres[nearest[:, 1]], axis=1)
    to_wall = (distances[:, 1] ** 2 - distances[:, 0] ** 2) / (2 * apart)
    walls = (np.exp(-0.5 * (to_wall / 0.25) ** 2) * real[nearest].any(1)).reshape(sides)
    dye = (walls + 0.05 * (labels > 0)) * np.exp(0.3 * texture(rng, sides.tolist(), 4 / spacing))
    return _recorded(rng, dye.astype(np.float32), spacing), labels


def _cell(
    rng: np.random.Generator,
    stain: Stain,
    shape: _Shape,
    centre: Vectors,
    sides: NDArray[np.int_],
    spacing: Vectors,
) -> tuple[Image, NDArray[np.bool_]]:
    """One cell's dye and its mask."""

    def noise(grain_um: float) -> Image:
        return texture(rng, sides.tolist(), grain_um / spacing)

    def balls(places: Vectors, radii: Vectors, values: Vectors | float = 1) -> Image:
        return _balls(sides, spacing, centre + places, radii, values)

    depth = np.empty(sides, np.float32)
    plane = (np.indices((1, *sides[1:])).reshape(3, -1).T * spacing - centre).astype(np.float32)
    for z in range(sides[0]):
        plane[:, 0] = z * spacing[0] - centre[0]
        distances = np.sqrt(np.einsum("ij,ij->i", plane, plane)) + 1e-6
        depth[z] = (shape.radii(plane / distances[:, None]) - distances).reshape(sides[1:])
    radii = rng.uniform(1.6, 2.5, int(shape.size**2 * rng.uniform(0.12, 0.28)))
    places = shape.under_surface(rng, radii + 0.25)
    plastids, sheaths = balls(places, radii), balls(places, radii + 0.6)
    width = min(4.2, 0.3 * shape.size)
    nucleus = balls(shape.under_surface(rng, np.array([width + 0.8])), np.array([width]))
    lining = depth < np.clip(1.2 + 0.8 * noise(5), 0.35, 4)
    plasm = (lining | (sheaths > 0) | (nucleus > 0)) & (plastids == 0)
    if stain == "cyt":
        dye = 1 + 0.6 * nucleus
    elif stain == "er":
        dye = 0.06 + (np.abs(noise(1.3)) < 0.3) * (1.6 - 1.1 * nucleus)
    else:
        count = int(shape.size**2 * rng.uniform(1.0, 1.8))
        places = shape.under_surface(rng, 0.45 + rng.exponential(0.5, count))
        dye = 0.05 + balls(places, rng.uniform(0.4, 0.65, count), rng.uniform(1.5, 4, count)) * (1 - nucleus)
    return dye * plasm * np.exp(0.3 * noise(9)) + 0.03 * plastids, depth >= 0


def _balls(
    sides: NDArray[np.int_], spacing: Vectors, centres: Vectors, radii: Vectors, values: Vectors | float
) -> Image:
    volume = np.zeros(sides, np.float32)
    for centre, radius, value in zip(centres, radii, np.broadcast_to(values, len(radii)), strict=True):
        low = np.clip((centre - radius) / spacing, 0, sides).astype(int)
        box = box_at(low, np.clip((centre + radius) / spacing + 2, low, sides).astype(int) - low)
        squares = sum(
            (at * step - c) ** 2 for at, step, c in zip(np.ogrid[box], spacing, centre, strict=True)
        )
        np.maximum(volume[box], value * (squares <= radius**2), out=volume[box])
    return volume


def _recorded(rng: np.random.Generator, dye: Image, spacing: Vectors) -> Stack:
    """Blur, count photons, and scale to eight bits."""
    photons = rng.uniform(25, 90)
    counts = rng.poisson(blurred(dye, ([0.6, 0.18, 0.18] / spacing).tolist()) * photons + 0.25)
    noisy = counts + 0.3 * rng.standard_normal(dye.shape, np.float32)
    image = np.clip(noisy * (rng.uniform(150, 280) / photons) + 4, 0, 255).astype(np.uint8)
    return Stack(image, voxel_size=spacing.tolist())


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)
