"""Fix all that is global about a stack: the size and brightness of its nuclei, and the working grid.

The network tells the size of the nuclei that it sees, also when they are too large or small for it to
outline. So the survey looks at a busy place, zooms to the size it is told, and repeats until the size stays.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.model import Appearance
from cytoteach.nuclei import candidates as c
from cytoteach.nuclei.evidence import foreground
from cytoteach.nuclei.grid import USUAL, Grid, Levels
from cytoteach.nuclei.levelling import levelled
from cytoteach.nuclei.noise import has_structure
from cytoteach.nuclei.overview import Overview, overview
from cytoteach.nuclei.pieces import pieces
from cytoteach.objects import box_at
from cytoteach.stack import Stack, VoxelSize
from cytoteach.threads import Progress, in_parallel, part, silent

Size = NDArray[np.float64]
"""A nucleus's length along (z, y, x) in the stack's voxels."""
_GLANCE, _SAMPLE = np.array([12, 48, 48]), np.array([16, 64, 64])
_STARTS = ((5, 13), (10, 45))
NARROWEST_VOX = 3


@dataclass(frozen=True)
class Survey:
    """What is global about one stack."""

    grid: Grid
    levels: Levels
    size_vox: Size
    background: float
    """In raw values, as is `contrast`."""
    contrast: float
    voxel_size: VoxelSize
    busiest_vox: NDArray[np.float64]
    """A place with many nuclei."""

    @property
    def appearance(self) -> Appearance:
        """The same, as models and results store it."""
        width, pixel = float(self.size_vox[2]), self.voxel_size[2]
        return Appearance(
            voxel_size=self.voxel_size,
            width_vox=width,
            diameter_um=pixel and width * pixel,
            background=self.background,
            contrast=self.contrast,
        )


@dataclass(frozen=True)
class _Look:
    """The nuclei in some windows, as the network sees them at one zoom."""

    size: Size
    background: float
    contrast: float
    quality: float
    """From 0 to 1: how much of what stands out is explained by clear nuclei."""
    nuclei: float


def survey(
    stack: Stack, network: bytes, *, diameter: float | None = None, progress: Progress = silent
) -> Survey | None:
    """None if the stack holds no nuclei.

    `diameter` is in micrometres, or in pixels if there is no voxel size.
    """
    _, pixel_y, pixel_x = stack.voxel_size
    width = None if diameter is None else width_vox(stack, diameter)
    seen = overview(stack, part(progress, 0, 0.5))
    if seen is None:
        return None
    zoom = _Zoom(stack, network, seen, pixel_x / pixel_y if pixel_x and pixel_y else 1.0, width)
    starts = [zoom.size(depth, width or across) for depth, across in _STARTS]
    looks = [look for look in in_parallel(zoom.settle, starts, part(progress, 0.5, 0.8)) if look]
    best = max(looks, key=zoom.merit, default=None)
    final = best and zoom.look(best.size, _SAMPLE, 4, best.contrast)
    if not final:
        return None
    levels, places = seen.levels, seen.busiest(4 * final.size, 4)
    if not any(has_structure(stack, levels, place, final.size) for place in places):
        return None
    return Survey(
        Grid.for_nuclei(stack.shape, final.size),
        levels,
        final.size,
        levels.base + final.background * levels.span,
        final.contrast * levels.span,
        stack.voxel_size,
        places[0],
    )


def width_vox(stack: Stack, diameter: float) -> float:
    """A diameter that the user gave, in pixels along x."""
    pixel = stack.voxel_size[2]
    unit = "µm" if pixel else "pixels (the stack has no voxel size)"
    if not isinstance(diameter, int | float | np.number) or not 0 < diameter < np.inf:
        raise CytoteachError(f"The diameter is {diameter!r}; give a number above 0, in {unit}.")
    width = float(diameter) / (pixel or 1)
    if not NARROWEST_VOX <= width <= 2 * max(stack.shape[1:]):
        raise CytoteachError(
            f"A diameter of {diameter:g} {unit} is {width:.3g} pixels in a stack {stack.shape[2]} wide; "
            "check it and the voxel size, or leave the diameter out."
        )
    return width


@dataclass(frozen=True)
class _Zoom:
    stack: Stack
    network: bytes
    seen: Overview
    aspect: float
    """A pixel's width over its height."""
    given_width: float | None

    def size(self, depth: float, width: float) -> Size:
        return np.array([depth, width * self.aspect, width])

    def settle(self, size: Size) -> _Look | None:
        """Zoom until the size that the network reports is the one it was shown."""
        look = None
        for _ in range(5):
            look = self.look(size, _GLANCE, 1, None)
            if not look:
                break
            before, after = (Grid.for_nuclei(self.stack.shape, each).steps for each in (size, look.size))
            if np.abs(np.log(after / before)).max() < 0.2:
                break
            size = look.size
        return look

    def merit(self, look: _Look) -> float:
        """Spots in a nucleus, or a whole embryo, can pass for nuclei too.

        Many clear ones of a likely size win.
        """
        pixel = self.stack.voxel_size[2]
        unlikely = pixel is not None and not 2 < look.size[2] * pixel < 35
        return look.quality * look.nuclei / (look.nuclei + 1.5) * (0.6 if unlikely else 1)

    def look(self, size: Size, window: NDArray[np.int64], count: int, contrast: float | None) -> _Look | None:
        grid = Grid.for_nuclei(self.stack.shape, size)
        window = np.minimum(window, grid.shape)

        def examine(centre: NDArray[np.float64]) -> tuple[NDArray[np.float64], float, float]:
            start = np.clip(np.round(centre / grid.steps - window / 2), 0, grid.shape - window)
            image = grid.shrink(self.stack, box_at(start, window), self.seen.levels)
            dark, bright = np.quantile(image[:, ::2, ::2], (0.15, 0.997))
            planes = levelled(image, contrast or max(0.6 * (bright - dark), 1e-3))
            parts = pieces(foreground(self.network, planes, box_at((0, 0, 0), window)), image.shape)
            found = c.candidates(parts, image)
            sums, peak = found.sums[: parts.count], found.peak[: parts.count]
            means = sums[:, [c.LOG_DEPTH, c.LOG_WIDTH, c.GREY]] / sums[:, [c.MASS]]
            cut = (sums[:, c.ON_SIDE] > 0) * 0.7
            clear = np.zeros(image.shape, np.float32)
            clear[tuple(parts.voxels.T)] = parts.votes[:, 3] * np.append(peak, 0)[parts.piece]
            excess = np.clip(image - np.median(image[:, ::2, ::2]), 0, bright - dark) ** 2
            weight = peak**3 * np.sqrt(sums[:, c.MASS]) * (1 - cut)
            return (
                np.c_[means, weight, peak],
                float(dark),
                float((excess * clear).sum() / (excess.sum() + 1e-12)),
            )

        tables, darks, qualities = zip(
            *in_parallel(examine, self.seen.busiest(window * grid.steps, count)), strict=True
        )
        log_depth, log_width, grey, weight, peak = np.concatenate(tables).T
        if not len(weight):
            return None
        depth, width = np.exp([_middle(log_depth, weight), _middle(log_width, weight)]) * USUAL[:2]
        width *= np.sqrt(grid.steps[1:].prod() / self.aspect)
        dark = float(np.mean(darks))
        return _Look(
            self.size(depth * grid.steps[0], self.given_width or width),
            dark,
            max(_middle(grey, weight) - dark, 1e-3),
            float(np.mean(qualities)),
            float((peak**2).sum()),
        )


def _middle(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    """The weighted mean of the middle half: as robust as a median, and it does not jump."""
    order = np.argsort(values)
    edges = np.clip(np.append(0, np.cumsum(weights[order])) / weights.sum(), 0.25, 0.75)
    return float(2 * np.diff(edges) @ values[order])
