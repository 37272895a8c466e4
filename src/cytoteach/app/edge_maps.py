"""The published method's edge map, on the voxels of the sample."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cytoteach.app.course import Course
from cytoteach.app.pictures import Spans, greys


def edge_map_in(course: Course, cell: int, spans: Spans) -> NDArray[np.uint8]:
    """The edge map around one cell of the sample, at these voxels; 0 beyond its crop."""
    values, origin, steps = _edge_map(course, cell)
    places = [
        np.rint((np.array(span) - first) / step).astype(int)
        for span, first, step in zip(spans, origin, steps, strict=True)
    ]
    # One voxel of padding stands for all that is outside.
    return values[
        np.ix_(*(np.clip(at + 1, 0, side - 1) for at, side in zip(places, values.shape, strict=True)))
    ]


@lru_cache(1)
def _edge_map(course: Course, cell: int) -> tuple[NDArray[np.uint8], tuple[float, ...], tuple[float, ...]]:
    maps, origin, steps = course.cells.edge_maps(cell)
    values = maps.read().astype(np.float32)
    return np.pad(greys(values, 0, float(values.max())), 1), origin, steps
