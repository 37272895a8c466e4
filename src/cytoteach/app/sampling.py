"""Where a cell lesson gets its seeds."""

import math
from collections.abc import Callable

import numpy as np

from cytoteach.api import segment
from cytoteach.cells.lesson import CellLesson
from cytoteach.cells.survey import surveyed
from cytoteach.errors import CytoteachError
from cytoteach.harmonics import Floats
from cytoteach.io.channels import chosen_channel
from cytoteach.objects import box_at
from cytoteach.stack import Stack
from cytoteach.threads import Progress, part

MOST_SAMPLE_CELLS = 60
"""Each tick outlines the whole sample again."""
MIDDLE = (96, 512, 512)
"""In a stack of more than twice as many voxels, the sample's cells are first sought only here."""
_FEWEST_IN_MIDDLE = 8


def nuclear_channel(stack: Stack, channel: str | int) -> Stack:
    """The stack whose nuclei `--seeds-from-channel` takes as seeds."""
    names = [each.name for each in stack.channels]
    number = chosen_channel(channel, names, names, stack.source.path if stack.source else "The stack")
    return Stack(stack.channels[number].data, voxel_size=stack.voxel_size)


def sample_cells(lesson: CellLesson, stack: Stack, seeds: object, progress: Progress) -> None:
    """Start from the edges that seem to be the boundary, so that there is a surface to look at."""
    clusters = lesson.add_sample(stack, seeds=seeds, progress=progress)
    lesson.choose([cluster for cluster in clusters if cluster.suggested])


def sample_stack(
    lesson: CellLesson, stack: Stack, seed_channel: str | int | None, progress: Progress
) -> None:
    """The same for the cells of a stack. If none is found, a seed in its middle lets the user go on."""
    middle, first = np.subtract(stack.shape, 1) // 2, part(progress, 0, 0.5)

    def cells_in(area: Stack) -> Floats:
        survey = surveyed(area, None, diameter=lesson.options["diameter"], whole=False, progress=first)
        return survey.centres / survey.pyramid.spacing

    def nuclei_in(area: Stack) -> Floats:
        return np.asarray((segment(area, progress=first).lazy_labels.boxes.sum(1) - 1) / 2)

    if seed_channel is None:
        seeds = _in_middle(stack, cells_in)
    elif (seeds := _in_middle(stained := nuclear_channel(stack, seed_channel), nuclei_in)) is None:
        seeds = nuclei_in(stained)
    if seeds is not None:
        seeds = seeds[np.argsort(np.linalg.norm(seeds - middle, axis=1))[:MOST_SAMPLE_CELLS]]
    try:
        sample_cells(lesson, stack, seeds, part(progress, 0.5 * (seeds is not None), 1))
    except CytoteachError:
        lesson.add_sample(stack, seeds=[middle])
        lesson.choose([])


def _in_middle(stack: Stack, centres_in: Callable[[Stack], Floats]) -> Floats | None:
    """The (n, 3) voxels of the objects in the middle of a big stack; None if it is small or has few there."""
    if math.prod(stack.shape) <= 2 * math.prod(MIDDLE):
        return None
    sides = np.minimum(stack.shape, MIDDLE)
    corner = (stack.shape - sides) // 2
    centres = centres_in(Stack(stack.read(box_at(corner, sides)), voxel_size=stack.voxel_size))
    return centres + corner if len(centres) >= _FEWEST_IN_MIDDLE else None
