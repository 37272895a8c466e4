"""Seeds for the stacks of a batch: from a file, or from the nuclei of another channel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cytoteach.batch.plan import Job, digest, stamp
from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile
from cytoteach.io.readers import reader_name
from cytoteach.io.seeds import SeedTable, SeedUnits
from cytoteach.model import Findings
from cytoteach.result import Result
from cytoteach.stack import Stack

_NUCLEUS_COLUMNS = ("label", "volume_", "intensity_mean_")


class SeedFile:
    """A table of points or a label image."""

    def __init__(self, path: Path, units: SeedUnits | None) -> None:
        self.path = path
        self.source = ImageFile(path, labels=True) if reader_name(path) else SeedTable(path, units)
        if isinstance(self.source, SeedTable):
            self.digest = f"{digest(repr(self.source.rows.cells).encode())} {units or ''}".strip()
        else:
            self.digest = stamp(self.source)

    def check_serves(self, jobs: Sequence[Job]) -> None:
        """The seeds of one stack must not be applied to another."""
        several: dict[Any, bool] = {
            "file": len({job.path for job in jobs}) > 1,
            "scene": len({job.input.scene for job in jobs}) > 1,
            "time": any(job.settings.times > 1 for job in jobs),
        }
        for what in filter(several.get, several):
            if not (self.source.tells_apart(what) if isinstance(self.source, SeedTable) else what == "time"):
                raise CytoteachError(
                    f"{self.path} does not say which {what} each seed is in, and there are several; "
                    f'give a table with a column "{what}", or segment one stack at a time.'
                )

    def seeds(self, job: Job, stack: Stack, time: int) -> Any:
        """What `segment` takes as `seeds`."""
        if isinstance(self.source, SeedTable):
            return self.source.points(stack, file=job.input.file, times=job.settings.times)
        return self.source.labels(time=time)


def paired(cells: Result, nuclei: Result) -> Result:
    """The cells, each with columns on the nucleus that has its id."""
    names = [name for name in nuclei.columns if name.startswith(_NUCLEUS_COLUMNS)]
    rows = {
        body.label: {f"nucleus_{name}": nuclei.columns[name][row] for name in names}
        for row, body in enumerate(nuclei.bodies)
    }
    bodies = [replace(body, columns={**rows.get(body.label, {}), **body.columns}) for body in cells.bodies]
    return Result(cells.stack, Findings(bodies, cells.appearance, cells.settings), cells.model)
