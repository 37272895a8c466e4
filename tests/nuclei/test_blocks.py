import itertools

import numpy as np
import pytest
from balls import assert_same_objects, ball_labels, recorded

import cytoteach as ct
from cytoteach.nuclei import model, scan
from cytoteach.nuclei.survey import survey
from cytoteach.objects import Bits
from cytoteach.simulate.nuclei import example_stack


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(scan, "TILE", (16, 48, 48))


def in_blocks(monkeypatch, stack, **options):
    with monkeypatch.context() as patch:
        patch.setattr(scan, "WHOLE_VOXELS", 0)
        patch.setattr(scan, "TILES_PER_BLOCK", (1, 1, 1))
        patch.setattr(model, "_UNPACKED_VOXELS", 0)
        assert len(scan.blocks_of(survey(stack, model.built_in().network))) >= 8
        return ct.segment(stack, **options)


@pytest.mark.usefixtures("small_tiles")
def test_blocks_give_the_labels_of_the_whole(monkeypatch):
    stack, _ = example_stack()
    blocks = in_blocks(monkeypatch, stack)
    assert isinstance(vars(blocks.bodies[0])["_mask"], Bits)
    assert (blocks.labels == ct.segment(stack).labels).all()


@pytest.mark.usefixtures("small_tiles")
def test_balls_on_every_seam_are_found_once_and_a_block_of_noise_holds_none(monkeypatch):
    places = itertools.product((8, 19, 30, 41), range(7, 60, 11), range(7, 100, 11))
    truth = ball_labels(list(places), 4, (48, 100, 104), (1, 0.5, 0.5))
    assert_same_objects(truth, in_blocks(monkeypatch, recorded(truth > 0, (1, 0.5, 0.5))).labels)


@pytest.mark.usefixtures("small_tiles")
def test_the_result_is_the_same_wherever_and_however_often_tiles_run(monkeypatch):
    stack, tasks = example_stack()[0], []

    def backwards(work, items, progress):
        tasks.extend(items)
        return [work(item) for item in reversed(items)][::-1]

    here = in_blocks(monkeypatch, stack).labels
    monkeypatch.setattr(model, "_BLOCKS_PER_TASK", 3)
    monkeypatch.setattr(scan, "_KEPT_VOXELS", 0)
    assert (in_blocks(monkeypatch, stack, spread=backwards).labels == here).all()
    assert len(tasks) > 2


@pytest.mark.usefixtures("small_tiles")
def test_the_number_of_threads_changes_nothing(monkeypatch):
    stack, results = example_stack()[0], []
    for threads in "14":
        monkeypatch.setenv("CYTOTEACH_THREADS", threads)
        results.append(ct.segment(stack))
    assert (results[0].labels == results[1].labels).all()
    assert results[0].table.equals(results[1].table)


def test_progress_rises_to_one_and_cancels_by_raising():
    stack, shares = example_stack()[0], []
    ct.segment(stack, progress=shares.append)
    assert shares == sorted(shares)
    assert (np.unique(shares).size > 3, shares[-1]) == (True, 1)

    def cancel(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ct.segment(stack, progress=cancel)
