"""`cytoteach info`, `measure` and `evaluate`: the commands that need no model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cytoteach.cli.options import Axes, VoxelSize
from cytoteach.cli.terminal import progress_bar, say, tell_of_compilation
from cytoteach.errors import CytoteachError
from cytoteach.wording import counted, voxel_text

if TYPE_CHECKING:
    from cytoteach.io.scene import Scene

Labels = Annotated[Path, typer.Argument(metavar="LABELS", help="A label image from any program.")]


def info(file: Annotated[Path, typer.Argument(metavar="FILE")], axes: Axes = None) -> None:
    """Show a file's axes, channels, scenes and voxel size as understood."""
    from cytoteach.io import ImageFile

    opened = ImageFile(file, axes=axes)
    planes = f", from {len(opened.parts)} numbered files" * opened.is_numbered
    say(f"{file}: {counted(len(opened.scenes), 'scene')}{planes}")
    for number, scene in enumerate(opened.scenes):
        say(f"Scene {number}" + f" ({scene.name})" * bool(scene.name))
        for what, text in _facts(scene).items():
            say(f"  {what + ':':13}{text}")
    if all(scene.image.problem for scene in opened.scenes):
        opened.scene(0)


def _facts(scene: Scene) -> dict[str, str]:
    from cytoteach.io.channels import listed

    image, times = scene.image, scene.size("T")
    stored = [f"{axis} {size}" for axis, size in zip(image.axes, image.shape, strict=True) if size > 1]
    facts = {"axes": f"{', '.join(stored)}; {image.dtype.name}"}
    if image.problem:
        return facts | {"cannot use": f"it {image.problem}"}
    names = [
        " = ".join(dict.fromkeys(filter(None, pair))) for pair in zip(scene.channels, scene.dyes, strict=True)
    ]
    facts |= {
        "stack": " × ".join(map(str, scene.shape)) + " voxels (z, y, x)",
        "voxel size": voxel_text(image.voxel_size),
        "channels": listed(names),
    }
    if times > 1:
        last = scene.time_s(times - 1)
        facts["time points"] = f"{times}" + (f", over {last:g} s" if last else "")
    if scene.stage_um:
        facts["stage"] = "y {:.1f}, x {:.1f} µm".format(*scene.stage_um)
    if image.has_merged_copy:
        facts["note"] = "part of a mosaic; a batch takes the merged scene in its place"
    return facts


def measure(
    context: typer.Context,
    stack: Annotated[Path, typer.Argument(metavar="STACK", help="The image, with all its channels.")],
    labels: Labels,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="A CSV file or a folder. Default: print it."),
    ] = None,
    scene: Annotated[int, typer.Option(metavar="N", help="The scene that the labels are of.")] = 0,
    time: Annotated[
        int | None, typer.Option(metavar="N", help="The time point that they are of. Default: all.")
    ] = None,
    voxel_size: VoxelSize = None,
    axes: Axes = None,
    # Taken since segment takes it, though all channels are measured.
    channel: Annotated[str | None, typer.Option("--channel", "-c", hidden=True)] = None,
) -> None:
    """Make the table of objects for labels from anywhere.

    Every channel is measured. The columns are those that segment writes.
    """
    import shutil
    import tempfile

    from cytoteach.batch.measuring import measure_file

    tell_of_compilation(context)
    with tempfile.TemporaryDirectory() as scratch:
        target = out or Path(scratch)
        target = target if target.suffix.lower() == ".csv" else target / "objects.csv"
        with progress_bar("Measuring") as (progress, _):
            written = measure_file(
                stack,
                labels,
                target,
                scene=scene,
                time=time,
                voxel_size=voxel_size,
                axes=axes,
                progress=progress,
            )
        if out:
            say(f"Table: {written}")
        else:
            with written.open("rb") as table:
                shutil.copyfileobj(table, sys.stdout.buffer)


def evaluate(
    labels: Labels,
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="The right labels of the same stack.")],
    time: Annotated[int | None, typer.Option(metavar="N", help="The time point, in a time series.")] = None,
) -> None:
    """Score labels against the truth: F1, precision, recall, splits and merges."""
    from cytoteach.io import ImageFile
    from cytoteach.measure import scores

    volumes = []
    for path in (labels, truth):
        file = ImageFile(path, labels=True)
        is_series = file.scene(0).size("T") > 1
        if is_series and time is None:
            raise CytoteachError(f"{path} is a time series; choose a time point with --time.")
        volumes.append(file.labels(time=(time or 0) if is_series else 0))
    with progress_bar("Comparing") as (progress, _):
        result = scores.evaluate(*volumes, names=(labels, truth), progress=progress)
    say(f"{result.found} found, {result.true} true; {result.splits} splits, {result.merges} merges")
    say("IoU     F1  precision  recall  matched")
    for each in result.agreements:
        say(f"{each.iou:3}  {each.f1:5.3f}  {each.precision:9.3f}  {each.recall:6.3f}  {each.matched:7}")
