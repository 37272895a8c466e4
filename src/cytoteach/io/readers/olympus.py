"""Olympus OIB and OIF: a settings file, and one TIFF for each plane."""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import oiffile
import tifffile

from cytoteach.io.image import MOST_PIXELS, Damage, Image, by_plane
from cytoteach.io.units import seconds, stated_voxel_size

_PLANE_NAME = re.compile(r"s_((?:[A-Z]\d+)+)\.tif$")
_AXES = {"C": "C", "L": "C", "Z": "Z", "T": "T"}  # L is the wavelength.


def read(path: Path, closing: ExitStack) -> list[Image]:
    file: Any = closing.enter_context(oiffile.OifFile(path))
    stored, open_file = file.glob(), file.open_file
    if (folder := path.with_name(f"{path.name}.files")).is_dir() and path.suffix.lower() == ".oif":
        stored = [str(each) for each in folder.glob("s_*")]  # oiffile trips over [ ] in a name.
        open_file = partial(open, mode="rb")
    places = {
        name: {axis: int(at) for axis, at in re.findall(r"([A-Z])(\d+)", match[1])}
        for name in stored
        if (match := _PLANE_NAME.search(name))
    }
    if not places:
        raise Damage("it has no planes")
    numbers = {
        axis: sorted({place[axis] for place in places.values()}) for axis in next(iter(places.values()))
    }
    names = {tuple(place.values()): name for name, place in places.items()}
    with open_file(next(iter(places))) as stream, tifffile.TiffFile(stream) as tif:
        plane_shape, dtype = tif.series[0].shape, tif.series[0].dtype

    def read_plane(position: tuple[int, ...], within: tuple[slice, ...]) -> Any:
        key = tuple(values[at] for values, at in zip(numbers.values(), position, strict=True))
        if key not in names:
            raise Damage("a plane is missing")
        with open_file(names[key]) as stream, tifffile.TiffFile(stream) as tif:
            if tif.series[0].size > MOST_PIXELS:
                raise Damage("a plane has another size than the header says")
            return tif.asarray()[within]

    settings = file.mainfile
    scans = {
        each["AxisCode"]: each
        for name, each in settings.items()
        if re.fullmatch(r"Axis \d Parameters Common", name)
    }
    depth, time, picture = scans.get("Z", {}), scans.get("T", {}), settings["Reference Image Parameter"]
    found = {"X": plane_shape[-1], **({"Z": len(numbers["Z"])} if "Z" in numbers else {})}
    if any(scans[axis]["MaxSize"] > size for axis, size in found.items()):
        raise Damage("it has fewer voxels than its header says")
    steps = (
        depth.get("Interval") if "Z" in numbers else None,
        picture["HeightConvertValue"],
        picture["WidthConvertValue"],
    )
    duration = seconds(time.get("EndPosition", 0) - time.get("StartPosition", 0), time.get("PixUnit"))
    channels = [settings.get(f"Channel {number} Parameters", {}) for number in numbers.get("C", [1])]
    dyes = [str(each.get("DyeName", "")) for each in channels]
    return [
        Image(
            "".join(_AXES.get(axis, "M") for axis in numbers) + "YX",
            (*map(len, numbers.values()), *plane_shape),
            dtype,
            by_plane(len(numbers), dtype, read_plane),
            chunk=plane_shape,
            voxel_size=stated_voxel_size(
                steps, (depth.get("PixUnit"), picture["HeightUnit"], picture["WidthUnit"])
            ),
            channels=["" if dye in ("None", "(null)") else dye for dye in dyes],
            dyes=[str(each.get("CH Name", "")) for each in channels],
            interval_s=duration and duration / max(time.get("MaxSize", 0) - 1, 1),
        )
    ]
