import shutil

import numpy as np
import pytest
import tifffile
from balls import assert_same_objects, ball_labels, recorded

import cytoteach as ct

PLACES = [(8, y, x) for y in (8, 22) for x in (8, 22, 36)]


def scene(voxel_size=(1, 0.5, 0.5)):
    truth = ball_labels(PLACES, 4.5, (16, 30, 44), voxel_size)
    return recorded(truth > 0, voxel_size), truth


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, (stack, truth) = tmp_path_factory.mktemp("saved"), scene()
    tifffile.imwrite(folder / "a.tif", stack.data)
    lesson = ct.NucleusLesson([ct.open_stack(folder / "a.tif", voxel_size=stack.voxel_size)])
    for verdict in ("good", "too_large", "not_nucleus"):
        lesson.answer(lesson.ask(), verdict)
    lesson.point_at(0, (8, 16, 16))
    lesson.add_labels(0, truth * (truth < 3))
    lesson.save(folder / "a.lesson.json")
    lesson.model.save(folder / "a.model.json")
    return folder, lesson.model


def test_a_model_needs_nothing_but_its_file(saved, tmp_path):
    folder, model = saved
    moved = ct.load_model(shutil.copy(folder / "a.model.json", tmp_path))
    assert folder.name not in (tmp_path / "a.model.json").read_text()
    assert (ct.segment(scene()[0], moved).labels == ct.segment(scene()[0], model).labels).all()
    finer, truth = scene((0.5, 0.25, 0.25))
    assert_same_objects(truth, ct.segment(finer, moved).labels)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"version":1', '"version":2'), "newer cytoteach"),
        (lambda text: text.replace("cytoteach-model", "cytoteach-lesson"), "it is a cytoteach lesson"),
        (lambda text: text.replace('"method":"network"', '"method":"magic"'), "magic"),
        (lambda text: text.replace('"feature":', '"feature":99', 1), "damaged at prior"),
        (lambda text: text.replace('"network":"', '"network":"AAAA'), "network cannot be run"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(saved, tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(change((saved[0] / "a.model.json").read_text()))
    with pytest.raises(ct.CytoteachError, match=cause):
        ct.segment(scene()[0], ct.load_model(tmp_path / "bad.json"))


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(ct.CytoteachError, match=r"nowhere\.json cannot be read"):
        ct.load_model(tmp_path / "nowhere.json")


def test_a_lesson_moves_with_its_stack_or_alone_and_notices_another_stack(saved, tmp_path):
    folder, model = saved
    assert ct.open_lesson(shutil.copy(folder / "a.lesson.json", tmp_path)).model == model
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert ct.open_lesson(moved / "a.lesson.json").stacks[0].source.path.parent == moved
    ct.open_lesson(moved / "a.lesson.json").save(moved / "a.lesson.json")
    tifffile.imwrite(moved / "a.tif", np.zeros((16, 60, 88), np.uint16))
    with pytest.raises(ct.CytoteachError, match="has other voxels now"):
        ct.open_lesson(moved / "a.lesson.json")
    assert ct.open_lesson(moved / "a.lesson.json", stacks=[scene()[0]]).model == model


def test_an_answer_that_cannot_be_saved_does_not_count(tmp_path):
    lesson = ct.NucleusLesson([scene()[0]])
    lesson.save(tmp_path / "gone" / "a.lesson.json")
    shutil.rmtree(tmp_path / "gone")
    (tmp_path / "gone").touch()
    with pytest.raises(ct.CytoteachError, match="cannot be written"):
        lesson.answer(lesson.ask(), "good")
    assert lesson.actions == ()
