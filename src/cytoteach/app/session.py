"""The one lesson that the app has open. Changes take turns, and are on disk before they are published."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cytoteach.api import open_lesson
from cytoteach.app.actions import Actions, Name, can_undo
from cytoteach.app.beginning import Choices, begun, continues, recalibrated
from cytoteach.app.catalogue import Catalogue, View
from cytoteach.app.course import Course
from cytoteach.app.describing import described
from cytoteach.app.faults import explained
from cytoteach.app.finder import Finder
from cytoteach.app.gallery import Gallery
from cytoteach.app.launch import METHODS, Launch
from cytoteach.app.lesson_file import LessonFile, default_path, moved_stacks, stack_files
from cytoteach.app.notes import Notes, Step
from cytoteach.app.planning import digest
from cytoteach.app.running import Run
from cytoteach.cells.lesson import CellLesson
from cytoteach.errors import CytoteachError
from cytoteach.nuclei.lesson import NucleusLesson
from cytoteach.stack import Stack


class Session:
    """`state` and `pulse` never wait, whatever is being computed."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.file = LessonFile(launch.lesson or default_path(launch))
        self.catalogue = Catalogue(())
        self.finder = Finder()
        self.gallery = Gallery(self.finder)
        self.run: Run | None = None
        self.state: dict[str, Any] = {"phase": "opening", "revision": 0}
        self._course: Course | None = None
        self._found: list[Stack] = []
        self._work: dict[str, Any] | None = {"label": "Opening", "share": None}
        self._lock = threading.Lock()
        self._lock.acquire()
        threading.Thread(target=self._start, daemon=True).start()

    def close(self) -> None:
        """Stop the background work, and let go of the lesson."""
        if self.run:
            self.run.cancel()
        self.finder.close()
        self.file.release()

    @property
    def course(self) -> Course:
        """The lesson as it is now."""
        if self._course is None:
            raise CytoteachError("There is no lesson yet. Choose Nuclei or Whole cells under Start.")
        return self._course

    @property
    def pulse(self) -> dict[str, Any]:
        """What the page polls."""
        return {"revision": self.state["revision"], "work": self._work, "run": self.run and self.run.status}

    def open(self, revision: int, folder: Path) -> None:
        """Take the stacks in another folder. A lesson whose stacks were lost looks for them there."""
        with self._turn(revision, "Reading the folder"):
            catalogue = self._scanned([folder], self.launch.axes)
            if not catalogue.entries:
                raise CytoteachError(
                    " ".join([f"There is no 3D stack in {folder}.", *catalogue.problems[:1]])
                )
            if self.state["phase"] == "trouble":
                self._reopen([folder])
            elif self._course:
                draft = Course(self.course.draft().lesson, catalogue, self.course.notes)
                draft.note(folder=None)
                self._commit(draft)
            else:
                self._publish(catalogue, None)

    def start_afresh(self, revision: int) -> None:
        """Leave the lesson as it is, and take a new file."""
        with self._turn(revision, "Opening"):
            self._move_to(self.file.successor())
            inputs = self.catalogue.inputs or self.launch.inputs
            self._publish(self._scanned(inputs, self.catalogue.axes or self.launch.axes), None)

    def begin(self, revision: int, choices: Choices) -> None:
        """Start a lesson. One that holds work is gone on with if it can be, and is never replaced."""
        with self._turn(revision, f"Looking for {choices.kind}"):
            if self.state["phase"] == "trouble":
                raise CytoteachError(self.state["trouble"])
            old = self._course
            sizes = {stated: given for stated, given in choices.calibrations if given != stated}
            if old and _holds_work(old) and continues(old, choices) and sizes == self._calibrations(old):
                draft = old.draft()
                shown = self.catalogue.entry(View(choices.entry)).name
                draft.note(step="teach", shown=shown, folder=choices.folder)
                self._commit(draft)
                return
            new = begun(choices, self.catalogue, self.launch, self._progress)
            if not (old and _holds_work(old)):
                self._commit(new)
            elif continues(old, choices) and old.kind == "nuclei":
                self._commit(recalibrated(old, new))
            else:
                self._commit(new, in_new_file=True)

    def act(self, revision: int, name: Name, arguments: dict[str, Any]) -> None:
        """Do one of the `Actions`."""
        with self._turn(revision, "Working"):
            self._commit(
                Actions(self.course, self.finder, self.gallery, self._progress).perform(name, arguments)
            )

    def remember(self, step: Step, view: View) -> None:
        """Note where the user is, for the next start."""
        with self._lock:
            shown = self.catalogue.entry(view).name
            self._note(step=step, shown=shown, time=view.time)
            self.state = self.state | {"place": _place(self.course)}

    def start_run(self, revision: int, out: Path) -> None:
        """Apply the lesson to its folder."""
        with self._turn(revision, "Starting"):
            if self.run and self.run.status["phase"] == "running":
                raise CytoteachError("A run is under way. Wait for it, or cancel it.")
            self.run = Run(self.course, self.file, out)
            self._note(last_run=(str(out), digest(self.course)))

    @contextmanager
    def _turn(self, revision: int, label: str) -> Iterator[None]:
        with self._lock:
            if revision != self.state["revision"]:
                raise CytoteachError(
                    "The lesson was changed in another tab. This tab has caught up; try again."
                )
            self._work = {"label": label, "share": None}
            try:
                yield
            finally:
                self._work = None

    def _progress(self, share: float) -> None:
        self._work = (self._work or {}) | {"share": share}

    def _start(self) -> None:
        try:
            self._reopen(self.launch.inputs)
        finally:
            self._work = None
            self._lock.release()

    def _reopen(self, inputs: Sequence[Path]) -> None:
        path, catalogue = self.file.path, self.catalogue
        try:
            if not (log := self.file.log()):
                self._publish(self._scanned(inputs, self.launch.axes), None)
                return
            if objection := self.launch.objection_to(log):
                raise CytoteachError(f"The lesson {path} {objection}, or start a new lesson.")
            notes = Notes.of(log.notes, path)
            inputs = inputs or notes.inputs_from(path.parent) or stack_files(log, path.parent)
            axes = self.launch.axes or next((note.axes for note in log.stacks), None)
            catalogue = self._scanned(inputs, axes)
            self._found += moved_stacks(log, path.parent, catalogue)
            lesson = open_lesson(path, stacks=self._found)
            assert isinstance(lesson, NucleusLesson | CellLesson)
            if isinstance(lesson, CellLesson) and not lesson.sample:
                raise CytoteachError(f"The lesson {path} has no sample to teach on.")
            course = Course(lesson, catalogue, notes)
            if not course.covered:
                course.note(folder=None)
            self._commit(course)
            self._found = []
        except Exception as error:
            self._publish(catalogue, None, explained(error))

    def _scanned(self, inputs: Sequence[Path], axes: str | None) -> Catalogue:
        return Catalogue(inputs, axes=axes, channel=self.launch.channel, progress=self._progress)

    def _move_to(self, file: LessonFile) -> None:
        self.file.release()
        self.file = file

    def _note(self, **changes: Any) -> None:
        draft = self.course.draft()
        draft.note(**changes)
        draft.save(self.file.path)
        self._course = draft

    def _commit(self, course: Course, *, in_new_file: bool = False) -> None:
        """A draft that cannot be shown is not saved, so no action can leave a lesson that fails to reopen."""
        lesson = described(course)
        file = self.file.successor() if in_new_file else self.file
        course.save(file.path)
        if in_new_file:
            self._move_to(file)
        self.finder.follow(course)
        self._publish(course.catalogue, course, lesson=lesson)

    def _publish(
        self,
        catalogue: Catalogue,
        course: Course | None,
        trouble: str = "",
        lesson: dict[str, Any] | None = None,
    ) -> None:
        self.catalogue, self._course = catalogue, course
        self.state = {
            "revision": self.state["revision"] + 1,
            "phase": "trouble" if trouble else "lesson" if course else "start",
            "trouble": trouble,
            "file": {"path": str(self.file.path), "name": self.file.path.name},
            "catalogue": f"{id(catalogue):x}-{len(catalogue.entries)}",
            "methods": {kind: self.launch.method_for(kind) for kind in METHODS},
            "calibrations": list(self._calibrations(course).items()),
            "has_work": bool(course and _holds_work(course)),
            "place": course and _place(course),
            "lesson": lesson,
        }

    def _calibrations(self, course: Course | None) -> dict[Any, Any]:
        entries = (course.catalogue if course else self.catalogue).entries
        sizes = {entry.voxel_size: entry for entry in entries}
        given = {
            stated: course.given_voxel_size(entry) if course else self.launch.voxel_size
            for stated, entry in sizes.items()
        }
        return {stated: size for stated, size in given.items() if size and size != stated}


def _holds_work(course: Course) -> bool:
    return can_undo(course) or bool(course.lesson.undone or course.notes.marks)


def _place(course: Course) -> dict[str, Any]:
    notes, entries = course.notes, course.catalogue.entries
    shown = (n for n, each in enumerate(entries) if each.name == notes.shown and n not in course.unsuited)
    entry = next(shown, course.taught_views[0].entry)
    return {"step": notes.step, "view": [entry, min(notes.time, entries[entry].times - 1)]}
