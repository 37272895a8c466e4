"""A simulated user, who knows the true labels."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cytoteach.stack import Box


class Teacher:
    """Judges outlines against (Z, Y, X) true labels.

    Fragments under a tenth of the median volume are ignored.
    """

    def __init__(self, truth: NDArray[Any]) -> None:
        self.truth = truth
        self.sizes = np.bincount(truth.ravel())
        self.sizes[0] = 0
        self.whole = self.sizes >= max(0.1 * np.median(self.sizes[self.sizes > 0]), 1)
        """For each id: is it a nucleus?"""
        places = np.nonzero(truth)
        sums = [np.bincount(truth[places], each, len(self.sizes)) for each in places]
        self.centres = np.round(np.transpose(sums) / np.maximum(self.sizes, 1)[:, None]).astype(int)

    def shared(self, box: Box, mask: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The voxels that an outline shares with each true id."""
        return np.bincount(self.truth[box][mask], minlength=len(self.sizes)) * (self.sizes > 0)

    def ious(self, box: Box, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
        """An outline's IoU with each true nucleus."""
        shared = self.shared(box, mask) * self.whole
        return np.asarray(shared / (np.count_nonzero(mask) + self.sizes - shared))

    def verdict(
        self, box: Box, mask: NDArray[np.bool_]
    ) -> Literal["good", "too_small", "too_large", "merged", "not_nucleus"]:
        """An outline is good from an IoU of 0.65."""
        shared, size = self.shared(box, mask) * self.whole, np.count_nonzero(mask)
        covered, best = shared / np.maximum(self.sizes, 1), shared.argmax()
        if shared.sum() < 0.25 * size and covered.max() < 0.5:
            return "not_nucleus"
        if (covered >= 0.4).sum() >= 2:
            return "merged"
        if self.ious(box, mask)[best] >= 0.65:
            return "good"
        return "too_small" if size < self.sizes[best] else "too_large"

    def missed(self, labels: NDArray[Any]) -> NDArray[np.int64]:
        """The (n, 3) centres of the nuclei that `labels` leaves out."""
        centres = self.centres[self.whole]
        return np.asarray(centres[labels[tuple(centres.T)] == 0])
