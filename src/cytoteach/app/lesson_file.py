"""Which file a lesson goes to, who may write it, and how its stacks are found after a move."""

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cytoteach.api import load_model
from cytoteach.app.catalogue import Catalogue
from cytoteach.app.launch import Launch
from cytoteach.app.notes import Notes
from cytoteach.errors import CytoteachError
from cytoteach.history import Log, StackNote
from cytoteach.model import Model
from cytoteach.saving import legal, stem
from cytoteach.stack import Stack
from cytoteach.stored import parsed, read_document

SUFFIX = ".lesson.json"


class LessonFile:
    """A lesson's path. While it is held, no other app can take it."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.name = self.path.name.removesuffix(SUFFIX).removesuffix(".json")
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), thread_local=False)
        try:
            if self.path.is_dir():
                raise CytoteachError(f"{path} is a folder; give a file such as --lesson my{SUFFIX}.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise CytoteachError(
                f"{path} is open in another cytoteach; stop that one, or give another --lesson."
            ) from None
        except OSError as error:
            raise CytoteachError(
                f"The lesson {path} cannot be written: {error.strerror}; give another place with --lesson."
            ) from error

    def release(self) -> None:
        """Let others open the lesson."""
        self._lock.release()

    def log(self) -> Log | None:
        """None if there is no lesson yet."""
        return _log(self.path) if self.path.exists() and self.path.stat().st_size else None

    def save_model(self, model: Model) -> Path:
        """Write a model beside the lesson. Another that was saved earlier is not replaced."""
        for path in numbered(self.path.parent, self.name, ".model.json"):
            if not os.path.lexists(path):
                model.save(path)
                break
            with suppress(CytoteachError):
                if load_model(path) == model:
                    break
        return path

    def successor(self) -> LessonFile:
        """A free name of the same family, for a new lesson."""
        name, _, number = self.name.rpartition("-")
        first = name if number.isdecimal() and self.path.with_name(name + SUFFIX).exists() else self.name
        return LessonFile(free_name(self.path.parent, first, SUFFIX))


def numbered(folder: Path, name: str, suffix: str = "") -> Iterator[Path]:
    """NAME, NAME-2, NAME-3 and so on."""
    yield folder / f"{name}{suffix}"
    yield from (folder / f"{name}-{number}{suffix}" for number in itertools.count(2))


def free_name(folder: Path, name: str, suffix: str = "") -> Path:
    """The first of the `numbered` names that is not taken."""
    return next(path for path in numbered(folder, name, suffix) if not os.path.lexists(path))


def default_path(launch: Launch) -> Path:
    """The latest lesson in the launch's home that has its inputs and its options, or else a free name."""
    given = {path.resolve() for path in launch.inputs}
    names = {path.parent.name for path in given} if len(given) > 1 else {stem(path.name) for path in given}
    name, here = legal(min(names, default="cytoteach")), launch.home.absolute()
    for path in reversed(list(itertools.takewhile(os.path.lexists, numbered(here, name, SUFFIX)))):
        try:
            log = _log(path)
            before = {each.resolve() for each in Notes.of(log.notes, path).inputs_from(here)}
        except CytoteachError:
            return path  # The page says what is wrong with it.
        if (not given or not before or before & given) and not launch.objection_to(log):
            return path
    return free_name(here, name, SUFFIX)


def stack_files(log: Log, home: Path) -> list[Path]:
    """The microscope files of a lesson in the folder `home` that are still in their place."""
    files = (_file_of(note, home) for note in log.stacks)
    return list(dict.fromkeys(file for file in files if file and file.suffix != ".npy"))


def moved_stacks(log: Log, home: Path, catalogue: Catalogue) -> Iterator[Stack]:
    """Those of a lesson's stacks that are in the catalogue and not in their place, under whatever name."""
    for note in log.stacks:
        name, lost = Path(note.path).name, not _file_of(note, home)
        candidates = [
            (entry.path.name != name, number)
            for number, entry in enumerate(catalogue.entries)
            if entry.path and entry.scene == note.scene and (lost or entry.path.name == name)
        ]
        for _, number in sorted(candidates):
            with suppress(CytoteachError):
                stack = catalogue.stack(number, note.time, note.channel, note.voxel_size)
                if stack.fingerprint == note.fingerprint:
                    yield stack
                    break


def _file_of(note: StackNote, home: Path) -> Path | None:
    return next(filter(os.path.lexists, (home / note.path, Path(note.absolute_path))), None)


def _log(path: Path) -> Log:
    log: Log = parsed(Log, read_document(path, "lesson"), path)
    return log
