"""The command line. Each command imports what it needs only when it runs, so that `--help` is quick."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cytoteach.cli.demo import demo
from cytoteach.cli.inspect import evaluate, info, measure
from cytoteach.cli.segment import segment
from cytoteach.cli.teach import teach
from cytoteach.cli.terminal import complain
from cytoteach.errors import CytoteachError
from cytoteach.version import __version__

COMMANDS = (demo, teach, segment, measure, evaluate, info)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in COMMANDS:
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cytoteach {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Segment nuclei and whole cells in 3D confocal stacks. Start with: cytoteach demo"""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. A refusal is one line and the status 1."""
    for library in ("tifffile", "czifile", "liffile", "oiffile"):  # Remarks that matter become refusals.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        app(arguments, prog_name="cytoteach")
    except CytoteachError as error:
        complain(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        complain("Error: there is not enough memory; close other programs, or crop the stack.")
        sys.exit(1)
