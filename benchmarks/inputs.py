"""Seeded, simulated inputs of any size for the benchmarks."""

from functools import cache
from pathlib import Path

import numpy as np
import tifffile
import zarr

import cytoteach as ct
from cytoteach.objects import box_at
from cytoteach.simulate.nuclei import example_stack
from cytoteach.simulate.protoplasts import protoplasts


class Mirrored:
    """A lazy volume that repeats a stack, mirrored at its faces so that no object is cut inside."""

    def __init__(self, stack: ct.Stack, shape: tuple[int, int, int]) -> None:
        self.tile, self.shape, self.dtype = stack.read(), shape, stack.data.dtype
        self.voxel_size = stack.voxel_size
        self.places = [
            np.pad(np.arange(side), (0, max(wanted - side, 0)), "symmetric")[:wanted]
            for side, wanted in zip(stack.shape, shape, strict=True)
        ]

    def plane(self, z: int) -> np.ndarray:
        return self.tile[self.places[0][z]].take(self.places[1], 0).take(self.places[2], 1)

    def stack(self) -> ct.Stack:
        return ct.Stack(np.stack([self.plane(z) for z in range(self.shape[0])]), voxel_size=self.voxel_size)


@cache
def tile(kind: str) -> ct.Stack:
    """One of "nuclei" (a ball of them), "packed" (its middle), "sparse" (amid noise) and "cells"."""
    if kind == "cells":
        stack = protoplasts("cyt", seed=1, cells=3, radius_um=(7, 10))[0]
        return ct.Stack(stack.read().astype(np.uint16), voxel_size=stack.voxel_size)
    stack, truth = example_stack()
    values = stack.read()
    if kind == "packed":
        middle = np.argwhere(truth).mean(0).astype(int)
        first = np.clip(middle - (10, 36, 36), 0, np.subtract(stack.shape, (20, 72, 72)))
        values = values[box_at(first, (20, 72, 72))]
    if kind == "sparse":
        dark = values[:, -8:, -8:].ravel()
        values, ball = np.random.default_rng(0).choice(dark, (40, 512, 512)), values
        values[:, :160, :160] = ball
    return ct.Stack(values, voxel_size=stack.voxel_size)


def stack_of(kind: str, shape: tuple[int, int, int]) -> ct.Stack:
    return Mirrored(tile(kind), shape).stack()


def cell_lesson(method: str = "rays") -> ct.CellLesson:
    """Taught on another cell than those of the tile, by accepting the suggested clusters."""
    lesson = ct.CellLesson(method=method)
    clusters = lesson.add_sample(protoplasts("cyt", seed=0, cells=1, radius_um=(7, 10))[0])
    lesson.choose([cluster for cluster in clusters if cluster.suggested])
    return lesson


def write(path: Path, volume: Mirrored, **options: object) -> Path:
    """As OME-Zarr if `path` ends in .zarr, else as OME-TIFF, a few planes at a time."""
    depth = volume.shape[0]
    if path.suffix != ".zarr":
        sizes = {f"PhysicalSize{axis}": step for axis, step in zip("ZYX", volume.voxel_size, strict=True)}
        planes = (volume.plane(z) for z in range(depth))
        notes = {"axes": "ZYX", **sizes}
        tifffile.imwrite(
            path, planes, shape=volume.shape, dtype=volume.dtype, ome=True, metadata=notes, **options
        )
        return path
    scale = {"type": "scale", "scale": list(volume.voxel_size)}
    pyramid = {
        "axes": [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    group = zarr.create_group(path, attributes={"ome": {"version": "0.5", "multiscales": [pyramid]}})
    array = group.create_array("0", shape=volume.shape, dtype=volume.dtype, chunks=(16, 256, 256))
    for first in range(0, depth, 16):
        array[first : first + 16] = np.stack([volume.plane(z) for z in range(first, min(first + 16, depth))])
    return path
