"""What a run will do: its command lines and its folder."""

import hashlib
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cytoteach.app.course import Course
from cytoteach.app.lesson_file import LessonFile, free_name
from cytoteach.stack import VoxelSize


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
    return Path(last[0]) if last and last[1] == digest(course) else new_folder(file)


def new_folder(file: LessonFile) -> Path:
    """A name for results that is not taken."""
    return free_name(file.path.parent, f"{file.name}-results")
