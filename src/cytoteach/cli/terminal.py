"""Lines and progress bars for the user."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

import typer


def say(line: str, stream: TextIO | None = None) -> None:
    """Print one line. Names from files cannot steer the terminal, nor fail in its encoding."""
    stream = stream or sys.stdout
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line)
    encoding = stream.encoding or "utf-8"
    print(plain.encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def complain(line: str) -> None:
    """Print one line as an error."""
    say(line, sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[tuple[Callable[[float], None], Callable[[str], None]]]:
    """Callbacks for the share done and for a new label. Outside a terminal they show nothing."""
    if not sys.stdout.isatty():
        yield lambda share: None, lambda text: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeRemainingColumn(), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share), lambda text: bar.update(task, description=text)


def tell_of_compilation(context: typer.Context) -> None:
    """Until the command ends: say once why the user waits, if a loop turns out not to be in numba's cache."""
    from numba.core import event

    class Teller(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                complain("Compiling for this computer. This happens once, and takes up to half a minute.")

        def on_end(self, _: object) -> None:
            pass

    context.with_resource(event.install_listener("numba:compile", Teller()))
