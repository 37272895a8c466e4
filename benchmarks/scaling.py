"""Does ten times the work take ten times the time?

    python benchmarks/scaling.py

Each time is the least of three runs, and covers segmenting, the label array and the table.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from inputs import cell_lesson, stack_of

import cytoteach as ct
from cytoteach.model import Model


def segmented(stack: ct.Stack, model: Model | None = None) -> int:
    result = ct.segment(stack, model)
    result.labels  # noqa: B018
    return len(result.table)


def thinned(stack: ct.Stack) -> ct.Stack:
    """The same voxels with nuclei in only the first tenth."""
    values = stack.read().copy()
    rest = values[:, :, values.shape[2] // 10 :]
    rest[:] = np.random.default_rng(0).choice(
        stack_of("sparse", (8, 512, 512)).data[:, 200:].ravel(), rest.shape
    )
    return ct.Stack(values, voxel_size=stack.voxel_size)


def cubes(count: int) -> Callable[[], int]:
    """Measuring and painting `count` cubes in a volume of one size."""
    ids = np.zeros(40**3, np.uint16)
    ids[np.random.default_rng(0).choice(ids.size, count, replace=False)] = np.arange(1, count + 1)
    labels = np.kron(ids.reshape(40, 40, 40), np.pad(np.ones((4, 4, 4), np.uint16), 1))

    def work() -> int:
        result = ct.Result.of_labels(ct.Stack(labels, voxel_size=(1, 0.5, 0.5)), labels)
        result.labels  # noqa: B018
        return len(result.table)

    return work


def compare(name: str, *works: Callable[[], int]) -> None:
    rows = []
    for work in works:
        runs = []
        for _ in range(3):
            start, cpu = time.perf_counter(), time.process_time()
            objects = work()
            runs.append((time.perf_counter() - start, time.process_time() - cpu))
        rows.append((objects, *np.min(runs, axis=0)))
    (few, less, less_cpu), (many, more, more_cpu) = rows
    times = f"{less:.2f}, {more:.2f} | {more / less:.1f} | {more_cpu / less_cpu:.1f}"
    print(f"| {name} | {few:,}, {many:,} | {times} |", flush=True)


def main() -> None:
    print("| Ten times the | Objects | Seconds | Ratio | Ratio of CPU time |\n|---|--:|--:|--:|--:|")
    small, large = (stack_of("nuclei", (40, 320, width)) for width in (640, 6400))
    compare("voxels, with nuclei", partial(segmented, small), partial(segmented, large))
    packed = stack_of("packed", (40, 320, 1600))
    compare("nuclei, in the same voxels", partial(segmented, thinned(packed)), partial(segmented, packed))
    model, shapes = cell_lesson().model, [(60, 400, width) for width in (500, 5000)]
    compare("voxels, with cells", *(partial(segmented, stack_of("cells", shape), model) for shape in shapes))
    compare("labels to measure, in the same voxels", cubes(5000), cubes(50_000))


if __name__ == "__main__":
    main()
