"""What the command line says about the app's work."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cytoteach.errors import CytoteachError
from cytoteach.history import Log
from cytoteach.io.files import checked_axes
from cytoteach.stack import Triple, checked_voxel_size

Kind = Literal["nuclei", "cells"]
METHODS: dict[Kind, tuple[str, str]] = {"nuclei": ("network", "planes"), "cells": ("rays", "flow")}
"""The default is first."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """The options of `cytoteach teach`."""

    inputs: tuple[Path, ...] = ()
    lesson: Path | None = None
    home: Path = Path()
    """Where the lesson goes if no file is named."""
    method: str | None = None
    channel: str | int | None = None
    voxel_size: Triple | None = None
    axes: str | None = None
    diameter: float | None = None
    folders: Mapping[str, Path] = field(default_factory=dict)
    """For "nuclei" and "cells", the subfolder with that kind of stack."""

    def __post_init__(self) -> None:
        for path in self.inputs:
            if not os.path.lexists(path):
                raise CytoteachError(f"{path} does not exist; check the name.")
        checked_voxel_size(self.voxel_size)
        checked_axes(self.axes)
        if self.diameter is not None and not 0 < self.diameter < 1e7:
            raise CytoteachError(f"The diameter is {self.diameter}; give a length above 0, in µm.")

    def objection_to(self, log: Log) -> str | None:
        """Why a stored lesson is not the one that is asked for."""
        if any({self.method, log.method} == set(pair) for pair in METHODS.values()):
            return f"uses the method {log.method}; leave out --method"
        if self.diameter not in (None, log.options.get("diameter")):
            return "was not begun with this diameter; leave out --diameter"
        return None

    def method_for(self, kind: Kind) -> str:
        """The method that a new lesson of this kind gets."""
        return self.method if self.method in METHODS[kind] else METHODS[kind][0]
