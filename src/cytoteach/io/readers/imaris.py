"""Imaris 5.5 and later, which is HDF5 with one padded dataset for each time point and channel."""

from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from cytoteach.io.image import Damage, Image, by_plane
from cytoteach.io.readers.hdf5 import opened, require_stored
from cytoteach.io.units import stated_voxel_size


def read(path: Path, closing: ExitStack) -> list[Image]:
    file = opened(path, closing)
    finest = file["DataSet/ResolutionLevel 0"]

    def note(group: str, key: str) -> str:
        """Imaris stores text as arrays of single characters."""
        node = file.get(f"DataSetInfo/{group}")
        value = node.attrs.get(key, "") if node is not None else ""
        text = value if isinstance(value, str) else np.asarray(value).tobytes().decode(errors="replace")
        return text.strip("\0 ")

    first = finest["TimePoint 0/Channel 0/Data"]
    require_stored(first)
    shape = [int(note("Image", axis)) for axis in "ZYX"]
    if any(size > stored for size, stored in zip(shape, first.shape, strict=True)):
        raise Damage("it has fewer voxels than its header says")
    times, channels = len(finest), len(finest["TimePoint 0"])

    def read_volume(position: tuple[int, ...], within: tuple[slice, ...]) -> Any:
        return finest["TimePoint {}/Channel {}/Data".format(*position)][within]

    extents = [
        float(note("Image", f"ExtMax{k}") or 0) - float(note("Image", f"ExtMin{k}") or 0) for k in (2, 1, 0)
    ]
    steps = [extent / size for extent, size in zip(extents, shape, strict=True)]
    names = [note(f"Channel {number}", "Name") for number in range(channels)]
    stamps = [note("TimeInfo", f"TimePoint{number + 1}") for number in range(times)]
    moments = [datetime.fromisoformat(stamp) for stamp in stamps] if times > 1 and all(stamps) else []
    return [
        Image(
            "TCZYX",
            (times, channels, *shape),
            first.dtype,
            by_plane(2, first.dtype, read_volume),
            voxel_size=stated_voxel_size(steps, note("Image", "Unit") or "um"),
            chunk=first.chunks,
            channels=["" if name == "(name not specified)" else name for name in names],
            dyes=[note(f"Channel {number}", "DyeName") for number in range(channels)],
            times_s=[(moment - moments[0]).total_seconds() for moment in moments],
        )
    ]
