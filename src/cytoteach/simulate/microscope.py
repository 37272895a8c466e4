"""A simulated microscope: blur, haze, fading, noise, and what software does to a stack afterwards.

Lengths are in diameters of a typical nucleus.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cytoteach.simulate.fields import Image, along_axes, blurred, gaussian_rows, spread, texture


@dataclass(frozen=True)
class Microscope:
    """A way of recording. The defaults are a good confocal."""

    blur_xy: float = 0.03
    blur_z: float = 0.08
    slab: float = 0.0
    """The share of the z step over which a plane gathers light."""
    defocus: float = 0.1
    """The share of light that comes from out of focus."""
    cone: float = 0.3
    """How fast that light widens with distance."""
    reach: float = 0.8
    lopsided: float = 0.0
    haze: float = 0.02
    fading: float = 0.5
    """The log of how much dimmer the last plane is than the first."""
    scatter: float = 0.0
    """Further blur in the last plane."""
    shading: float = 0.05
    flicker: float = 0.0
    photons: float = 6000.0
    """From a typical nucleus in one plane."""
    stray_light: float = 0.02
    read_noise: float = 0.5
    smoothing_px: float = 0.0
    black_level: float = 0.0
    cut_out: bool = False
    saturation: float = 0.0
    gamma: float = 1.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Any microscope, from a noise-free drawing to a hazy wide field or a starved live recording."""
        scope = cls(
            blur_xy=spread(rng, 0.02, 0.13, 0.93),
            blur_z=spread(rng, 0.05, 0.36, 0.95),
            slab=rng.random() * (rng.random() < 0.6),
            defocus=rng.uniform(0.1, 0.85) * (rng.random() < 0.6),
            cone=spread(rng, 0.06, 0.6),
            reach=spread(rng, 0.35, 2.5),
            lopsided=rng.uniform(-0.7, 0.7) * (rng.random() < 0.5),
            haze=spread(rng, 0.05, 1.5, 0.45),
            fading=spread(rng, 0.2, 2.2, 0.6),
            scatter=rng.uniform(0.05, 0.16) * (rng.random() < 0.3),
            shading=spread(rng, 0.03, 0.4, 0.6),
            flicker=spread(rng, 0.02, 0.2, 0.2),
            photons=spread(rng, 500, 200000, 0.96) or 1e7,
            stray_light=spread(rng, 0.01, 1.2, 0.7),
            read_noise=spread(rng, 0.1, 1.5, 0.6),
            smoothing_px=rng.uniform(0.3, 0.8) * (rng.random() < 0.5),
            black_level=spread(rng, 0.03, 0.3, 0.15),
            cut_out=rng.random() < 0.5,
            saturation=spread(rng, 0.7, 3, 0.2),
            gamma=rng.uniform(0.6, 1.4) if rng.random() < 0.2 else 1.0,
        )
        if rng.random() < 0.8:
            return scope
        # A camera with little or no pinhole: sharp in focus, many photons, and ghosts in the other planes.
        return replace(
            scope,
            blur_xy=spread(rng, 0.02, 0.06),
            blur_z=spread(rng, 0.05, 0.18),
            defocus=rng.uniform(0.55, 0.92),
            cone=spread(rng, 0.1, 0.45),
            haze=spread(rng, 0.2, 2, 0.8),
            photons=spread(rng, 2e4, 1e6),
            black_level=rng.uniform(0.2, 0.8) * (rng.random() < 0.45),
            cut_out=rng.random() < 0.8,
        )


def light(
    microscope: Microscope,
    rng: np.random.Generator,
    dye: Image,
    step: NDArray[np.float64],
    planes: NDArray[np.int64],
    z_step: float,
) -> Image:
    """The light that reaches the detector from `dye`, focused on each of its `planes`."""
    scope, (depth, height, width) = microscope, dye.shape

    def seen(along_z: Image, sigma: float) -> Image:
        sides = (
            gaussian_rows(np.arange(side, dtype=float), side, sigma / step[2]) for side in (height, width)
        )
        return along_axes(dye, [along_z, *sides])

    sigma_z = np.hypot(scope.blur_z, 0.29 * scope.slab * z_step)
    image = seen(gaussian_rows(planes.astype(float), depth, sigma_z / step[0]), scope.blur_xy)
    if scope.defocus:
        away = (np.arange(depth) - planes[:, None]) * step[0]
        share = np.exp(-np.abs(away) / (scope.reach * (1 + scope.lopsided * np.sign(away))))
        share *= scope.defocus * step[0] / (2 * scope.reach)
        image *= np.float32(1 - scope.defocus)
        distances = np.array([0, 0.5, 1.2, 2.5])
        for distance, near in zip(distances, np.eye(4), strict=True):
            weights = share * np.interp(np.abs(away), distances, near) * (1 + scope.reach)
            image += seen(weights.astype(np.float32), np.hypot(scope.blur_xy, scope.cone * (distance + 0.15)))
    if scope.haze:
        image += np.float32(scope.haze) * seen(
            gaussian_rows(planes.astype(float), depth, 1.5 / step[0]), rng.uniform(0.4, 1.5)
        )
    down = np.linspace(0, 1, len(planes), dtype=np.float32)[:, None, None]
    if scope.scatter:
        sigma = scope.scatter / step[2]
        image += down * (blurred(image, (1.5 * scope.scatter / z_step, sigma, sigma)) - image)
    gain = np.float32(scope.shading) * texture(rng, image.shape, (5 / z_step, 4 / step[1], 4 / step[2]))
    gain += np.float32(scope.flicker) * np.clip(rng.standard_t(3, down.shape), -6, 4).astype(np.float32)
    return np.asarray(image * np.exp(gain - np.float32(scope.fading) * (down - 0.5)))


def detect(microscope: Microscope, rng: np.random.Generator, image: Image, width_px: float) -> Image:
    """The recording of `image`, in which a typical nucleus has the brightness 1 and is `width_px` wide."""
    scope, photons = microscope, microscope.photons / width_px**2
    expected = (image + np.float32(scope.stray_light)) * np.float32(photons)
    noise = rng.standard_normal(image.shape, np.float32)
    if photons < 12:
        counts = rng.poisson(expected).astype(np.float32) + np.float32(scope.read_noise) * noise
    else:
        counts = expected + np.sqrt(expected + np.float32(scope.read_noise**2)) * noise
    recorded: Image = np.asarray(counts / np.float32(photons) - np.float32(scope.stray_light))
    if scope.smoothing_px:
        recorded = blurred(recorded, (0, scope.smoothing_px, scope.smoothing_px))
    if scope.black_level and scope.cut_out:
        sigma = spread(rng, 0.03, 0.2) * width_px
        recorded *= blurred(recorded, (0, sigma, sigma)) > scope.black_level
    elif scope.black_level:
        recorded = np.maximum(recorded - np.float32(scope.black_level), 0)
    if scope.saturation:
        recorded = np.minimum(recorded, np.float32(scope.saturation))
    if scope.gamma != 1:
        recorded = np.maximum(recorded + np.float32(0.05), 0) ** np.float32(scope.gamma)
    return np.asarray(recorded, np.float32)
