import json

import numpy as np
import pytest
from scipy import ndimage as ndi

import cytoteach as ct
from cytoteach.nuclei.answers import Answer, Labels, Pointer
from cytoteach.nuclei.planes.learner import PlaneLearner
from cytoteach.objects import Outline

VOXEL = (1.0, 0.5, 0.5)
CENTRES = [(z, y, x) for z in (9, 23) for y in (9, 25) for x in (9, 25, 41)]


def scene(centres=CENTRES, *, shape=(32, 68, 100), voxel=VOXEL, radii=5, brightness=1000, blur=0.6):
    """Balls at `centres` in µm, as the true labels and the light that they give."""
    places = np.moveaxis(np.indices(shape), 0, -1) * voxel
    truth = np.zeros(shape, int)
    for label, (centre, radius) in enumerate(zip(centres, np.resize(radii, len(centres)), strict=True), 1):
        truth[np.linalg.norm(places - centre, axis=-1) < radius] = label
    light = np.append(0.0, np.resize(brightness, len(centres)))[truth]
    return truth, ndi.gaussian_filter(light, np.divide(blur, voxel))


def imaged(light, voxel=VOXEL):
    return ct.Stack(np.random.default_rng(0).poisson(light + 100).astype(np.uint16), voxel_size=voxel)


def answer(stack, question, verdict):
    return Answer(stack=stack.fingerprint, outline=Outline.of(question.box, question.mask), verdict=verdict)


def matches(truth, bodies):
    """The true labels that a body matches with an IoU above 0.6, and 0 for each body that matches none."""
    found = []
    for body in bodies:
        shared = np.bincount(truth[body.box][body.mask], minlength=2)
        best = shared[1:].argmax() + 1
        found.append(best * (shared[best] > 0.6 * (body.mask.sum() + (truth == best).sum() - shared[best])))
    return sorted(found)


def mean_volume(learner, taught):
    return np.mean([body.mask.sum() for body in learner.found(taught, 0).bodies])


@pytest.fixture(scope="module")
def plain():
    truth, light = scene()
    stack = imaged(light)
    return truth, stack, PlaneLearner([stack], None)


def test_the_seed_rules_find_plain_nuclei(plain):
    truth, stack, learner = plain
    bodies = ct.segment(stack, learner.model([])).bodies
    assert matches(truth, bodies) == list(range(1, 13))
    assert [body.mask.sum() * np.prod(VOXEL) for body in bodies] == pytest.approx([524] * 12, rel=0.15)


@pytest.mark.parametrize("others_radius", [4.5, 7.5])
def test_empty_planes_and_a_dimmed_plane_leave_three_whole_nuclei(others_radius):
    upper = 3 + 3 * others_radius + 4.5
    centres = [(others_radius + 2.5, 11, 11), (upper, 11, 11), (20, 22, 34)]
    truth, light = scene(centres, shape=(42, 68, 100), radii=[others_radius, others_radius, 7.5])
    light[20, :, 45:] /= 2
    assert not truth[[0, -1]].any()
    stack = imaged(light)
    bodies = ct.segment(stack, PlaneLearner([stack], None).model([])).bodies
    assert matches(truth, bodies) == [1, 2, 3]
    assert all(ndi.label(body.mask)[1] == 1 for body in bodies)


@pytest.mark.parametrize("voxel", [(0.5, 0.5, 0.5), (2, 0.33, 0.33), (0.2, 1, 1)])
def test_nuclei_stacked_along_z_stay_apart_at_any_sampling(voxel):
    centres = [(z, y, x) for z in (8, 20) for y in (9, 25) for x in (9, 25)]
    truth, light = scene(centres, shape=tuple(np.divide((28, 34, 34), voxel).astype(int)), voxel=voxel)
    stack = imaged(light, voxel)
    assert matches(truth, ct.segment(stack, PlaneLearner([stack], None).model([])).bodies) == list(
        range(1, 9)
    )


@pytest.mark.parametrize(("verdict", "direction"), [("too_small", 1), ("too_large", -1)])
def test_size_verdicts_move_all_outlines(verdict, direction):
    stack = imaged(scene(blur=1.5)[1])
    learner, taught = PlaneLearner([stack], None), []
    for _ in range(3):
        taught.append(answer(stack, learner.ask(taught), verdict))
    assert direction * np.log(mean_volume(learner, taught) / mean_volume(learner, [])) > 0.15


def test_approving_outlines_leaves_them_as_they_are(plain):
    _, stack, learner = plain
    taught = []
    for _ in range(10):
        taught.append(answer(stack, learner.ask(taught), "good"))
    assert mean_volume(learner, taught) == pytest.approx(mean_volume(learner, []), rel=0.1)


def test_rejecting_some_bright_debris_removes_the_rest_and_says_why():
    truth, light = scene(brightness=[1000, 1000, 3000])
    stack = imaged(light)
    learner, taught, debris = PlaneLearner([stack], None), [], []
    while not debris or len(taught) < 6:
        question = learner.ask(taught)
        is_debris = np.median(truth[question.box][question.mask]) % 3 == 0
        debris += [question] * int(is_debris)
        taught.append(answer(stack, question, "not_nucleus" if is_debris else "good"))
    assert matches(truth, learner.found(taught, 0).bodies) == [1, 2, 4, 5, 7, 8, 10, 11]
    assert "Its widest plane is too bright." in learner.explain(taught, debris[0])


@pytest.mark.parametrize("how", ["pointer", "labels"])
def test_one_dim_nucleus_that_is_shown_brings_in_the_others(how):
    truth, light = scene(brightness=[1000, 1000, 1000, 150])
    stack = imaged(light)
    learner = PlaneLearner([stack], None)
    assert 4 not in matches(truth, learner.found([], 0).bodies)
    box = ndi.find_objects(truth)[3]
    shown = {
        "pointer": Pointer(stack=stack.fingerprint, voxel=(9, 50, 18)),
        "labels": Labels(stack=stack.fingerprint, outlines=(Outline.of(box, truth[box] == 4),)),
    }
    assert matches(truth, learner.found([shown[how]], 0).bodies) == list(range(1, 13))


def test_skips_teach_nothing_and_no_question_comes_twice(plain):
    truth, stack, learner = plain
    taught, asked = [], []
    while question := learner.ask(taught):
        asked.append(np.median(truth[question.box][question.mask]))
        taught.append(answer(stack, question, None))
    assert sorted(asked) == list(range(1, 13))
    assert learner.model(taught) == learner.model([])


def test_labelled_nuclei_are_not_asked_about(plain):
    truth, stack, learner = plain
    outlines = tuple(Outline.of(box, truth[box] > 0) for box in ndi.find_objects(truth))
    assert learner.ask([Labels(stack=stack.fingerprint, outlines=outlines)]) is None


def test_the_log_alone_fixes_the_model_and_a_saved_one_finds_the_same(plain, tmp_path, monkeypatch):
    _, stack, learner = plain
    taught = []
    for verdict in ("good", "too_large", "good", "merged"):
        taught.append(answer(stack, learner.ask(taught), verdict))
    model = learner.model(taught)
    assert model == PlaneLearner([stack], None).model(taught) != learner.model(taught[:1])
    model.save(tmp_path / "model.json")
    cached = [(body.box, body.mask.tobytes(), body.score) for body in learner.found(taught, 0).bodies]
    assert cached
    for threads in "14":
        monkeypatch.setenv("CYTOTEACH_THREADS", threads)
        bodies = ct.segment(stack, ct.load_model(tmp_path / "model.json")).bodies
        assert [(body.box, body.mask.tobytes(), body.score) for body in bodies] == cached


def test_a_stack_that_joins_later_gives_the_model_of_a_lesson_that_began_with_it(plain):
    stack, other = plain[1], imaged(scene(blur=1.5)[1])
    learner = PlaneLearner([stack], None)
    taught = [answer(stack, learner.ask([]), "too_large")]
    before = learner.model(taught)
    learner.add(other)
    assert learner.model(taught) == PlaneLearner([stack, other], None).model(taught) != before


def test_a_tree_for_other_features_is_refused(plain, tmp_path):
    path = tmp_path / "model.json"
    plain[2].model([]).save(path)
    content = json.loads(path.read_text())
    content["tree"]["n_features"] += 1
    path.write_text(json.dumps(content))
    with pytest.raises(ct.CytoteachError, match="damaged"):
        ct.load_model(path)


@pytest.mark.parametrize("data", [np.zeros((5, 40, 40)), np.random.default_rng(0).poisson(100, (9, 60, 60))])
def test_a_stack_without_nuclei_gives_no_question_and_no_object(data):
    stack = ct.Stack(data, voxel_size=VOXEL)
    learner, taught = PlaneLearner([stack], None), [Pointer(stack=stack.fingerprint, voxel=(2, 20, 20))]
    assert learner.ask(taught) is None
    assert not ct.segment(stack, learner.model(taught)).bodies
