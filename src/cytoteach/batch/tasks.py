"""The stacks of a batch, one task each, and how this machine works through them."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cytoteach.batch.plan import Job
from cytoteach.records import Outcome
from cytoteach.threads import Progress, in_parallel, thread_count

_SMALL_VOXELS = 2**21
"""A stack up to this size cannot keep several threads busy, so several stacks are taken at once."""


class Stop(BaseException):
    """Carries an error that ends the whole batch past the handlers of a failing file."""


@dataclass(frozen=True)
class Task:
    """One time point of a scene."""

    job: Job
    time: int

    @property
    def voxels(self) -> int:
        return math.prod(self.job.settings.shape)


Attempt = Callable[..., Outcome | str]
"""Takes a task, and optionally `progress` and `spread`. Gives its record, or why it failed."""
Begin = Callable[[Task], Progress]
"""Announces a task, and gives the callback for its progress."""
Finished = Iterator[tuple[Task, Outcome | str]]


def on_this_machine(attempt: Attempt, tasks: Sequence[Task], begin: Begin) -> Finished:
    """In order. Only one large stack is in memory at a time."""
    threads = thread_count()
    for is_small, alike in itertools.groupby(tasks, lambda task: task.voxels <= _SMALL_VOXELS):
        while group := list(itertools.islice(alike, 4 * threads if is_small and threads > 1 else 1)):
            progress = begin(group[0])
            if len(group) == 1:
                yield group[0], attempt(group[0], progress)
            else:
                yield from zip(group, in_parallel(attempt, group), strict=True)
