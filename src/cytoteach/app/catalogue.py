"""The stacks in the files and folders that the user opened."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from cytoteach.batch.finding import image_files
from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile
from cytoteach.io.channels import chosen_channel
from cytoteach.objects import Index, box_at
from cytoteach.records import printable
from cytoteach.stack import Box, Stack, VoxelSize
from cytoteach.threads import Progress, silent

LARGE_VOXELS = 100_000_000
REGION = (96, 512, 512)
"""In a larger stack, side views and nuclei cover only so many voxels around the cursor."""

Voxel = tuple[Index, Index, Index]


class View(NamedTuple):
    """Which stack the page shows."""

    entry: Index
    time: Index = 0
    corner: Voxel | None = None
    """In a large stack, the first voxel of the region around the cursor."""


@dataclass(frozen=True)
class Entry:
    """One scene, with all its time points."""

    name: str
    shape: tuple[int, int, int]
    channels: Sequence[str]
    voxel_size: VoxelSize
    """As the file states it."""
    dyes: Sequence[str] = ()
    path: Path | None = None
    scene: int = 0
    times: int = 1
    channel: int = 0
    """The one to offer first."""
    folder: str = ""
    """The subfolder that it is in."""
    held: Stack | None = None
    """A lesson's stack that is in none of the opened files."""

    @property
    def is_large(self) -> bool:
        """Whether only a region of it is worked on."""
        return math.prod(self.shape) > LARGE_VOXELS

    def region(self, corner: Voxel | None) -> Box | None:
        """The region that starts at `corner`; None if the stack is taken whole."""
        if not self.is_large:
            return None
        sides = [min(pair) for pair in zip(REGION, self.shape, strict=True)]
        spans = zip(corner or (0, 0, 0), self.shape, sides, strict=True)
        return box_at((min(first, whole - side) for first, whole, side in spans), sides)

    def channel_for(self, wanted: str | int | None) -> int | None:
        """The number of the channel that a run takes for a model's; None if it finds none."""
        if self.held:
            return self.held.channel
        return _channel_for(wanted, tuple(self.channels), tuple(self.dyes))

    def described(self) -> dict[str, Any]:
        """For the page."""
        fields = ("name", "shape", "channels", "voxel_size", "times", "channel", "folder")
        return {name: getattr(self, name) for name in fields} | {"region": REGION if self.is_large else None}


class Catalogue:
    """Made from the headers alone. Only the last few stacks stay open."""

    def __init__(
        self,
        inputs: Sequence[Path],
        *,
        axes: str | None = None,
        channel: str | int | None = None,
        progress: Progress = silent,
    ) -> None:
        self.inputs, self.axes = tuple(path.absolute() for path in inputs), axes
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        self.stack = lru_cache(3)(self._stack)
        self.fingerprint = cache(lambda *place: self.stack(*place).fingerprint)
        files, covered = list(image_files(self.inputs)), set[Path]()
        for done, (path, shown) in enumerate(files):
            progress(done / len(files))
            if path.resolve() not in covered:
                try:
                    file = ImageFile(path, axes=axes)
                    covered.update(part.resolve() for part in file.parts)
                    self._enter(file, printable(shown), channel)
                except CytoteachError as error:
                    self.problems.append(str(error))

    def entry(self, view: View) -> Entry:
        """The scene in view."""
        if view.entry >= len(self.entries) or view.time >= self.entries[view.entry].times:
            raise CytoteachError("That stack is no longer open. Reload the page.")
        return self.entries[view.entry]

    def view_of(self, stack: Stack) -> View:
        """Where a lesson's stack is. One that is not among the opened files is added."""
        source = stack.source
        for number, entry in enumerate(self.entries):
            if entry.held and entry.held.fingerprint == stack.fingerprint:
                return View(number)
            if source and entry.path and entry.scene == source.scene and _same(entry.path, source.path):
                return View(number, source.time)
        name = printable(source.path.name) if source else f"Stack {len(self.entries) + 1} of the lesson"
        names = [channel.name for channel in stack.channels]
        self.entries.append(
            Entry(name, stack.shape, names, stack.voxel_size, channel=stack.channel, held=stack)
        )
        return View(len(self.entries) - 1)

    def _stack(self, entry: int, time: int, channel: str | int | None, voxel_size: VoxelSize | None) -> Stack:
        chosen = self.entry(View(entry, time))
        if chosen.held:
            return chosen.held
        assert chosen.path
        file = ImageFile(chosen.path, axes=self.axes)
        return file.stack(channel=channel, scene=chosen.scene, time=time, voxel_size=voxel_size)

    def _enter(self, file: ImageFile, shown: str, wanted: str | int | None) -> None:
        for number, scene in enumerate(file.scenes):
            name = shown + f", {printable(scene.name) or f'scene {number}'}" * (len(file.scenes) > 1)
            if scene.image.problem:
                self.problems.append(f"{name} {scene.image.problem}.")
            elif min(scene.shape) == 1:
                self.problems.append(f"{name} is a single plane.")
            elif not scene.image.has_merged_copy:
                folder = "/".join(PurePosixPath(shown).parts[:-1])
                self.entries.append(
                    Entry(
                        name,
                        scene.shape,
                        scene.channels,
                        scene.image.voxel_size,
                        dyes=scene.dyes,
                        path=file.path,
                        scene=number,
                        times=scene.size("T"),
                        channel=_channel_for(wanted, tuple(scene.channels), tuple(scene.dyes)) or 0,
                        folder="" if file.is_numbered else folder,
                    )
                )


@cache
def _channel_for(wanted: str | int | None, names: tuple[str, ...], dyes: tuple[str, ...]) -> int | None:
    try:
        return chosen_channel(wanted, names, dyes, "")
    except CytoteachError:
        return None


def _same(one: Path, other: Path) -> bool:
    return one.name == other.name and one.resolve() == other.resolve()
