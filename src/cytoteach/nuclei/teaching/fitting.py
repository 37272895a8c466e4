"""Fit the extent and the scorer to all conclusions at once.

"Too small" can mean that all outlines are too tight, or that this one is a fragment. So each fit needs the
other: verdicts on likely nuclei set the extent, and what it leaves unexplained counts against a candidate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.boosting import Tree, grow
from cytoteach.nuclei.features import FEATURES, cut
from cytoteach.nuclei.teaching.conclusions import Example
from cytoteach.nuclei.teaching.extents import Belief
from cytoteach.nuclei.tilt import Tilt, chance

_TURNS = 3
_EXAMPLES_PER_RULE = 25
_MOST_RULES = 40


@dataclass(frozen=True)
class Fit:
    """All that a lesson has learned."""

    belief: Belief
    tilt: Tilt
    doubt: NDArray[np.float64]
    """The covariance of the tilt."""
    learned: Tree | None


def fit(examples: Sequence[Example], prior: Tree) -> Fit:
    """What the examples add to the built-in tree."""
    features = np.array([each.features for each in examples], np.float32).reshape(-1, len(FEATURES))
    odds, weights = np.array([(each.odds, each.weight) for each in examples], float).reshape(-1, 2).T
    sized = [index for index, each in enumerate(examples) if each.by_extent is not None]
    by_extent = np.array([odds[index] * examples[index].by_extent for index in sized])
    scores = untaught = prior.score(features).astype(float)
    # However often one candidate comes up, it is one case.
    same = np.unique(features, axis=0, return_inverse=True)[1]
    weights /= np.maximum(np.bincount(same, weights), 1)[same]
    # Late in a lesson most verdicts are on doubtful and cut objects, and would outvote those on clear ones.
    clear = chance(untaught) ** 2 / (1 + 2 * cut(features))
    for _ in range(_TURNS):
        belief = Belief(by_extent, chance(scores[sized]), (weights * clear)[sized])
        odds[sized] = belief.expected(by_extent)
        tilt, doubt = Tilt.fitted(features, untaught, np.log(odds), weights)
        scores = tilt.scores(features, untaught)
    learned, targets = None, chance(scores + np.log(odds))
    if rounds := min(int(weights.sum() / _EXAMPLES_PER_RULE), _MOST_RULES):
        learned = grow(
            np.tile(features, (2, 1)),
            np.repeat([True, False], len(features)),
            weights=np.append(weights * targets, weights * (1 - targets)),
            prior=np.tile(scores, 2),
            rounds=rounds,
            loss="logistic",
            smoothing=8,
        )
    return Fit(belief, tilt, doubt, learned)
