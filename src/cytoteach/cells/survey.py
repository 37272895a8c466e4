"""All that is fixed once for a stack: its units, the profile's step, and the rough shape of each cell."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from cytoteach.cells.detection import Range, detected, nearest_others, seeded, typical_radius
from cytoteach.cells.grid import Pyramid
from cytoteach.cells.seeds import labelled_seeds
from cytoteach.cells.sketch import DIRECTIONS, Sketch
from cytoteach.errors import CytoteachError
from cytoteach.harmonics import Floats, globe
from cytoteach.model import Appearance
from cytoteach.stack import Stack
from cytoteach.stored import Record
from cytoteach.surface import Length
from cytoteach.threads import Progress, part, silent

SAMPLE_VOXELS = 100_000_000
"""Sizes are estimated from the middle of a stack that is larger."""
_SMALLEST_RADIUS_PIXELS = 3.5


class Scale(Record):
    """The lengths that a lesson was taught with: micrometres if `calibrated`, else pixel widths."""

    step: Length
    """Between the entries of a profile."""
    radius: Length
    """Of a typical cell."""
    calibrated: bool


@dataclass(frozen=True, eq=False)
class Survey:
    """The cells of one stack, before their boundaries are fitted."""

    pyramid: Pyramid
    """Its finest level has voxels of one profile step."""
    sketches: list[Sketch]
    labels: list[int] | None
    """Of the seeds; None if the cells were detected."""
    radius: float
    """The radius that was expected."""

    @property
    def step(self) -> float:
        """Between the entries of a profile."""
        return self.pyramid.finest

    @property
    def calibrated(self) -> bool:
        """Whether lengths are micrometres."""
        return None not in self.pyramid.stack.voxel_size

    @cached_property
    def centres(self) -> Floats:
        """(n, 3), inside the stack."""
        middles = np.array([sketch.centroid for sketch in self.sketches]).reshape(-1, 3)
        return np.asarray(np.clip(middles, self.pyramid.low, self.pyramid.high))

    @cached_property
    def neighbours(self) -> list[list[int]]:
        """For each cell, the indices of those nearest to it."""
        return nearest_others(self.centres)

    @cached_property
    def packed(self) -> bool:
        """Whether the cells share walls: neighbours reach to over a fifth of the average sketch."""
        shares = []
        for sketch, near in list(zip(self.sketches, self.neighbours, strict=True))[:200]:
            rim = sketch.centre + globe(DIRECTIONS).directions * sketch.radii[:, None]
            shares.append(np.any([self.sketches[other].reached(rim) < 1 for other in near], axis=0).mean())
        return bool(np.mean(shares) > 0.2)

    def appearance(self) -> Appearance:
        """The size and brightness of a typical cell."""
        voxel_size = self.pyramid.stack.voxel_size
        if not self.sketches:
            return Appearance(voxel_size=voxel_size)
        radius = typical_radius(self.sketches)
        centre = next(sketch.centre for sketch in self.sketches if sketch.radius == radius)
        grid = self.pyramid.around(centre, 2 * radius, radius / 10).crop(
            centre - 2 * radius, centre + 2 * radius
        )
        dark, bright = np.percentile(grid.values.ravel()[::3].astype(float), (10, 99))
        return Appearance(
            voxel_size=voxel_size,
            width_vox=2 * radius / self.pyramid.spacing[2],
            diameter_um=2 * radius if self.calibrated else None,
            background=dark,
            contrast=bright - dark,
        )


def surveyed(
    stack: Stack,
    taught: Scale | None,
    *,
    seeds: Any = None,
    diameter: float | None = None,
    step: float | None = None,
    whole: bool = True,
    progress: Progress = silent,
) -> Survey:
    """Find the cells of a stack, or, unless `whole`, of its middle if it is very large.

    `diameter` and `step` are micrometres, or pixels where the stack has no voxel size. A `taught` scale
    overrules `step`; where its unit is not the stack's, it is converted by the size of the cells.
    """
    labels, voxels = (None, None) if seeds is None else labelled_seeds(seeds, stack)
    calibrated = None not in stack.voxel_size
    unit = 1 if calibrated else stack.voxel_size[2] or 1
    given = None if diameter is None else checked_length(diameter, "diameter") / unit / 2
    spacing = np.array(stack.voxel_size if calibrated else _spacing_from_shapes(stack, voxels, given), float)
    pixel = float(spacing[1:].max())
    if taught and taught.calibrated == calibrated:
        radius, step = taught.radius, taught.step
    else:
        trial = _found(
            Pyramid(stack, spacing, pixel, _middle(stack, spacing, voxels)),
            _few(voxels),
            _range(pixel, given),
        )
        radius = typical_radius(trial) if trial else given or 10 * pixel
        if taught:
            step = taught.step * radius / taught.radius
        else:
            step = step / unit if step else max(min(2 * pixel, radius / 6), pixel, radius / 50)
        if not trial and not whole:
            return Survey(Pyramid(stack, spacing, step), [], labels, radius)
    if not pixel / 20 < step < 200 * pixel:
        raise CytoteachError(
            f"The profile's step of {step:g} does not suit pixels of {pixel:g}; check the stack's voxel size."
        )
    radii = (
        _range(pixel, given)
        if given
        else (max(radius / (3 if voxels is None else 6), 2 * pixel), 3.5 * radius)
    )
    region = None if whole else _middle(stack, spacing, None)
    if voxels is not None and len(voxels):
        region = voxels.min(0) * spacing - 3 * radii[1], voxels.max(0) * spacing + 3 * radii[1]
    pyramid = Pyramid(stack, spacing, step, region)
    return Survey(pyramid, _found(pyramid, voxels, radii, part(progress, 0.1, 1)), labels, radius)


def checked_length(length: object, name: str) -> float:
    """A length that the user gave."""
    if not isinstance(length, Real) or not 1e-6 < float(length) < 1e9:
        raise CytoteachError(f"The {name} is {length!r}; give a length above 0, in µm.")
    return float(length)


def _found(
    pyramid: Pyramid, voxels: Floats | None, radii: Range, progress: Progress = silent
) -> list[Sketch]:
    if voxels is None:
        return detected(pyramid, radii, progress)
    return seeded(pyramid, voxels * pyramid.spacing, radii, progress)


def _range(pixel: float, radius: float | None) -> Range:
    return (radius / 1.8, radius * 1.8) if radius else (_SMALLEST_RADIUS_PIXELS * pixel, math.inf)


def _few(voxels: Floats | None) -> Floats | None:
    """The first seed and those nearest to it: enough to judge sizes by."""
    return voxels if voxels is None else voxels[np.argsort(np.linalg.norm(voxels - voxels[:1], axis=1))[:30]]


def _middle(stack: Stack, spacing: Floats, voxels: Floats | None) -> tuple[Floats, Floats]:
    """Up to `SAMPLE_VOXELS`, around the first seed if there is one."""
    shape = np.array(stack.shape)
    sides = shape.astype(float)
    for done, axis in enumerate(order := np.argsort(shape)):
        sides[axis] = min(shape[axis], (SAMPLE_VOXELS / np.prod(sides[order[:done]])) ** (1 / (3 - done)))
    low = np.clip(
        (voxels[0] if voxels is not None and len(voxels) else shape / 2) - sides / 2, 0, shape - sides
    )
    return low * spacing, (low + sides) * spacing


def _spacing_from_shapes(stack: Stack, voxels: Floats | None, radius: float | None) -> Floats:
    """The voxel size in pixel widths, with the z step at which the cells are as deep as they are wide."""

    def tried(z_step: float) -> list[Sketch]:
        spacing = np.array([z_step, 1, 1], float)
        pyramid = Pyramid(stack, spacing, 1, _middle(stack, spacing, voxels))
        return _found(pyramid, _few(voxels), _range(1, radius))

    def stretch(sketches: list[Sketch]) -> float:
        squares = np.array(
            [np.einsum("i,ij->j", each.radii**5, globe(DIRECTIONS).directions ** 2) for each in sketches]
        )
        return float(np.median(np.sqrt(squares[:, 1:].mean(1) / squares[:, 0])))

    trials = {z_step: tried(z_step) for z_step in (1.3, 3.0, 7.0)}
    # How much of the stack is explained, and how well. Two cells count more than one that spans both.
    z_step = max(
        trials,
        key=lambda step: sum(each.quality**4 * (each.radius**3 / step) ** 0.8 for each in trials[step]),
    )
    if not trials[z_step]:
        return np.ones(3)
    sketches = trials[z_step]
    for _ in range(3):
        z_step *= (factor := stretch(sketches))
        if 0.9 < factor < 1.1 or not (sketches := tried(z_step)):
            break
    return np.array([z_step, 1, 1])
