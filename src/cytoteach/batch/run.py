"""The batch from start to end."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cytoteach.api import built_in_model
from cytoteach.batch.options import Options
from cytoteach.batch.plan import Job, make_plan
from cytoteach.batch.report import write_report
from cytoteach.batch.scenes import Worker
from cytoteach.batch.seeding import SeedFile
from cytoteach.batch.tasks import Attempt, Begin, Finished, Stop, Task, on_this_machine
from cytoteach.errors import CytoteachError
from cytoteach.history import Lesson
from cytoteach.io.tables import join_tables
from cytoteach.io.writing import remove_drafts
from cytoteach.model import Model
from cytoteach.records import RECORD_SUFFIX, ModelNote, Outcome, printable, read_outcome
from cytoteach.saving import OUTPUT_SUFFIXES
from cytoteach.stack import Stack
from cytoteach.stored import PathLike
from cytoteach.threads import Progress, silent

TABLE_NAME, REPORT_NAME = "objects.csv", "report.html"
_WAY_OUT = "choose another folder with -o, or replace them with --overwrite"


@dataclass(frozen=True)
class Event:
    """News of one scene, for a front end to show."""

    kind: Literal["started", "finished", "kept", "waiting"]
    """A scene that an earlier run finished is kept. A cluster with no workers yet is waited for."""
    name: str
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Summary:
    """How a batch went."""

    outcomes: dict[str, Outcome]
    """The record of each scene of this run, under the name of its results."""
    failures: list[str]
    """One message for each file, scene or time point that failed."""
    skipped: list[str]
    """Single planes."""
    table: Path
    report: Path


def segment_files(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    model: Model | Lesson[Any] | None = None,
    *,
    progress: Progress | None = None,
    on_event: Callable[[Event], None] = lambda event: None,
    **options: Any,
) -> Summary:
    """Segment every scene and time point of every file, and write the results into the folder `out`.

    A file that fails is listed in the summary and never stops the rest. If it is the only one, its
    failure is raised. Called again, it keeps what is finished. `objects.csv` and `report.html` cover all
    results of this model in `out`.

    Parameters
    ----------
    inputs : path, or sequence of paths
        Files and folders. Folders are searched with their subfolders.
    model : Model or lesson
        Without one, the built-in model finds nuclei. A lesson gives its model, its corrections, and the
        voxel sizes that were set for its own stacks.
    progress : callable
        Gets the share done, and cancels by raising.
    **options
        The fields of `cytoteach.batch.Options`, such as `channel`, `voxel_size` and `meshes`.
    """
    taught_on: Sequence[Stack] = ()
    if isinstance(model, Lesson):
        taught_on, options = model.stacks, {"corrections": model.corrections, **options}
        model = model.model
    out, chosen = Path(out), Options(**options)
    named = [Path(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    model = built_in_model() if model is None else model
    if not isinstance(model, Model):
        raise CytoteachError("segment_files takes a model; pass lesson.model or load_model(path).")
    chosen.check(model)
    seed_file = None if chosen.seeds is None else SeedFile(Path(chosen.seeds), chosen.seed_units)
    worker = Worker(out, model, ModelNote.of(model), chosen, seed_file)
    outcomes = _earlier_outcomes(out)
    seeds_digest = seed_file.digest if seed_file else None
    plan = make_plan(named, out, model, chosen, seeds_digest, outcomes, taught_on)
    if not plan.jobs and len(plan.failures) < 2:
        raise CytoteachError(plan.failures[0] if plan.failures else _nothing_to_do(named, plan.skipped))
    if seed_file:
        seed_file.check_serves(plan.jobs)
    _refuse_conflicts(worker, plan.jobs, outcomes)

    with ExitStack() as closing:
        finished: Callable[[Attempt, list[Task], Begin], Finished] = on_this_machine
        if chosen.scheduler:
            from cytoteach.batch.cluster import Cluster

            cluster = Cluster(chosen.scheduler)
            closing.callback(cluster.close)
            if not cluster.has_workers:
                on_event(Event("waiting", chosen.scheduler))
            finished = cluster.finished
            worker = replace(worker, out=out.absolute())
            plan.jobs = [replace(job, path=job.path.absolute()) for job in plan.jobs]
        model.save(worker.model_copy)
        remove_drafts(out)
        failures = plan.failures + _run_jobs(
            worker, plan.jobs, outcomes, finished, progress or silent, on_event
        )
    remove_drafts(out)  # Of a cluster's workers that died.
    if len(failures) == 1 and not outcomes and not (out / TABLE_NAME).exists():
        worker.model_copy.unlink(missing_ok=True)
        raise CytoteachError(failures[0])

    order = {job.name: place for place, job in enumerate(plan.jobs)}
    shown = {
        name: outcomes[name]
        for name in sorted(outcomes, key=lambda name: (order.get(name, -1), name))
        if outcomes[name].model == worker.note and (out / outcomes[name].table).is_file()
    }
    failures = [printable(message) for message in failures]
    table = join_tables(out / TABLE_NAME, [out / outcome.table for outcome in shown.values()])
    write_report(out / REPORT_NAME, model, shown, failures, plan.skipped)
    own = {name: outcome for name, outcome in shown.items() if name in order}
    return Summary(own, failures, plan.skipped, table, out / REPORT_NAME)


def _run_jobs(
    worker: Worker,
    jobs: list[Job],
    outcomes: dict[str, Outcome],
    finished: Callable[[Attempt, list[Task], Begin], Finished],
    progress: Progress,
    on_event: Callable[[Event], None],
) -> list[str]:
    """Bring `outcomes` up to date, and return the failures."""
    tasks: list[Task] = []
    for job in jobs:
        earlier = outcomes.pop(job.name, None)
        if earlier and worker.is_done(job, earlier, worker.out, job.name, worker.options.labels):
            outcomes[job.name] = earlier
            on_event(Event("kept", job.name, earlier))
        else:
            tasks += [Task(job, time) for time in range(job.settings.times)]
    done, total = 0, sum(task.voxels for task in tasks)

    def begin(task: Task) -> Progress:
        def cancellable(share: float) -> None:
            try:
                progress(min((done + share * task.voxels) / total, 1))
            except Exception as error:
                raise Stop(error) from None

        on_event(Event("started", task.job.name))
        return cancellable

    failures: dict[str, Sequence[str]] = {}
    points: dict[str, dict[int, Outcome | str]] = defaultdict(dict)
    try:
        for task, point in finished(worker.attempt, tasks, begin):
            job, done = task.job, done + task.voxels
            points[job.name][task.time] = point
            if len(points[job.name]) == job.settings.times:
                outcome = worker.concluded(job, points.pop(job.name))
                failures[job.name] = [outcome] if isinstance(outcome, str) else outcome.failures
                if isinstance(outcome, Outcome):
                    outcomes[job.name] = outcome
                    on_event(Event("finished", job.name, outcome))
            progress(done / total)
    except Stop as stop:
        raise stop.args[0] from None
    progress(1.0)
    return [message for job in jobs for message in failures.get(job.name, ())]


def _earlier_outcomes(out: Path) -> dict[str, Outcome]:
    if os.path.lexists(out) and not out.is_dir():
        raise CytoteachError(f"{out} is a file; give a folder for the results with -o.")
    outcomes = {}
    for path in sorted(out.glob(f"[!.]*{RECORD_SUFFIX}")):
        with suppress(CytoteachError):  # A scene whose record is damaged is not done.
            outcomes[path.name.removesuffix(RECORD_SUFFIX)] = read_outcome(path)
    return outcomes


def _refuse_conflicts(worker: Worker, jobs: list[Job], earlier: dict[str, Outcome]) -> None:
    out = worker.out
    written = [TABLE_NAME, REPORT_NAME, *(job.name + suffix for job in jobs for suffix in OUTPUT_SUFFIXES)]
    if (
        worker.seed_file
        and (seeds := worker.seed_file.path.resolve()).parent == out.resolve()
        and seeds.name in written
    ):
        raise CytoteachError(
            f"The results would replace the seeds {seeds.name}; choose another folder with -o."
        )
    if worker.options.overwrite:
        return
    if others := [name for name, outcome in earlier.items() if outcome.model != worker.note]:
        raise CytoteachError(f"{out} holds results of another model ({_some(others)}); {_WAY_OUT}.")
    for job in jobs:
        if job.name in earlier and (before := earlier[job.name].settings) != job.settings:
            changed = [key.replace("_", " ") for key, value in job.settings if getattr(before, key) != value]
            raise CytoteachError(
                f"{out} holds results of {job.input.file} with other settings ({', '.join(changed)}); "
                f"{_WAY_OUT}."
            )
    ours = earlier or worker.model_copy.exists()
    if not ours and (foreign := [name for name in written if (out / name).is_file()]):
        raise CytoteachError(
            f"{out} holds files that the results would replace ({_some(foreign)}); {_WAY_OUT}."
        )


def _nothing_to_do(named: Sequence[Path], skipped: list[str]) -> str:
    where = _some([str(path) for path in named])
    if skipped:
        return f"There is no 3D stack in {where}, only single planes ({_some(skipped)}); give a z-stack."
    return f"There is no image file in {where}; give a microscope's file, or a folder of them."


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
