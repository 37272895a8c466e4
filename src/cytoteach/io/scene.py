"""A reader's image, whatever its axes, as scenes of (Z, Y, X) stacks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.io.channels import distinct
from cytoteach.io.image import MOST_PIXELS, MOST_PLANES, Damage, Image
from cytoteach.stack import Box

_MOST_CHANNELS = 1024
_MOST_SCENES = 100_000


@dataclass(frozen=True)
class Scene:
    """One place that was imaged, with all its time points and channels."""

    image: Image
    position: int
    """Along the image's M axes."""

    def size(self, letters: str) -> int:
        """The length of the axes with these letters, taken together."""
        return math.prod(self.image.shape[k] for k in self._places(letters))

    @property
    def shape(self) -> tuple[int, int, int]:
        """Voxels along (z, y, x)."""
        return self.size("Z"), self.size("Y"), self.size("X")

    @property
    def name(self) -> str:
        """What the microscope's software called it."""
        return f"{self.image.name} {self.position}".strip() if self.size("M") > 1 else self.image.name

    @cached_property
    def channels(self) -> list[str]:
        """A name for each channel, empty where there is none."""
        if self.size("C") == 1 and self.size("S") in (3, 4):
            return ["red", "green", "blue", "alpha"][: self.size("S")]
        return distinct(self._for_each_channel(self.image.channels))

    @property
    def dyes(self) -> list[str]:
        """Another name for each channel, empty where there is none."""
        return self._for_each_channel(self.image.dyes)

    @property
    def stage_um(self) -> tuple[float, float] | None:
        """The stage's (y, x)."""
        stages = self.image.stages_um
        y, x = stages[self.position] if len(stages) == self.size("M") else (None, None)
        return None if y is None or x is None or not math.isfinite(y + x) else (float(y), float(x))

    def time_s(self, time: int) -> float | None:
        """Seconds since the first time point; None if the file does not say."""
        if time == 0:
            return 0.0
        stamps, interval = self.image.times_s, self.image.interval_s
        first, now = (stamps[0], stamps[time]) if len(stamps) == self.size("T") else (None, None)
        passed = (
            now - first if now is not None and first is not None and now > first else (interval or 0) * time
        )
        return round(float(passed), 6) if 0 < passed < math.inf else None

    @property
    def chunk(self) -> tuple[int, ...] | None:
        """The (z, y, x) size of what the file decodes in one piece; None if it decodes nothing."""
        if self.image.chunk is None:
            return None
        sizes = (*[1] * len(self.image.shape), *self.image.chunk)[-len(self.image.shape) :]
        return tuple(min(math.prod(sizes[k] for k in self._places(a)), self.size(a)) for a in "ZYX")

    def read(self, time: int, channel: int, box: Box) -> NDArray[Any]:
        """The (Z, Y, X) values in `box`, which has its starts and stops."""
        index = [slice(0, 1)] * len(self.image.axes)
        for letters, number in (("T", time), ("CS", channel), ("M", self.position)):
            for k in reversed(self._places(letters)):
                number, at = divmod(number, self.image.shape[k])
                index[k] = slice(at, at + 1)
        spatial = [k for axis in "ZYX" for k in self._places(axis)]
        for k in spatial:
            index[k] = box["ZYX".index(self.image.axes[k])]
        values = np.moveaxis(np.asarray(self.image.fetch(tuple(index))), spatial, range(len(spatial)))
        return values.reshape([side.stop - side.start for side in box])

    def _places(self, letters: str) -> list[int]:
        return [k for k, axis in enumerate(self.image.axes) if axis in letters]

    def _for_each_channel(self, names: Sequence[str]) -> list[str]:
        count = self.size("CS")
        return [str(name or "").strip() for name in names] if len(names) == count else [""] * count


def scenes_of(image: Image, axes: str | None) -> list[Scene]:
    """The scenes of `image`. The user's `axes` take the place of the file's."""
    if len(image.axes) != len(image.shape) or min(image.shape, default=1) < 1:
        raise Damage(f"its header gives the shape {image.shape}")
    image = image if image.problem else _with_known_axes(image, axes)
    whole = Scene(image, 0)
    if (
        whole.size("YX") > MOST_PIXELS
        or whole.size("TZCM?") > MOST_PLANES
        or whole.size("CS") > _MOST_CHANNELS
        or whole.size("M") > _MOST_SCENES
    ):
        raise Damage(f"its header claims the shape {image.shape}, which is past what cytoteach reads")
    return [Scene(image, position) for position in range(whole.size("M"))]


def _with_known_axes(image: Image, given: str | None) -> Image:
    long = [k for k, size in enumerate(image.shape) if size > 1 or image.axes[k] in "YX"]
    found = "".join(image.axes[k] for k in long)
    shown = f"has the shape {tuple(image.shape[k] for k in long)} with the axes {found}"
    if given and len(given) == len(long):
        named = dict(zip(long, given, strict=True))
        return replace(image, axes="".join(named.get(k, "M") for k in range(len(image.shape))))
    if given and len(given) == len(image.shape):
        return replace(image, axes=given)
    if given and set(found) - set("YXCS"):  # Snapshots among the stacks are not what the user describes.
        return replace(image, problem=f"{shown}, so --axes (axes=) needs {len(long)} letters, not {given}")
    if found.count("?") == 1 and "Z" not in found:
        depth = long[found.index("?")]
        return replace(image, axes="".join("Z" if k == depth else a for k, a in enumerate(image.axes)))
    if "?" in found or any(found.count(axis) > 1 for axis in "ZYX"):
        example = "TZCYX"[-len(found) :]
        return replace(image, problem=f"{shown}; name them with --axes (axes=), such as --axes {example}")
    if "T" in found and "Z" not in found:
        way_out = f"if T is really depth, say so with --axes {found.replace('T', 'Z')} (axes=)"
        return replace(image, problem=f"{shown}, a time series of single planes; {way_out}")
    return image
