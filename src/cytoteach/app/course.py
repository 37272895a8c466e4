"""A lesson together with the experiment that it is about."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from cytoteach.app.catalogue import Catalogue, Entry, View, Voxel
from cytoteach.app.launch import Kind
from cytoteach.app.notes import Notes
from cytoteach.cells.lesson import CellLesson
from cytoteach.errors import CytoteachError
from cytoteach.model import Model, taught_channel
from cytoteach.nuclei.answers import Question
from cytoteach.nuclei.lesson import NucleusLesson
from cytoteach.records import ModelNote
from cytoteach.stack import Stack, VoxelSize


@dataclass(frozen=True)
class Click:
    """A place that the user asked about."""

    view: View
    voxel: Voxel
    finds: Literal["drawn", "rejected", "removed"]
    """What is there: an outline, none by the model's verdict, or none by the user's."""


@dataclass(eq=False)
class Course:
    """An action changes a `draft`, which counts once it is saved, so other threads can read freely."""

    lesson: NucleusLesson | CellLesson
    catalogue: Catalogue
    notes: Notes
    question: Question | None = None
    click: Click | None = None
    """Where `question` comes from, if the lesson did not choose it."""

    def draft(self) -> Self:
        """A copy whose lesson writes nothing until `save`. It shares what has been computed."""
        lesson = copy.copy(self.lesson)
        lesson.stacks, lesson.path = list(lesson.stacks), None
        return replace(self, lesson=lesson)

    def save(self, path: Path) -> None:
        """Write the log and the notes in one go."""
        self.note(inputs=tuple(map(str, self.catalogue.inputs)), home=str(path.parent))
        self.lesson.notes = {**self.lesson.notes, "app": self.notes.model_dump(mode="json")}
        self.lesson.save(path)

    def note(self, **changes: Any) -> None:
        """Change some of the notes."""
        self.notes = self.notes.model_copy(update=changes)

    @property
    def kind(self) -> Kind:
        """What is taught."""
        return "cells" if isinstance(self.lesson, CellLesson) else "nuclei"

    @property
    def nuclei(self) -> NucleusLesson:
        """The lesson, for an action that is about nuclei."""
        if not isinstance(self.lesson, NucleusLesson):
            raise CytoteachError("This lesson is about whole cells.")
        return self.lesson

    @property
    def cells(self) -> CellLesson:
        """The lesson, for an action that is about cells."""
        if not isinstance(self.lesson, CellLesson):
            raise CytoteachError("This lesson is about nuclei.")
        return self.lesson

    @cached_property
    def model_digest(self) -> str | None:
        """None while a cell lesson has no chosen edge. Read it only once a draft's log is final."""
        try:
            return ModelNote.of(self.lesson.model).sha256
        except CytoteachError:
            return None

    @property
    def model(self) -> Model:
        """The lesson's model."""
        if self.model_digest is None:
            raise CytoteachError(
                "There is no model yet. Under Teach, choose the edges on the cells' boundary."
            )
        return self.lesson.model

    @cached_property
    def taught_views(self) -> list[View]:
        """Where each of the lesson's stacks is."""
        return [self.catalogue.view_of(stack) for stack in self.lesson.stacks]

    @property
    def covered(self) -> list[int]:
        """The entries that the lesson is about."""
        entries = enumerate(self.catalogue.entries)
        return [number for number, entry in entries if self.notes.folder in (None, entry.folder)]

    @property
    def channel(self) -> str | int | None:
        """The one that is taught, as a model remembers it."""
        return taught_channel(self.lesson.stacks[0])

    @property
    def unsuited(self) -> list[int]:
        """The entries that lack the taught channel."""
        channel, taught = self.channel, {view.entry for view in self.taught_views}
        # Without a name, a run takes the evident nuclear stain, which would not show whole cells.
        needs_single = channel is None and self.kind == "cells"
        return [
            number
            for number, entry in enumerate(self.catalogue.entries)
            if number not in taught
            and (entry.channel_for(channel) is None or (needs_single and len(entry.channels) > 1))
        ]

    @property
    def suited(self) -> list[int]:
        """The covered entries that have the taught channel."""
        return sorted(set(self.covered) - set(self.unsuited))

    def given_voxel_size(self, entry: Entry) -> VoxelSize | None:
        """What the user gave in place of the file's own."""
        taught = {
            stack.source.voxel_size: stack.voxel_size
            for stack in self.lesson.stacks
            if stack.source and stack.source.voxel_size != stack.voxel_size
        }
        return (taught | dict(self.notes.calibrations)).get(entry.voxel_size)

    def stack(self, view: View) -> Stack:
        """With the channel and the voxel size that a run gives it."""
        return self._taught(view) or self.catalogue.stack(*self._place(view))

    def identity(self, view: View) -> tuple[str, VoxelSize]:
        """The fingerprint and the voxel size of that stack. Its file is opened for this only once."""
        if stack := self._taught(view):
            return stack.fingerprint, stack.voxel_size
        place = self._place(view)
        return self.catalogue.fingerprint(*place), place[3] or self.catalogue.entry(view).voxel_size

    def index_of(self, stack: Stack) -> int | None:
        """Its place among the lesson's stacks."""
        known = [(each.fingerprint, each.voxel_size) for each in self.lesson.stacks]
        return known.index(key) if (key := (stack.fingerprint, stack.voxel_size)) in known else None

    def _taught(self, view: View) -> Stack | None:
        pairs = zip(self.lesson.stacks, self.taught_views, strict=False)
        return next((stack for stack, taught in pairs if taught[:2] == view[:2]), None)

    def _place(self, view: View) -> tuple[int, int, str | int | None, VoxelSize | None]:
        voxel_size = self.given_voxel_size(self.catalogue.entry(view))
        return view.entry, view.time, self.channel, voxel_size
