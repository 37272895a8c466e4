"""How good a lesson's model is, judged by what it expected before each answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoteach.nuclei.answers import Answer, Pointer, Teaching
from cytoteach.nuclei.tilt import chance, logistic_fit

Floats = NDArray[np.float64]
FEWEST_ANSWERS = 5
RECENT = 15
"""A lesson has levelled off when so many actions have changed little."""
_RIGHT = {"good": 1.0, "too_small": 0.5, "too_large": 0.5, "merged": 0.0, "not_nucleus": 0.0}
"""An outline of the wrong size still counts as found about half the time."""
_HALF_LIFE = 40
"""In answers. Older ones judged an older model."""


@dataclass(frozen=True)
class Quality:
    """An estimate, from the answers alone."""

    f1: float | None = None
    """From 0 to 1, lowered alike by missed and by false nuclei. None while there are too few answers."""
    levelled_off: bool = False
    """More answers have stopped helping."""


def tests(taught: Sequence[Teaching]) -> list[Answer]:
    """The verdicts on outlines that the lesson chose. Where the user pointed, the answer was known."""
    pairs = zip((None, *taught), taught, strict=False)
    return [
        each
        for before, each in pairs
        if isinstance(each, Answer) and each.verdict and not isinstance(before, Pointer)
    ]


def rightness(answers: Sequence[Answer]) -> Floats:
    """For each answer, the chance that its outline would count as found."""
    return np.array([_RIGHT[each.verdict] for each in answers if each.verdict])


def expected_f1(taught: Sequence[Teaching], chances: Floats, kept: NDArray[np.bool_]) -> float | None:
    """The F1 of the `kept` ones among the best candidates for each place, given the model's `chances`.

    Questions are about hard cases, so their share of "good" says little. But they show what a given chance is
    worth, and that carries over to all candidates.
    """
    answers = [each for each in tests(taught) if each.chance is not None]
    if len(answers) < FEWEST_ANSWERS or not kept.any():
        return None
    asked, everywhere = _terms(np.array([each.chance for each in answers])), _terms(chances)
    weights = 0.5 ** (np.arange(len(answers))[::-1] / _HALF_LIFE)
    # Each answer counts in part as surely right and in part as surely wrong.
    twice, shares = np.tile(asked, (2, 1)), weights * rightness(answers)
    evidence, shares = np.repeat([9.0, -9.0], len(answers)), np.append(shares, weights - shares)
    fitted, _ = logistic_fit(twice, twice[:, 1], evidence, shares, np.array([1.0, 0.4]))
    right = chance(everywhere[:, 1] + everywhere @ fitted)
    return float(2 * right[kept].sum() / (kept.sum() + right.sum()))


def of_fair_draws(taught: Sequence[Teaching]) -> Quality:
    """For a lesson that asks about its objects at random. It can tell nothing of what it misses."""
    right = rightness(tests(taught))
    if len(right) < FEWEST_ANSWERS:
        return Quality()
    now, before = right[-2 * RECENT :], right[-4 * RECENT : -2 * RECENT]
    return Quality(float(now.mean()), len(before) >= RECENT and bool(now.mean() <= before.mean()))


def _terms(chances: Floats) -> Floats:
    bounded = np.clip(chances, 0.005, 0.995)
    return np.column_stack([np.ones(len(chances)), np.log(bounded / (1 - bounded))])
