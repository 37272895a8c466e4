"""TIFF of every kind: plain, ImageJ, OME, Micro-Manager, LSM, and whatever else tifffile knows."""

import itertools
import math
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from cytoteach.io.image import MOST_PIXELS, Damage, Fetch, Image, Index, by_plane, uncompressed
from cytoteach.io.readers.tiff_metadata import described, ome_root

_UNTAGGED = ("generic", "uniform", "shaped")
# tifffile's letters for wavelengths, and for positions, regions and mosaic tiles.
_AXES = {"E": "C", "P": "M", "R": "M", **{letter: letter for letter in "TZYXCSM"}}


def read(path: Path, closing: ExitStack) -> list[Image]:
    with ExitStack() as open_files:
        tif: Any = open_files.enter_context(tifffile.TiffFile(path))
        _require_all_pages(tif)
        ome = ome_root(tif)
        if ome is not None and (pointer := ome.find("{*}BinaryOnly")) is not None:
            main = path.with_name(Path(pointer.attrib["MetadataFile"]).name)
            if main.is_file():
                companion = main.read_text(encoding="utf-8") if main.suffix in (".ome", ".xml") else None
                tif = open_files.enter_context(
                    tifffile.TiffFile(path if companion else main, omexml=companion)
                )
                ome = ome_root(tif)
        series = tif.series[:1] if tif.is_lsm else tif.series  # The second is a thumbnail.
        if tif.is_imagej and series[0].kind == "generic":
            raise Damage("it is shorter than its header says")
        if _written_plane_by_plane(series):
            pages = [each.keyframe for each in series]
            shape, axes = (len(pages), *pages[0].shape), "Q" + pages[0].axes
            series = [tifffile.TiffPageSeries(pages, shape, axes=axes, kind="generic")]
        return [described(_image(each), tif, each, ome) for each in series]


def _require_all_pages(tif: Any) -> None:
    """Of a file that is cut short, tifffile gives the pages that are left."""
    if not tif.pages:
        raise Damage("it ends before its first plane")
    tif.filehandle.seek(tif.pages.next_page_offset)
    link = tif.filehandle.read(tif.tiff.offsetsize)
    if not tif.is_scanimage and (
        len(link) < tif.tiff.offsetsize or struct.unpack(tif.tiff.offsetformat, link)[0]
    ):
        raise Damage("it ends before its last plane")


def _written_plane_by_plane(series: Sequence[Any]) -> bool:
    first = series[0].keyframe
    return len(series) > 1 and all(
        each.kind in _UNTAGGED and each.size == first.size and each.keyframe.shape == first.shape
        for each in series
    )


def _image(series: Any) -> Image:
    kept = [(a, size) for a, size in zip(series.axes, series.shape, strict=True) if size != 1 or a in "YX"]
    axes, shape = "".join(_AXES.get(axis, "?") for axis, _ in kept), tuple(size for _, size in kept)
    if series.kind in _UNTAGGED and axes.endswith("SYX"):  # Writers take three or four planes for colours.
        axes = axes.replace("S", "?")
    if series.dataoffset is not None and not series.is_multifile:
        home = series.keyframe.parent
        dtype, path = series.dtype.newbyteorder(home.byteorder), Path(home.filehandle.path)
        fetch = uncompressed(path, series.dataoffset, shape, dtype)
        return Image(axes, shape, series.dtype, fetch, parts=frozenset([path]))
    pages = list(series)
    parts = frozenset(Path(page.parent.filehandle.path) for page in pages if page is not None)
    key = series.keyframe
    piece = (
        {"Y": key.tilelength, "X": key.tilewidth}
        if key.is_tiled
        else {"Y": key.rowsperstrip, "X": key.imagewidth}
    )
    chunk = None if key.is_final else tuple(piece.get(a, key.tiledepth if a in "Z?" else 1) for a in axes)
    return Image(axes, shape, series.dtype, _from_pages(pages, key, shape), chunk=chunk, parts=parts)


def _from_pages(pages: list[Any], keyframe: Any, shape: tuple[int, ...]) -> Fetch:
    if len(pages) * keyframe.size != math.prod(shape) or math.prod(keyframe.chunks) > MOST_PIXELS:
        raise Damage("it has fewer voxels than its header says")
    leading = next(k for k in range(len(shape)) if math.prod(shape[k:]) == keyframe.size)
    # A page has five axes: planar samples, depth, rows, columns, interleaved samples. Most have length 1.
    long_axes = [k for k, size in enumerate(keyframe.shaped) if size > 1]
    alike = [keyframe.shaped[k] for k in long_axes] == [size for size in shape[leading:] if size > 1]

    def read_page(position: tuple[int, ...], within: Index) -> NDArray[Any]:
        page = pages[np.ravel_multi_index(position, shape[:leading]) if leading else 0]
        if page is None:
            raise Damage("a plane is missing, or the file that holds it")
        window = [slice(0, size) for size in keyframe.shaped]
        if not alike:
            return _decoded(page, window).reshape(shape[leading:])[within]
        long_sides = (side for side, size in zip(within, shape[leading:], strict=True) if size > 1)
        for k, side in zip(long_axes, long_sides, strict=True):
            window[k] = side
        return _decoded(page, window).reshape([side.stop - side.start for side in within])

    return by_plane(leading, keyframe.dtype, read_page)


def _decoded(page: Any, window: list[slice]) -> NDArray[Any]:
    """A window of a page's five axes, from only the strips or tiles that meet it."""
    key = page.keyframe
    path = Path(page.parent.filehandle.path)
    if key.is_final:
        dtype = key.dtype.newbyteorder(page.parent.byteorder)
        return uncompressed(path, page.dataoffsets[0], key.shaped, dtype)(tuple(window))
    spatial = (
        (key.tiledepth, key.tilelength, key.tilewidth)
        if key.is_tiled
        else (1, key.rowsperstrip, key.imagewidth)
    )
    chunk = (1, *spatial, key.shaped[4])
    counts = [-(-size // step) for size, step in zip(key.shaped, chunk, strict=True)]
    if math.prod(counts) > len(page.dataoffsets):
        raise Damage("it has fewer voxels than its header says")
    values = np.zeros([side.stop - side.start for side in window], key.dtype)
    met = (range(side.start // step, -(-side.stop // step)) for side, step in zip(window, chunk, strict=True))
    with path.open("rb") as file:
        size = file.seek(0, 2)
        for place in itertools.product(*met):
            number = int(np.ravel_multi_index(place, counts))
            offset, length = page.dataoffsets[number], page.databytecounts[number]
            if offset + length > size:
                raise Damage("it is shorter than its header says")
            if not (offset and length):  # An empty tile may be left out.
                continue
            file.seek(offset)
            segment = key.decode(
                file.read(length), number, jpegtables=page.jpegtables, jpegheader=key.jpegheader
            )
            source, target = [], []
            for at, step, side in zip(place, chunk, window, strict=True):
                start, stop = max(at * step, side.start), min((at + 1) * step, side.stop)
                source.append(slice(start - at * step, stop - at * step))
                target.append(slice(start - side.start, stop - side.start))
            values[tuple(target)] = segment[0][None][tuple(source)]
    return values
