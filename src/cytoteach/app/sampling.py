"""Where a cell lesson gets its seeds."""

import numpy as np

from cytoteach.api import segment
from cytoteach.cells.lesson import CellLesson
from cytoteach.errors import CytoteachError
from cytoteach.io.channels import chosen_channel
from cytoteach.measure.labels import LabelVolume
from cytoteach.stack import Stack
from cytoteach.threads import Progress, part

MOST_SAMPLE_CELLS = 100


def nuclei_in(stack: Stack, channel: str | int, progress: Progress) -> LabelVolume:
    """The labels that `--seeds-from-channel` takes as seeds."""
    names = [each.name for each in stack.channels]
    number = chosen_channel(channel, names, names, stack.source.path if stack.source else "The stack")
    stained = Stack(stack.channels[number].data, voxel_size=stack.voxel_size)
    return segment(stained, progress=progress).lazy_labels


def sample_cells(lesson: CellLesson, stack: Stack, seeds: object, progress: Progress) -> None:
    """Start from the edges that seem to be the boundary, so that there is a surface to look at."""
    clusters = lesson.add_sample(stack, seeds=seeds, progress=progress)
    lesson.choose([cluster for cluster in clusters if cluster.suggested])


def sample_stack(
    lesson: CellLesson, stack: Stack, seed_channel: str | int | None, progress: Progress
) -> None:
    """The same for all cells of a stack. If none is found, a seed in its middle lets the user go on."""
    middle, seeds = np.subtract(stack.shape, 1) // 2, None
    if seed_channel is not None:
        centres = (nuclei_in(stack, seed_channel, part(progress, 0, 0.3)).boxes.sum(1) - 1) / 2
        seeds = centres[np.argsort(np.linalg.norm(centres - middle, axis=1))[:MOST_SAMPLE_CELLS]]
    try:
        sample_cells(lesson, stack, seeds, part(progress, 0.3 * (seeds is not None), 1))
    except CytoteachError:
        lesson.add_sample(stack, seeds=[middle])
        lesson.choose([])
