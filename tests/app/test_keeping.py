"""No answer is lost, whatever happens to the server, the tabs or the files."""

import errno
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from served import inside, nuclei, write_stack

import cytoteach as ct
from cytoteach.nuclei.answers import VERDICTS
from cytoteach.simulate.nuclei import example_stack


@contextmanager
def command(*arguments):
    """A running `cytoteach`, and the one line that is its address."""
    words = [sys.executable, "-m", "cytoteach", *arguments, "--no-browser", "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stdout if "http" in line).removesuffix("\n")
        finally:
            process.kill()


def answers(state):
    return state["lesson"]["nuclei"]["answers"]


def test_a_killed_server_loses_no_answer(visit, folder):
    proposal = None
    for count in (0, 3, 6):
        with command("teach", "stacks", "--lesson", "new/my.lesson.json") as (process, address):
            assert address.startswith("http://127.0.0.1:") and " " not in address
            user = visit(address)
            if count:
                assert (
                    user.page.evaluate("fetch('api/state').then((each) => each.json())")["lesson"] == proposal
                )
            else:
                user.click("Nuclei")
            user.sees("#answers", f"^{count} answers$")
            user.press(*"gsg")
            proposal = user.page.evaluate("fetch('api/state').then((each) => each.json())")["lesson"]
            assert not user.faults
            process.kill()
            user.sees("#alert", "has stopped. Your work is saved")
            user.page.close()
            user.faults.clear()  # The browser reports each refused connection.
    assert len(ct.open_lesson("new/my.lesson.json").actions) == 9


@pytest.mark.skipif(sys.platform == "win32", reason="Windows sends Ctrl+C to the whole console.")
def test_the_demo_serves_both_kinds_of_stack_and_ends_quietly(visit, tmp_path):
    with command("demo", "--serve") as (process, address):
        user = visit(address)
        user.click("Nuclei")
        user.sees("#scene :checked", "^nuclei/", visible=False)
        user.click("Start")
        user.click("Whole cells")
        user.sees("#scene :checked", "^cells/", visible=False)
        user.page.close()
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=60)
    assert (process.returncode, out) == (0, "") and "Traceback" not in errors
    assert [path.name for path in tmp_path.iterdir()] == ["cytoteach-demo"]


def test_undo_and_redo_restore_the_exact_labels(serve, tmp_path):
    stack = example_stack()[0]
    app = serve(write_stack(tmp_path / "a.ome.tif", stack.data[10:30], stack.voxel_size))
    lessons, labels = [app.begin()["lesson"]], [app.labels()]
    for verdict in VERDICTS * 4:
        lessons.append(app.act("answer", verdict=verdict)["lesson"])
        labels.append(app.labels() if verdict == VERDICTS[-1] else None)
    assert not np.array_equal(labels[0], labels[20])
    for action, counts in (("undo", range(19, -1, -1)), ("redo", range(1, 21))):
        for count in counts:
            assert app.act(action)["lesson"]["nuclei"] == lessons[count]["nuclei"]
            assert labels[count] is None or np.array_equal(app.labels(), labels[count])


def test_an_answer_that_cannot_be_saved_is_not_counted(serve, folder, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    app = serve(folder)
    before = app.begin()
    with monkeypatch.context() as disk:
        disk.setattr("os.replace", no_room)
        refusal = app.attempt("act", name="answer", arguments={"verdict": "good"})["refusal"]
    assert "No space left" in refusal
    assert app.state == before
    assert (
        answers(app.act("answer", verdict="good")) == len(ct.open_lesson("stacks.lesson.json").actions) == 1
    )


def test_two_tabs_take_turns(serve, visit, folder):
    app = serve(folder)
    stale = app.begin()["revision"]
    one, other = visit(app.address), visit(app.address)
    one.press("g")
    other.sees("#answers", "^1 answer$")
    other.press("g")
    one.sees("#answers", "^2 answers$")
    late = app.ask("act", {"revision": stale, "name": "answer", "arguments": {"verdict": "merged"}})
    assert "another tab" in late["refusal"]
    assert [each.verdict for each in ct.open_lesson("stacks.lesson.json").actions] == ["good", "good"]


def test_a_second_server_cannot_take_the_lesson(serve, folder):
    serve(folder).begin()
    with pytest.raises(ct.CytoteachError, match="open in another cytoteach"):
        serve(folder)


def test_moved_and_renamed_stacks_are_found_again(serve, visit, folder, tmp_path):
    app = serve(folder)
    app.begin()
    app.act("answer", verdict="good")
    app.act("delete", view=[0, 0], voxel=inside(nuclei()[1], 5))
    labels = app.labels()
    app.close()
    moved = folder.rename(tmp_path / "archive")
    (moved / "first.ome.tif").rename(moved / "a new name.ome.tif")

    app = serve(lesson=tmp_path / "stacks.lesson.json")
    user = visit(app.address)
    user.sees("#trouble-cause", "first.ome.tif, which is not there")
    user.click("Find the stacks…")
    user.click("archive")
    user.sees("#picker-note", "2 image files")
    user.click("Open this folder")
    user.sees("#answers", "^1 answer$")
    assert np.array_equal(app.labels(), labels)
    assert ct.open_lesson("stacks.lesson.json").stacks[0].source.path.name == "a new name.ome.tif"


def test_a_lesson_moves_with_its_stacks_and_keeps_its_place(serve, folder, tmp_path, tmp_path_factory):
    app = serve(folder)
    app.begin()
    app.ask("place", {"step": "proofread", "view": [1, 0]})
    app.close()
    there = shutil.copytree(tmp_path, tmp_path_factory.mktemp("there") / "copy")
    shutil.rmtree(folder)
    app = serve(lesson=there / "stacks.lesson.json")
    assert app.state["place"] == {"step": "proofread", "view": [1, 0]}
    assert app.ask("catalogue")["inputs"] == [str(there / "stacks")]


def test_a_lesson_from_python_opens(serve, tmp_path):
    lesson = ct.NucleusLesson([ct.Stack(nuclei()[0])])
    lesson.answer(lesson.ask(), "good")
    lesson.save(tmp_path / "arrays.lesson.json")
    app = serve(lesson=tmp_path / "arrays.lesson.json")
    assert answers(app.state) == 1
    assert np.array_equal(app.labels(), ct.segment(lesson.stacks[0], lesson.model).labels)
    assert "not files" in app.attempt("run", out="")["refusal"]


def test_a_damaged_lesson_is_left_as_it_is(serve, folder, tmp_path):
    (damaged := tmp_path / "my.lesson.json").write_text('{"format": "cytot')
    app = serve(folder, lesson=damaged)
    assert "my.lesson.json" in app.state["trouble"]
    assert "refusal" in app.attempt("begin", choices={"kind": "nuclei", "entry": 0, "channel": 0})
    app.change("afresh")
    assert app.begin()["file"]["name"] == "my-2.lesson.json"
    assert damaged.read_text() == '{"format": "cytot'


def test_other_wishes_never_replace_a_lesson(serve, folder, tmp_path):
    app = serve(folder)
    app.begin()
    app.act("answer", verdict="good")
    assert answers(app.begin()) == 1
    assert app.begin("cells")["file"]["name"] == "stacks-2.lesson.json"
    app.close()
    named = serve(folder, lesson=tmp_path / "stacks.lesson.json", method="planes")
    assert "uses the method network" in named.state["trouble"]
    named.close()
    (tmp_path / "stacks-2.lesson.json").unlink()
    assert serve(folder, method="planes").state["file"]["name"] == "stacks-2.lesson.json"
    assert len(ct.open_lesson("stacks.lesson.json").actions) == 1


def test_answers_outlive_a_corrected_voxel_size(serve, folder):
    app = serve(folder)
    app.begin()
    app.act("answer", verdict="good")
    assert answers(app.begin(calibrations=[[[1.5, 0.6, 0.6], [3, 1.2, 1.2]]])) == 1
    assert {stack.voxel_size for stack in ct.open_lesson("stacks.lesson.json").stacks} == {(3, 1.2, 1.2)}


def test_a_refused_action_leaves_no_trace(serve, folder):
    """Its draft had taken the second stack into the lesson, where the third must then be next."""
    write_stack(folder / "second.ome.tif", np.full((20, 80, 120), 100, np.uint16), (2, 1, 1))
    write_stack(folder / "third.ome.tif", nuclei(2)[0][:, ::-1], (1.4, 0.6, 0.6))
    app = serve(folder)
    app.begin()
    assert "refusal" in app.attempt("act", name="add", arguments={"view": [1, 0], "voxel": [5, 5, 5]})
    app.act("include", view=[2, 0])
    lesson = ct.open_lesson("stacks.lesson.json")
    assert np.array_equal(app.labels((2, 0)), ct.segment(lesson.stacks[1], lesson.model).labels)
