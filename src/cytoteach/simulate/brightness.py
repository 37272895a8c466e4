"""Changes to a stack that must not change which nuclei are found in it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.stack import Stack

Array = NDArray[Any]


def _same(labels: Array) -> Array:
    return labels


@dataclass(frozen=True)
class Changed:
    """A changed stack."""

    stack: Stack
    restore: Callable[[Array], Array] = _same
    """Takes its labels back to the grid of the plain stack, leaving out what was added."""


class Changes:
    """Each method gives one variant of a stack of counts, in which the nuclei have these `labels`."""

    NAMES = (
        "fading", "added_planes", "hot_voxels", "padding", "saturation", "offset", "tiny_floats",
        "big_endian", "flipped", "transposed", "finer_pixels", "nan_margin", "no_voxel_size",
    )  # fmt: skip

    def __init__(self, stack: Stack, labels: Array) -> None:
        self._image, self._voxel_size, self._labels = stack.read(), stack.voxel_size, labels
        self._rng = np.random.default_rng(0)
        # Background is the darker half of the stack's coarse cells, with the noise that it has there.
        cells = self._image[:, : stack.shape[1] // 4 * 4, : stack.shape[2] // 4 * 4]
        cells = cells.reshape(len(cells), -1, 4, stack.shape[2] // 4, 4).swapaxes(2, 3).reshape(-1, 16)
        means = cells.mean(1)
        self._background = cells[means <= np.quantile(means, 0.3)].ravel()

    def fading(self) -> Changed:
        """The signal falls to a quarter with depth."""
        dark, left = self._background.mean(), np.linspace(1, 0.25, len(self._image))[:, None, None]
        noise = (self._noise(self._image.shape) - dark) * np.sqrt(1 - left**2)
        return self._as(dark + (self._image - dark) * left + noise)

    def added_planes(self) -> Changed:
        """Ten planes of noise at each end."""
        return self._padded((10, 0, 0))

    def hot_voxels(self) -> Changed:
        """Thirty lone voxels at 65535."""
        image = self._image.astype(np.promote_types(self._image.dtype, np.uint16))
        image.flat[self._rng.choice(image.size, 30)] = 65535
        return self._as(image)

    def padding(self) -> Changed:
        """Noise all around, until nuclei fill 0.1 % or the stack has 100 million voxels."""
        size = min(1001 * int(np.count_nonzero(self._labels)), 100_000_000)
        side = np.sqrt(size / len(self._image))
        y, x = (max(int(side - length) // 2 + 1, 0) for length in self._image.shape[1:])
        return self._padded((0, y, x))

    def saturation(self) -> Changed:
        """Five nuclei are so bright that they are clipped."""
        chosen = np.isin(self._labels, self._rng.permutation(np.unique(self._labels)[1:])[:5])
        top = 2.0 * np.quantile(self._image[self._labels > 0], 0.99)
        return self._as(np.minimum(self._image * np.where(chosen, 6.0, 1.0), top))

    def offset(self) -> Changed:
        """A large offset of the camera."""
        return self._as(self._image + np.float32(30000))

    def tiny_floats(self) -> Changed:
        """Values of about 1e-9."""
        return self._as(self._image * np.float32(1e-12))

    def big_endian(self) -> Changed:
        """The other byte order."""
        return self._as(self._image.astype(self._image.dtype.newbyteorder(">")))

    def flipped(self) -> Changed:
        """Along all axes."""
        return Changed(Stack(np.flip(self._image), voxel_size=self._voxel_size), np.flip)

    def transposed(self) -> Changed:
        """With y and x exchanged."""
        z, y, x = self._voxel_size
        return Changed(
            Stack(self._image.swapaxes(1, 2), voxel_size=(z, x, y)), lambda labels: labels.swapaxes(1, 2)
        )

    def finer_pixels(self) -> Changed:
        """Each pixel becomes three by three."""
        z, y, x = self._voxel_size
        stack = Stack(self._image.repeat(3, 1).repeat(3, 2), voxel_size=(z, y and y / 3, x and x / 3))
        return Changed(stack, lambda labels: labels[:, 1::3, 1::3])

    def nan_margin(self) -> Changed:
        """As registration leaves it."""
        image = np.pad(self._image.astype(np.float32), ((0, 0), (13, 0), (0, 21)), constant_values=np.nan)
        return Changed(Stack(image, voxel_size=self._voxel_size), lambda labels: labels[:, 13:, :-21])

    def no_voxel_size(self) -> Changed:
        """The calibration is lost."""
        return Changed(Stack(self._image))

    def _as(self, image: Array) -> Changed:
        return Changed(Stack(image, voxel_size=self._voxel_size))

    def _noise(self, shape: tuple[int, ...]) -> Array:
        return np.take(
            self._background, self._rng.integers(len(self._background), size=shape, dtype=np.int32)
        )

    def _padded(self, margins: tuple[int, int, int]) -> Changed:
        inner = tuple(
            slice(margin, margin + side) for margin, side in zip(margins, self._image.shape, strict=True)
        )
        image = self._noise(tuple(np.add(self._image.shape, np.multiply(margins, 2))))
        image[inner] = self._image
        return Changed(Stack(image, voxel_size=self._voxel_size), lambda labels: labels[inner])
