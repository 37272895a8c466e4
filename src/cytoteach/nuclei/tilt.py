"""What a lesson adapts before it grows a tree: size, faintness, readiness to split and the like."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cytoteach.nuclei.features import COLUMN
from cytoteach.stored import Record

Floats = NDArray[np.float64]
Features = NDArray[np.float32]
WORTH_KEEPING = 0.4
"""The chance of being right from which an object is expected to raise F1."""
# Each quantity, with how far its weight is expected to differ between laboratories.
SPREADS = {
    "all": 1.0,
    "prior": 0.4,
    "dim": 1.0,
    "bright": 0.5,
    "small": 1.0,
    "large": 0.5,
    "joined": 1.0,
    "near_another": 0.7,
    "contrast": 0.7,
    "texture": 0.4,
    "crowding": 0.5,
    "deep": 0.5,
    "elongated": 0.4,
    "cut_z": 0.7,
    "cut_xy": 0.7,
}


def quantities(features: Features, prior: NDArray[np.floating]) -> Floats:
    """(n, quantities), each about 0 for an ordinary nucleus and about 1 for a marked case."""
    of = {name: features[:, index].astype(float) for name, index in COLUMN.items()}
    brightness, volume = np.log(of["brightness"]), np.log(of["volume"])
    columns = {
        "all": np.ones(len(features)),
        "prior": np.clip(prior, -5, 5) / 2,
        "dim": np.clip(-1.5 * brightness, -0.5, 2.5),
        "bright": np.clip(brightness - 0.3, 0, 2),
        "small": np.clip(-volume, 0, 3),
        "large": np.clip(2 * volume, 0, 2),
        "joined": np.minimum(of["inner_gap"] / 3, 1),
        "near_another": np.clip((8 - of["outer_gap"]) / 3, 0, 1),
        "contrast": np.clip(of["contrast"], 0, 1) * 4 - 2,
        "texture": np.minimum(of["texture"] * 6, 3) - 1.5,
        "crowding": np.minimum(of["crowding"], 3) - 0.5,
        "deep": np.clip(3 * np.log(of["depth"] / of["width"]), -2, 2),
        "elongated": np.clip(3 * np.log(of["elongation"]), 0, 3) - 0.5,
        "cut_z": np.minimum(2 * of["cut_z"], 1),
        "cut_xy": np.minimum(2 * of["cut_xy"], 1),
    }
    return np.stack([columns[name] for name in SPREADS], 1)


def chance(scores: NDArray[np.floating]) -> Floats:
    """From log odds."""
    return 0.5 + 0.5 * np.tanh(np.asarray(scores, np.float64) / 2)


def logistic_fit(
    terms: Floats, offsets: Floats, evidence: Floats, weights: Floats, spreads: Floats
) -> tuple[Floats, Floats]:
    """Logistic regression with Gaussian priors about 0: the weights, and their covariance.

    In place of a label, each example has `evidence`: the log odds that it adds to what the model expects.
    """
    fitted, prior = np.zeros(len(spreads)), np.diag(spreads**-2.0)
    # The curvature is bounded by that at even odds, so steps with this bound never overshoot.
    bound = np.linalg.inv(prior + terms.T * weights / 4 @ terms)
    for _ in range(60):
        scores = offsets + terms @ fitted
        fitted += bound @ (
            terms.T @ (weights * (chance(scores + evidence) - chance(scores))) - prior @ fitted
        )
    expected = chance(offsets + terms @ fitted)
    curvature: Floats = prior + terms.T * (weights * expected * (1 - expected)) @ terms
    return fitted, np.linalg.inv(curvature).astype(np.float64)


class Tilt(Record):
    """What each of the quantities adds to a candidate's score."""

    weights: Annotated[
        tuple[Annotated[float, Field(ge=-1e3, le=1e3)], ...],
        Field(min_length=len(SPREADS), max_length=len(SPREADS)),
    ] = (0.0,) * len(SPREADS)

    @classmethod
    def fitted(
        cls, features: Features, prior: Floats, evidence: Floats, weights: Floats
    ) -> tuple[Self, Floats]:
        """The tilt that best explains some examples, and the covariance of its weights."""
        terms, spreads = quantities(features, prior), np.array([*SPREADS.values()])
        found, doubt = logistic_fit(terms, prior, evidence, weights, spreads)

        def log_likelihood(scores: Floats) -> float:
            return float(weights @ (np.logaddexp(0, scores + evidence) - np.logaddexp(0, scores)))

        # Often no tilt is needed. So it counts by the chance that one is, in Laplace's approximation.
        gain = log_likelihood(prior + terms @ found) - log_likelihood(prior)
        cost = ((found / spreads) ** 2).sum() - np.linalg.slogdet(doubt / spreads**2).logabsdet
        return cls(weights=tuple((found * chance(gain - cost / 2)).round(4).tolist())), doubt

    def scores(self, features: Features, prior: NDArray[np.floating]) -> Floats:
        """The prior's scores, tilted."""
        return np.asarray(prior + (quantities(features, prior) * self.weights).sum(1))
