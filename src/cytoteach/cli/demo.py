"""`cytoteach demo`."""

from pathlib import Path
from typing import Annotated

import typer

from cytoteach.cli.segment import run_batch
from cytoteach.cli.terminal import say, tell_of_compilation


def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder to write.")] = Path(
        "cytoteach-demo"
    ),
) -> None:
    """Simulate stacks, segment nuclei and cells, and write a report."""
    from cytoteach.demo import run_demo

    tell_of_compilation(context)
    say("Simulating stacks of nuclei and of whole cells.")
    page = run_demo(out, run_batch)
    say(f"Open {page.absolute()} in a browser. Then try: cytoteach segment YOUR_STACK -o results")
