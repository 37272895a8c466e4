"""The table of objects: one row each, with units in the column names."""

import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.measure.intensity import (
    MEASURES,
    background_margin,
    intensities,
    saturated_voxels,
    shell_reach,
)
from cytoteach.measure.labels import LabelVolume
from cytoteach.measure.runs import Runs
from cytoteach.objects import Body, box_at
from cytoteach.stack import Stack
from cytoteach.threads import Progress, in_parallel, silent

Columns = dict[str, NDArray[Any]]
_REGION_VOXELS = 2**25
"""Over all channels, and before the margins."""


def measure(stack: Stack, labels: LabelVolume, progress: Progress = silent) -> Columns:
    """The columns of the table, with a row for each body. The stack is read region by region."""
    count = len(labels.bodies)
    sums, boxes = np.zeros((count, 4, 4)), np.zeros((count, 2, 3), np.int64)
    measured = np.full((len(stack.channels), count, len(MEASURES) + 1), np.nan)
    reach = shell_reach(stack.voxel_size)

    def measure_region(own: NDArray[np.bool_]) -> None:
        margin = background_margin(reach)
        start = np.maximum(labels.boxes[own, 0].min(axis=0) - margin, 0)
        stop = np.minimum(labels.boxes[own, 1].max(axis=0) + margin, stack.shape)
        if 2 * (stop - start)[1:].prod() > math.prod(stack.shape[1:]):  # Whole planes need no copy.
            start[1:], stop[1:] = 0, stack.shape[1:]
        region = box_at(start, stop - start)
        taken = labels.block(region)
        channels = [_in_few_types(stack.read(region, channel=c)) for c in range(len(stack.channels))]

        def measure_portion(runs: Runs) -> None:
            portion_sums, tight = runs.moments()
            wanted = own[runs.members] & (portion_sums[:, 3, 3] > 0)
            rows = runs.members[wanted]
            sums[rows], boxes[rows] = portion_sums[wanted], tight[wanted]
            measured[:, rows] = intensities(runs, tight, wanted, start, taken, channels, reach)

        in_parallel(measure_portion, labels.runs_near(region))

    done = 0
    for own in _neighbourhoods(labels, _REGION_VOXELS // len(stack.channels)):
        measure_region(own)
        done += int(own.sum())
        progress(done / count)

    voxels = np.where(sums[:, 3, 3] > 0, sums[:, 3, 3], np.nan)
    columns: Columns = {"label": labels.ids, **_geometry(sums, voxels, boxes, stack)}
    columns["score"] = np.array([body.score for body in labels.bodies], float)
    for name, channel, values in zip(channel_tags(stack), stack.channels, measured, strict=True):
        columns |= {f"{what}_{name}": values[:, k] for k, what in enumerate(MEASURES)}
        columns[f"saturated_share_{name}"] = saturated_voxels(values, np.dtype(channel.data.dtype)) / voxels
    for name in dict.fromkeys(name for body in labels.bodies for name in body.columns):
        columns[name] = np.array([body.columns.get(name, np.nan) for body in labels.bodies])
    return columns


@cache
def compile_measuring() -> None:
    """Measure one voxel, so that the wait for the compiler is over before labels or a table are wanted."""
    labels = LabelVolume([Body(1, box_at((0, 0, 0), (1, 1, 1)), np.ones((1, 1, 1), bool))], (1, 1, 1))
    for dtype in (np.uint16, np.float32):
        measure(Stack(np.zeros(labels.shape, dtype)), labels)


def channel_tags(stack: Stack) -> list[str]:
    """How each channel appears in column names: by its name in letters and digits, else as ch0, ch1, ..."""
    tags = [re.sub(r"[\W_]+", "_", channel.name).strip("_") for channel in stack.channels]
    tags = [tag or f"ch{number}" for number, tag in enumerate(tags)]
    while len(set(tags)) < len(tags):
        tags = [f"{tag}_ch{number}" if tags.count(tag) > 1 else tag for number, tag in enumerate(tags)]
    return tags


def _in_few_types(values: NDArray[Any]) -> NDArray[Any]:
    """The same values, C-ordered. Each further type would be one more compilation."""
    dtype = np.uint16 if np.can_cast(values.dtype, np.uint16) else np.result_type(values.dtype, np.float32)
    return np.ascontiguousarray(values, dtype)


def _neighbourhoods(labels: LabelVolume, voxels: int) -> Iterator[NDArray[np.bool_]]:
    """Group the bodies by the tile that their centre lies in. Rows stay long, since files store them so."""
    tile = np.array(labels.shape)
    while tile.prod() > voxels:
        axis = np.argmax(tile * (2, 1, 1 / 16))
        tile[axis] = -(-tile[axis] // 2)
    homes = np.ravel_multi_index(
        tuple((labels.boxes.sum(axis=1) - 1).T // 2 // tile[:, None]), labels.shape, "clip"
    )
    for home in np.unique(homes):
        yield homes == home


def _geometry(
    sums: NDArray[np.float64], voxels: NDArray[np.float64], boxes: NDArray[np.int64], stack: Stack
) -> Columns:
    steps = np.array(stack.voxel_size, float)
    means = sums[:, 3, :3] / voxels[:, None]
    centres = boxes[:, 0] + means
    covariances = np.nan_to_num(sums[:, :3, :3] / voxels[:, None, None] - means[:, :, None] * means[:, None])
    axes = np.full((len(sums), 3), np.nan)
    if np.isfinite(steps).all():
        variances = np.linalg.eigvalsh(covariances * np.outer(steps, steps))[:, ::-1]
        solid = variances[:, 2] > 1e-9 * variances[:, 0]
        axes[solid] = 2 * np.sqrt(5 * variances[solid])  # Of the ellipsoid with the same second moments.
    volumes = voxels * steps.prod()
    touches = ((boxes[:, 0] == 0) | (boxes[:, 1] == stack.shape)) & (voxels > 0)[:, None]
    return {
        **{f"{axis}_vox": centres[:, k] for k, axis in enumerate("zyx")},
        **{f"{axis}_um": centres[:, k] * steps[k] for k, axis in enumerate("zyx")},
        "volume_vox": sums[:, 3, 3].astype(np.int64),
        "volume_um3": volumes,
        "diameter_um": np.cbrt(6 / np.pi * volumes),
        **{f"axis_{name}_um": axes[:, k] for k, name in enumerate(("major", "middle", "minor"))},
        **{f"extent_{axis}_vox": boxes[:, 1, k] - boxes[:, 0, k] for k, axis in enumerate("zyx")},
        "touches_z_border": touches[:, 0],
        "touches_xy_border": touches[:, 1:].any(axis=1),
    }
