"""Apply the lesson to its folder in the background, as `cytoteach segment` does."""

import hashlib
import os
import shlex
import subprocess
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cytoteach.app.course import Course
from cytoteach.app.faults import explained
from cytoteach.app.lesson_file import LessonFile, free_name, numbered
from cytoteach.batch import Event, segment_files
from cytoteach.errors import CytoteachError
from cytoteach.stack import VoxelSize
from cytoteach.threads import part

_CONFLICT = "; choose another folder with -o"


@dataclass(frozen=True)
class Batch:
    """One command line. There are several only where stacks were given different voxel sizes."""

    inputs: tuple[Path, ...]
    voxel_size: VoxelSize | None
    scene: int | None = None


def batches(course: Course) -> list[Batch]:
    """What applies the lesson to all the stacks that it is about."""
    catalogue = course.catalogue
    files: dict[Path, dict[int, VoxelSize | None]] = {}
    for entry in (catalogue.entries[number] for number in course.covered):
        if entry.path:
            files.setdefault(entry.path, {})[entry.scene] = course.given_voxel_size(entry)
    sizes = {size for scenes in files.values() for size in scenes.values()}
    if len(sizes) == 1 and course.notes.folder is None:
        return [Batch(catalogue.inputs, sizes.pop())]
    groups: dict[tuple[VoxelSize | None, int | None], list[Path]] = {}
    for path, scenes in files.items():
        for scene, size in scenes.items():
            groups.setdefault((size, scene if len(set(scenes.values())) > 1 else None), []).append(path)
    folder = next(iter(files), Path()).parent
    within = {entry.path for entry in catalogue.entries if entry.path and entry.path.is_relative_to(folder)}
    if len(sizes) == 1 and within == set(files) and any(map(folder.is_relative_to, catalogue.inputs)):
        return [Batch((folder,), sizes.pop())]
    return [Batch(tuple(dict.fromkeys(paths)), *key) for key, paths in groups.items()]


def command_lines(course: Course, file: LessonFile, out: Path) -> list[str]:
    """The commands that do the same as a run, from any folder."""
    lines = []
    for batch in batches(course):
        words = ["cytoteach", "segment", *batch.inputs, "-o", out, "--lesson", file.path]
        words += ["--voxel-size", *batch.voxel_size] if batch.voxel_size else []
        words += ["--scene", batch.scene] if batch.scene is not None else []
        seed_channel = course.notes.seed_channel
        words += ["--seeds-from-channel", seed_channel] if seed_channel is not None else []
        words += ["--axes", course.catalogue.axes] if course.catalogue.axes else []
        lines.append((subprocess.list2cmdline if os.name == "nt" else shlex.join)(map(str, words)))
    return lines


def digest(course: Course) -> str:
    """Changes with whatever makes results differ."""
    corrections = [each.model_dump_json() for each in course.lesson.corrections]
    return hashlib.sha256(repr((course.model_digest, corrections, batches(course))).encode()).hexdigest()[:16]


def suggested_folder(course: Course, file: LessonFile) -> Path:
    """That of the last run if it can be resumed, else a new one."""
    last = course.notes.last_run
    return Path(last[0]) if last and last[1] == digest(course) else _new_folder(file)


def save_model(course: Course, file: LessonFile) -> Path:
    """Write the model beside the lesson. A model that was saved earlier is not replaced."""
    from cytoteach.api import load_model

    for path in numbered(file.path.parent, file.name, ".model.json"):
        if not os.path.lexists(path):
            course.model.save(path)
            break
        try:
            if load_model(path) == course.model:
                break
        except CytoteachError:
            continue
    return path


class Run:
    """One run. `status` can be read at any time."""

    def __init__(self, course: Course, file: LessonFile, out: Path) -> None:
        self._plan, self._model = batches(course), course.model
        if not self._plan:
            raise CytoteachError("This lesson's stacks are not files. Open a folder under Start.")
        self.report: Path | None = None
        self.status: dict[str, Any] = {"phase": "running", "share": 0.0, "now": "", "out": str(out)}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(course, file, out), daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Stop soon. What is finished is kept."""
        self._stopped.set()

    def _run(self, course: Course, file: LessonFile, out: Path) -> None:
        counts: list[int] = []
        failures: list[str] = []
        try:
            for done, batch in enumerate(self._plan):
                summary = segment_files(
                    batch.inputs,
                    out,
                    self._model,
                    corrections=course.lesson.corrections,
                    voxel_size=batch.voxel_size,
                    scene=batch.scene,
                    seeds_from_channel=course.notes.seed_channel,
                    axes=course.catalogue.axes,
                    progress=part(self._progress, done / len(self._plan), (done + 1) / len(self._plan)),
                    on_event=self._event,
                )
                counts += [count.objects for outcome in summary.outcomes.values() for count in outcome.counts]
                failures += summary.failures
            self.report = summary.report
            self._tell(phase="finished", objects=sum(counts), stacks=len(counts), failures=failures)
        except CancelledError:
            self._tell(phase="cancelled")
        except Exception as error:
            cause, conflict, _ = explained(error).partition(_CONFLICT)
            offer = str(_new_folder(file)) if conflict else None
            self._tell(phase="failed", failures=[cause + "." * bool(conflict)], offer=offer)

    def _progress(self, share: float) -> None:
        if self._stopped.is_set():
            raise CancelledError
        self._tell(share=share)

    def _event(self, event: Event) -> None:
        self._tell(now=event.name)

    def _tell(self, **news: Any) -> None:
        self.status = self.status | news


def _new_folder(file: LessonFile) -> Path:
    return free_name(file.path.parent, f"{file.name}-results")
