import numpy as np
import pytest

from cytoteach import CytoteachError
from cytoteach.measure.scores import evaluate


def row(text):
    return np.array([[[int(digit) for digit in text.replace(".", "0")]]])


def test_matches_splits_and_merges_by_hand():
    truth = row("1111.22222.3344.55..")
    found = row("7777.11122.3333....4")
    score = evaluate(found, truth)
    assert (score.found, score.true, score.splits, score.merges) == (5, 5, 1, 1)
    # The best IoUs of the true objects are 1, 0.6, 0.5 and 0.5 (one found object for both), and 0.
    assert [each.matched for each in score.agreements] == [3, 3, 3, 1, 1]
    assert score.agreements[2].f1 == 0.6


def test_precision_is_about_what_was_found():
    half = evaluate(row("11.."), row("1122")).agreements[2]
    assert (half.precision, half.recall, half.f1) == (1, 0.5, 2 / 3)


def test_nothing_found_is_right_only_where_there_is_nothing():
    assert evaluate(row(".."), row("..")).agreements[2].f1 == 1
    assert evaluate(row(".."), row("1.")).agreements[2].f1 == 0


def test_huge_ids_cost_nothing():
    assert evaluate(row("12.") * 2_000_000_000, row("21.")).agreements[-1].f1 == 1


def test_other_shapes_are_refused():
    with pytest.raises(CytoteachError, match=r"\(1, 1, 2\) and truth has \(1, 1, 3\)"):
        evaluate(row("1."), row("1.."))
