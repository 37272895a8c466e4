"""`cytoteach segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cytoteach.cli.options import Axes, Channel, VoxelSize, channel_of
from cytoteach.cli.terminal import complain, progress_bar, say, tell_of_compilation
from cytoteach.errors import CytoteachError
from cytoteach.wording import counted, voxel_text

if TYPE_CHECKING:
    from cytoteach.batch import Event, Summary
    from cytoteach.history import Lesson
    from cytoteach.model import Model


def segment(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="STACK_OR_FOLDER...", help="Files, or folders of them.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")],
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A saved model. Default: the built-in one, for nuclei."),
    ] = None,
    lesson: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved lesson: its model, with its corrections.")
    ] = None,
    channel: Channel = None,
    voxel_size: VoxelSize = None,
    axes: Axes = None,
    scene: Annotated[int | None, typer.Option(metavar="N", help="Only this scene, counted from 0.")] = None,
    diameter: Annotated[
        float | None,
        typer.Option(
            metavar="D", help="Of a typical object, in µm (pixels if uncalibrated). Default: estimated."
        ),
    ] = None,
    seeds: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For cells: a table with a point in each, or a label image."),
    ] = None,
    seed_units: Annotated[
        Literal["voxels", "um"] | None,
        typer.Option(help="The units of a seed table that does not name them."),
    ] = None,
    seeds_from_channel: Annotated[
        str | None, typer.Option(metavar="C", help="For cells: the nuclei of this channel are the seeds.")
    ] = None,
    labels: Annotated[
        Literal["tiff", "zarr"], typer.Option(help="Write labels as OME-TIFF or OME-Zarr.")
    ] = "tiff",
    meshes: Annotated[
        bool, typer.Option("--meshes", help="Also write each object's surface, as PLY.")
    ] = False,
    mesh_format: Annotated[
        Literal["ply", "obj"] | None, typer.Option(help="Write meshes in this format.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://node1:8786."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace results of another model or of other settings.")
    ] = False,
) -> None:
    """Find the nuclei or cells in stacks.

    Takes every scene and time point of every file. Writes labels, a table and an overview picture for each,
    and objects.csv and report.html for all. Run it again to go on where it stopped.
    """
    from cytoteach.api import load_model, open_lesson

    if model and lesson:
        raise CytoteachError("A lesson has its own model; drop --model or --lesson.")
    tell_of_compilation(context)
    summary = run_batch(
        inputs,
        out,
        open_lesson(lesson) if lesson else load_model(model) if model else None,
        channel=channel_of(channel),
        voxel_size=voxel_size,
        axes=axes,
        scene=scene,
        diameter=diameter,
        seeds=seeds,
        seed_units=seed_units,
        seeds_from_channel=channel_of(seeds_from_channel),
        labels=labels,
        meshes=mesh_format or ("ply" if meshes else None),
        scheduler=scheduler,
        overwrite=overwrite,
    )
    _summarise(summary)
    if summary.failures:
        raise typer.Exit(1)


def run_batch(inputs: list[Path], out: Path, model: Model | Lesson[Any] | None, **options: Any) -> Summary:
    """`segment_files` with a progress bar, and a line for each scene."""
    from cytoteach.batch import segment_files

    with progress_bar("Reading the headers") as (progress, relabel):

        def show(event: Event) -> None:
            if event.outcome:
                say(_line(event))
            elif event.kind == "waiting":
                say(f"The cluster at {event.name} has no workers yet; waiting for them.")
            else:
                relabel(event.name)

        return segment_files(inputs, out, model, progress=progress, on_event=show, **options)


def _line(event: Event) -> str:
    from cytoteach.batch.methods import diameter_text

    assert event.outcome
    settings, counts = event.outcome.settings, event.outcome.counts
    found = counted(sum(count.objects for count in counts), "object")
    found += f" in {counted(len(counts), 'time point')}" * (settings.times > 1)
    found += ", from an earlier run" * (event.kind == "kept")
    channel = f"{settings.channel} ({settings.channel_name})" if settings.channel_name else settings.channel
    line = (
        f"{event.name}: {found}; channel {channel}, voxel size {voxel_text(settings.voxel_size)}, "
        f"diameter {diameter_text(event.outcome)}"
    )
    if settings.seeds_from_channel is not None:
        line += f"; each cell has the id of its nucleus in channel {settings.seeds_from_channel}"
    return line


def _summarise(summary: Summary) -> None:
    outcomes = summary.outcomes.values()
    for name in summary.skipped:
        say(f"Skipped {name}: a single plane.")
    for message in summary.failures:
        complain(f"Failed: {message}")
    if not outcomes:
        return
    if uncalibrated := sum(None in outcome.settings.voxel_size for outcome in outcomes):
        scenes = counted(uncalibrated, "scene")
        say(f"The µm columns are empty for {scenes} with no voxel size; see --voxel-size.")
    counts = [count.objects for outcome in outcomes for count in outcome.counts]
    failed = f"; {len(summary.failures)} failed" * bool(summary.failures)
    say(f"{counted(sum(counts), 'object')} in {counted(len(counts), 'stack')}{failed}.")
    locked = " (objects.csv is open in another program)" * (summary.table.name != "objects.csv")
    say(f"Table:  {summary.table}{locked}")
    say(f"Report: {summary.report}")
