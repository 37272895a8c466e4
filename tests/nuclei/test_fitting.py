import numpy as np
import pytest

from cytoteach.boosting import Tree
from cytoteach.nuclei.features import FEATURES
from cytoteach.nuclei.outlines import Extent
from cytoteach.nuclei.teaching import extents
from cytoteach.nuclei.teaching.conclusions import Example
from cytoteach.nuclei.teaching.fitting import fit
from cytoteach.nuclei.tilt import Tilt, logistic_fit

ORDINARY = np.float32([not name.startswith("cut") for name in FEATURES])
WIDER = np.where(extents._SETTINGS[:, 1] >= 3, 20.0, 0.5)
"""The odds of a verdict that only outlines 15 % wider or more explain."""


def believing(score):
    return Tree(root=score, rules=(), n_features=len(FEATURES))


def test_one_certain_example_moves_a_weight_to_where_its_pull_meets_the_priors():
    # With a spread of 1 the weight solves w = 1 - 1 / (1 + exp(-w)): 0.401, where the chance is 0.599.
    one = np.ones(1)
    weights, doubt = logistic_fit(one[:, None], 0 * one, 50 * one, one, one)
    assert weights == pytest.approx([0.401], abs=1e-3)
    assert doubt.item() == pytest.approx(1 / (1 + 0.599 * 0.401), abs=1e-3)


@pytest.mark.parametrize("examples", [[], [Example(ORDINARY, 1.0, 1.0, None)] * 5])
def test_examples_without_evidence_change_nothing(examples):
    fitted = fit(examples, believing(2.0))
    assert (fitted.tilt, fitted.learned, fitted.belief.extent) == (Tilt(), None, Extent())


def test_verdicts_on_size_count_for_clear_nuclei_and_not_for_clear_debris():
    examples = [Example(ORDINARY + number / 100, 1.0, 1.0, WIDER) for number in range(3)]
    assert fit(examples, believing(4.0)).belief.extent.along_xy > 1.15
    assert fit(examples, believing(-10.0)).belief.extent.along_xy < 1.01


def test_one_candidate_counts_once_however_often_it_is_judged():
    example = Example(ORDINARY, 0.05, 1.0, WIDER)
    once, often = (fit([example] * times, believing(2.0)) for times in (1, 30))
    assert once.tilt != Tilt()
    assert (often.tilt, often.learned, often.belief.extent) == (once.tilt, None, once.belief.extent)
