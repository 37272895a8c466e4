"""Segment nuclei and whole cells in 3D confocal stacks by saying which proposals are right."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cytoteach.errors import CytoteachError
from cytoteach.version import __version__

if TYPE_CHECKING:
    from cytoteach.api import load_model, open_lesson, segment
    from cytoteach.batch import segment_files
    from cytoteach.cells.lesson import CellLesson
    from cytoteach.io import open_stack
    from cytoteach.nuclei.lesson import NucleusLesson
    from cytoteach.result import Result
    from cytoteach.stack import Stack

# onnxruntime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "CellLesson",
    "CytoteachError",
    "NucleusLesson",
    "Result",
    "Stack",
    "__version__",
    "load_model",
    "open_lesson",
    "open_stack",
    "segment",
    "segment_files",
]

# Loaded on first use, so that `import cytoteach` and `cytoteach --help` stay quick.
_HOMES = {
    "CellLesson": "cells.lesson",
    "NucleusLesson": "nuclei.lesson",
    "Result": "result",
    "Stack": "stack",
    "load_model": "api",
    "open_lesson": "api",
    "open_stack": "io",
    "segment": "api",
    "segment_files": "batch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cytoteach' has no attribute {name!r}")
    return getattr(import_module(f"cytoteach.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
