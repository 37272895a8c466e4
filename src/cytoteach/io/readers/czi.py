"""Zeiss CZI. A scene is read stitched, as ZEN shows it; the tiles of mosaics follow as further scenes."""

import math
import struct
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray
from pylibCZIrw.czi import open_czi

from cytoteach.io.image import Damage, Image, Index, by_plane, require_plausible
from cytoteach.io.units import seconds, stated_voxel_size

Rectangle = tuple[int, int, int, int]
"""Left, top, width and height in the file's pixels."""
_BEST_COMPRESSION = 20_000
_TYPES = {
    "Gray8": "u1",
    "Gray16": "u2",
    "Gray32Float": "f4",
    "Bgr24": "u1",
    "Bgr48": "u2",
    "Bgr96Float": "f4",
}


@dataclass
class _Blocks:
    """What the directory lists for one scene."""

    coordinates: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    rectangles: set[Rectangle] = field(default_factory=set)
    tiles: dict[int, Rectangle] = field(default_factory=dict)
    pixel_types: set[str] = field(default_factory=set)
    fewest_bytes: float = 0
    """That they can take in the file."""


def read(path: Path, closing: ExitStack) -> list[Image]:
    czi = closing.enter_context(open_czi(str(path)))
    scenes: dict[int | None, _Blocks] = defaultdict(_Blocks)

    def note(_: int, block: Any) -> bool:
        place, area = block.coordinate.to_dict(), block.logicalRect
        blocks = scenes[place.pop("S", None)]
        for axis, at in place.items():
            blocks.coordinates[axis].add(at)
        blocks.rectangles.add((area.x, area.y, area.w, area.h))
        blocks.tiles.setdefault(block.mIndex, (area.x, area.y, area.w, area.h))
        blocks.pixel_types.add(block.pixelType.name)
        blocks.fewest_bytes += area.w * area.h / (_BEST_COMPRESSION if block.compressionModeRaw else 1)
        return True

    czi.enumerate_subblocks_subset(note, only_layer0=True)
    if sum(blocks.fewest_bytes for blocks in scenes.values()) > path.stat().st_size:
        raise Damage("it is shorter than its header says")
    notes = ElementTree.fromstring(czi.raw_metadata)
    dimensions = "Metadata/Information/Image/Dimensions"
    channels = notes.findall(f"{dimensions}/Channels/Channel")
    entries = {int(each.get("Index", -1)): each for each in notes.iterfind(f"{dimensions}/S/Scenes/Scene")}
    steps = [notes.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "ZYX"]
    shared: dict[str, Any] = {
        "voxel_size": stated_voxel_size(steps, "m"),
        "channels": [channel.get("Name", "") for channel in channels],
        "dyes": [channel.findtext("Fluor", "") for channel in channels],
        "times_s": _time_stamps(path),
        "interval_s": seconds(notes.findtext(f"{dimensions}/T/Positions/Interval/Increment"), "s"),
    }
    stitched, tiles = [], []
    for scene, blocks in sorted(scenes.items()):
        corners = np.array([(x, y, x + width, y + height) for x, y, width, height in blocks.rectangles])
        left, top = corners[:, :2].min(axis=0).tolist()
        right, bottom = corners[:, 2:].max(axis=0).tolist()
        entry = entries.get(scene or 0, Element("Scene"))
        name, (stage_y, stage_x) = entry.get("Name", ""), _stage(entry)
        image = _image(czi, scene, blocks, (left, top, right - left, bottom - top))
        require_plausible(math.prod(image.shape), lambda: path.stat().st_size)
        stitched.append(replace(image, name=name, stages_um=[(stage_y, stage_x)], **shared))
        if not 1 < len(blocks.rectangles) == len(blocks.tiles):
            continue
        _, step_y, step_x = shared["voxel_size"]
        for number, (_, (x, y, width, height)) in enumerate(sorted(blocks.tiles.items())):
            stage = (
                step_y and (stage_y or 0) + step_y * (y + (height - top - bottom) / 2),
                step_x and (stage_x or 0) + step_x * (x + (width - left - right) / 2),
            )
            tile = replace(_image(czi, scene, blocks, (x, y, width, height)), has_merged_copy=True, **shared)
            tiles.append(replace(tile, name=f"{name} tile {number}".strip(), stages_um=[stage]))
    return stitched + tiles


def _image(czi: Any, scene: int | None, blocks: _Blocks, area: Rectangle) -> Image:
    coordinates = {axis: sorted(values) for axis, values in blocks.coordinates.items()}
    dtype = np.result_type(*(_TYPES[name] for name in blocks.pixel_types))
    coloured = any(name.startswith("Bgr") for name in blocks.pixel_types)
    left, top, width, height = area

    def read_plane(position: tuple[int, ...], within: Index) -> NDArray[Any]:
        plane = {axis: values[at] for (axis, values), at in zip(coordinates.items(), position, strict=True)}
        rows, columns = within[:2]
        window = (
            left + columns.start,
            top + rows.start,
            columns.stop - columns.start,
            rows.stop - rows.start,
        )
        values: NDArray[Any] = czi.read(roi=window, plane=plane, scene=scene)
        if not coloured:
            return values[..., 0]
        return np.broadcast_to(values[..., ::-1], (*values.shape[:2], 3))[..., within[2]]

    # Views, rotations, illuminations and phases are images of their own.
    axes = "".join(axis if axis in "TCZ" else "M" for axis in coordinates) + "YX" + "S" * coloured
    shape = (*map(len, coordinates.values()), height, width, *[3] * coloured)
    chunk = (*(max(each[side] for each in blocks.rectangles) for side in (3, 2)), *[3] * coloured)
    return Image(axes, shape, dtype, by_plane(len(coordinates), dtype, read_plane), chunk=chunk)


def _stage(scene: Element) -> tuple[float | None, float | None]:
    if centre := scene.findtext("CenterPosition"):
        x, y = map(float, centre.split(","))
        return y, x
    position = scene.find("Positions/Position")
    return (None, None) if position is None else (float(position.attrib["Y"]), float(position.attrib["X"]))


def _time_stamps(path: Path) -> list[float]:
    """The attachment "TimeStamps", which pylibCZIrw does not offer."""
    with path.open("rb") as file:

        def unpack(at: int, layout: str) -> tuple[Any, ...]:
            if at + struct.calcsize(layout) > file.seek(0, 2):
                raise Damage("it is shorter than its header says")
            file.seek(at)
            return struct.unpack(layout, file.read(struct.calcsize(layout)))

        (directory,) = unpack(104, "<q")
        for entry in range(unpack(directory + 32, "<i")[0] if directory else 0):
            at, name = unpack(directory + 288 + 128 * entry, "<12xq28x80s")
            if name.rstrip(b"\0") == b"TimeStamps":
                return list(unpack(at + 296, f"<{unpack(at + 292, '<i')[0]}d"))
    return []
