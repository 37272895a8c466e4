"""A lesson is a log of the user's actions. Its model follows from the log."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from cytoteach.corrections import Correction
from cytoteach.errors import CytoteachError
from cytoteach.model import Model
from cytoteach.objects import Index
from cytoteach.stack import Stack
from cytoteach.stored import PathLike, Record, parsed, replacing, write_document


class StackNote(Record):
    """How a lesson finds one of its stacks again."""

    fingerprint: str
    voxel_size: tuple[float | None, float | None, float | None]
    path: str
    """From the lesson's folder, so that both can move together."""
    absolute_path: str
    """So that the lesson can also move alone."""
    channel: Index = 0
    scene: Index = 0
    time: Index = 0
    axes: str | None = None


class Log(Record):
    """The stored form of a lesson."""

    method: str
    options: dict[str, Any]
    stacks: tuple[StackNote, ...]
    actions: tuple[dict[str, Any], ...]
    undone: tuple[dict[str, Any], ...]
    notes: dict[str, Any] = Field(default_factory=dict)


class Lesson[Action: Record](ABC):
    """The log, undo, and storage that all lessons share. Each action has `stack`, a fingerprint."""

    action_type: ClassVar[Any]
    """The union of the records that a subclass logs."""

    def __init__(self, stacks: Sequence[Stack], method: str, options: dict[str, Any]) -> None:
        self.stacks = list(stacks)
        self.method = method
        self.options = options
        """Plain data: the keywords, beside `method`, that make this lesson again."""
        self.path: Path | None = None
        """Once a lesson is saved or opened, each action is written here before it counts."""
        self.actions: tuple[Action | Correction, ...] = ()
        self.undone: tuple[Action | Correction, ...] = ()
        self.notes: dict[str, Any] = {}
        """Plain data that a front end stores with the lesson. It never affects the model."""

    @classmethod
    @abstractmethod
    def blank(cls, stacks: Sequence[Stack], method: str, options: dict[str, Any]) -> Self:
        """A lesson on these stacks with nothing in its log."""

    @property
    @abstractmethod
    def model(self) -> Model:
        """The model that follows from the actions so far."""

    @property
    def corrections(self) -> tuple[Correction, ...]:
        """The user's proofreading, for `segment(..., corrections=)`."""
        return tuple(action for action in self.actions if isinstance(action, Correction))

    def record(self, action: Action | Correction) -> None:
        """Add an action to the log."""
        self._set_log((*self.actions, action), ())

    def undo(self) -> bool:
        """Take back the last action. False if there is none."""
        if possible := bool(self.actions):
            self._set_log(self.actions[:-1], (*self.undone, self.actions[-1]))
        return possible

    def redo(self) -> bool:
        """Repeat the action that was last undone. False if there is none."""
        if possible := bool(self.undone):
            self._set_log((*self.actions, self.undone[-1]), self.undone[:-1])
        return possible

    def save(self, path: PathLike) -> None:
        """Write the lesson to `path`, now and after every later action.

        Stacks that came from arrays are written once into a folder beside it, so that it can be reopened.
        """
        self._write(Path(path).absolute(), self.actions, self.undone)
        self.path = Path(path).absolute()

    @classmethod
    def reopened(cls, path: PathLike, log: Log, at_hand: Sequence[Stack]) -> Self:
        """The lesson that was stored at `path`. Its stacks come from `at_hand`, else from their files."""
        known = {stack.fingerprint: stack for stack in at_hand}
        stacks = [_found_again(note, known.get(note.fingerprint), Path(path)) for note in log.stacks]
        lesson = cls.blank(stacks, log.method, log.options)
        entries = tuple[cls.action_type | Correction, ...]  # type: ignore[name-defined]
        lesson.actions, lesson.undone = (parsed(entries, each, path) for each in (log.actions, log.undone))
        fingerprints = {note.fingerprint for note in log.stacks}
        if any(
            entry.get("stack") not in fingerprints
            for entry in log.actions + log.undone
            if entry.get("action") != "correct"
        ):
            raise CytoteachError(
                f"{path} is damaged: an action is about a stack that the lesson does not list."
            )
        lesson.path, lesson.notes = Path(path).absolute(), log.notes
        return lesson

    def _set_log(
        self, actions: tuple[Action | Correction, ...], undone: tuple[Action | Correction, ...]
    ) -> None:
        if self.path:
            self._write(self.path, actions, undone)
        self.actions, self.undone = actions, undone

    def _write(self, path: Path, actions: Sequence[Record], undone: Sequence[Record]) -> None:
        log = Log(
            method=self.method,
            options=self.options,
            stacks=tuple(_note(stack, path) for stack in self.stacks),
            actions=tuple(action.model_dump(mode="json") for action in actions),
            undone=tuple(action.model_dump(mode="json") for action in undone),
            notes=self.notes,
        )
        write_document(path, "lesson", log.model_dump(mode="json"))


def _note(stack: Stack, lesson_path: Path) -> StackNote:
    place: dict[str, Any] = {}
    if source := stack.source:
        file = source.path.absolute()
        place = {"channel": stack.channel, "scene": source.scene, "time": source.time, "axes": source.axes}
    else:
        file = lesson_path.with_suffix(".stacks") / f"{stack.fingerprint}.npy"
        if not file.exists():
            with replacing(file) as draft, draft.open("wb") as stream:
                np.save(stream, stack.read())
    same_drive = file.anchor == lesson_path.anchor
    nearby = Path(os.path.relpath(file, lesson_path.parent)) if same_drive else file
    return StackNote(
        fingerprint=stack.fingerprint,
        voxel_size=stack.voxel_size,
        path=nearby.as_posix(),
        absolute_path=str(file),
        **place,
    )


def _found_again(note: StackNote, at_hand: Stack | None, lesson_path: Path) -> Stack:
    from cytoteach.io import open_stack

    if at_hand:
        return Stack(
            at_hand.data,
            voxel_size=note.voxel_size,
            channels=at_hand.channels,
            channel=at_hand.channel,
            source=at_hand.source,
        )
    cause = "is not there"
    for file in (lesson_path.parent / note.path, Path(note.absolute_path)):
        if not os.path.exists(file):  # noqa: PTH110  (Path.exists raises on names that are too long)
            continue
        if file.suffix == ".npy":
            try:
                stack = Stack(np.load(file), voxel_size=note.voxel_size)
            except (OSError, ValueError, EOFError) as error:
                raise CytoteachError(f"{file}, a stack of the lesson {lesson_path}, is damaged.") from error
        else:
            place = note.model_dump(include={"channel", "scene", "time", "axes", "voxel_size"})
            stack = open_stack(file, **place)
        if stack.fingerprint == note.fingerprint:
            return stack
        cause = "has other voxels now"
    raise CytoteachError(
        f"The lesson {lesson_path} was taught on {note.absolute_path}, which {cause}; "
        "put it back, or pass the stack from its new place."
    )
