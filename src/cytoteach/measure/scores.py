"""How well labels agree with the truth. All figures follow from one table of overlaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.measure.labels import checked_ids
from cytoteach.stack import Volume, slabs
from cytoteach.threads import Progress, silent

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Agreement:
    """The one-to-one matches whose intersection over union is `iou` or more."""

    iou: float
    matched: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Evaluation:
    """Labels against the truth."""

    found: int
    true: int
    agreements: tuple[Agreement, ...]
    splits: int
    """True objects that hold most of each of two or more found objects."""
    merges: int
    """Found objects that hold most of each of two or more true objects."""


def evaluate(
    labels: Volume,
    truth: Volume,
    *,
    names: tuple[object, object] = ("labels", "truth"),
    progress: Progress = silent,
) -> Evaluation:
    """Compare two (Z, Y, X) label images, slab by slab. With no object to find or to miss, a share is 1."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    if labels.shape != truth.shape or len(labels.shape) != 3:
        raise CytoteachError(
            f"{names[0]} has the shape {labels.shape} and {names[1]} has {truth.shape}; "
            "give two label images of one (Z, Y, X) stack."
        )
    found_ids, true_ids, shared = _overlaps(labels, truth, names, progress)
    (found, rows), (true, columns) = (np.unique(ids, return_inverse=True) for ids in (found_ids, true_ids))
    found_sizes, true_sizes = (np.bincount(index, shared)[index] for index in (rows, columns))
    both = (found_ids > 0) & (true_ids > 0)
    ious = both * shared / (found_sizes + true_sizes - shared)
    found_count, true_count = int(np.count_nonzero(found)), int(np.count_nonzero(true))

    def agreement(least: float) -> Agreement:
        close, matched = ious >= least, 0
        if close.any():
            pairs = csr_array((ious[close], (rows[close], columns[close])))
            matched = int((maximum_bipartite_matching(pairs) >= 0).sum())
        counts = (found_count, true_count, (found_count + true_count) / 2)
        return Agreement(least, matched, *(matched / count if count else 1.0 for count in counts))

    splits, merges = (
        int((np.bincount(holder[both & (2 * shared > sizes)]) > 1).sum())
        for holder, sizes in ((columns, found_sizes), (rows, true_sizes))
    )
    return Evaluation(found_count, true_count, tuple(map(agreement, THRESHOLDS)), splits, merges)


def _overlaps(
    labels: Volume, truth: Volume, names: tuple[object, object], progress: Progress
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.float64]]:
    """Each pair of ids that meet in a voxel, but for background in both, and in how many they do."""
    tallies = []
    for slab in slabs(labels.shape):
        found, true = (
            checked_ids(np.asarray(labels[slab]), names[0]),
            checked_ids(np.asarray(truth[slab]), names[1]),
        )
        either = (found | true) > 0
        tallies.append(np.unique(found[either].astype(np.uint64) << 32 | true[either], return_counts=True))
        progress(slab[0].stop / labels.shape[0])
    pairs, index = np.unique(np.concatenate([keys for keys, _ in tallies]), return_inverse=True)
    shared = np.bincount(index, np.concatenate([counts for _, counts in tallies])).astype(float)
    return pairs >> 32, pairs & 0xFFFFFFFF, shared
