"""The calls that serve every kind of model and lesson."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from cytoteach.corrections import Correction, corrected
from cytoteach.errors import CytoteachError
from cytoteach.history import Lesson, Log
from cytoteach.model import Model
from cytoteach.result import Result
from cytoteach.stack import Stack
from cytoteach.stored import PathLike, parsed, read_document
from cytoteach.threads import Progress, Spread, one_blas_thread, silent

# For each method, where its model and its lesson live. Only the one in use is imported.
_METHODS = {
    "network": ("nuclei.model.NucleusModel", "nuclei.lesson.NucleusLesson"),
    "planes": ("nuclei.planes.model.PlaneModel", "nuclei.lesson.NucleusLesson"),
    "rays": ("cells.model.CellModel", "cells.lesson.CellLesson"),
    "flow": ("cells.model.CellModel", "cells.lesson.CellLesson"),
}


@one_blas_thread()
def segment(
    stack: Stack,
    model: Model | None = None,
    *,
    diameter: float | None = None,
    seeds: Any = None,
    corrections: Sequence[Correction] = (),
    progress: Progress | None = None,
    spread: Spread | None = None,
) -> Result:
    """Find the nuclei or cells in a stack.

    Parameters
    ----------
    stack : Stack
    model : Model
        From a lesson or `load_model`. Without one, the built-in model finds nuclei.
    diameter : float
        Width of a typical object in micrometres, or in pixels if the stack has no voxel size. It is
        estimated unless given.
    seeds : (n, 3) array of voxels, or a label image
        For a cell model: one point in each cell. Seed ``i`` becomes label ``i + 1``.
    corrections : sequence of Correction
        A lesson's proofreading. What concerns other stacks is passed over.
    progress : callable
        Gets the share done, and cancels by raising.
    spread : callable
        ``spread(work, items, progress)`` returns ``work(item)`` for each item. It runs the parts of a large
        stack elsewhere, as `segment_files` does on a cluster.
    """
    if not isinstance(stack, Stack):
        raise CytoteachError("segment takes a Stack; make one with open_stack(path) or Stack(array).")
    if model is None:
        model = built_in_model()
    if not isinstance(model, Model):
        raise CytoteachError("segment takes a model; pass lesson.model or load_model(path).")
    findings = model.find(stack, seeds=seeds, diameter=diameter, progress=progress or silent, spread=spread)
    if corrections:
        findings = replace(findings, bodies=corrected(findings.bodies, stack, corrections))
    return Result(stack, findings, model)


def built_in_model() -> Model:
    """The model that finds nuclei untaught."""
    from cytoteach.nuclei.model import built_in

    return built_in()


def load_model(path: PathLike) -> Model:
    """Read a model that `model.save` wrote."""
    content = read_document(path, "model")
    model: Model = parsed(_class_for(content.get("method"), 0, path), content, path)
    return model


def open_lesson(path: PathLike, *, stacks: Sequence[Stack] = ()) -> Lesson[Any]:
    """Reopen a saved lesson where it was left. Pass any of its `stacks` whose files have moved."""
    log: Log = parsed(Log, read_document(path, "lesson"), path)
    lesson: Lesson[Any] = _class_for(log.method, 1, path).reopened(path, log, stacks)
    return lesson


def _class_for(method: object, role: int, path: PathLike) -> Any:
    if not isinstance(method, str) or method not in _METHODS:
        raise CytoteachError(f"{path} names the method {method!r}; the methods are {', '.join(_METHODS)}.")
    module, _, name = _METHODS[method][role].rpartition(".")
    return getattr(import_module(f"cytoteach.{module}"), name)
