"""What the app keeps in a lesson beside the log. None of it changes the model."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict

from cytoteach.app.catalogue import Voxel
from cytoteach.objects import Index
from cytoteach.stack import VoxelSize
from cytoteach.stored import Record, parsed

Step = Literal["teach", "gallery", "proofread", "run"]


class Notes(Record):
    """Stored under "app" in `lesson.notes`."""

    model_config = ConfigDict(extra="ignore")

    inputs: tuple[str, ...] = ()
    home: str = ""
    """The lesson's folder when `inputs` were noted."""
    folder: str | None = None
    """The lesson is about this subfolder only."""
    calibrations: tuple[tuple[VoxelSize, VoxelSize], ...] = ()
    """What files state, and what the user gave in its place."""
    seed_channel: str | Index | None = None
    """Cells are sought around the nuclei of this channel."""
    added_seeds: tuple[Voxel, ...] = ()
    """Seeds of the sample whose cells are put into the results, and follow the choice of edges."""
    step: Step = "teach"
    shown: str = ""
    """The name of the scene in view."""
    time: Index = 0
    marks: tuple[tuple[str, Voxel], ...] = ()
    """Wrong cells, each as its stack's fingerprint and a voxel inside it."""
    joined: tuple[Index, ...] = ()
    """Positions in the log that are undone together with the one before."""
    last_run: tuple[str, str] | None = None
    """The folder of the results, and a digest of what made them."""

    @classmethod
    def of(cls, lesson_notes: dict[str, Any], path: Path) -> Self:
        """From the notes of the lesson at `path`."""
        return parsed(cls, lesson_notes.get("app", {}), path)

    def inputs_from(self, home: Path) -> list[Path]:
        """The inputs that are still there. They may have moved with the lesson, which is now in `home`."""
        found = []
        for path in map(Path, self.inputs):
            nearby = (
                home / os.path.relpath(path, self.home) if path.anchor == Path(self.home).anchor else path
            )
            found += [Path(os.path.normpath(each)) for each in (nearby, path) if os.path.lexists(each)][:1]
        return found
