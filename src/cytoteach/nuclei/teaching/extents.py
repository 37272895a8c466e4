"""Learn how wide this laboratory draws its outlines.

Each setting on a small grid says where the true outline of a judged nucleus would run, and so how likely the
verdict was. The settings' posterior gives the model's extent, and the extents at which to ask.
"""

import numpy as np
from numpy.typing import NDArray

from cytoteach.nuclei.answers import Verdict
from cytoteach.nuclei.outlines import Extent
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.tilt import chance
from cytoteach.objects import Outline, box_at, shared_voxels

Floats = NDArray[np.float64]
_STEP_XY = 0.05  # In the log of the stretch. Along z it is twice that.
_Z, _XY, _BRIGHTNESS = np.arange(-7, 8), np.arange(-7, 8), np.arange(-1, 8)
_SETTINGS = np.stack(np.meshgrid(_Z, _XY, _BRIGHTNESS, indexing="ij"), -1).reshape(-1, 3)
_LOG_PRIOR = -0.5 * ((_SETTINGS / [2.2, 1.6, 3]) ** 2).sum(1)
_BOLDEST = 4
"""Steps from the best guess, at most, for an outline that is asked about: about twice the volume."""
_GOOD_IOU = 0.76
"""Against an ideal outline. Real ones also differ in shape, so people accept somewhat less."""
_SURPRISES = 0.25
"""The share of verdicts that no setting explains: slips, and outlines that are wrong in another way."""


def likelihoods(pool: Pool, node: int, outline: Outline, verdict: Verdict | None) -> Floats:
    """For each setting, the chance of a verdict on an outline of the nucleus `node` (None: a true one)."""
    stretches = np.exp(_STEP_XY * np.stack(np.meshgrid(2 * _Z, _XY, indexing="ij"), -1).reshape(-1, 2))
    every = 1 + 2 * (
        np.array(outline.shape) // 40
    )  # Large outlines are compared on a sample of their voxels.
    skipped = (every // 2 - outline.start) % every
    mask = outline.mask[tuple(slice(first, None, step) for first, step in zip(skipped, every, strict=True))]
    box, size = box_at((outline.start + skipped) // every, mask.shape), max(int(mask.sum()), 1)
    drawn = pool.stretched(np.full(len(stretches), node), stretches[:, [0, 1, 1]], every).masks()
    shared, sizes = np.transpose(
        [(shared_voxels(box, mask, *each), np.count_nonzero(each[1])) if each else (0, 1) for each in drawn]
    )
    iou = shared / (sizes + size - shared)
    if verdict is None:
        table = 0.1 + np.exp(10 * (iou - iou.max()))
    else:
        good, small = chance((iou - _GOOD_IOU) / 0.06), chance(np.log(sizes / size) / 0.12)
        likelihood = {"good": good, "too_small": (1 - good) * small, "too_large": (1 - good) * (1 - small)}
        table = _SURPRISES / 3 + (1 - _SURPRISES) * likelihood[verdict]
    shift = np.round(_SETTINGS[:, 2] * pool.log_brightness[node]).astype(int)
    z, xy = (
        np.clip(_SETTINGS[:, axis] + shift, each[0], each[-1]) - each[0]
        for axis, each in enumerate((_Z, _XY))
    )
    return np.asarray(table[z * len(_XY) + xy])


class Belief:
    """The posterior over the settings."""

    def __init__(self, odds: Floats, chances: Floats, weights: Floats) -> None:
        """For each verdict: its odds by setting, the chance that it was about a nucleus, and its weight."""
        right = chances[:, None]
        logs = _LOG_PRIOR + weights @ np.log(right * odds.reshape(-1, len(_SETTINGS)) + 1 - right)
        self._shares = np.exp(logs - logs.max())
        self._shares /= self._shares.sum()
        self._mean: Floats = self._shares @ _SETTINGS.astype(float) if len(odds) else np.zeros(3)

    def expected(self, by_setting: Floats) -> Floats:
        """The mean of each row."""
        return np.asarray(by_setting.reshape(-1, len(_SETTINGS)) @ self._shares)

    @property
    def extent(self) -> Extent:
        """The best guess."""
        return _extent(self._mean)

    def probe(self, rng: np.random.Generator) -> Extent:
        """A setting at the edge of the plausible ones.

        A verdict on it tells more than one on the best guess.
        """
        away = 2 * (rng.choice(_SETTINGS, p=self._shares) - self._mean) * [1, 1, 0]
        return _extent(self._mean + np.clip(away, -_BOLDEST, _BOLDEST))


def _extent(setting: Floats) -> Extent:
    z, xy, brightness = (setting * _STEP_XY * [2, 1, 1]).tolist()
    along_z, along_xy = np.exp(np.clip([z, xy], -1, 1)).round(3).tolist()
    return Extent(along_z=along_z, along_xy=along_xy, with_brightness=round(brightness, 3))
