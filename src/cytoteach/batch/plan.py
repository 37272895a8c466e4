"""What a batch has to do, worked out from the files' headers before anything is written."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from cytoteach.batch.finding import image_files
from cytoteach.batch.options import CELL_METHODS, Options
from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile
from cytoteach.io.channels import chosen_channel, listed
from cytoteach.io.scene import Scene
from cytoteach.io.units import UNCALIBRATED
from cytoteach.model import Model
from cytoteach.records import Input, Outcome, Settings, printable, seen_from
from cytoteach.saving import OUTPUT_SUFFIXES, legal, stem
from cytoteach.stack import Stack, VoxelSize, checked_voxel_size


@dataclass(frozen=True)
class Job:
    """One scene to segment, with all its time points."""

    path: Path
    name: str
    """What its results are called."""
    input: Input
    settings: Settings


@dataclass
class Plan:
    """The jobs, and what will not become one."""

    jobs: list[Job] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Single planes, by file and scene."""
    failures: list[str] = field(default_factory=list)


def make_plan(
    named: Sequence[Path],
    out: Path,
    model: Model,
    options: Options,
    seeds: str | None,
    earlier: dict[str, Outcome],
    taught_on: Sequence[Stack] = (),
) -> Plan:
    """Go through the headers. `earlier` results in `out` keep their names, and no new one takes those."""
    plan, covered = Plan(), set[Path]()
    if options.seeds is not None:
        covered.add(Path(options.seeds).resolve())
    corrections = "".join(correction.model_dump_json() for correction in options.corrections)
    shared = {"diameter": options.diameter, "seeds": seeds, "corrections": digest(corrections.encode())}
    for path, shown in image_files(named):
        if path.resolve() in covered:
            continue
        try:
            file = ImageFile(path, axes=options.axes)
            origin = Input(file=printable(shown), path=seen_from(out, path), stamp=stamp(file))
        except CytoteachError as error:
            plan.failures.append(str(error))
            continue
        covered.update(part.resolve() for part in file.parts)
        wanted = [number for number, scene in enumerate(file.scenes) if not scene.image.has_merged_copy]
        for number in wanted if options.scene is None else [options.scene]:
            try:
                scene = file.scene(number)
                if min(scene.shape) == 1:
                    plan.skipped.append(origin.file + f", scene {number}" * (len(file.scenes) > 1))
                    continue
                settings = _settings(file, scene, model, options).model_copy(update=shared)
                if not options.voxel_size and (typed := _voxel_size_in_lesson(file, number, taught_on)):
                    settings = settings.model_copy(update={"voxel_size": typed})
            except CytoteachError as error:
                if str(error) not in plan.failures[-1:]:  # The scenes of one file often share a fault.
                    plan.failures.append(str(error))
                continue
            name = _name(PurePosixPath(shown), file, scene) + f"_scene{number}" * (len(file.scenes) > 1)
            plan.jobs.append(Job(path, name, origin.model_copy(update={"scene": number}), settings))
    plan.jobs = _with_distinct_names(plan.jobs, out, earlier, covered)
    return plan


def digest(content: bytes) -> str | None:
    """A short digest; None of nothing."""
    return hashlib.sha256(content).hexdigest()[:16] if content else None


def stamp(file: ImageFile) -> str:
    """From the sizes and dates of its files, which takes no reading."""
    parts = file.parts if not file.path.is_dir() else file.path.rglob("*")
    try:
        facts = sorted((stat.st_size, stat.st_mtime_ns) for stat in (p.stat() for p in parts if p.is_file()))
    except OSError as error:
        raise CytoteachError(f"{file.path} cannot be read: {error.strerror}.") from error
    return digest(repr(facts).encode()) or ""


def _settings(file: ImageFile, scene: Scene, model: Model, options: Options) -> Settings:
    def number_of(channel: str | int | None) -> int:
        return chosen_channel(channel, scene.channels, scene.dyes, file.path)

    if options.channel is None and model.channel is not None:
        try:
            channel = number_of(model.channel)
        except CytoteachError as error:
            raise CytoteachError(f'The model was taught on channel "{model.channel}". {error}') from None
    elif options.channel is None and model.method in CELL_METHODS and len(scene.channels) > 1:
        raise CytoteachError(
            f"{file.path} has the channels {listed(scene.channels)}; choose the one that shows the cells "
            "with --channel (channel=)."
        )
    else:
        channel = number_of(options.channel)
    return Settings(
        shape=scene.shape,
        times=scene.size("T"),
        channel=channel,
        channel_name=scene.channels[channel],
        voxel_size=checked_voxel_size(options.voxel_size or scene.image.voxel_size),
        axes=file.axes,
        seeds_from_channel=None
        if options.seeds_from_channel is None
        else number_of(options.seeds_from_channel),
    )


def _voxel_size_in_lesson(file: ImageFile, scene: int, taught_on: Sequence[Stack]) -> VoxelSize | None:
    """What the user set in place of the file's, if the scene is one of a lesson's."""
    place = file.scene(scene)
    for stack in taught_on:
        time = stack.source.time if stack.source else 0
        if (
            stack.voxel_size not in (place.image.voxel_size, UNCALIBRATED)
            and stack.shape == place.shape
            and stack.channel < len(place.channels)
            and time < place.size("T")
            and file.stack(channel=stack.channel, scene=scene, time=time).fingerprint == stack.fingerprint
        ):
            return stack.voxel_size
    return None


def _name(shown: PurePosixPath, file: ImageFile, scene: Scene) -> str:
    folders = shown.parent.parts
    own = scene.image.name if file.is_numbered else stem(shown.name)
    return legal("_".join(folders if file.is_numbered and folders[-1:] == (own,) else (*folders, own)))


def _with_distinct_names(
    jobs: list[Job], out: Path, earlier: dict[str, Outcome], inputs: set[Path]
) -> list[Job]:
    by_path = {(each.input.path, each.input.scene): name for name, each in earlier.items()}
    moved = {
        (each.input.file, each.input.scene): name
        for name, each in earlier.items()
        if not (out / each.input.path).exists()
    }
    shown_for = {each.input.file: each.input.path for each in earlier.values()}
    taken = {name.casefold() for name in earlier}
    for path in (path for path in inputs if path.parent == out.resolve()):  # No result may replace an input.
        taken.update(
            path.name.casefold().removesuffix(suffix)
            for suffix in OUTPUT_SUFFIXES
            if path.name.casefold().endswith(suffix)
        )
    wanted = Counter(job.name.casefold() for job in jobs)
    named = []
    for job in jobs:
        origin = job.input
        if name := by_path.get((origin.path, origin.scene)) or moved.pop((origin.file, origin.scene), None):
            named.append(
                replace(job, name=name, input=origin.model_copy(update={"file": earlier[name].input.file}))
            )
            continue
        plain = job.name
        if wanted[plain.casefold()] > 1:  # As b.tif and b.ome.tif, which both keep their endings.
            plain = legal(plain + job.path.name.removeprefix(stem(job.path.name)))
        choices = itertools.chain([plain], (f"{plain}_{number}" for number in itertools.count(2)))
        name = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(name.casefold())
        if shown_for.get(origin.file, origin.path) != origin.path:  # Another folder had a file of this name.
            origin = origin.model_copy(update={"file": origin.path})
        named.append(replace(job, name=name, input=origin))
    return named
