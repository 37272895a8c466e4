"""Microscope files and saved results as layers."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from napari.utils.notifications import show_info

from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile
from cytoteach.io.readers import reader_name
from cytoteach.napari.layers import LayerData, labels_layer, lazy_series, placement_of, surface_layers
from cytoteach.records import RECORD_SUFFIX, read_outcome
from cytoteach.result import Result
from cytoteach.saving import LABEL_SUFFIXES, TABLE_SUFFIX, stem
from cytoteach.stack import Stack, Volume
from cytoteach.threads import Progress

_STACKS = "cytoteach_stacks"
_COLOURS = ("cyan", "magenta", "yellow", "green", "red", "blue")


def reader_for(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """napari's hook: the function that reads `path`, if it is ours."""
    ours = isinstance(path, str) and (reader_name(Path(path)) or record_of(Path(path)))
    return _read if ours else None


def record_of(path: Path) -> Path | None:
    """The record of the saved result that `path` is a part of, if there is one."""
    for suffix in (RECORD_SUFFIX, TABLE_SUFFIX, *LABEL_SUFFIXES.values()):
        record = path.parent / (path.name.removesuffix(suffix) + RECORD_SUFFIX)
        if path.name.endswith(suffix) and record.is_file():
            return record
    return None


def image_layers(file: ImageFile, scene: int, voxel_size: Any = None) -> list[LayerData]:
    """A lazy layer for each channel of a scene."""
    place, name = file.scene(scene), stem(file.path.name)
    name += f" scene {scene}" * (len(file.scenes) > 1)
    alone, times = len(place.channels) == 1, place.size("T")

    def layer(channel: int, colour: str) -> LayerData:
        def stack_at(time: int) -> Stack:
            return file.stack(channel=channel, scene=scene, time=time, voxel_size=voxel_size)

        first, data = stack_at(0), lazy_series(lambda time: stack_at(time).data, times)
        options = {
            "name": name if alone else f"{name} {place.channels[channel] or channel}",
            "colormap": "gray" if alone else colour,
            "blending": "additive",
            "contrast_limits": _display_range(first),
            "metadata": {_STACKS: (data.name, stack_at)},
        }
        return data, options | placement_of(first.voxel_size, times), "image"

    return list(map(layer, range(len(place.channels)), cycle(_COLOURS)))


def stacks_behind(layer: Any) -> Callable[[int], Stack] | None:
    """The function from a time point to its stack, if `image_layers` made the data that `layer` has now."""
    name, stack_at = layer.metadata.get(_STACKS, ("", None))
    return stack_at if getattr(layer.data, "name", None) == name else None


def saved_layers(record: Path, surfaces: Progress | None = None) -> list[LayerData]:
    """A saved result, over its stack if that is still there. A `surfaces` callback asks for those too."""
    outcome, name = read_outcome(record), record.name.removesuffix(RECORD_SUFFIX)
    settings, source = outcome.settings, record.parent / outcome.input.path
    file, table = ImageFile(record.parent / outcome.files[0]), _table(record.parent / outcome.table)
    placement = placement_of(settings.voxel_size, settings.times)
    layers = []
    if outcome.input.path and source.exists():
        layers += image_layers(
            ImageFile(source, axes=settings.axes), outcome.input.scene, settings.voxel_size
        )
    if settings.times > 1:
        # Ids start again at each time point, and napari has one row for an id, so rows become the ids.
        labels = lazy_series(partial(_row_numbers, file, table), settings.times)
        return [*layers, labels_layer(labels, table, table.index + 1, name, placement)]
    volume = file.labels()
    layers.append(labels_layer(lazy_series(lambda _: volume, 1), table, table["label"], name, placement))
    if surfaces:
        result = Result.of_labels(Stack(volume, voxel_size=settings.voxel_size), volume)
        layers += surface_layers(result, name, placement, surfaces)
    return layers


def _read(path: str) -> list[LayerData]:
    if record := record_of(Path(path)):
        return saved_layers(record)
    file = ImageFile(path)
    if len(file.scenes) > 1:
        show_info(f"This is scene 0 of {len(file.scenes)}. For the others: Plugins > cytoteach > Open.")
    return image_layers(file, 0)


def _display_range(stack: Stack) -> tuple[float, float]:
    """From a few planes. napari's own guess for lazy data is the range of the type, which looks black."""
    planes = np.linspace(0, stack.shape[0] - 1, 5).astype(int)[1:-1]
    step = max(stack.shape[1:]) // 1024 + 1
    sample = np.array([stack.data[z, ::step, ::step] for z in planes], float)
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.1, 99.99)) if sample.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def _table(path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, encoding_errors="replace").astype({"label": int, "time": int})
    except (OSError, ValueError, KeyError) as error:
        raise CytoteachError(f"{path} is missing or is not as cytoteach wrote it; segment again.") from error


def _row_numbers(file: ImageFile, table: pd.DataFrame, time: int) -> Volume:
    """The labels of one time point, with each id replaced by its row in `table`, counted from 1."""
    ids = table["label"][table["time"] == time]
    rows = np.zeros(ids.to_numpy().max(initial=0) + 2, np.uint32)  # The last is for ids that have no row.
    rows[ids] = ids.index + 1
    return cast(
        Volume,
        lazy_series(lambda _: file.labels(time=time), 1).map_blocks(
            partial(rows.take, mode="clip"), dtype=rows.dtype
        ),
    )
