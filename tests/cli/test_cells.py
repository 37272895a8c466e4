"""Whole cells from the command line, with seeds from a table or from another channel."""

import numpy as np
import pandas as pd
import pytest
from samples import nuclei, run, write_ome

import cytoteach as ct
from cytoteach.simulate.protoplasts import protoplasts

COMMAND = ("segment", "c.tif", "--model", "cells.json", "--channel", "gfp", "-o", "out")


@pytest.fixture(scope="module")
def scene():
    lesson = ct.CellLesson()
    stack, truth = protoplasts("cyt", seed=2, cells=2, radius_um=(7, 9))
    lesson.choose([cluster for cluster in lesson.add_sample(stack) if cluster.suggested])
    centres = np.array([np.argwhere(truth == label).mean(0).round() for label in (2, 1)], int)
    return lesson.model, stack, centres


@pytest.fixture
def centres(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, stack, centres = scene
    model.save("cells.json")
    offsets = (np.moveaxis(np.indices(stack.shape), 0, -1)[..., None, :] - centres) * stack.voxel_size
    stain = np.random.default_rng(0).poisson(20 + 200 * (np.linalg.norm(offsets, axis=-1).min(-1) < 3))
    channels = np.stack([stack.read(), stain]).astype(np.uint16)
    write_ome(tmp_path / "c.tif", channels, "CZYX", voxel=stack.voxel_size, channels=["GFP", "DAPI"])
    return centres


def test_seed_i_becomes_label_i_plus_1(capsys, tmp_path, centres):
    rows = "".join(f"{x},5;{y};{z}\r\n\r\n" for z, y, x in centres)
    (tmp_path / "seeds.csv").write_text(f"My cells\r\nX (px);Y (px);Z (px)\r\n{rows}")
    assert run(capsys, *COMMAND, "--seeds", "seeds.csv", "--meshes")[0] == 0
    assert ct.open_stack("out/c.labels.ome.tif").read()[tuple(centres.T)].tolist() == [1, 2]
    assert len(list(tmp_path.glob("out/c.meshes/*.ply"))) == 2


def test_each_cell_is_paired_with_its_nucleus(capsys, centres):
    assert run(capsys, *COMMAND, "--seeds-from-channel", "dapi")[0] == 0
    cells, inner = (ct.open_stack(f"out/c.{name}.ome.tif").read() for name in ("labels", "nucleus-labels"))
    assert sorted(inner[tuple(centres.T)]) == [1, 2]
    assert np.array_equal(cells[inner > 0], inner[inner > 0])
    assert (
        pd.read_csv("out/objects.csv")["nucleus_volume_vox"].tolist() == np.bincount(inner.flat)[1:].tolist()
    )


def test_the_seeds_of_one_stack_do_not_serve_another(capsys, tmp_path, centres):
    write_ome(tmp_path / "a.tif", np.stack([nuclei()] * 2), "CZYX", channels=["GFP", "DAPI"])
    (tmp_path / "seeds.csv").write_text("z_vox,y_vox,x_vox\n1,2,3\n")
    status, _, errors = run(capsys, *COMMAND, "a.tif", "--seeds", "seeds.csv")
    assert status == 1
    assert "does not say which file each seed is in" in errors
