import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import balls, nuclei, run, write_imagej, write_ome

import cytoteach as ct


@pytest.fixture(autouse=True)
def in_a_folder_with_a_stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ome(tmp_path / "a.tif", np.stack([nuclei(1, 1), nuclei()]), "CZYX", channels=["GFP", "DAPI"])


def test_help_loads_no_heavy_library():
    code = "import sys, cytoteach.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "pandas", "pydantic"} & set(loaded)


def test_segment_says_what_it_used_and_agrees_with_python(capsys, tmp_path):
    status, out, errors = run(capsys, "segment", "a.tif", "-o", "out")
    assert (status, errors) == (0, "")
    assert re.match(
        r"a: 3 objects; channel 1 \(DAPI\), voxel size 1.5 × 0.5 × 0.5 µm, diameter [\d.]+ µm", out
    )
    assert {file.name for file in (tmp_path / "out").iterdir()} >= {
        *("a.labels.ome.tif", "a.objects.csv", "a.overview.png", "objects.csv", "report.html")
    }
    result = ct.segment(ct.open_stack("a.tif"))
    assert np.array_equal(ct.open_stack("out/a.labels.ome.tif").data, result.labels)
    pd.testing.assert_frame_equal(
        pd.read_csv("out/objects.csv")[result.table.columns], result.table, check_dtype=False
    )


def test_measure_gives_the_table_of_segment(capsys):
    run(capsys, "segment", "a.tif", "-o", "out")
    status, out, _ = run(capsys, "measure", "a.tif", "out/a.labels.ome.tif")
    assert status == 0
    assert pd.read_csv(io.StringIO(out)).equals(pd.read_csv("out/objects.csv").assign(score=np.nan))


@pytest.mark.parametrize(("write", "unit"), [(write_imagej, "um"), (write_ome, "µm"), (write_ome, "nm")])
def test_an_ellipsoid_in_any_unit(capsys, tmp_path, write, unit):
    steps = np.array([0.5, 0.2, 0.2])
    places = (np.moveaxis(np.indices((24, 70, 110)), 0, -1) - (12, 35, 55)) * steps
    labels = (np.linalg.norm(places / (4, 6, 10), axis=-1) <= 1).astype(np.uint16)
    labels[0, 0, 0], labels[1, :5, :5] = 2, 3
    write(tmp_path / "e.tif", labels, voxel=(steps * (1000 if unit == "nm" else 1)).tolist(), unit=unit)
    run(capsys, "measure", "e.tif", "e.tif", "-o", "e.csv")
    sizes = pd.read_csv("e.csv")[["volume_um3", "axis_minor_um", "axis_middle_um", "axis_major_um"]]
    expected = [[1005, 8, 12, 20], [0.02, *[np.nan] * 3], [0.5, *[np.nan] * 3]]
    np.testing.assert_allclose(sizes, expected, rtol=0.02)


def test_evaluate(capsys, tmp_path):
    write_ome(tmp_path / "truth.tif", balls())
    write_ome(tmp_path / "found.tif", balls() % 3)
    _, out, _ = run(capsys, "evaluate", "found.tif", "truth.tif")
    assert out.startswith("2 found, 3 true; 0 splits, 0 merges")
    assert ["0.5", "0.800", "1.000", "0.667", "2"] in [line.split() for line in out.splitlines()]


@pytest.mark.parametrize(("command", "label"), [("measure", "Measuring"), ("evaluate", "Comparing")])
def test_a_terminal_gets_a_progress_bar(capsys, tmp_path, monkeypatch, command, label):
    labels = write_ome(tmp_path / "labels.tif", balls())
    assert label not in run(capsys, command, labels, labels)[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert re.search(f"{label}.*100%", run(capsys, command, labels, labels)[1])


def test_info(capsys):
    _, out, _ = run(capsys, "info", "a.tif")
    for fact in ("1 scene", "C 2, Z 14, Y 48, X 48; uint16", "1.5 × 0.5 × 0.5 µm", "0 (GFP), 1 (DAPI)"):
        assert fact in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("segment b.tif", "b.tif does not exist"),
        ("segment notes.txt", "not in a format"),
        ("segment a.tif --channel Cy5", 'no channel "Cy5"; its channels are 0 (GFP), 1 (DAPI)'),
        ("segment a.tif --scene 1", "no scene 1"),
        ("segment a.tif --voxel-size 1 0 1", "sizes above 0"),
        ("segment a.tif --diameter -3", "diameter is -3"),
        ("segment a.tif --diameter 900", "diameter of 900"),
        ("segment a.tif --axes QQ", 'axes are "QQ"'),
        ("segment a.tif --model notes.txt", "not a cytoteach model"),
        ("segment a.tif --model m --lesson l", "drop --model or --lesson"),
        ("segment a.tif --seeds notes.txt", "Seeds are for whole cells"),
        ("measure a.tif a.tif", "no label image"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(capsys, tmp_path, arguments, cause):
    (tmp_path / "notes.txt").write_text("Some notes")
    status, _, errors = run(capsys, *arguments.split(), "-o", "out")
    assert (status, errors.count("\n")) == (1, 1)
    assert cause in errors
    assert not list(tmp_path.glob("out/*"))


def test_one_bad_file_is_named_and_sets_the_status(capsys, tmp_path):
    (tmp_path / "b\x9b2J.tif").touch()  # The name would clear a terminal.
    status, out, errors = run(capsys, "segment", ".", "-o", "out")
    assert status == 1
    assert "3 objects in 1 stack; 1 failed." in out
    assert errors.startswith("Failed: b?2J.tif is empty")


def test_the_demo_finds_nuclei_and_cells(capsys, tmp_path):
    assert run(capsys, "demo")[0] == 0
    page = (tmp_path / "cytoteach-demo" / "report.html").read_text(encoding="utf-8")
    verdicts = re.findall(r"(nuclei|cells) found\. (\d+) of the (\d+)", page)
    assert [kind for kind, *_ in verdicts] == ["nuclei", "nuclei", "cells", "cells"]
    assert all(int(matched) > 0.8 * int(true) for _, matched, true in verdicts)
    assert page.count("<img") == 4
