"""Boosting that grows an alternating decision tree."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cytoteach.boosting.tree import Rule, Tree
from cytoteach.kernels import kernel

Loss = Literal["exponential", "logistic"]
_BINS = 48
_LARGEST_EXPONENT = 50.0


def grow(
    features: ArrayLike,
    good: ArrayLike,
    *,
    rounds: int,
    weights: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    loss: Loss = "exponential",
    smoothing: float = 0.5,
) -> Tree:
    """Grow a tree by boosting (Freund and Mason 1999).

    The root is ``½ ln(W₊/W₋)``. Each round adds the precondition P and condition C that minimise
    ``Z = 2(√(W₊W₋)[P and C] + √(W₊W₋)[P and not C]) + W[not P]``, with the values ``½ ln((W₊+s)/(W₋+s))``.
    Ties go to the earliest precondition, then to the first feature. Growth stops when nothing can be split.

    Parameters
    ----------
    features : (n, k) array of float
        Each is cut at up to 47 of its quantiles. NaN counts as the lowest value.
    good : (n,) array of bool
    rounds : int
        The most rules to add.
    weights : (n,) array of float
        How much each example counts; 1 by default.
    prior : (n,) array of float
        Scores to start from. They are part of F while boosting but not of the tree: add them to its scores.
        The root is then smoothed like every other value, as it is when a class is missing.
    loss : "exponential" or "logistic"
        Boosting weighs an example by ``exp(-yF)``, or by ``1/(1 + exp(yF))``, which bounds the harm of a
        wrong label.
    smoothing : float
        ``s`` as a share of the mean of `weights`. More makes smaller steps.
    """
    examples = np.asarray(features, np.float32)
    classes = np.asarray(good, bool).astype(np.uint8)
    counts = np.ones(classes.shape) if weights is None else np.asarray(weights, np.float64)
    scores = np.zeros(classes.shape) if prior is None else np.array(prior, np.float64)
    if examples.ndim != 2 or not classes.shape == counts.shape == scores.shape == examples.shape[:1]:
        raise ValueError("features must be (n, k), and good, weights and prior (n,).")
    if not (np.isfinite(counts).all() and np.isfinite(scores).all() and (counts >= 0).all()):
        raise ValueError("weights must be finite and not negative, and prior finite.")
    if not counts.any():
        return Tree(n_features=examples.shape[1])
    signs, s = 2.0 * classes - 1, smoothing * counts.mean()

    def boosted() -> NDArray[np.float64]:
        growth = np.exp(np.clip(signs * scores, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
        return np.asarray(counts / (growth if loss == "exponential" else 1 + growth))

    def value(weight: NDArray[np.float64], node: NDArray[np.intp], s: float) -> float:
        negative, positive = np.bincount(classes[node], weight[node], 2)
        return 0.5 * math.log((positive + s) / (negative + s))

    members = [np.arange(len(examples))]
    plain_root = prior is None and np.bincount(classes, counts, 2).all()
    root = value(boosted(), members[0], 0 if plain_root else s)
    scores += root

    cuts, bins = _binned(examples)
    histograms = np.empty((2 * rounds + 1, examples.shape[1], _BINS, 2))
    rules: list[Rule] = []
    for _ in range(rounds):
        weight = boosted()
        _fill(histograms[0], bins, classes, weight, members[0])
        for index, rule in enumerate(rules):
            # Only the smaller side of a rule is counted; the other is what remains of their parent.
            small, large = sorted((2 * index + 1, 2 * index + 2), key=lambda node: len(members[node]))
            _fill(histograms[small], bins, classes, weight, members[small])
            np.subtract(histograms[rule.parent], histograms[small], out=histograms[large])
        parent, feature, cut = _best_split(histograms[: len(members)], weight.sum())
        if parent < 0:
            break
        is_above = bins[members[parent], feature] > cut
        sides = members[parent][~is_above], members[parent][is_above]
        below, above = (value(weight, side, s) for side in sides)
        scores[sides[0]] += below
        scores[sides[1]] += above
        members += sides
        threshold = float(cuts[feature][cut])
        rules.append(Rule(parent=parent, feature=feature, threshold=threshold, below=below, above=above))
    return Tree(n_features=examples.shape[1], root=root, rules=tuple(rules))


def _binned(examples: NDArray[np.float32]) -> tuple[list[NDArray[np.float32]], NDArray[np.uint8]]:
    """Each feature's thresholds, halfway between neighbouring values, and how many each value exceeds."""
    lowest = float(np.finfo(np.float32).min)
    columns = np.nan_to_num(np.ascontiguousarray(examples.T), nan=lowest)
    ranks = np.arange(1, _BINS) * len(examples) // _BINS
    cuts, bins = [], np.empty(examples.shape, np.uint8)
    for feature, (column, ordered) in enumerate(zip(columns, np.sort(columns), strict=True)):
        values = np.unique(ordered)
        lower = np.arange(len(values)) if len(values) <= _BINS else np.searchsorted(values, ordered[ranks])
        lower = np.unique(np.minimum(lower, len(values) - 2))[: len(values) - 1]
        halfway = values[lower] / 2 + values[lower + 1] / 2
        cuts.append(np.where(halfway < values[lower + 1], halfway, values[lower]))
        bins[:, feature] = np.searchsorted(cuts[-1], column)
    return cuts, bins


@kernel
def _fill(
    histogram: NDArray[np.float64],
    bins: NDArray[np.uint8],
    classes: NDArray[np.uint8],
    weight: NDArray[np.float64],
    members: NDArray[np.intp],
) -> None:
    """Sum the weight of `members` by (feature, bin, class)."""
    histogram.fill(0)
    for example in members:
        side, amount = classes[example], weight[example]
        for feature in range(bins.shape[1]):
            histogram[feature, bins[example, feature], side] += amount


@kernel
def _best_split(histograms: NDArray[np.float64], total: float) -> tuple[int, int, int]:
    """The node, feature and last bin below the cut with the least Z; node -1 if nothing lowers Z."""
    empty = 1e-12 * total  # Subtracting histograms leaves this much dust.
    tie = 1e-9 * total
    best, least = (-1, 0, 0), total - tie
    for node in range(len(histograms)):
        negative = positive = 0.0
        for bin_ in range(_BINS):
            negative += histograms[node, 0, bin_, 0]
            positive += histograms[node, 0, bin_, 1]
        outside = total - negative - positive
        if outside >= least:
            continue
        for feature in range(histograms.shape[1]):
            low_negative = low_positive = 0.0
            last = -1
            for bin_ in range(_BINS):
                bad, good = histograms[node, feature, bin_, 0], histograms[node, feature, bin_, 1]
                if bad + good <= empty:
                    continue
                if last >= 0:
                    z = outside
                    if min(low_negative, low_positive) > empty:
                        z += 2 * math.sqrt(low_negative * low_positive)
                    if min(negative - low_negative, positive - low_positive) > empty:
                        z += 2 * math.sqrt((negative - low_negative) * (positive - low_positive))
                    if z < least:
                        # The middle of a run of empty bins leaves the widest margin.
                        best, least = (node, feature, (last + bin_ - 1) // 2), z - tie
                low_negative += bad
                low_positive += good
                last = bin_
    return best
