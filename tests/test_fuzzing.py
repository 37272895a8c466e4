"""A damaged model, lesson or seed file gives a refusal or a sound result, and nothing else.

Each run tries the same few cases. FUZZ_CASES=2000 makes it a longer search, and FUZZ_SEED=1 another one.
"""

import copy
import json
import os
import random
from collections import defaultdict

import numpy as np
import pytest

import cytoteach as ct
from cytoteach.corrections import Correction
from cytoteach.io.seeds import SeedTable
from cytoteach.objects import Outline
from cytoteach.simulate.nuclei import example_stack
from cytoteach.simulate.protoplasts import protoplasts

CASES = int(os.environ.get("FUZZ_CASES", 40))
SEED = int(os.environ.get("FUZZ_SEED", 0))
ODD_VALUES = (None, True, 0, -1, 3, 10**6, 10**30, 1e-30, -1e30, 1e300, float("nan"), "", "x", "\0", [], {})
SEED_FILES = (
    b"z,y,x\n1,2,3\n4.5,10,20\n",
    "\ufeffName;X (µm);Y (µm);Z (µm)\r\na;1,5;2;3\r\nb;4;5;6,5\r\n".encode(),
    b"index,axis-0,axis-1,axis-2\n0,1,2,3\n1,4,5,6\n",
    b'<?xml version="1.0"?><CellCounter_Marker_File><Marker_Data><Marker_Type><Type>1</Type><Marker>'
    b"<MarkerX>3</MarkerX><MarkerY>2</MarkerY><MarkerZ>1</MarkerZ></Marker></Marker_Type></Marker_Data>"
    b"</CellCounter_Marker_File>",
)


def places(node, path=()):
    """The path to every value in a JSON document."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def damaged(document, rng):
    """Copies of `document` with one value changed, and what was done. Long lists are not favoured."""
    kinds = defaultdict(list)
    for path in places(document):
        kinds[tuple(key for key in path if isinstance(key, str))].append(path)
    for _ in range(CASES):
        *above, key = path = rng.choice(rng.choice(list(kinds.values())))
        parent = changed = copy.deepcopy(document)
        for step in above:
            parent = parent[step]
        old = parent[key]
        alike = [old[: len(old) // 2], old[::-1], old * 2] if isinstance(old, str | list) else []
        alike += [-old, old * 1000, old + 50] if isinstance(old, int | float) else []
        if old and isinstance(old, str):  # One letter, often near an end, where a network has its graph.
            at = int(len(old) * rng.betavariate(0.15, 0.15)) % len(old)
            alike += [old[:at] + rng.choice("AQgw_") + old[at + 1 :]] * 3
        parent[key] = new = rng.choice(alike if alike and rng.random() < 0.4 else ODD_VALUES)
        if rng.random() < 0.1:
            del parent[key]
            new = "nothing"
        yield json.dumps(changed), f"{'.'.join(map(str, path))} = {new!r:.40}"


def faults_of(cases, path, use):
    faults = []
    for content, what in cases:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            use(path)
        except ct.CytoteachError:
            pass
        except Exception as error:
            faults.append(f"{what}: {error!r:.150}")
    return faults


def check_sound(result):
    volumes = np.bincount(result.labels.ravel())
    assert result.table["volume_vox"].tolist() == volumes[result.table["label"]].tolist()
    assert result.table["score"].between(0, 1).all()


@pytest.fixture(scope="module", params=["network", "planes", "rays", "flow"])
def lesson(request):
    """A lesson with several kinds of action."""
    if request.param in ("rays", "flow"):
        lesson = ct.CellLesson(method=request.param)
        clusters = lesson.add_sample(protoplasts("cyt", seed=0, cells=1, radius_um=(5, 6))[0])
        lesson.choose([cluster for cluster in clusters if cluster.suggested])
        lesson.accept(lesson.sample, lesson.preview())
        return lesson
    whole, truth = example_stack()
    box = np.s_[12:28, 40:110, 40:110]
    lesson = ct.NucleusLesson([ct.Stack(whole.data[box], voxel_size=whole.voxel_size)], method=request.param)
    for verdict in ("good", "too_small", "not_nucleus"):
        lesson.answer(lesson.ask(), verdict)
    lesson.point_at(0, np.argwhere(truth[box])[0])
    lesson.add_labels(0, truth[box] == truth[box].max())
    gone, kept = map(Outline.of_body, lesson.found(0).bodies[:2])
    lesson.record(Correction(stack=lesson.stacks[0].fingerprint, removed=(gone,), kept=(kept,)))
    lesson.answer(lesson.ask(), "merged")
    lesson.undo()
    return lesson


def test_models(lesson, tmp_path):
    def use(path):
        check_sound(ct.segment(lesson.stacks[0], ct.load_model(path)))

    lesson.model.save(path := tmp_path / "a.model.json")
    use(path)
    document = json.loads(path.read_text())
    assert not (faults := faults_of(damaged(document, random.Random(SEED)), path, use)), "\n".join(faults)


def test_lessons(lesson, tmp_path):
    def use(path):
        opened = ct.open_lesson(path)
        opened.redo()
        check_sound(ct.segment(lesson.stacks[0], opened.model, corrections=opened.corrections))

    lesson.save(path := tmp_path / "a.lesson.json")
    document = json.loads(path.read_text())
    use(path)
    assert not (faults := faults_of(damaged(document, random.Random(SEED)), path, use)), "\n".join(faults)


@pytest.mark.parametrize("whole", SEED_FILES, ids=["plain", "semicolons", "napari", "cell counter"])
def test_seed_files(whole, tmp_path):
    stack, rng = ct.Stack(np.zeros((8, 30, 40)), voxel_size=(2, 0.5, 0.5)), random.Random(SEED)
    odd = (b"", b"\0", b"\xff", b"\n", b"\r", b'"', b",", b";", b"-", b"<", b"e999", b"nan", b"9" * 5000)

    def cases():
        for _ in range(10 * CASES):
            at = rng.randrange(len(whole))
            content = whole[:at] + rng.choice(odd) + whole[at + rng.choice((0, 1, 3, len(whole))) :]
            yield content, repr(content)[:100]

    def use(path):
        points = SeedTable(path).points(stack)
        assert points.shape[1] == 3
        assert ((points >= -0.5) & (points <= stack.shape)).all()

    path = tmp_path / ("seeds.xml" if whole.startswith(b"<") else "seeds.csv")
    path.write_bytes(whole)
    use(path)
    assert not (faults := faults_of(cases(), path, use)), "\n".join(faults)
