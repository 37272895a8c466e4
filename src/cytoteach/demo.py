"""The demonstration: simulated stacks with known truth, through the same batch as a user's files."""

import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from cytoteach.api import segment
from cytoteach.batch import Summary, segment_files
from cytoteach.batch.report import embedded, write_page
from cytoteach.errors import CytoteachError
from cytoteach.io import open_stack
from cytoteach.measure.scores import Evaluation, evaluate
from cytoteach.measure.table import compile_measuring
from cytoteach.model import Model
from cytoteach.saving import LABEL_SUFFIXES, OVERVIEW_SUFFIX, stem
from cytoteach.simulate.nuclei import example_stack
from cytoteach.simulate.protoplasts import protoplasts
from cytoteach.stack import Stack
from cytoteach.stored import replacing
from cytoteach.threads import alone, thread_count

_INTRODUCTIONS = {
    "nuclei": "The built-in model found these nuclei with no teaching and nothing to set.",
    "cells": "A model was taught on one other simulated cell, by accepting the kinds of edge that cytoteach "
    "suggested. It then found these cells by itself.",
}


@dataclass(frozen=True)
class Example:
    """A simulated stack on disk, with its true labels."""

    path: Path
    truth: NDArray[np.integer]


def write_examples(folder: Path) -> dict[str, list[Example]]:
    """Simulate the stacks of "nuclei" and of "cells" into subfolders of those names."""
    simulated: dict[str, list[tuple[Stack, NDArray[Any]]]] = {
        "nuclei": [example_stack(seed) for seed in (0, 1)],
        "cells": [_cells(seed, count=3) for seed in (1, 2)],
    }
    return {
        kind: [
            Example(_written(folder / kind / f"{kind}_{letter}.ome.tif", stack), truth)
            for letter, (stack, truth) in zip("ab", stacks, strict=True)
        ]
        for kind, stacks in simulated.items()
    }


def run_demo(folder: Path, run_batch: Callable[..., Summary] = segment_files) -> Path:
    """Write the stacks, their results and a page on them into `folder`. Returns the page."""

    def run(kind: str, model: Model | None) -> None:
        summary = run_batch([each.path for each in examples[kind]], folder / kind, model, overwrite=True)
        if summary.failures:
            raise CytoteachError(summary.failures[0])

    with _compiling_for_cells():
        examples = write_examples(folder / "stacks")
        run("nuclei", None)
    run("cells", _cell_model())
    write_page(folder / "report.html", "cytoteach on simulated stacks", _parts(folder, examples))
    return folder / "report.html"


@contextmanager
def _compiling_for_cells() -> Iterator[None]:
    """numba compiles on one core, so a second process fills its cache with the loops that come later."""
    if thread_count() == 1:
        yield
        return
    command = [sys.executable, "-P", "-c", f"import {__name__} as demo; demo._rehearse_cells()"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as helper:
        try:
            yield
        finally:
            helper.kill()


@alone()
def _rehearse_cells() -> None:
    compile_measuring()
    segment(_cells(0, count=1)[0], _cell_model())


def _cells(seed: int, count: int) -> tuple[Stack, NDArray[np.integer]]:
    return protoplasts("cyt", seed=seed, cells=count, radius_um=(7, 10))


def _cell_model() -> Model:
    from cytoteach.cells.lesson import CellLesson

    lesson = CellLesson()
    clusters = lesson.add_sample(_cells(0, count=1)[0])
    lesson.choose([cluster for cluster in clusters if cluster.suggested])
    return lesson.model


def _written(path: Path, stack: Stack) -> Path:
    sizes = {f"PhysicalSize{axis}": step for axis, step in zip("ZYX", stack.voxel_size, strict=True)}
    with replacing(path) as draft:
        tifffile.imwrite(
            draft, stack.read(), ome=True, metadata={"axes": "ZYX", "UUID": str(uuid.uuid4()), **sizes}
        )
    return path


def _parts(folder: Path, examples: dict[str, list[Example]]) -> Iterator[str]:
    yield '<p class="faint">All stacks here are simulated, so the right answer is known.</p>'
    for kind, stacks in examples.items():
        yield f"<h2>{kind.capitalize()}</h2><p>{_INTRODUCTIONS[kind]} "
        yield f'See the <a href="{kind}/report.html">full report</a> and the '
        yield f'<a href="{kind}/objects.csv">table</a>.</p><div class="cards">'
        for example in stacks:
            name = stem(example.path.name)
            labels = open_stack(folder / kind / f"{name}{LABEL_SUFFIXES['tiff']}").data
            picture = embedded(folder / kind / f"{name}{OVERVIEW_SUFFIX}", 1000)
            verdict = _verdict(evaluate(labels, example.truth), kind)
            yield f"<article><h3>{name}</h3><p>{verdict}</p><figure>{picture}</figure></article>"
        yield "</div>"
    yield "<h2>Your own stacks</h2>"
    yield '<p class="box"><code>cytoteach segment FILE_OR_FOLDER -o results</code></p>'


def _verdict(score: Evaluation, kind: str) -> str:
    matched = next(each.matched for each in score.agreements if each.iou == 0.5)
    return (
        f"{score.found} {kind} found. {matched} of the {score.true} true ones are matched (IoU 0.5 or more)."
    )
