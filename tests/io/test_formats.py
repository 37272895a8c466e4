import json
import pickle

import h5py
import numpy as np
import PIL.Image
import pytest
import tifffile
from samples import (
    REAL_FILES,
    VOXEL,
    WRITERS,
    needs_real_files,
    noise,
    write_imagej,
    write_lif,
    write_ome,
    write_zarr,
)

from cytoteach import CytoteachError, open_stack
from cytoteach.io import ImageFile

DATA = noise(6, 40, 36)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_its_voxels_and_voxel_size(tmp_path, name):
    stack = open_stack(WRITERS[name](tmp_path / name, DATA))
    assert np.array_equal(stack.data, DATA)
    assert stack.voxel_size == pytest.approx(VOXEL)


@needs_real_files
def test_real_files_read_as_their_makers_readers_do():
    listed = json.loads((REAL_FILES / "expected.json").read_text())
    stacks = {name: facts for name, facts in listed.items() if "Z" in facts.get("axes", "")}
    del stacks["ims/SwimmingAlgae.ims"]  # A time series of single planes.
    assert len(stacks) > 15
    for name, facts in stacks.items():
        stack = open_stack(REAL_FILES / name, channel=0)
        assert stack.read().sum(dtype=float) == pytest.approx(facts["sum_s0_t0_c0"], abs=1), name


def test_a_stack_pickles_as_its_path(tmp_path, monkeypatch):
    data = noise(2, 3, 2, 64, 64)
    write_ome(tmp_path / "a.ome.tif", data, "TZCYX")
    monkeypatch.chdir(tmp_path)
    stack = open_stack("a.ome.tif", time=1, channel=1)
    stack.read()
    monkeypatch.chdir(tmp_path.parent)
    assert len(pickled := pickle.dumps(stack)) < 2000
    assert np.array_equal(pickle.loads(pickled).read(), data[1, :, 1])


# Axes


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX", "ZYXC"])
def test_layouts_of_one_scene_agree(tmp_path, axes):
    scene = noise(2, 5, 20, 24)
    path = tmp_path / "a.tif"
    stored = np.moveaxis(scene, 0, axes.index("C"))
    tifffile.imwrite(path, stored, metadata={"axes": axes}, photometric="minisblack")
    stack = open_stack(path, channel=1)
    assert np.array_equal(stack.data, scene[1])
    assert np.array_equal(stack.read(channel=0), scene[0])


@pytest.mark.parametrize("planes", [2, 3, 4, 5])
@pytest.mark.parametrize("write", [write_imagej, write_ome])
def test_thin_stacks_stay_stacks(tmp_path, write, planes):
    assert open_stack(write(tmp_path / "a.tif", DATA[:planes])).shape == (planes, 40, 36)


@pytest.mark.parametrize("planes", [3, 6])
def test_a_tiff_written_plane_by_plane_is_one_stack(tmp_path, planes):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for plane in DATA[:planes]:
            writer.write(plane)
    assert np.array_equal(open_stack(tmp_path / "a.tif").data, DATA[:planes])


def test_three_untagged_planes_are_not_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DATA[:3], photometric="rgb", planarconfig="separate")
    assert np.array_equal(open_stack(tmp_path / "a.tif").data, DATA[:3])


def test_time_is_not_taken_for_depth(tmp_path):
    path = write_imagej(tmp_path / "a.tif", DATA, "TYX")
    with pytest.raises(CytoteachError, match=r"\(6, 40, 36\) with the axes TYX.*--axes ZYX"):
        open_stack(path)
    assert np.array_equal(open_stack(path, axes="zyx").data, DATA)


def test_four_untagged_axes_must_be_named(tmp_path):
    data = noise(3, 3, 64, 64)
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="minisblack")
    with pytest.raises(CytoteachError, match=r"\(3, 3, 64, 64\).*--axes"):
        open_stack(tmp_path / "a.tif")
    assert np.array_equal(open_stack(tmp_path / "a.tif", axes="CZYX", channel=2).data, data[2])
    assert np.array_equal(open_stack(tmp_path / "a.tif", axes="ZCYX", channel=2).data, data[:, 2])


# Voxel sizes


@pytest.mark.parametrize("write", [write_imagej, write_ome])
@pytest.mark.parametrize(("unit", "per_um"), [("nm", 1000), ("mm", 1e-3)])
def test_units_are_converted(tmp_path, write, unit, per_um):
    path = write(tmp_path / "a.tif", DATA, voxel=np.multiply((2, 0.4, 0.2), per_um).tolist(), unit=unit)
    assert open_stack(path).voxel_size == pytest.approx((2, 0.4, 0.2))


def test_a_negative_z_step_is_its_size(tmp_path):
    assert open_stack(write_lif(tmp_path / "a.lif", DATA, voxel=(-2, 0.5, 0.5))).voxel_size == (2, 0.5, 0.5)


def test_placeholders_are_not_calibrations(tmp_path):
    write_ome(tmp_path / "ones.tif", DATA, voxel=(1, 1, 1))
    write_imagej(tmp_path / "pixels.tif", DATA, unit="pixel")
    tifffile.imwrite(tmp_path / "dpi.tif", DATA, resolution=(72, 72), resolutionunit="inch")
    assert {open_stack(path).voxel_size for path in tmp_path.iterdir()} == {(None, None, None)}
    assert open_stack(tmp_path / "dpi.tif", voxel_size=(1, 1, 1)).voxel_size == (1, 1, 1)


# Channels, scenes and times


@pytest.mark.parametrize(
    ("wanted", "number"), [(None, 1), (2, 2), ("2", 2), ("gfp", 0), ("HOECHST", 1), ("alexa-647", 2)]
)
def test_channels_go_by_number_name_or_nuclear_stain(tmp_path, wanted, number):
    data = noise(3, 4, 8, 8)
    path = write_ome(tmp_path / "a.tif", data, "CZYX", channels=["GFP", "Hoechst 33342", "Alexa 647"])
    assert np.array_equal(open_stack(path, channel=wanted).data, data[number])


@pytest.mark.parametrize("wanted", [None, "DAPI", 2, -1])
def test_an_unclear_channel_lists_the_choices(tmp_path, wanted):
    path = write_zarr(tmp_path / "a.zarr", noise(2, 4, 8, 8), "CZYX", channels=["GFP", "nuclear envelope"])
    with pytest.raises(CytoteachError, match=r"0 \(GFP\), 1 \(nuclear envelope\)"):
        open_stack(path, channel=wanted)


def test_time_points_know_their_seconds(tmp_path):
    data = noise(3, 4, 8, 8)
    path = write_ome(tmp_path / "a.tif", data, "TZYX", notes={"TimeIncrement": 2, "TimeIncrementUnit": "min"})
    stack = open_stack(path, time=2)
    assert np.array_equal(stack.data, data[2])
    assert stack.source.time_s == 240
    with pytest.raises(CytoteachError, match="no time point 3; it has 3"):
        open_stack(path, time=3)


def test_tiles_are_scenes_with_stage_positions(tmp_path):
    tiles = noise(3, 4, 8, 8)
    stack = open_stack(write_lif(tmp_path / "a.lif", tiles), scene=2)
    assert np.array_equal(stack.data, tiles[2])
    assert stack.source.stage_um == pytest.approx((2000, 200))


def test_hdf5_gives_raw_else_the_largest_dataset_that_is_not_labels(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["labels"], file["t0/small"], file["t0/large"] = noise(9, 50, 50), DATA[:2], DATA
    assert np.array_equal(open_stack(path).data, DATA)
    assert ImageFile(path, labels=True).labels().shape == (9, 50, 50)
    with h5py.File(path, "a") as file:
        file["raw"] = DATA[:3]
    assert np.array_equal(open_stack(path).data, DATA[:3])


# Numbered planes


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_numbered_planes_are_one_stack_in_numerical_order(tmp_path, suffix):
    for number, plane in enumerate(DATA, 7):
        PIL.Image.fromarray(plane).save(tmp_path / f"embryo2_{number}.{suffix}")
    for path in (tmp_path, tmp_path / f"embryo2_9.{suffix}"):
        assert np.array_equal(open_stack(path).data, DATA)


def test_the_numbers_of_planes_can_count_channels_too(tmp_path):
    data = noise(3, 2, 8, 8)
    for z, channel in np.ndindex(3, 2):
        tifffile.imwrite(tmp_path / f"Series1_z{z:02}_ch{channel:02}.tif", data[z, channel])
    assert np.array_equal(open_stack(tmp_path, channel=1).data, data[:, 1])


def test_a_missing_plane_is_named(tmp_path):
    for number in (1, 2, 4, 5):
        tifffile.imwrite(tmp_path / f"z{number}.tif", DATA[number])
    with pytest.raises(CytoteachError, match="lacks the plane after 2"):
        open_stack(tmp_path)


def test_numbered_stacks_and_lone_snapshots_stay_apart(tmp_path):
    for number in (1, 2):
        write_ome(tmp_path / f"embryo{number}.tif", DATA)
    tifffile.imwrite(tmp_path / "embryo3.tif", DATA[0])
    assert [open_stack(tmp_path / f"embryo{number}.tif").shape[0] for number in (1, 2, 3)] == [6, 6, 1]
