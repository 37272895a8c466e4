"""Stacks and results as the data of napari's layers."""

import uuid
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from napari.utils.colormaps import label_colormap
from numpy.typing import NDArray

from cytoteach.measure.meshes import is_calibrated
from cytoteach.result import Result
from cytoteach.stack import Volume, VoxelSize
from cytoteach.threads import Progress, in_parallel

LayerData = tuple[Any, dict[str, Any], str]
Placement = dict[str, Any]
"""The keywords that put a layer's voxels in the viewer's world."""

_MOST_EDITABLE_VOXELS = 2**28
_SURFACE_COLUMNS = ("label", "volume_um3", "volume_vox", "score")
"""A surface has its features once for each vertex, so the whole table would fill the memory."""


def placement_of(voxel_size: VoxelSize, times: int) -> Placement:
    """Micrometres where all three steps are known, else pixels. A series has time in front."""
    scale, unit = (voxel_size, "um") if is_calibrated(voxel_size) else ((1, 1, 1), "pixel")
    start = 0 if times > 1 else 1
    along_axes = {"scale": (1, *scale), "units": ("pixel", unit, unit, unit), "axis_labels": tuple("tzyx")}
    return {key: values[start:] for key, values in along_axes.items()}


def lazy_series(volume_at: Callable[[int], Volume], times: int) -> Any:
    """A (Z, Y, X) array, or (T, Z, Y, X) for several time points, that is read plane by plane."""
    volume_at = lru_cache(maxsize=2)(volume_at)
    first = volume_at(0)
    depth, height, width = first.shape

    def plane(block_id: tuple[int, ...]) -> NDArray[Any]:
        return np.asarray(volume_at(block_id[0])[block_id[1]])[None, None]

    chunks = ((1,) * times, (1,) * depth, (height,), (width,))
    # A name of its own, since hashing the function would pickle the open file.
    meta, name = np.empty((0,) * 4, first.dtype), uuid.uuid4().hex
    series = da.map_blocks(plane, chunks=chunks, meta=meta, name=name)  # type: ignore[no-untyped-call]
    return series if times > 1 else series[0]


def labels_layer(labels: Any, table: pd.DataFrame, ids: Any, name: str, placement: Placement) -> LayerData:
    """Labels whose features are `table`, in which row i is about the id ``ids[i]``."""
    features = table.assign(index=ids)  # The column by which napari finds an id's row.
    return labels, {"name": f"{name} labels", "features": features, **placement}, "labels"


def result_layer(result: Result, name: str, placement: Placement) -> LayerData:
    """The labels of `result`, under any leading axes that `placement` has."""
    volume, leading = result.lazy_labels, len(placement["scale"]) - 3
    labels = result.labels if volume.size <= _MOST_EDITABLE_VOXELS else lazy_series(lambda _: volume, 1)
    return labels_layer(labels[(None,) * leading], result.table, result.table["label"], name, placement)


def surface_layers(result: Result, name: str, placement: Placement, progress: Progress) -> list[LayerData]:
    """One layer with the surfaces of all objects, in the colours of their labels; none without objects."""
    ids: Sequence[int] = result.table["label"].tolist()
    if not ids:
        return []
    meshes = in_parallel(result.mesh, ids, progress)
    sizes = [len(mesh.vertices) for mesh in meshes]
    starts, rows = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(ids)), sizes)
    steps = placement_of(result.stack.voxel_size, 1)["scale"]
    voxels = np.concatenate([mesh.vertices for mesh in meshes]) / steps
    # Past the outermost voxels they would shift the sliders, which then stop between planes.
    voxels = np.clip(voxels, 0, np.subtract(result.stack.shape, 1))
    vertices = np.pad(voxels, ((0, 0), (len(placement["scale"]) - 3, 0)))
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    options = {
        "name": f"{name} surfaces",
        "features": result.table.filter(_SURFACE_COLUMNS).iloc[rows].reset_index(drop=True),
        "vertex_colors": label_colormap(49).map(np.array(ids, result.lazy_labels.dtype))[rows],
        "shading": "smooth",
        "projection_mode": "none",
    }
    return [((vertices, faces), options | placement, "surface")]
