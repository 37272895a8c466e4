"""What is written, as other libraries read it."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numcodecs
import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image, ImageSequence
from samples import VOXEL, balls, contents, nuclei, write_ome

from cytoteach import CytoteachError, Result, Stack, open_stack
from cytoteach.io import writing
from cytoteach.io.tables import join_tables, write_table
from cytoteach.stored import replacing


def result_of(labels, voxel_size=VOXEL):
    return Result.of_labels(Stack(np.zeros(labels.shape, "u2"), voxel_size=voxel_size), labels)


def by_pillow(path):
    with Image.open(path) as picture:
        pixels = ElementTree.fromstring(picture.tag_v2[270].encode("latin-1")).find(".//{*}Pixels").attrib
        return np.array([np.array(page) for page in ImageSequence.Iterator(picture)]), pixels


def by_the_specification(path):
    """An OME-Zarr 0.4 image, without the library that wrote it."""
    pyramid = json.loads((path / ".zattrs").read_text())["multiscales"][0]
    folder = path / pyramid["datasets"][0]["path"]
    header = json.loads((folder / ".zarray").read_text())
    values, codec = np.zeros(header["shape"], header["dtype"]), numcodecs.get_codec(header["compressor"])
    for file in (file for file in folder.rglob("[0-9]*") if file.is_file()):
        chunk = np.frombuffer(codec.decode(file.read_bytes()), values.dtype).reshape(header["chunks"])
        start = np.array(file.relative_to(folder).parts, int) * chunk.shape
        part = values[tuple(map(slice, start, start + chunk.shape, strict=True))]
        part[:] = chunk[tuple(map(slice, part.shape))]
    return values, pyramid


@pytest.mark.parametrize("largest", [3, 70_000])
def test_ome_tiff(tmp_path, monkeypatch, largest):
    monkeypatch.setattr(writing, "_STRIP_VOXELS", 20 * 48)
    monkeypatch.setattr(writing, "_SLAB_VOXELS", 4 * 48 * 48)
    labels = np.array([0, 1, 2, largest])[balls()]
    values, pixels = by_pillow(result_of(labels).save(tmp_path)[0])
    assert np.array_equal(values, labels)
    assert pixels["Type"] == ("uint16" if largest == 3 else "uint32")
    assert [int(pixels[f"Size{axis}"]) for axis in "TCZYX"] == [1, 1, 14, 48, 48]
    assert tuple(float(pixels[f"PhysicalSize{axis}"]) for axis in "ZYX") == VOXEL


def test_ome_zarr(tmp_path):
    labels = np.tile(np.array([0, 1, 2, 70_000])[balls()], (2, 12, 1))
    values, pyramid = by_the_specification(result_of(labels).save(tmp_path, labels="zarr")[0])
    assert np.array_equal(values, labels)
    assert pyramid["axes"] == [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"]
    assert pyramid["datasets"][0]["coordinateTransformations"] == [{"type": "scale", "scale": list(VOXEL)}]


@pytest.mark.parametrize("labels", ["tiff", "zarr"])
@pytest.mark.parametrize("voxel_size", [VOXEL, (1, 1, 1), (None, 0.5, 0.5), (None, None, None)])
def test_labels_reopen_with_the_calibration_that_they_had(tmp_path, labels, voxel_size):
    stack = open_stack(result_of(balls()[5:8], voxel_size).save(tmp_path, labels=labels)[0])
    assert (stack.shape, stack.voxel_size) == ((3, 48, 48), voxel_size)


def test_74088_objects_keep_their_ids(tmp_path):
    ids = np.arange(1, 42**3 + 1).reshape(42, 42, 42)
    cube = np.pad(np.ones((2, 2, 2), int), (0, 2))
    result = result_of(labels := np.kron(ids, cube))
    label_file, table, *_ = result.save(tmp_path)
    assert np.array_equal(result.labels, labels)
    assert np.array_equal(open_stack(label_file).data, labels)
    rows = pd.read_csv(table)
    assert rows["label"].tolist() == ids.ravel().tolist()
    assert (rows["volume_vox"] == 8).all()


@pytest.mark.parametrize("kind", ["ply", "obj"])
def test_meshes_are_closed_and_in_micrometres(tmp_path, kind):
    result_of(balls([(7, 20, 30)], radius_um=6)).save(tmp_path, meshes=kind)
    mesh = trimesh.load(tmp_path / "stack.meshes" / f"00001.{kind}")
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.08)  # Negative if it were inside out.
    assert mesh.center_mass == pytest.approx((15, 10, 10.5), abs=0.05)


def test_one_voxel_at_a_corner_has_a_mesh():
    assert trimesh.Trimesh(*result_of(np.array([[[4, 0]]])).mesh(4)).is_watertight
    with pytest.raises(CytoteachError, match="no object 1"):
        result_of(np.array([[[4, 0]]])).mesh(1)


def test_saving_never_replaces_the_result_of_another_stack(tmp_path):
    def saved(name, seed):
        stack = open_stack(write_ome(tmp_path / name, nuclei(seed)))
        return Result.of_labels(stack, balls()).save(tmp_path / "out")[1].name

    names = [saved("a.tif", 0), saved("a.ome.tif", 1), saved("a.tif", 0)]
    assert names == ["a.objects.csv", "a_2.objects.csv", "a.objects.csv"]


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": b"earlier"}


# Tables


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", " =a", "\t=a", "a;=b", 'a;"=b', "a\n=b"])
def test_text_cannot_become_a_formula(tmp_path, text):
    path = write_table(tmp_path / "a.csv", {"file": text}, {"label": np.array([1]), text: np.array([2.5])})
    for separator in ",;\t":
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell.strip() for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_numbers_and_plain_text_stay_as_they_are(tmp_path):
    columns = {
        "label": np.array([1, 4_000_000_000]),
        "x": np.array([-2.5, np.nan]),
        "b": np.array([True, False]),
    }
    rows = pd.read_csv(write_table(tmp_path / "a.csv", {"file": 'Zelle "ü", 5%-a.tif', "s": None}, columns))
    assert rows.equals(pd.DataFrame({"file": 'Zelle "ü", 5%-a.tif', "s": np.nan, **columns}))


def test_tables_with_other_channels_join_under_all_their_columns(tmp_path):
    tables = [
        write_table(
            tmp_path / name, {"file": name, "scene": 0}, {"label": np.array([1]), name: np.array([5])}
        )
        for name in ("a", "b")
    ]
    rows = pd.read_csv(join_tables(tmp_path / "all.csv", tables)).fillna(-1)
    assert rows.values.tolist() == [["a", 0, 1, 5, -1], ["b", 0, 1, -1, 5]]


def test_a_table_that_a_spreadsheet_has_locked_gets_a_neighbour(tmp_path, monkeypatch):
    def replace_as_windows_does(draft, target, replace=Path.replace):
        if target.name == "a.csv":
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    (tmp_path / "a.csv").write_text("earlier")
    monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    written = write_table(tmp_path / "a.csv", {}, {"label": np.array([7])})
    assert pd.read_csv(written)["label"].tolist() == [7]
    assert sorted(contents(tmp_path)) == ["a.csv", "a.new.csv"]
