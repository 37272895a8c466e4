"""Random numbers, blurs and textures for simulated stacks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cytoteach.threads import one_blas_thread

Image = NDArray[np.float32]


def spread(rng: np.random.Generator, low: float, high: float, chance: float = 1.0) -> float:
    """A number between `low` and `high`, even on a log scale; 0 unless `chance` comes up."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high)))) * (rng.random() < chance)


def gaussian_rows(places: NDArray[np.floating], length: int, sigma: float) -> Image:
    """A matrix that samples an axis of `length` at `places`, through a Gaussian."""
    squares = ((np.arange(length) - places[:, None]) / max(sigma, 0.05)) ** 2
    weights = np.exp(-0.5 * (squares - squares.min(1, keepdims=True)))
    weights[weights < 1e-6] = 0  # Denormal floats are slow.
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


@one_blas_thread()
def along_axes(image: Image, rows: Sequence[Image]) -> Image:
    """Apply one matrix to each of the three axes."""
    planes = (rows[0] @ image.reshape(len(image), -1)).reshape(-1, *image.shape[1:])
    return np.asarray(rows[1] @ planes @ rows[2].T)


def blurred(image: Image, sigmas: Sequence[float]) -> Image:
    """A Gaussian blur, with sigmas in voxels."""
    sides = zip(image.shape, sigmas, strict=True)
    return along_axes(
        image, [gaussian_rows(np.arange(side, dtype=float), side, sigma) for side, sigma in sides]
    )


def texture(
    rng: np.random.Generator, shape: Sequence[int], grains: Sequence[float] | NDArray[np.floating]
) -> Image:
    """Noise of unit variance whose grains are about `grains` voxels wide along each axis."""
    rows = []
    for side, grain in zip(shape, grains, strict=True):
        places = np.arange(side) / max(grain, 0.7) + rng.uniform(1, 2)
        weights = gaussian_rows(places, int(places[-1]) + 3, 0.6)
        rows.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    return along_axes(rng.standard_normal([each.shape[1] for each in rows], np.float32), rows)
