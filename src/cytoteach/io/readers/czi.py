"""Zeiss CZI. A scene is read stitched, as ZEN shows it; the tiles of mosaics follow as further scenes.

czifile parses and decodes the sub-blocks. They are put together here, since its own images offer no single
tile, and fill in with zeros what a damaged file has lost.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import czifile
import numpy as np
from czifile import CziDirectoryEntryDV as Entry
from czifile import CziFile, CziPixelType
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.io.image import MOST_PIXELS, Damage, Image, Index, packed_steps, require_plausible, window
from cytoteach.io.units import seconds, stated_voxel_size

_BEST_COMPRESSION = 20_000
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def read(path: Path, closing: ExitStack) -> list[Image]:
    czi = closing.enter_context(CziFile(path))
    entries = _full_resolution_entries(czi)
    notes = czi.xml_element if czi.xml_element is not None else Element("ImageDocument")
    channels = notes.findall(f"{_DIMENSIONS}/Channels/Channel")
    scenes = {int(each.get("Index", -1)): each for each in notes.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")}
    steps = [notes.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "ZYX"]
    stamps = czi.timestamps if czi.header.attachment_directory_position else None
    shared: dict[str, Any] = {
        "voxel_size": stated_voxel_size(steps, "m"),
        "channels": [channel.get("Name", "") for channel in channels],
        "dyes": [channel.findtext("Fluor", "") for channel in channels],
        "times_s": [] if stamps is None else stamps.tolist(),
        "interval_s": seconds(notes.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment"), "s"),
    }
    _, step_y, step_x = shared["voxel_size"]
    stitched, tiles = [], []
    for index, in_scene in _grouped(entries, lambda entry: entry.scene_index).items():
        scene = scenes.get(max(index, 0), Element("Scene"))
        name, (stage_y, stage_x) = scene.get("Name", ""), _stage(scene)
        image, middle = _image(czi, in_scene)
        require_plausible(math.prod(image.shape), lambda: czi.filesize)
        stitched.append(replace(image, name=name, stages_um=[(stage_y, stage_x)], **shared))
        by_tile = _grouped(in_scene, lambda entry: entry.mosaic_index)
        for number, in_tile in enumerate(by_tile.values() if len(by_tile) > 1 else ()):
            tile, centre = _image(czi, in_tile)
            y, x = (centre - middle).tolist()
            stage = (step_y and (stage_y or 0) + step_y * y, step_x and (stage_x or 0) + step_x * x)
            title = f"{name} tile {number}".strip()
            tiles.append(replace(tile, name=title, stages_um=[stage], has_merged_copy=True, **shared))
    return stitched + tiles


def _full_resolution_entries(czi: CziFile) -> list[Entry]:
    """The directory without its pyramids. Of tiles that overlap, the later one lies on top."""
    header = czi.header
    _require_whole(
        czi, header.directory_position, header.metadata_position, header.attachment_directory_position
    )
    directory = czifile.CziSegment(czi, header.directory_position).data()
    if not isinstance(directory, czifile.CziSubBlockDirectorySegmentData):
        raise Damage("it was not written to its end")
    if any(entry.file_part not in (0, header.file_part) for entry in directory.entries):
        raise CytoteachError(f"{czi.filepath} is split over several files; save it as one file in ZEN.")
    entries = [entry for entry in directory.entries if not entry.is_pyramid]
    _require_whole(czi, max((entry.file_position for entry in entries), default=0))
    if header.attachment_directory_position:
        _require_whole(czi, *(entry.file_position for entry in czi.attachment_directory))
    if any(min(entry.shape) < 1 or entry.stored_size > MOST_PIXELS for entry in entries):
        raise Damage("its header gives a plane an impossible size")
    if (
        sum(each.stored_size / (_BEST_COMPRESSION if each.compression else 1) for each in entries)
        > czi.filesize
    ):
        raise Damage("it is shorter than its header says")
    return sorted(entries, key=lambda entry: entry.mosaic_index)


def _require_whole(czi: CziFile, *positions: int) -> None:
    """czifile allocates what a segment claims to hold, before it finds that the file is shorter."""
    for at in positions:
        if not 0 <= at <= czi.filesize - 32 or at + 32 + czifile.CziSegment(czi, at).used_size > czi.filesize:
            raise Damage("it is shorter than its header says")


def _grouped(entries: Sequence[Entry], key: Callable[[Entry], int]) -> dict[int, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return dict(sorted(groups.items()))


def _image(czi: CziFile, entries: Sequence[Entry]) -> tuple[Image, NDArray[np.float64]]:
    """What `entries` make up together, and the (y, x) of its centre in the file's pixels."""
    letters = [*sorted({axis for entry in entries for axis in entry.dims} - set("YXS")), "Y", "X"]
    starts = np.array([_along(letters, entry, entry.start, 0) for entry in entries])
    sizes = np.array([_along(letters, entry, entry.shape, 1) for entry in entries])
    centre = (starts.min(axis=0) + (starts + sizes).max(axis=0))[-2:] / 2
    starts -= starts.min(axis=0)
    for k in np.flatnonzero(sizes.max(axis=0)[:-2] == 1):  # A scene may have only some of the file's numbers.
        starts[:, k] = np.unique(starts[:, k], return_inverse=True)[1]
    stops = starts + sizes
    kinds = {entry.pixel_type for entry in entries}
    if any(kind.name == CziPixelType.UNKNOWN.name for kind in kinds):
        raise Damage("its type of pixel is unknown")
    dtype, colours = np.result_type(*(kind.dtype for kind in kinds)), max(kind.samples for kind in kinds)

    def fetch(index: Index) -> NDArray[Any]:
        first, last = np.array([(side.start, side.stop) for side in index[:-1]]).T
        values = np.zeros([side.stop - side.start for side in index], dtype)
        for k in np.flatnonzero(((starts < last) & (stops > first)).all(axis=1)).tolist():
            low, high = np.maximum(starts[k], first), np.minimum(stops[k], last)
            inside = dict(zip(letters, _slices(low - starts[k], high - starts[k]), strict=True))
            inside["S"] = index[-1] if entries[k].pixel_type.samples > 1 else slice(0, 1)
            _paint(czi, entries[k], inside, values[_slices(low - first, high - first)])
        return values

    # Views, rotations, illuminations and phases are images of their own.
    axes = "".join(axis if axis in "TCZYX" else "M" for axis in letters) + "S"
    chunk = (*sizes.max(axis=0).tolist(), colours) if any(map(_is_decoded_whole, entries)) else None
    return Image(axes, (*stops.max(axis=0).tolist(), colours), dtype, fetch, chunk=chunk), centre


def _is_decoded_whole(entry: Entry) -> bool:
    return bool(entry.compression) or entry.pixel_type.samples > 1


def _slices(starts: NDArray[Any], stops: NDArray[Any]) -> Index:
    return tuple(map(slice, starts.tolist(), stops.tolist(), strict=True))


def _along(letters: Sequence[str], entry: Entry, numbers: Sequence[int], default: int) -> list[int]:
    known = dict(zip(entry.dims, numbers, strict=True))
    return [known.get(axis, default) for axis in letters]


def _paint(czi: CziFile, entry: Entry, inside: dict[str, slice], target: NDArray[Any]) -> None:
    """Copy the part `inside` a sub-block to `target`, whose axes are in the order of `inside`."""
    _require_whole(czi, entry.file_position)
    block = entry.read_segment_data(czi)
    if not isinstance(block, czifile.CziSubBlockSegmentData):
        raise Damage("a plane is missing")
    part = tuple(inside[axis] for axis in entry.dims)
    if not entry.compression and block.data_size < entry.stored_size * entry.dtype.itemsize:
        raise Damage("a plane has another size than the header says")
    if _is_decoded_whole(entry):
        if (values := block.data()).shape != entry.shape:
            raise Damage("a plane has another size than the header says")
        values = values[part]
    else:
        steps = packed_steps(entry.shape, entry.dtype)
        values = window(czi.filehandle, block.data_offset, steps, entry.dtype, part)  # type: ignore[arg-type]
    values = values.transpose([entry.dims.index(axis) for axis in inside if axis in entry.dims])
    valid = block.mask()  # Tiles that ZEN has turned or fused have corners that were never imaged.
    where = True if valid is None else valid[inside["Y"], inside["X"], None]
    np.copyto(target, values.reshape(*target.shape[:-1], -1), where=where)


def _stage(scene: Element) -> tuple[float | None, float | None]:
    if centre := scene.findtext("CenterPosition"):
        x, y = map(float, centre.split(","))
        return y, x
    position = scene.find("Positions/Position")
    return (None, None) if position is None else (float(position.attrib["Y"]), float(position.attrib["X"]))
