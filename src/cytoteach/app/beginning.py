"""From the choices on the start page to a lesson."""

import math
from pathlib import Path

from pydantic import BaseModel

from cytoteach.app.catalogue import Catalogue, View
from cytoteach.app.course import Course
from cytoteach.app.launch import Kind, Launch
from cytoteach.app.notes import Notes
from cytoteach.app.sampling import sample_stack
from cytoteach.cells.lesson import CellLesson
from cytoteach.nuclei.lesson import NucleusLesson
from cytoteach.objects import Index
from cytoteach.stack import Stack, VoxelSize, checked_voxel_size
from cytoteach.threads import Progress

_MOST_STACKS, _MOST_VOXELS = 4, 12_000_000
"""A nucleus lesson starts on several stacks where they are small, since one may hold few nuclei."""


class Choices(BaseModel):
    """What the start page shows when one of its two buttons is pressed."""

    kind: Kind
    entry: Index
    channel: Index
    calibrations: tuple[tuple[VoxelSize, VoxelSize], ...] = ()
    folder: str | None = None
    seed_channel: str | Index | None = None


def begun(choices: Choices, catalogue: Catalogue, launch: Launch, progress: Progress) -> Course:
    """A new lesson, which is not saved yet."""
    entries, first, folder = catalogue.entries, choices.entry, choices.folder
    catalogue.entry(View(first))
    if suited := launch.folders.get(choices.kind):
        inside = [n for n, entry in enumerate(entries) if entry.path and entry.path.parent.samefile(suited)]
        first = first if first in inside else inside[0]
        folder = entries[first].folder
    given = {stated: checked_voxel_size(size) for stated, size in choices.calibrations if size != stated}

    def opened(number: int) -> Stack:
        return catalogue.stack(number, 0, choices.channel, given.get(entries[number].voxel_size))

    method, lesson = launch.method_for(choices.kind), None
    if choices.kind == "cells":
        lesson = CellLesson(method=method, diameter=launch.diameter)
        sample_stack(lesson, opened(first), choices.seed_channel, progress)
    notes = Notes(
        folder=folder,
        calibrations=tuple(given.items()),
        shown=entries[first].name,
        seed_channel=choices.seed_channel,
    )
    stacks = map(opened, _with_fellows(catalogue, first))
    return Course(
        lesson or NucleusLesson(list(stacks), method=method, diameter=launch.diameter), catalogue, notes
    )


def continues(old: Course, choices: Choices) -> bool:
    """Whether the choices ask for the same kind of lesson, on the same channels."""
    channel = old.catalogue.entry(View(choices.entry)).channel_for(old.channel)
    before = old.kind, channel, old.notes.seed_channel
    return before == (choices.kind, choices.channel, choices.seed_channel)


def recalibrated(old: Course, new: Course) -> Course:
    """The old lesson's answers, which are tied to voxels, under the voxel sizes of the new one."""
    given, stacks = dict(new.notes.calibrations), []
    for stack in old.lesson.stacks:
        size = (
            given.get(stack.source.voxel_size, stack.source.voxel_size) if stack.source else stack.voxel_size
        )
        place = {"channels": stack.channels, "channel": stack.channel, "source": stack.source}
        stacks.append(Stack(stack.data, voxel_size=size, **place))  # type: ignore[arg-type]
    lesson = NucleusLesson.blank(stacks, old.lesson.method, old.lesson.options)
    lesson.actions, lesson.undone = old.nuclei.actions, old.nuclei.undone
    lesson.add_stack(new.lesson.stacks[0])
    return Course(lesson, old.catalogue, new.notes)


def _with_fellows(catalogue: Catalogue, first: int) -> list[int]:
    """The chosen entry, and a spread of others that were recorded like it."""
    entries = catalogue.entries

    def recording(number: int) -> tuple[Path | None, object, object]:
        entry = entries[number]
        return entry.path and entry.path.parent, entry.channels, entry.voxel_size

    fellows = [
        number for number in range(len(entries)) if number != first and recording(number) == recording(first)
    ]
    chosen = [first]
    for number in fellows[:: -max(len(fellows) // (_MOST_STACKS - 1), 1)][: _MOST_STACKS - 1]:
        if sum(math.prod(entries[each].shape) for each in (*chosen, number)) <= _MOST_VOXELS:
            chosen.append(number)
    return chosen
