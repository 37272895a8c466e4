import numpy as np
import pytest
from balls import ball_labels, partners, recorded
from scipy import ndimage as ndi

import cytoteach as ct
from cytoteach.nuclei.answers import VERDICTS, Answer
from cytoteach.nuclei.growing import grown
from cytoteach.nuclei.quality import expected_f1
from cytoteach.objects import Outline
from cytoteach.simulate.nuclei import example_stack
from cytoteach.simulate.teacher import Teacher

VOXEL = (1, 0.5, 0.5)


@pytest.fixture(scope="module")
def embryo():
    return example_stack(0)


@pytest.fixture(scope="module")
def other():
    return example_stack(1)


def teach(lesson, truth, answers):
    teacher = Teacher(truth)
    for _ in range(answers):
        question = lesson.ask()
        lesson.answer(question, teacher.verdict(question.box, question.mask))


def f1(truth, labels):
    whole = Teacher(truth).whole[1:]
    return 2 * np.count_nonzero(partners(truth, labels)[whole]) / (whole.sum() + labels.max())


def tight(truth):
    """The labels of a laboratory that draws three pixels inside the edge."""
    size = (1, 7, 7)
    return truth * (ndi.minimum_filter(truth, size) == ndi.maximum_filter(truth, size))


def test_the_untaught_model_outlines_a_simulated_embryo(embryo):
    stack, truth = embryo
    assert f1(truth, ct.segment(stack).labels) > 0.9


def test_answers_teach_how_wide_outlines_run(embryo, other):
    lesson, truth = ct.NucleusLesson([embryo[0]]), tight(other[1])
    before = f1(truth, ct.segment(other[0], lesson.model).labels)
    teach(lesson, tight(embryo[1]), 24)
    assert f1(truth, ct.segment(other[0], lesson.model).labels) > max(before + 0.3, 0.75)


def test_a_label_image_teaches_the_same(embryo, other):
    lesson = ct.NucleusLesson([embryo[0]])
    some = tight(embryo[1]) * (embryo[1] % 4 == 0)
    lesson.add_labels(0, some)
    assert f1(tight(other[1]), ct.segment(other[0], lesson.model).labels) > 0.75


def test_answers_teach_that_dim_objects_do_not_count():
    def scene(seed):
        places = [(10, y, x) for y in range(8, 80, 13) for x in range(8, 80, 13)]
        labels = ball_labels(places, 4.5, (20, 82, 82), VOXEL)
        bright = np.append(False, np.random.default_rng(seed).permutation(36) < 24)
        return recorded(np.where(bright, 1, 0.35)[labels] * (labels > 0), VOXEL), labels * bright[labels]

    (stack, truth), (another, _) = scene(0), scene(1)
    lesson = ct.NucleusLesson([stack])
    assert len(ct.segment(another, lesson.model).bodies) == 36
    teach(lesson, truth, 24)
    assert len(ct.segment(another, lesson.model).bodies) == 24


def test_undo_redo_and_reopening_restore_each_model(embryo, tmp_path):
    lesson = ct.NucleusLesson([embryo[0]])
    lesson.save(tmp_path / "a.lesson.json")
    models = [lesson.model]
    for turn in range(20):
        lesson.answer(lesson.ask(), VERDICTS[turn % 5])
        models.append(lesson.model)
    assert len(set(map(repr, models))) > 15
    reopened = ct.open_lesson(tmp_path / "a.lesson.json")
    assert (reopened.model, reopened.ask().box) == (models[-1], lesson.ask().box)
    for model in models[-2::-1]:
        assert (lesson.undo(), lesson.model) == (True, model)
    assert not lesson.undo()
    reopened = ct.open_lesson(tmp_path / "a.lesson.json")
    for model in models[1:]:
        assert (reopened.redo(), reopened.model) == (True, model)


def test_no_outline_is_asked_twice_and_questions_run_out():
    truth = ball_labels([(8, y, x) for y in (8, 22) for x in (8, 22, 36)], 4.5, (16, 30, 44), VOXEL)
    lesson, asked = ct.NucleusLesson([recorded(truth > 0, VOXEL)]), []
    while question := lesson.ask():
        asked.append(np.bincount(truth[question.box][question.mask]).argmax())
        lesson.answer(question, "good") if len(asked) % 2 else lesson.skip(question)
    assert sorted(asked) == [1, 2, 3, 4, 5, 6]


def test_a_nucleus_that_was_pointed_at_and_approved_is_kept_although_nothing_was_proposed():
    truth = ball_labels([(8, 8, 8), (8, 8, 22), (8, 22, 8), (8, 50, 50)], 4.5, (16, 60, 60), VOXEL)
    stack = recorded(np.array([0, 1, 1, 1, 0.02])[truth], VOXEL)
    lesson = ct.NucleusLesson([stack])
    assert not ct.segment(stack).labels[8, 100, 100]
    lesson.point_at(0, (8, 103, 98))
    lesson.answer(lesson.ask(), "good")
    result = ct.segment(stack, lesson.model, corrections=lesson.corrections)
    assert partners(truth, result.labels).all()
    assert (ct.Result(stack, lesson.found(0), None).labels == result.labels).all()


def test_what_the_user_calls_no_nucleus_is_gone_from_that_stack(embryo):
    stack, _ = embryo
    lesson = ct.NucleusLesson([stack])
    body = max(lesson.found(0).bodies, key=lambda each: each.score)
    voxel = tuple((side.start + side.stop) // 2 for side in body.box)
    lesson.answer(lesson.outline_at(0, voxel), "not_nucleus")
    assert ct.segment(stack, lesson.model, corrections=lesson.corrections).labels[voxel] == 0


def test_nothing_grows_where_nothing_stands_out():
    assert grown(ct.Stack(np.ones((9, 30, 30))), (4, 15, 15), np.array([4.0, 9, 9])) is None


def test_the_quality_estimate_follows_the_answers(embryo):
    stack, truth = embryo
    pleased, displeased = ct.NucleusLesson([stack]), ct.NucleusLesson([stack])
    assert pleased.quality().f1 is None
    teach(pleased, truth, 12)
    for _ in range(12):
        displeased.answer(displeased.ask(), "merged")
    assert (displeased.quality().f1 or 0) < 0.6 < 0.8 < pleased.quality().f1
    assert not pleased.quality().levelled_off


def test_hard_questions_that_go_as_expected_do_not_lower_the_estimate():
    dot = Outline.of((slice(0, 1),) * 3, np.ones((1, 1, 1), bool))
    answers = [Answer(stack="", outline=dot, verdict=each, chance=0.5) for each in ["good", "merged"] * 10]
    # Nine sure objects and a rejected one: 2 * 9 * 0.99 / (9 + 9 * 0.99 + 0.2)
    chances = np.array([0.99] * 9 + [0.2])
    assert expected_f1(answers, chances, chances > 0.4) == pytest.approx(0.984, abs=0.002)


def test_a_further_stack_joins_a_saved_lesson(embryo, other, tmp_path):
    lesson = ct.NucleusLesson([embryo[0]])
    lesson.save(tmp_path / "a.lesson.json")
    assert [lesson.add_stack(each[0]) for each in (other, embryo, other)] == [1, 0, 1]
    assert ct.open_lesson(tmp_path / "a.lesson.json").model == lesson.model
    assert len(lesson.model.taught_on) == 2


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda lesson: lesson.answer(lesson.ask(), "yes"), "too_small"),
        (lambda lesson: lesson.answer(None, "good"), "no question"),
        (lambda lesson: lesson.point_at(1, (0, 0, 0)), "no stack 1"),
        (lambda lesson: lesson.point_at(0, (40, 0, 0)), "outside"),
        (lambda lesson: lesson.point_at(0, (1, 2)), "three numbers"),
        (lambda lesson: lesson.add_labels(0, np.ones((2, 2, 2), int)), "shape"),
        (lambda lesson: lesson.add_labels(0, np.zeros((40, 160, 160), int)), "all 0"),
        (lambda lesson: ct.NucleusLesson([]), "list of stacks"),
        (lambda lesson: ct.NucleusLesson(lesson.stacks, method="magic"), "network or planes"),
    ],
)
def test_misuse_names_its_cause_and_leaves_the_log_alone(embryo, misuse, cause):
    lesson = ct.NucleusLesson([embryo[0]])
    with pytest.raises(ct.CytoteachError, match=cause):
        misuse(lesson)
    assert lesson.actions == ()
