"""The record that is saved with each result: what made it, from what, and what came out."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from cytoteach.model import Appearance, Model
from cytoteach.stored import Record, parsed, read_document, write_document
from cytoteach.version import __version__

RECORD_SUFFIX = ".record.json"
BINS_PER_OCTAVE = 8
LabelFormat = Literal["tiff", "zarr"]
MeshFormat = Literal["ply", "obj"]
FileName = Annotated[str, Field(pattern=r"^[^/\\.][^/\\]*$")]
"""In the record's own folder."""


class ModelNote(Record):
    """Tells one model from any other."""

    method: str
    sha256: str

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(method=model.method, sha256=hashlib.sha256(model.model_dump_json().encode()).hexdigest())


class Input(Record):
    """The scene that a result is of."""

    file: str
    """As tables and the report show it."""
    path: str = ""
    """From the record's folder, so that both can move together."""
    scene: int = 0
    stamp: str = ""
    """Changes when the file does."""


class Settings(Record):
    """All that affects a result, beside the model and the voxels."""

    shape: tuple[int, int, int]
    times: int = 1
    channel: int
    channel_name: str
    voxel_size: tuple[float | None, float | None, float | None]
    axes: str | None = None
    diameter: float | None = None
    seeds: str | None = None
    """A digest of the seed file, and its units if they were given."""
    seeds_from_channel: int | None = None
    corrections: str | None = None
    """A digest."""


class Count(Record):
    """What was found at one time point."""

    time: int
    time_s: float | None
    objects: int
    at_border: int
    saturated: int
    """Objects with more than a tenth of their voxels saturated in the segmented channel."""
    median_volume_vox: float | None
    volumes: dict[Annotated[int, Field(ge=0, lt=1000)], int]
    """The number of objects in each bin ``floor(BINS_PER_OCTAVE * log2(volume_vox))``."""
    appearance: Appearance
    details: dict[str, Any]
    """The method's own notes."""


class Outcome(Record):
    """The record of one scene. It is written last, so it also marks the scene as done."""

    cytoteach: str = __version__
    model: ModelNote | None
    input: Input
    settings: Settings
    counts: tuple[Count, ...]
    failures: tuple[str, ...] = ()
    """One message for each time point that failed."""
    table: FileName
    files: tuple[FileName, ...]
    """All that was written, the table included."""

    def save(self, folder: Path, name: str) -> None:
        write_document(folder / f"{name}{RECORD_SUFFIX}", "record", self.model_dump(mode="json"))


def read_outcome(path: Path) -> Outcome:
    """The record in a file."""
    return parsed(Outcome, read_document(path, "record"), path)


def seen_from(folder: Path, file: Path) -> str:
    """The path of `file` from `folder`, where they are on one drive."""
    folder, file = folder.resolve(), file.resolve()
    return printable(Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix())


def printable(name: str) -> str:
    """A file's name may hold bytes that are not text."""
    return name.encode(errors="backslashreplace").decode()
