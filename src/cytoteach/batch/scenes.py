"""Segmenting and saving one scene, which may be a time series."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cytoteach.api import segment
from cytoteach.batch.options import Options
from cytoteach.batch.plan import Job
from cytoteach.batch.seeding import SeedFile, paired
from cytoteach.batch.tasks import Task
from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile, open_stack
from cytoteach.io.tables import join_tables
from cytoteach.io.writing import LabelSeries, remove_drafts, write_labels
from cytoteach.measure.table import measure
from cytoteach.model import Model
from cytoteach.records import RECORD_SUFFIX, LabelFormat, ModelNote, Outcome, read_outcome
from cytoteach.saving import (
    LABEL_SUFFIXES,
    MESHES_SUFFIX,
    NUCLEUS_SUFFIXES,
    OVERVIEW_SUFFIX,
    TABLE_SUFFIX,
    TIMES_SUFFIX,
    description,
    save,
)
from cytoteach.stack import Stack, Volume
from cytoteach.stored import replacing
from cytoteach.threads import Progress, Spread, part, silent


def time_name(time: int) -> str:
    """What the files of one time point are called, in the folder NAME.times."""
    return f"t{time:04}"


@dataclass(frozen=True)
class Worker:
    """All that the jobs of a batch share."""

    out: Path
    model: Model
    note: ModelNote
    options: Options
    seed_file: SeedFile | None
    _latest: dict[Path, ImageFile] = field(default_factory=dict, init=False)

    def is_done(self, job: Job, outcome: Outcome, folder: Path, name: str, labels: LabelFormat) -> bool:
        """Whether the record is of this very job, and all files that are asked for are there."""
        if outcome.failures or (outcome.model, outcome.input, outcome.settings) != (
            self.note,
            job.input,
            job.settings,
        ):
            return False
        if not all((folder / file).exists() for file in (*outcome.files, name + LABEL_SUFFIXES[labels])):
            return False
        if not self.options.meshes:
            return True
        last = outcome.counts[-1]
        meshes = folder / f"{name}{MESHES_SUFFIX}"
        if len(outcome.counts) > 1:
            meshes = folder / f"{name}{TIMES_SUFFIX}" / f"{time_name(last.time)}{MESHES_SUFFIX}"
        return meshes.is_dir() and (not last.objects or any(meshes.glob(f"*.{self.options.meshes}")))

    def attempt(self, task: Task, progress: Progress = silent, spread: Spread | None = None) -> Outcome | str:
        """Segment one time point and write its results. Gives its record, or why it failed."""
        job = task.job
        try:
            if not self.model_copy.is_file():
                raise CytoteachError(f"{self.out} is gone, or the cluster's workers do not share it.")
            if job.settings.times == 1:
                return self._time_point(task, self.out, job.name, self.options.labels, progress, spread)
            # Each time point is saved alone first, so that a killed run resumes within the series.
            folder, name = self._times_folder(job), time_name(task.time)
            with suppress(CytoteachError):
                earlier = read_outcome(folder / f"{name}{RECORD_SUFFIX}")
                if self.is_done(job, earlier, folder, name, "tiff"):
                    return earlier
            return self._time_point(task, folder, name, "tiff", progress, spread)
        except Exception as error:  # Not even a lack of memory, or a fault of ours, may stop the other files.
            return _failure(error, job, f", time {task.time}" * (job.settings.times > 1))

    def concluded(self, job: Job, points: dict[int, Outcome | str]) -> Outcome | str:
        """The record of a scene, from what `attempt` gave for each of its time points."""
        good = {time: each for time, each in sorted(points.items()) if isinstance(each, Outcome)}
        if job.settings.times == 1 or not good:
            return points[0]
        try:
            return self._series(
                job, good, [each for _, each in sorted(points.items()) if isinstance(each, str)]
            )
        except Exception as error:
            return _failure(error, job, "")

    @property
    def model_copy(self) -> Path:
        """Where the model is saved beside its results."""
        return self.out / f"{self.note.sha256[:12]}.model.json"

    def _times_folder(self, job: Job) -> Path:
        return self.out / f"{job.name}{TIMES_SUFFIX}"

    def _opened(self, path: Path) -> ImageFile:
        """Only the latest file stays open, for its other scenes and time points."""
        if (file := self._latest.get(path)) is None:
            self._latest.clear()
            file = self._latest[path] = ImageFile(path, axes=self.options.axes)
        return file

    def _time_point(
        self,
        task: Task,
        folder: Path,
        name: str,
        labels: LabelFormat,
        progress: Progress,
        spread: Spread | None,
    ) -> Outcome:
        job, time, settings, nuclei = task.job, task.time, task.job.settings, None
        stack = self._opened(job.path).stack(
            channel=settings.channel, scene=job.input.scene, time=time, voxel_size=settings.voxel_size
        )
        seeds = self.seed_file.seeds(job, stack, time) if self.seed_file else None
        if (number := settings.seeds_from_channel) is not None:
            stained = Stack(
                stack.channels[number].data,
                voxel_size=stack.voxel_size,
                channels=stack.channels,
                channel=number,
                source=stack.source,
            )
            nuclei = segment(
                stained, corrections=self.options.corrections, progress=part(progress, 0, 0.3), spread=spread
            )
            seeds, progress = nuclei.lazy_labels, part(progress, 0.3, 1)
        result = segment(
            stack,
            self.model,
            diameter=settings.diameter,
            seeds=seeds,
            corrections=self.options.corrections,
            progress=part(progress, 0, 0.75),
            spread=spread,
        )
        result = paired(result, nuclei) if nuclei else result
        result.columns = measure(stack, result.lazy_labels, part(progress, 0.75, 0.9))
        return save(result, folder, name, self.note, job.input, settings, labels, self.options.meshes, nuclei)

    def _series(self, job: Job, points: dict[int, Outcome], failures: list[str]) -> Outcome:
        """Join the time points into one label file and one table. Those that failed are left empty."""
        settings, counts = job.settings, tuple(outcome.counts[0] for outcome in points.values())
        folder, last, files = self._times_folder(job), counts[-1], []
        remove_drafts(folder)
        (self.out / f"{job.name}{RECORD_SUFFIX}").unlink(missing_ok=True)
        for suffixes in (LABEL_SUFFIXES, NUCLEUS_SUFFIXES)[: 1 + (settings.seeds_from_channel is not None)]:
            at = _reader(folder, suffixes["tiff"], set(points), settings.shape)
            labels = LabelSeries(
                at,
                settings.times,
                settings.shape,
                np.result_type(*{at(time).dtype for time in points}),
                settings.voxel_size,
                description(self.note, job.input, settings),
                interval_s=last.time_s and last.time_s / last.time,
            )
            files.append(job.name + suffixes[self.options.labels])
            write_labels(self.out / files[-1], labels)
        tables = [folder / outcome.table for outcome in points.values()]
        table = join_tables(self.out / f"{job.name}{TABLE_SUFFIX}", tables).name
        files += [table, job.name + OVERVIEW_SUFFIX]
        with replacing(self.out / files[-1]) as draft:
            shutil.copyfile(folder / f"{time_name(counts[0].time)}{OVERVIEW_SUFFIX}", draft)
        outcome = Outcome(
            model=self.note,
            input=job.input,
            settings=settings,
            counts=counts,
            failures=tuple(failures),
            table=table,
            files=tuple(files),
        )
        outcome.save(self.out, job.name)
        if not failures:
            for time, point in points.items():
                for file in (time_name(time) + RECORD_SUFFIX, *point.files):
                    if not file.endswith((OVERVIEW_SUFFIX, MESHES_SUFFIX)):
                        (folder / file).unlink(missing_ok=True)
        return outcome


def _failure(error: Exception, job: Job, when: str) -> str:
    """One line that names the file once, and the scene and time point where there are several."""
    cause = str(error) if isinstance(error, CytoteachError) else f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError):
        cause = "there is not enough memory; close other programs and run the command again."
    where = f", scene {job.input.scene}" * ("_scene" in job.name) + when
    rest = cause.removeprefix(f"{job.path} ")
    return f"{job.path}{where}{':' if rest == cause else ',' * bool(where)} {rest}"


def _reader(
    folder: Path, suffix: str, times: set[int], shape: tuple[int, int, int]
) -> Callable[[int], Volume]:
    nothing = np.broadcast_to(np.uint16(0), shape)
    return lambda time: open_stack(folder / f"{time_name(time)}{suffix}").data if time in times else nothing
