"""The table for labels that any program made."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile
from cytoteach.io.tables import join_tables, write_table
from cytoteach.measure.table import measure
from cytoteach.records import printable
from cytoteach.result import Result
from cytoteach.saving import place_of
from cytoteach.threads import Progress, part, silent


def measure_file(
    image: Path,
    labels: Path,
    table: Path,
    *,
    scene: int = 0,
    time: int | None = None,
    voxel_size: Sequence[float] | None = None,
    axes: str | None = None,
    progress: Progress = silent,
) -> Path:
    """Measure one scene, at one time point or all. Returns where the table went.

    The voxel size is the one given, else the image's, else that of the labels.
    """
    file, label_file = ImageFile(image, axes=axes), ImageFile(labels, labels=True)
    place, label_place = file.scene(scene), label_file.scene(0)
    times, label_times = place.size("T"), label_place.size("T")
    if time is None and times != label_times:
        raise CytoteachError(
            f"{image} has {times} time points and {labels} has {label_times}; say which is meant with --time."
        )
    if voxel_size is None and None in place.image.voxel_size and None not in label_place.image.voxel_size:
        steps: Sequence[float | None] | None = label_place.image.voxel_size
    else:
        steps = voxel_size
    with tempfile.TemporaryDirectory() as scratch:
        tables, wanted = [], range(times) if time is None else [time]
        for done, each in enumerate(wanted):
            stage = part(progress, done / len(wanted), (done + 1) / len(wanted))
            stack = file.stack(channel=0, scene=scene, time=each, voxel_size=steps)
            ids = label_file.labels(time=each if label_times > 1 else 0)
            result = Result.of_labels(stack, ids, name=labels, progress=part(stage, 0, 0.5))
            columns = measure(stack, result.lazy_labels, part(stage, 0.5, 1))
            where = place_of(stack, printable(image.name))
            tables.append(write_table(Path(scratch, f"{each}.csv"), where, columns))
        return join_tables(table, tables)
