"""HDF5 as ilastik, PlantSeg and Fiji write it."""

import json
import math
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from cytoteach.errors import CytoteachError
from cytoteach.io.image import MOST_PIXELS, Damage, Image, require_plausible
from cytoteach.io.units import stated_voxel_size

_LABEL_NAME = re.compile(r"label|segment|mask|truth|instance|(?<![a-z])(seg|gt)(?![a-z])", re.IGNORECASE)


def read(path: Path, closing: ExitStack) -> list[Image]:
    """The dataset `raw`, else the largest that is not labels."""
    datasets = [each for each in _datasets(path, closing) if not _LABEL_NAME.search(each.name)]
    if not datasets:
        raise CytoteachError(f"{path} has no dataset that is an image and not labels; name the image 'raw'.")
    return [
        _image(max(datasets, key=lambda each: ("raw" in each.name.lower().split("/"), math.prod(each.shape))))
    ]


def read_labels(path: Path, closing: ExitStack) -> list[Image]:
    """The largest dataset that is named as labels, else the largest."""
    datasets = _datasets(path, closing)
    return [
        _image(max(datasets, key=lambda each: (bool(_LABEL_NAME.search(each.name)), math.prod(each.shape))))
    ]


def opened(path: Path, closing: ExitStack) -> Any:
    """The file, with room to keep the chunks that neighbouring planes share."""
    return closing.enter_context(h5py.File(path, "r", rdcc_nbytes=32 * 2**20, locking="best-effort"))


def require_stored(dataset: Any) -> None:
    """Refuse a dataset whose size is absurd."""
    require_plausible(math.prod(dataset.shape) * dataset.dtype.itemsize, dataset.id.get_storage_size)
    if math.prod(dataset.chunks or ()) > MOST_PIXELS:
        raise Damage(f"its header claims chunks of {dataset.chunks} voxels")


def _datasets(path: Path, closing: ExitStack) -> list[Any]:
    nodes: list[Any] = []
    opened(path, closing).visititems(lambda _, node: nodes.append(node))
    return [n for n in nodes if isinstance(n, h5py.Dataset) and n.ndim >= 2 and n.dtype.kind in "buif"]


def _image(dataset: Any) -> Image:
    require_stored(dataset)
    names = [dimension.label for dimension in dataset.dims]
    if "axistags" in dataset.attrs:
        names = [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
    axes = "".join(names).upper()
    if len(axes) != dataset.ndim or not set(axes) <= set("TCZYX"):
        axes = "?" * (dataset.ndim - 2) + "YX"
        if dataset.ndim > 3 and dataset.shape[-1] == 1:
            axes = axes[1:] + "C"
    steps = [None] * 3 + list(dataset.attrs.get("element_size_um", ()))
    voxel_size = stated_voxel_size(steps[-3:], "um")
    name = dataset.name.lstrip("/")
    return Image(
        axes, dataset.shape, dataset.dtype, dataset.__getitem__, voxel_size, name, chunk=dataset.chunks
    )
