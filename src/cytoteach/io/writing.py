"""Labels and meshes on disk, each whole or not at all."""

import itertools
import math
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.stack import Volume, VoxelSize, slabs
from cytoteach.stored import replacing
from cytoteach.version import __version__

_CREATOR = f"cytoteach {__version__}"
_CHUNK = (16, 512, 512)
_STRIP_VOXELS = 2**17
_SLAB_VOXELS = 2**26
"""An object is unpacked once for each slab that it reaches into, so slabs are thick."""


@dataclass(frozen=True)
class LabelSeries:
    """The label images of one scene. With one time point it is written as ZYX, else as TZYX."""

    at: Callable[[int], Volume]
    times: int
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    voxel_size: VoxelSize
    description: str
    interval_s: float | None = None

    @property
    def axes(self) -> str:
        return "TZYX" if self.times > 1 else "ZYX"

    @property
    def full_shape(self) -> tuple[int, ...]:
        return (self.times, *self.shape)[-len(self.axes) :]


def write_labels(path: Path, labels: LabelSeries) -> None:
    """Write OME-Zarr if `path` ends in .zarr, else OME-TIFF. Only a part is in memory at once."""
    (_write_zarr if path.suffix == ".zarr" else _write_tiff)(path, labels)


def _write_tiff(path: Path, labels: LabelSeries) -> None:
    notes: dict[str, Any] = {
        "axes": labels.axes,
        "Creator": _CREATOR,
        "Description": labels.description,
        # tifffile's own would hold the computer's network address, and differ from run to run.
        "UUID": str(uuid.uuid5(uuid.NAMESPACE_OID, ascii((path.name, labels.description)))),
    }
    for axis, step in zip("ZYX", labels.voxel_size, strict=True):
        if step:
            notes |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": "µm"}
    if labels.interval_s:
        notes |= {"TimeIncrement": labels.interval_s, "TimeIncrementUnit": "s"}
    _, y, x = labels.voxel_size

    rows = max(_STRIP_VOXELS // labels.shape[2], 1)

    def strips() -> Iterator[bytes]:
        """Compressed here, since zlib-ng is five times as fast on labels as what tifffile would use."""
        for volume in map(labels.at, range(labels.times)):
            for slab in slabs(labels.shape, _SLAB_VOXELS):
                planes = np.ascontiguousarray(volume[slab], labels.dtype)
                for plane, top in itertools.product(planes, range(0, labels.shape[1], rows)):
                    yield bytes(imagecodecs.zlibng_encode(plane[top : top + rows], 2))
                del planes, plane  # Before the next slab is painted.

    big = math.prod(labels.full_shape) * labels.dtype.itemsize > 4e9
    with replacing(path) as draft, tifffile.TiffWriter(draft, ome=True, bigtiff=big) as writer:
        writer.write(
            strips(),
            shape=labels.full_shape,
            dtype=labels.dtype,
            photometric="minisblack",
            compression="zlib",
            rowsperstrip=rows,
            # For programs that do not read OME-XML.
            resolution=(1e4 / x, 1e4 / y) if x and y and min(x, y) > 1e-5 else None,
            resolutionunit="centimeter" if x and y else "none",
            metadata=notes,
        )


def _write_zarr(path: Path, labels: LabelSeries) -> None:
    """Version 0.4, which more programs read than 0.5."""
    import zarr

    steps = dict(zip("TZYX", (labels.interval_s, *labels.voxel_size), strict=True))
    axes = [
        {"name": axis.lower(), "type": "time" if axis == "T" else "space"}
        | ({"unit": "second" if axis == "T" else "micrometer"} if steps[axis] else {})
        for axis in labels.axes
    ]
    scale = {"type": "scale", "scale": [steps[axis] or 1.0 for axis in labels.axes]}
    pyramid = {
        "version": "0.4",
        "name": "labels",
        "axes": axes,
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
        "metadata": {"creator": _CREATOR, "description": labels.description},
    }
    chunk = tuple(map(min, _CHUNK, labels.shape, strict=True))
    with replacing_folder(path) as draft:
        notes: dict[str, Any] = {"multiscales": [pyramid], "image-label": {"version": "0.4"}}
        array = zarr.create_group(draft, zarr_format=2, attributes=notes).create_array(
            "0",
            shape=labels.full_shape,
            chunks=(1, *chunk)[-len(labels.axes) :],
            dtype=labels.dtype,
            fill_value=0,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        depth, height, _ = labels.shape
        for time in range(labels.times):
            volume = labels.at(time)
            for z in range(0, depth, chunk[0]):
                for y in range(0, height, chunk[1]):
                    box = (slice(z, z + chunk[0]), slice(y, y + chunk[1]), slice(None))
                    array[(time, *box)[-len(labels.axes) :]] = np.asarray(volume[box], labels.dtype)


def write_mesh(path: Path, vertices: NDArray[Any], faces: NDArray[Any], unit: str) -> None:
    """Write (z, y, x) vertices as x, y, z: OBJ if `path` ends in .obj, else binary PLY."""
    vertices, faces = vertices[:, ::-1], faces[:, ::-1]  # Mirroring the axes turns the faces inside out.
    with path.open("wb") as file:
        if path.suffix == ".obj":
            np.savetxt(file, vertices, "v %.7g %.7g %.7g", header=f"{_CREATOR}, in {unit}")
            np.savetxt(file, faces + 1, "f %d %d %d")
            return
        header = (
            f"ply\nformat binary_little_endian 1.0\ncomment {_CREATOR}, in {unit}\n"
            f"element vertex {len(vertices)}\nproperty float x\nproperty float y\nproperty float z\n"
            f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
        )
        triangles = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
        triangles["count"], triangles["corners"] = 3, faces
        file.write(header.encode() + vertices.astype("<f4").tobytes() + triangles.tobytes())


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A hidden folder to fill, which takes the name `path` only once it is complete."""
    draft, former = (path.with_name(f".{uuid.uuid4().hex}.part") for _ in range(2))
    try:
        draft.mkdir(parents=True)
        yield draft
        if path.exists():
            path.rename(former)
        draft.rename(path)
    except OSError as error:
        raise CytoteachError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        for folder in (draft, former):
            shutil.rmtree(folder, ignore_errors=True)


def remove_drafts(folder: Path) -> None:
    """Clear away what a killed run was writing."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.part"):
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)
