"""`cytoteach demo`."""

from pathlib import Path
from typing import Annotated

import typer

from cytoteach.cli.segment import run_batch
from cytoteach.cli.teach import NoBrowser, Port, run_app
from cytoteach.cli.terminal import say, tell_of_compilation


def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder to write.")] = Path(
        "cytoteach-demo"
    ),
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the teaching app on the simulated stacks.")
    ] = False,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Simulate stacks, segment nuclei and cells, and write a report."""
    from cytoteach.demo import run_demo, write_examples

    tell_of_compilation(context)
    say("Simulating stacks of nuclei and of whole cells.")
    if serve:
        folders = {kind: out / "stacks" / kind for kind in write_examples(out / "stacks")}
        run_app([out / "stacks"], home=out, folders=folders, port=port, browser=not no_browser)
        return
    page = run_demo(out, run_batch)
    say(f"Open {page.absolute()} in a browser. Then try: cytoteach segment YOUR_STACK -o results")
