"""`cytoteach teach`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cytoteach.cli.options import Axes, Channel, VoxelSize, channel_of
from cytoteach.cli.terminal import say

Port = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, max=65535, help="The app's port. Default: 8731, or a free one."),
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the app's address.")]


def teach(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[STACK_OR_FOLDER...]", help="Without one, pick a folder in the page."),
    ] = None,
    lesson: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The lesson to go on with, or to create. Default: one in the current folder."
        ),
    ] = None,
    method: Annotated[
        Literal["network", "planes", "rays", "flow"] | None,
        typer.Option(
            help="For nuclei, network (the default) or planes; for cells, rays (the default) or flow."
        ),
    ] = None,
    channel: Channel = None,
    voxel_size: VoxelSize = None,
    axes: Axes = None,
    diameter: Annotated[
        float | None,
        typer.Option(
            metavar="D", help="Of a typical object, in µm (pixels if uncalibrated). Default: estimated."
        ),
    ] = None,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Teach and proofread in the browser.

    Every answer is saved at once. Run the same command again to go on where you stopped.
    """
    run_app(
        inputs or [],
        lesson=lesson,
        method=method,
        channel=channel_of(channel),
        voxel_size=voxel_size,
        axes=axes,
        diameter=diameter,
        port=port,
        browser=not no_browser,
    )


def run_app(inputs: Sequence[Path], *, port: int | None = None, browser: bool = True, **wishes: Any) -> None:
    """Run the app until it is interrupted. `wishes` are the fields of `cytoteach.app.launch.Launch`."""
    from cytoteach.app.launch import Launch
    from cytoteach.app.server import run

    def announce(address: str) -> None:
        say("cytoteach is running. Open this address in a browser, and press Ctrl+C here to stop:")
        say(address)

    run(Launch(inputs=tuple(inputs), **wishes), port=port, browser=browser, announce=announce)
