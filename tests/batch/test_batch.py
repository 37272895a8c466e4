import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from samples import VOXEL, Threshold, balls, contents, nuclei, write_imagej, write_lif, write_ome

from cytoteach import CytoteachError, __version__, load_model, open_stack, segment_files
from cytoteach.saving import legal

MODEL = Threshold()


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("abcd"):
        write_ome(tmp_path / "in" / f"{name}.tif", nuclei(seed))
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def news_of(*arguments, **options):
    events = []
    segment_files(*arguments, on_event=events.append, **options)
    return {event.name: event.kind for event in events}


def test_a_messy_folder(tmp_path, out):
    folder, counts = tmp_path / "in", {"a.1.tif": 1, "a.2.tif": 2, "b.tif": 3, "b.ome.tif": 1}
    counts |= {"Zelle ü [1].TIF": 2, "day 2/b.tif": 2, "nothing.tif": 0}
    for name, count in counts.items():
        write_ome(folder / name, nuclei(count=count))
    (folder / "cut.tif").write_bytes((folder / "b.tif").read_bytes()[:20_000])
    tifffile.imwrite(folder / "snapshot.tif", nuclei()[5])
    for name in ("zero.tif", "._b.tif", "Thumbs.db", "notes.txt"):
        (folder / name).touch()
    before = contents(folder)

    summary = segment_files(folder, out, MODEL)

    assert {each.input.file: each.counts[0].objects for each in summary.outcomes.values()} == counts
    for name, outcome in summary.outcomes.items():
        assert open_stack(out / f"{name}.labels.ome.tif").read().max() == counts[outcome.input.file]
    assert pd.read_csv(summary.table)["file"].value_counts().to_dict() | {"nothing.tif": 0} == counts
    cut, zero = summary.failures
    assert "cut.tif is damaged" in cut
    assert "zero.tif is empty" in zero
    assert summary.skipped == ["snapshot.tif"]
    assert contents(folder) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can hold these inputs")
def test_names_are_legal_and_distinct_on_any_system(tmp_path, out):
    for name in (
        "A.tif",
        "a.tif",
        "a:b.tif",
        "a?b.tif",
        "nul.tif",
        "ü" * 120 + ".tif",
        os.fsdecode(b"\xff.tif"),
    ):
        write_ome(tmp_path / "in" / name, nuclei())
    names = list(segment_files(tmp_path / "in", out, MODEL).outcomes)
    assert len({name.casefold() for name in names}) == 7
    assert not set("".join(names)) & set(":?")
    assert "nul_" in names


@pytest.mark.parametrize(
    ("name", "expected"), [("../a", "_a"), ("CON.x", "CON_.x"), ("a. ", "a"), ("", "stack")]
)
def test_legal_names(name, expected):
    assert legal(name) == expected


KILLED_IN_THE_THIRD_RESULT = """
import os, sys, pathlib, samples, cytoteach
def replace(draft, target, replace=pathlib.Path.replace):
    return os._exit(9) if target.name == "c.objects.csv" else replace(draft, target)
pathlib.Path.replace = replace
cytoteach.segment_files(sys.argv[1], sys.argv[2], samples.Threshold())
"""


def test_a_killed_run_resumes_to_the_same_files(folder):
    out, environment = (
        folder / "results",
        {"PYTHONPATH": str(Path(__file__).parents[1]), "CYTOTEACH_THREADS": "1"},
    )
    command = [sys.executable, "-c", KILLED_IN_THE_THIRD_RESULT, folder, out]
    assert subprocess.run(command, env=os.environ | environment).returncode == 9
    assert not (out / "c.objects.csv").exists()
    assert news_of(folder, out, MODEL) == {"a": "kept", "b": "kept", "c": "finished", "d": "finished"}
    segment_files(folder, folder / "unbroken", MODEL)
    assert contents(out) == contents(folder / "unbroken")


def test_results_do_not_depend_on_the_threads(folder, tmp_path, monkeypatch):
    for threads in "14":
        monkeypatch.setenv("CYTOTEACH_THREADS", threads)
        segment_files(folder, tmp_path / threads)
    assert contents(tmp_path / "1") == contents(tmp_path / "4")


def test_only_what_changed_is_done_again(folder, out):
    segment_files(folder, out, MODEL)
    write_ome(folder / "b.tif", nuclei(count=1))
    (out / "d.labels.ome.tif").unlink()
    assert news_of(folder, out, MODEL) == {"a": "kept", "b": "finished", "c": "kept", "d": "finished"}
    assert len(pd.read_csv(out / "objects.csv")) == 10


def test_one_more_file_joins_the_table(folder, out):
    for name in "ab":
        segment_files(folder / f"{name}.tif", out, MODEL)
    assert pd.read_csv(out / "objects.csv")["file"].unique().tolist() == ["a.tif", "b.tif"]


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (Threshold(level=600), {}, r"another model \(a, b, c, d\)"),
        (MODEL, {"diameter": 7}, r"settings \(diameter\)"),
    ],
)
def test_conflicts_are_refused_before_anything_is_written(folder, out, model, options, cause):
    segment_files(folder, out, MODEL)
    before = contents(out)
    with pytest.raises(CytoteachError, match=cause):
        segment_files(folder, out, model, **options)
    assert contents(out) == before
    assert set(news_of(folder, out, model, overwrite=True, **options).values()) == {"finished"}


def test_a_table_of_the_users_own_is_not_replaced(folder):
    (folder / "objects.csv").write_text("mine")
    with pytest.raises(CytoteachError, match=r"would replace \(objects.csv\)"):
        segment_files(folder, folder, MODEL)


def test_a_fault_in_one_stack_spares_the_others(folder, out):
    class Faulty(Threshold):
        def find(self, stack, **options):
            if stack.source.path.stem == "b":
                raise MemoryError
            return super().find(stack, **options)

    summary = segment_files(folder, out, Faulty())
    assert list(summary.outcomes) == ["a", "c", "d"]
    assert "b.tif: there is not enough memory" in summary.failures[0]
    assert not list(out.glob("b.*"))


def test_progress_rises_to_1_and_cancels_by_raising(folder, tmp_path):
    segment_files(folder, tmp_path / "whole", MODEL, progress=(shares := []).append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        segment_files(folder / "a.tif", tmp_path / "cancelled", MODEL, progress=lambda share: 1 / 0)
    assert not list((tmp_path / "cancelled").glob("a.*"))


@pytest.mark.parametrize(("labels", "ending"), [("tiff", "tif"), ("zarr", "zarr")])
def test_a_time_series_gives_one_file_and_rows_with_seconds(tmp_path, out, labels, ending):
    series = np.stack([nuclei(count=count) for count in (1, 0, 3)])
    path = write_ome(tmp_path / "a.tif", series, "TZYX", notes={"TimeIncrement": 90})
    rows = pd.read_csv(segment_files(path, out, MODEL, labels=labels, meshes="ply").table)
    assert rows[["time", "time_s"]].values.tolist() == [[0, 0], *[[2, 180]] * 3]
    last = open_stack(out / f"a.labels.ome.{ending}", time=2)
    assert np.array_equal(last.read(), balls())
    assert (last.voxel_size, last.source.time_s) == (VOXEL, 180)
    assert len(list(out.rglob("*.ply"))) == 4
    assert news_of(path, out, MODEL, labels=labels, meshes="ply") == {"a": "kept"}


def test_tiles_are_scenes_unless_there_is_a_merged_copy(tmp_path):
    tiles = np.stack([nuclei(count=1), nuclei(count=2)])
    rows = pd.read_csv(segment_files(write_lif(tmp_path / "a.lif", tiles), tmp_path / "a", MODEL).table)
    assert rows[["scene", "stage_x_um"]].values.tolist() == [[0, 0], [1, 100], [1, 100]]
    both = write_lif(tmp_path / "b.lif", tiles, np.concatenate(tiles, -1), names=("Scan", "Scan_Merged"))
    rows = pd.read_csv(segment_files(both, tmp_path / "b", MODEL).table)
    assert rows["scene_name"].tolist() == ["Scan_Merged"] * 3


def test_numbered_planes_are_segmented_once(tmp_path, out):
    (folder := tmp_path / "in" / "embryo").mkdir(parents=True)
    for z, plane in enumerate(nuclei()):
        tifffile.imwrite(folder / f"z{z}.tif", plane)
    summary = segment_files(tmp_path / "in", out, MODEL)
    assert {name: each.counts[0].objects for name, each in summary.outcomes.items()} == {"embryo": 3}


def test_the_channel_is_the_one_named_else_the_models_else_the_nuclear_stain(tmp_path):
    channels = np.stack([nuclei(count=count) for count in (1, 2, 3)])
    path = write_ome(tmp_path / "a.tif", channels, "CZYX", channels=["GFP", "DAPI", "RFP"])

    def found(out, model, **options):
        return len(pd.read_csv(segment_files(path, tmp_path / out, model, **options).table))

    taught = Threshold(channel="RFP")
    assert [found("a", taught, channel="gfp"), found("b", MODEL), found("c", taught)] == [1, 2, 3]
    with pytest.raises(CytoteachError, match=r'taught on channel "Cy5".*0 \(GFP\)'):
        found("d", Threshold(channel="Cy5"))


def test_a_record_tells_what_made_the_result(tmp_path, out):
    summary = segment_files(write_imagej(tmp_path / "a.tif", nuclei()), out, diameter=7)
    record = summary.outcomes["a"]
    assert (record.cytoteach, record.settings.diameter) == (__version__, 7)
    model = load_model(out / f"{record.model.sha256[:12]}.model.json")
    assert news_of(tmp_path / "a.tif", out, model, diameter=7) == {"a": "kept"}
