"""Nikon ND2."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import nd2
import numpy as np
from numpy.typing import NDArray

from cytoteach.io.image import MOST_PLANES, Damage, Image, Index, by_plane
from cytoteach.io.units import stated_voxel_size


def read(path: Path, closing: ExitStack) -> list[Image]:
    file: Any = closing.enter_context(nd2.ND2File(path))
    header = file.attributes
    frame = (header.channelCount or 1, header.heightPx, header.widthPx, file.components_per_channel)
    uncompressed = not file.is_legacy and header.compressionType not in ("lossless", "lossy")
    stored = header.sequenceCount * math.prod(frame) * file.dtype.itemsize
    if header.sequenceCount > MOST_PLANES or (uncompressed and stored > path.stat().st_size):
        raise Damage("it is shorter than its header says")
    loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}

    def frame_number(position: tuple[int, ...]) -> int:
        return int(np.ravel_multi_index(position, tuple(loops.values()))) if loops else 0

    def read_frame(position: tuple[int, ...], within: Index) -> NDArray[Any]:
        if frame_number(position) >= header.sequenceCount:
            raise Damage("the recording was stopped before this stack was complete")
        values: NDArray[Any] = file.read_frame(frame_number(position)).reshape(frame)
        return values[within]

    def first_frames(axis: str) -> list[Any]:
        """The position and time of the first frame at each place along `axis`."""
        places = range(min(loops.get(axis, 1), header.sequenceCount))
        numbers = (frame_number(tuple(at * (each == axis) for each in loops)) for at in places)
        return [file.frame_metadata(n).channels[0] for n in numbers if n < header.sequenceCount]

    channels = file.metadata.channels or []
    volume = channels[0].volume if channels else None
    steps = zip(volume.axesCalibration, volume.axesCalibrated, strict=True) if volume else [(0, False)] * 3
    described = bool(channels) and not file.is_legacy
    stages = [each.position.stagePositionUm for each in first_frames("P")] if described else []
    return [
        Image(
            "".join(axis if axis in "TZ" else "M" for axis in loops) + "CYXS",
            (*loops.values(), *frame),
            file.dtype,
            by_plane(len(loops), file.dtype, read_frame),
            chunk=None if uncompressed else frame,
            voxel_size=stated_voxel_size([step if known else None for step, known in steps][::-1], "um"),
            channels=[each.channel.name for each in channels],
            times_s=[each.time.relativeTimeMs / 1000 for each in first_frames("T")] if described else (),
            stages_um=[(stage.y, stage.x) for stage in stages],
        )
    ]
