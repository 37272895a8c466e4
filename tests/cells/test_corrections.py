import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoteach import CytoteachError, Stack
from cytoteach.corrections import Correction, corrected
from cytoteach.objects import Body, Outline, box_at

STACK = Stack(np.zeros((1, 1, 200)))


def run(start, stop):
    return box_at((0, 0, start), (1, 1, stop - start)), np.ones((1, 1, stop - start), bool)


def after(bodies, *steps):
    corrections = [
        Correction(
            stack=STACK.fingerprint,
            removed=[Outline.of(*run(*each)) for each in removed],
            kept=[Outline.of(*run(*each)) for each in kept],
        )
        for removed, kept in steps
    ]
    return corrected([Body(label, *run(*span)) for label, span in bodies.items()], STACK, corrections)


def spans(bodies):
    return {body.label: (body.box[2].start, body.box[2].stop) for body in bodies}


def test_removal_follows_an_object_that_has_moved_a_little_and_spares_its_neighbour():
    assert spans(after({5: (62, 72), 9: (50, 62)}, ([(60, 70)], []))) == {9: (50, 62)}


def test_removal_spares_a_large_object_that_now_holds_the_place():
    assert spans(after({1: (0, 100)}, ([(10, 20)], []))) == {1: (0, 100)}


def test_kept_outline_inherits_a_label_and_trims_its_neighbour():
    assert spans(after({3: (0, 10), 7: (10, 20)}, ([], [(0, 13)]))) == {3: (0, 13), 7: (13, 20)}


def test_split_gives_one_old_and_one_new_label():
    assert spans(after({4: (0, 20)}, ([(0, 20)], [(0, 12), (12, 20)]))) == {4: (0, 12), 5: (12, 20)}


def test_merge_takes_the_label_of_the_larger_part():
    assert spans(after({1: (0, 5), 2: (5, 20)}, ([], [(0, 20)]))) == {2: (0, 20)}


def test_added_object_can_be_removed_again():
    assert spans(after({1: (0, 5)}, ([], [(100, 140)]), ([(100, 140)], []))) == {1: (0, 5)}


def test_corrections_of_other_stacks_are_passed_over():
    other = Correction(stack="other", removed=[Outline.of(*run(0, 5))])
    assert spans(corrected([Body(1, *run(0, 5))], STACK, [other])) == {1: (0, 5)}


def test_outline_outside_the_stack_is_refused():
    with pytest.raises(CytoteachError, match="outside its stack"):
        after({}, ([], [(190, 210)]))


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(1, 50)), min_size=1, max_size=6))
def test_bodies_never_overlap_and_the_last_outline_is_whole(runs):
    steps = [([], [(start, start + length)]) for start, length in runs]
    bodies = after({1: (0, 60), 2: (60, 130)}, *steps)
    cover = np.zeros(STACK.shape, int)
    for body in bodies:
        cover[body.box] += body.mask
    assert cover.max() == 1
    assert any(body.mask.all() and spans([body])[body.label] == steps[-1][1][0] for body in bodies)
