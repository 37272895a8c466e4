"""A 3D image with its voxel size, its other channels and its origin."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cytoteach.errors import CytoteachError
from cytoteach.wording import voxel_text

Box = tuple[slice, slice, slice]
Triple = tuple[float, float, float]
VoxelSize = tuple[float | None, float | None, float | None]
WHOLE: Box = (slice(None), slice(None), slice(None))


class Volume(Protocol):
    """A (Z, Y, X) array that may be lazy. Slicing it gives something that `np.asarray` takes."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


class LazyVolume(ABC):
    """A (Z, Y, X) array that makes only the part that is indexed."""

    ndim = 3

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)

    @abstractmethod
    def block(self, box: Box) -> NDArray[Any]:
        """The values in a box that is not empty and lies inside the volume, with its starts and stops."""

    @property
    def size(self) -> int:
        """The number of voxels."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[:], dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) > 3 or not all(isinstance(part, slice | int | np.integer) for part in parts):
            return self[:][key]
        parts += WHOLE[len(parts) :]
        picked = [range(side)[part] for side, part in zip(self.shape, parts, strict=True)]
        z, y, x = spans = [span if isinstance(span, range) else range(span, span + 1) for span in picked]
        values = np.empty([len(span) for span in spans], self.dtype)
        if values.size:
            depth, rows, columns = (slice(min(s[0], s[-1]), max(s[0], s[-1]) + 1) for s in spans)
            if z.step == 1:
                values = self.block((depth, rows, columns))[:, :: y.step, :: x.step]
            else:
                for plane, at in zip(values, z, strict=True):
                    plane[:] = self.block((slice(at, at + 1), rows, columns))[0, :: y.step, :: x.step]
        return values[tuple(slice(None) if isinstance(span, range) else 0 for span in picked)]


@dataclass(frozen=True)
class Channel:
    """One channel of a stack."""

    name: str
    data: Volume


@dataclass(frozen=True)
class Source:
    """Where a stack came from: enough to open it again."""

    path: Path
    scene: int = 0
    time: int = 0
    axes: str | None = None
    scene_name: str = ""
    time_s: float | None = None
    """Seconds since the scene's first time point."""
    stage_um: tuple[float, float] | None = None
    """The stage's position, as (y, x)."""
    voxel_size: VoxelSize = (None, None, None)
    """As the file states it, which is what other programs go by."""


class Stack:
    """A confocal stack.

    Parameters
    ----------
    data : (Z, Y, X) array of numbers
        The channel to segment: a numpy, Dask, zarr or xarray array, which is read only where it is
        needed. NaN means no signal.
    voxel_size : three floats, or None
        Micrometres along (z, y, x). Any step that is unknown is None.
    channels : sequence of Channel
        All channels, for measuring; `channel` is the index of `data` among them.
    source : Source
        The file that it came from.

    Each parameter is also an attribute. `voxel_size` is always three steps.
    """

    def __init__(
        self,
        data: Volume,
        *,
        voxel_size: Sequence[float | None] | None = None,
        channels: Sequence[Channel] = (),
        channel: int = 0,
        source: Source | None = None,
    ) -> None:
        shape = getattr(data, "shape", None)
        if shape is None or len(shape) != 3 or 0 in shape:
            raise CytoteachError(f"The stack has shape {shape}; pass one (Z, Y, X) array with voxels in it.")
        if np.dtype(data.dtype).kind not in "buif":
            raise CytoteachError(f"The stack holds {data.dtype} values; pass integers or floats.")
        named = {str(name).lower(): name for name in getattr(data, "dims", ()) if isinstance(name, str)}
        if set(named) == set("zyx"):  # An xarray knows its own order.
            data = cast(Any, data).transpose(*(named[axis] for axis in "zyx"))
        if channels and not (
            0 <= channel < len(channels) and all(tuple(c.data.shape) == tuple(data.shape) for c in channels)
        ):
            raise CytoteachError(
                f"All channels must have the shape {data.shape}, and channel= must be one of them."
            )
        self.data = data
        self.voxel_size = checked_voxel_size(voxel_size)
        self.channels = tuple(channels) or (Channel("", data),)
        self.channel = channel if channels else 0
        self.source = source

    @property
    def shape(self) -> tuple[int, int, int]:
        """Voxels along (z, y, x)."""
        depth, height, width = self.data.shape
        return int(depth), int(height), int(width)

    def read(self, box: Box = WHOLE, *, channel: int | None = None) -> NDArray[Any]:
        """Raw values in `box`, in a type that compiled loops take. It may be a view: do not write to it."""
        block = np.asarray((self.data if channel is None else self.channels[channel].data)[box])
        if block.dtype.kind == "b":
            return block.view(np.uint8)
        return block.astype(np.float32 if block.dtype.char == "e" else block.dtype.type, copy=False)

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the stack by its shape and a sample of its voxels, wherever its file is."""
        digest = hashlib.sha256(repr(self.shape).encode())
        depth, height, width = self.shape
        rows, columns = (slice(max(side // 2 - 512, 0), side // 2 + 512) for side in (height, width))
        for z in np.unique(np.linspace(0, depth - 1, 9).astype(int)):
            digest.update(self.read((slice(z, z + 1), rows, columns)).astype("<f4").tobytes())
        return digest.hexdigest()[:24]

    def __repr__(self) -> str:
        channel = self.channels[self.channel].name or self.channel
        return (
            f"<Stack of {' × '.join(map(str, self.shape))} {np.dtype(self.data.dtype).name} voxels, "
            f"voxel size {voxel_text(self.voxel_size)}, channel {channel}>"
        )

    def _repr_png_(self) -> bytes:
        """How a notebook shows it."""
        from cytoteach.draw import overview_png

        return overview_png(self)


def checked_voxel_size(voxel_size: Sequence[float | None] | None) -> VoxelSize:
    """Three steps in micrometres, each above 0 or None."""
    refusal = CytoteachError(f"The voxel size is {voxel_size}; give three sizes above 0, as (z, y, x) in µm.")
    try:
        steps = (None,) * 3 if voxel_size is None else voxel_size
        z, y, x = (None if step is None else float(step) for step in steps)
    except TypeError, ValueError:
        raise refusal from None
    if not all(step is None or 0 < step < np.inf for step in (z, y, x)):
        raise refusal
    return z, y, x


def slabs(shape: Sequence[int], voxels: int = 2**24) -> list[Box]:
    """Boxes of whole planes that cover a volume, each of at most `voxels` or else one plane."""
    depth, height, width = shape
    step = max(voxels // (height * width), 1)
    return [
        (slice(z, min(z + step, depth)), slice(0, height), slice(0, width)) for z in range(0, depth, step)
    ]
