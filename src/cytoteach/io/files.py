"""Opening a microscope's file, and taking stacks out of it."""

import operator
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.io.caches import InMemory, OnDisk, Read
from cytoteach.io.channels import chosen_channel
from cytoteach.io.image import Damage, Image
from cytoteach.io.numbered import is_one_plane, with_its_fellows
from cytoteach.io.readers import PICTURE_SUFFIXES, READERS, TIFF_SUFFIXES, reader_name
from cytoteach.io.scene import Scene, scenes_of
from cytoteach.stack import Box, Channel, LazyVolume, Source, Stack, Volume, checked_voxel_size
from cytoteach.stored import PathLike

_PLANE_SUFFIXES = TIFF_SUFFIXES + PICTURE_SUFFIXES
_KEPT_BYTES = 256 * 2**20
"""A stack whose channels come to no more than this stays in memory once it has been read."""


def open_stack(
    path: PathLike,
    *,
    channel: str | int | None = None,
    scene: int = 0,
    time: int = 0,
    voxel_size: Sequence[float | None] | None = None,
    axes: str | None = None,
) -> Stack:
    """Open one stack of a microscope's file. Its voxels are read when they are needed.

    Parameters
    ----------
    path : path
        A file or an OME-Zarr folder. For numbered planes, their folder or any one of them.
    channel : int or str
        Its number from 0, or its name or dye in any letter case. Without it, the only channel or the
        evident nuclear stain is taken. The stack keeps the other channels for measuring.
    scene, time : int
        Counted from 0. Positions and the tiles of a mosaic are scenes.
    voxel_size : three floats
        Micrometres along (z, y, x), in place of what the file says.
    axes : str
        The order of the file's axes, such as "ZCYX", in place of what the file says. M stands for scenes.
    """
    return ImageFile(path, axes=axes).stack(channel=channel, scene=scene, time=time, voxel_size=voxel_size)


class ImageFile:
    """The scenes in a file. It is closed once neither it nor any of its stacks is in use.

    With `labels`, a file that holds both an image and its labels gives the labels.
    """

    def __init__(self, path: PathLike, *, axes: str | None = None, labels: bool = False) -> None:
        self.path = Path(path)
        self.axes = checked_axes(axes)
        self._closing, self._lock, self._labels = ExitStack(), threading.Lock(), labels
        weakref.finalize(self, self._closing.close)
        with _refusing(self.path):
            self.is_numbered = False
            """Whether the file is one of several numbered planes, which are read together."""
            images = (
                self._in_folder()
                if self.path.is_dir() and not reader_name(self.path)
                else self._in(self.path)
            )
            self.scenes = [scene for image in images for scene in scenes_of(image, self.axes)]
            self._whereabouts = self.path.absolute()
            self.parts = frozenset([self._whereabouts]).union(*(image.parts for image in images))
            """All files that the scenes are stored in."""
        if not self.scenes:
            raise CytoteachError(f"{self.path} holds no image.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ImageFile, axes=self.axes, labels=self._labels), (self._whereabouts,)

    def scene(self, number: int) -> Scene:
        """The scene with this number, if it can be read."""
        scene = self.scenes[_counted(number, len(self.scenes), "scene", self.path)]
        if scene.image.problem:
            raise CytoteachError(f"{self.path} {scene.image.problem}.")
        return scene

    def stack(
        self,
        *,
        channel: str | int | None = None,
        scene: int = 0,
        time: int = 0,
        voxel_size: Sequence[float | None] | None = None,
    ) -> Stack:
        """One of its stacks; see `open_stack`."""
        place = self.scene(scene)
        time = _counted(time, place.size("T"), "time point", self.path)
        number = chosen_channel(channel, place.channels, place.dyes, self.path)
        if place.image.dtype.kind not in "buif":
            raise CytoteachError(
                f"{self.path} holds {place.image.dtype} values; save it as integers or floats."
            )
        channels = [Channel(name, _Stored(self, scene, time, k)) for k, name in enumerate(place.channels)]
        channels[number].data[-1, -1, -1]  # A file that is cut short fails now, not after the work is done.
        return Stack(
            channels[number].data,
            voxel_size=place.image.voxel_size if voxel_size is None else checked_voxel_size(voxel_size),
            channels=channels,
            channel=number,
            source=Source(
                self.path,
                int(scene),
                time,
                self.axes,
                place.name,
                place.time_s(time),
                place.stage_um,
                place.image.voxel_size,
            ),
        )

    def labels(self, *, time: int = 0) -> Volume:
        """Its (Z, Y, X) label image."""
        if len(self.scene(0).channels) > 1:
            raise CytoteachError(
                f"{self.path} has several channels, so it is no label image; give one with ids."
            )
        return self.stack(time=time).data

    @contextmanager
    def reading(self) -> Iterator[None]:
        """The libraries' handles serve one thread at a time."""
        with self._lock, _refusing(self.path):
            yield

    def _in(self, path: Path) -> list[Image]:
        images = self._alone(path)
        self.is_numbered = False
        if path.suffix.lower() in _PLANE_SUFFIXES and is_one_plane(images) and len(images[0].parts) < 2:
            whole = with_its_fellows(path, images[0], self._alone)
            self.is_numbered = whole is not images[0]
            return [whole]
        return images

    def _alone(self, path: Path) -> list[Image]:
        with _refusing(path):
            size, name = path.stat().st_size, reader_name(path)
            if not name:
                raise CytoteachError(f"{path} is not in a format that cytoteach reads: {' '.join(READERS)}.")
            if not size and not path.is_dir():
                raise CytoteachError(f"{path} is empty; copy it again from its source.")
            module = import_module(f"cytoteach.io.readers.{name}")
            read = getattr(module, "read_labels", module.read) if self._labels else module.read
            return list(read(path.absolute(), self._closing))

    def _in_folder(self) -> list[Image]:
        """The one stack of numbered planes in the folder. `path` becomes its first plane."""
        stacks: dict[Path, list[Image]] = {}
        seen: set[Path] = set()
        for file in sorted(self.path.iterdir()):
            if file.suffix.lower() in _PLANE_SUFFIXES and file.name[0] != "." and file.absolute() not in seen:
                images = self._in(file)
                seen.update(*(image.parts for image in images))
                if self.is_numbered:
                    stacks[file] = images
        if len(stacks) != 1:
            raise CytoteachError(
                f"{self.path} is a folder with {len(stacks)} stacks of numbered planes; name a file in it."
            )
        self.is_numbered = True
        self.path, images = stacks.popitem()
        return images


class _Stored(LazyVolume):
    """One channel of a stack, in its file. Pickled, it is only the way to find it again."""

    def __init__(self, file: ImageFile, scene: int, time: int, channel: int) -> None:
        place = file.scenes[scene]
        super().__init__(place.shape, place.image.dtype.newbyteorder("="))
        self._file, self._where = file, (scene, time, channel)
        self._read: Read = partial(place.read, time, channel)
        if self.size * self.dtype.itemsize * len(place.channels) <= _KEPT_BYTES:
            self._read = InMemory(self._read, self.shape, self.dtype, place.chunk[0] if place.chunk else 1)
        elif place.chunk:
            self._read = OnDisk(self._read, self.shape, self.dtype, place.chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Stored, (self._file, *self._where)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        values = self[:]  # What is kept is copied, so that writing to the array cannot change it.
        return np.array(values, dtype, copy=isinstance(self._read, InMemory) or None)

    def block(self, box: Box) -> NDArray[Any]:
        with self._file.reading():
            return self._read(box).astype(self.dtype, copy=False)


def checked_axes(axes: str | None) -> str | None:
    """The user's order of axes, in capitals."""
    if axes is None:
        return None
    letters = str(axes).strip().upper()
    if not set("YX") <= set(letters) <= set("TCZYXSM") or len(set(letters)) < len(letters):
        raise CytoteachError(
            f'The axes are "{axes}"; give Y, X and any of T, Z, C and M once each, as in ZCYX.'
        )
    return letters


def _counted(number: Any, count: int, what: str, path: Path) -> int:
    if not hasattr(number, "__index__") or not 0 <= number < count:
        raise CytoteachError(f"{path} has no {what} {number!r}; it has {count}, counted from 0.")
    return operator.index(number)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except CytoteachError:
        raise
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise CytoteachError(f"{path} cannot be read: {error.strerror or error}.") from error
    except Exception as error:  # On a damaged file, the formats' libraries raise errors of every kind.
        said = " ".join(str(error).split())[:160].rstrip(".")
        cause = (
            f": {said}"
            if isinstance(error, Damage)
            else f", or is not what its name says ({said or type(error).__name__})"
        )
        raise CytoteachError(f"{path} is damaged{cause}; copy it again from its source.") from error
