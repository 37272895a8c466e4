"""Options that several commands share."""

from typing import Annotated

import typer

Channel = Annotated[
    str | None,
    typer.Option(
        "--channel",
        "-c",
        metavar="C",
        help="Its number from 0, or its name or dye. Default: the model's, else the evident nuclear stain.",
    ),
]
VoxelSize = Annotated[
    tuple[float, float, float] | None,
    typer.Option(metavar="Z Y X", help="In micrometres, in place of what the file says."),
]
Axes = Annotated[
    str | None,
    typer.Option(
        "--axes", metavar="ORDER", help="The order of the file's axes where it does not say, such as ZCYX."
    ),
]


def channel_of(text: str | None) -> str | int | None:
    """On the command line, digits are a channel's number before they are its name."""
    return int(text) if text and text.isdecimal() and len(text) < 9 else text
