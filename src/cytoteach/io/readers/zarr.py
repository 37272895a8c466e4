"""OME-Zarr 0.4 and 0.5 (images, plates and bioformats2raw's series), and plain zarr arrays."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr import AsyncArray
from zarr.storage import LocalStore, StorePath

from cytoteach.io.image import MOST_PIXELS, Damage, Image, require_plausible
from cytoteach.io.units import micrometres, seconds, stated_voxel_size


def read(path: Path, closing: ExitStack) -> list[Image]:
    node = zarr.open(path, mode="r")
    return [_plain(node, path)] if isinstance(node, zarr.Array) else list(_images(node, path))


def _images(group: Any, path: Path) -> Iterator[Image]:
    notes = group.attrs.get("ome", group.attrs)
    if "multiscales" in notes:
        yield _multiscale(group, notes, path)
        return
    if "plate" in notes:
        members = [well["path"] for well in notes["plate"]["wells"]]
    elif "well" in notes:
        members = [image["path"] for image in notes["well"]["images"]]
    else:
        members = list(itertools.takewhile(group.__contains__, map(str, itertools.count())))
    for member in members:
        yield from _images(group[member], path)


class _BloscStore(LocalStore):
    """Blosc does not notice a chunk that is cut short: it decodes whatever follows it in memory."""

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        chunk = await super().get(key, *arguments, **options)
        if chunk is not None and len(chunk) < max(int.from_bytes(chunk[12:16].to_bytes(), "little"), 16):
            raise Damage(f"its chunk {key} is cut short")
        return chunk


def _plain(array: Any, path: Path) -> Image:
    files = (file for file in (path / array.path).rglob("*") if file.is_file())
    claimed = math.prod(array.shape) * array.dtype.itemsize
    require_plausible(claimed, lambda: sum(file.stat().st_size for file in files))
    if math.prod(array.chunks) > MOST_PIXELS:
        raise Damage(f"its header claims chunks of {array.chunks} voxels")
    if not array.shards and "blosc" in repr(array.compressors[-1:]).lower():
        array = zarr.Array(
            AsyncArray(array.metadata, StorePath(_BloscStore(path, read_only=True), array.path))
        )
    return Image(
        "?" * (array.ndim - 2) + "YX", array.shape, array.dtype, array.__getitem__, chunk=array.chunks
    )


def _multiscale(group: Any, notes: Any, path: Path) -> Image:
    pyramid = notes["multiscales"][0]
    finest = pyramid["datasets"][0]
    image = _plain(group[finest["path"]], path)
    # Before version 0.4 the axes were bare names, or always these five.
    entries = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    letters = [{"time": "T", "channel": "C"}.get(a.get("type", ""), a["name"].upper()) for a in entries]
    axes = "".join(letter if letter in tuple("TCZYX") else "?" for letter in letters)
    scale, shift = np.ones(len(image.shape)), np.full(len(image.shape), np.nan)
    for step in (*finest.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())):
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1)
        if "translation" in step:
            shift = np.nan_to_num(shift) + step["translation"]

    def along(axis: str, values: Any) -> tuple[Any, Any]:
        return (
            (values[axes.index(axis)], entries[axes.index(axis)].get("unit")) if axis in axes else (None, "")
        )

    steps = [along(axis, scale) for axis in "ZYX"]
    z, y, x = (micrometres(*step) for step in steps)
    written_here = pyramid.get("metadata", {}).get("creator", "").startswith("cytoteach")
    return replace(
        image,
        axes=axes,
        # Our own labels state 1, 1, 1 only where it is meant.
        voxel_size=(z, y, x) if written_here else stated_voxel_size(*zip(*steps, strict=True)),
        name=group.path,
        channels=[channel.get("label") or "" for channel in notes.get("omero", {}).get("channels", ())],
        interval_s=seconds(*along("T", scale)),
        stages_um=[(micrometres(*along("Y", shift)), micrometres(*along("X", shift)))],
    )
