"""The files of one result."""

import itertools
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from cytoteach.draw import overview_png
from cytoteach.errors import CytoteachError
from cytoteach.io.readers import READERS
from cytoteach.io.tables import write_table
from cytoteach.io.writing import LabelSeries, replacing_folder, write_labels, write_mesh
from cytoteach.measure.meshes import is_calibrated, mesh_of
from cytoteach.measure.table import channel_tags
from cytoteach.records import (
    BINS_PER_OCTAVE,
    RECORD_SUFFIX,
    Count,
    Input,
    LabelFormat,
    MeshFormat,
    ModelNote,
    Outcome,
    Settings,
    printable,
    read_outcome,
    seen_from,
)
from cytoteach.stack import Source, Stack
from cytoteach.stored import replacing

if TYPE_CHECKING:
    from cytoteach.result import Result

LABEL_SUFFIXES = {"tiff": ".labels.ome.tif", "zarr": ".labels.ome.zarr"}
NUCLEUS_SUFFIXES = {"tiff": ".nucleus-labels.ome.tif", "zarr": ".nucleus-labels.ome.zarr"}
TABLE_SUFFIX, OVERVIEW_SUFFIX, MESHES_SUFFIX, TIMES_SUFFIX = (
    ".objects.csv",
    ".overview.png",
    ".meshes",
    ".times",
)
OUTPUT_SUFFIXES = (
    *LABEL_SUFFIXES.values(),
    *NUCLEUS_SUFFIXES.values(),
    *(TABLE_SUFFIX, OVERVIEW_SUFFIX, MESHES_SUFFIX, TIMES_SUFFIX, RECORD_SUFFIX),
)
_LONGEST_NAME_BYTES = 150


def save_alone(
    result: Result, folder: Path, name: str | None, labels: LabelFormat, meshes: MeshFormat | None
) -> list[Path]:
    """See `Result.save`."""
    check_formats(labels, meshes)
    stack, source = result.stack, result.stack.source
    origin = Input(file="", stamp=stack.fingerprint)
    if source:
        file, path = printable(source.path.name), seen_from(folder, source.path)
        origin = Input(file=file, path=path, scene=source.scene, stamp=stack.fingerprint)
    if name is None:
        plain = _name_for(source) if source else "stack"
        choices = (plain if number == 1 else f"{plain}_{number}" for number in itertools.count(1))
        name = next(choice for choice in choices if _is_free(folder, choice, origin))
    name = legal(name)
    model = ModelNote.of(result.model) if result.model else None
    outcome = save(result, folder, name, model, origin, settings_of(stack), labels, meshes)
    return [folder / file for file in (*outcome.files, name + RECORD_SUFFIX)]


def save(
    result: Result,
    folder: Path,
    name: str,
    model: ModelNote | None,
    origin: Input,
    settings: Settings,
    labels: LabelFormat,
    meshes: MeshFormat | None,
    nuclei: Result | None = None,
) -> Outcome:
    """Write the files of `result`, and last its record."""
    stack = result.stack
    # All reading comes first, so that a file that turns out to be damaged leaves nothing behind.
    columns, picture = result.columns, overview_png(stack, result.lazy_labels)
    with suppress(OSError):  # An earlier record must not vouch for files that are half replaced.
        (folder / f"{name}{RECORD_SUFFIX}").unlink()
    files = []
    for each, suffixes in ((result, LABEL_SUFFIXES), (nuclei, NUCLEUS_SUFFIXES)):
        if each:
            files.append(name + suffixes[labels])
            write_labels(folder / files[-1], _series(each, description(model, origin, settings)))
    table = write_table(folder / f"{name}{TABLE_SUFFIX}", place_of(stack, origin.file), columns).name
    files += [table, name + OVERVIEW_SUFFIX]
    with replacing(folder / files[-1]) as draft:
        draft.write_bytes(picture)
    if meshes:
        files.append(name + MESHES_SUFFIX)
        unit = "micrometres" if is_calibrated(stack.voxel_size) else "voxels"
        with replacing_folder(folder / files[-1]) as draft:
            for body in result.bodies:
                write_mesh(draft / f"{body.label:05}.{meshes}", *mesh_of(body, stack.voxel_size), unit)
    outcome = Outcome(
        model=model,
        input=origin,
        settings=settings,
        counts=(_count(result),),
        table=table,
        files=tuple(files),
    )
    outcome.save(folder, name)
    return outcome


def check_formats(labels: object, meshes: object) -> None:
    """Refuse formats that are not on offer."""
    if labels not in get_args(LabelFormat):
        raise CytoteachError(f'labels is {labels!r}; pass "tiff" or "zarr".')
    if meshes and meshes not in get_args(MeshFormat):
        raise CytoteachError(f'meshes is {meshes!r}; pass "ply" or "obj".')


def place_of(stack: Stack, file: str) -> dict[str, Any]:
    """The columns in front of a saved table, which say where its stack is in the experiment."""
    source = stack.source or Source(Path())
    y, x = source.stage_um or (None, None)
    place = {"file": file, "scene": source.scene, "scene_name": source.scene_name, "time": source.time}
    return place | {"time_s": source.time_s, "stage_y_um": y and round(y, 3), "stage_x_um": x and round(x, 3)}


def settings_of(stack: Stack) -> Settings:
    """The settings that a stack itself tells."""
    return Settings(
        shape=stack.shape,
        channel=stack.channel,
        channel_name=stack.channels[stack.channel].name,
        voxel_size=stack.voxel_size,
        axes=stack.source.axes if stack.source else None,
    )


def description(model: ModelNote | None, origin: Input, settings: Settings) -> str:
    """One line for inside a label file, which may travel without its record."""
    made_by = f"the {model.method} model {model.sha256[:12]}" if model else "another program"
    return f"Labels of {origin.file!a}, scene {origin.scene}, channel {settings.channel}, by {made_by}"


def stem(file_name: str) -> str:
    """A file's name without the endings that tell its format. Other dots stay."""
    base, dot, ending = file_name.rpartition(".")
    return re.sub(r"(?i)\.ome$", "", base) if base and dot + ending.lower() in READERS else file_name


def legal(name: str) -> str:
    """A name that Windows, macOS and Linux all take, with room for an ending, and that is not hidden."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", unicodedata.normalize("NFC", name))
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(". ") or "stack"
    return re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))", r"\1_", name)


def _name_for(source: Source) -> str:
    places = (
        f"_{what}{number}" for what, number in (("scene", source.scene), ("time", source.time)) if number
    )
    return legal(stem(source.path.name)) + "".join(places)


def _is_free(folder: Path, name: str, origin: Input) -> bool:
    """Whether saving under `name` would replace nothing, or only an earlier result of the same stack."""
    record = folder / f"{name}{RECORD_SUFFIX}"
    if not record.is_file():
        return not any((folder / f"{name}{suffix}").exists() for suffix in OUTPUT_SUFFIXES)
    try:
        return read_outcome(record).input == origin
    except CytoteachError:
        return False


def _series(result: Result, text: str) -> LabelSeries:
    stack, labels = result.stack, result.lazy_labels
    return LabelSeries(lambda _: labels, 1, stack.shape, labels.dtype, stack.voxel_size, text)


def _count(result: Result) -> Count:
    stack, columns = result.stack, result.columns
    volumes = np.maximum(columns["volume_vox"], 1)
    bins, numbers = np.unique((BINS_PER_OCTAVE * np.log2(volumes)).astype(int), return_counts=True)
    return Count(
        time=stack.source.time if stack.source else 0,
        time_s=stack.source.time_s if stack.source else None,
        objects=len(volumes),
        at_border=int((columns["touches_z_border"] | columns["touches_xy_border"]).sum()),
        saturated=int((columns[f"saturated_share_{channel_tags(stack)[stack.channel]}"] > 0.1).sum()),
        median_volume_vox=float(np.median(volumes)) if len(volumes) else None,
        volumes=dict(zip(bins.tolist(), numbers.tolist(), strict=True)),
        appearance=result.appearance,
        details=result.settings,
    )
