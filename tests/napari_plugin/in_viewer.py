"""Tests that need a screen. test_plugin.py runs them under Xvfb."""

import threading
import time
from importlib.resources import files

import napari
import numpy as np
import pytest
import tifffile
from examples import write_embryo
from npe2 import PluginManifest
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QApplication

import cytoteach as ct
from cytoteach.io.readers import READERS
from cytoteach.napari import panels
from cytoteach.simulate.protoplasts import protoplasts


@pytest.fixture(scope="module")
def window():
    viewer = napari.Viewer(show=False)
    QCursor.setPos(0, 0)  # napari's status bar fails in 3D under a pointer that has never moved.
    viewer.show()
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window):
    yield window
    window.layers.clear()
    window.dims.ndisplay = 2
    for widget in list(window.window.dock_widgets.values()):
        window.window.remove_dock_widget(widget.native)


@pytest.fixture(scope="module")
def embryo(tmp_path_factory):
    """The file, and what the Python API finds in it."""
    path = tmp_path_factory.mktemp("stacks") / "embryo.ome.tif"
    write_embryo(path)
    result = ct.segment(ct.open_stack(path))
    assert len(result.bodies) > 10
    return path, result


@pytest.fixture
def series(embryo, tmp_path):
    """Two time points, of which the second has lost half its nuclei."""
    first = embryo[1].stack.read()[10:30]
    second = np.where(np.arange(160) < 80, first, 100).astype(first.dtype)
    metadata = {"axes": "TZYX", "spacing": 1.5, "unit": "um"}
    path = tmp_path / "series.tif"
    tifffile.imwrite(path, np.stack([first, second]), imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def panel_of(viewer, name):
    return viewer.window.add_plugin_dock_widget("cytoteach", name)[1]


def wait(panel):
    while panel.is_busy:
        QApplication.processEvents()
        time.sleep(0.005)
    return panel.message.text()


def press(panel, **values):
    for name, value in values.items():
        getattr(panel, name).value = value
    panel.button.native.click()
    return wait(panel)


def test_the_manifest_offers_every_format_that_is_read():
    [reader] = PluginManifest.from_file(str(files("cytoteach.napari") / "napari.yaml")).contributions.readers
    assert {f"*{suffix}" for suffix in READERS} <= set(reader.filename_patterns)


def test_a_file_opens_with_its_channels_and_scale(viewer, embryo):
    path, result = embryo
    dapi, gfp = viewer.open(path, plugin="cytoteach")
    assert (dapi.name, gfp.name) == ("embryo DAPI", "embryo GFP")
    assert dapi.scale.tolist() == [1.5, 0.5, 0.5]
    assert str(dapi.units[0]) == "micrometer"
    assert np.array_equal(np.asarray(gfp.data), result.stack.read(channel=1))
    assert (viewer.screenshot(flash=False)[..., :3].max(axis=-1) > 100).mean() > 0.01


def test_segmenting_gives_the_labels_table_and_surfaces_of_the_python_api(viewer, embryo):
    path, result = embryo
    dapi, _ = viewer.open(path, plugin="cytoteach")
    said = press(panel_of(viewer, "Segment"), image=dapi)
    assert said == f"Found {len(result.bodies)} objects in embryo DAPI. Voxel size: 1.5 × 0.5 × 0.5 µm."
    labels, surfaces = viewer.layers[2:]
    assert np.array_equal(np.asarray(labels.data), result.labels)
    assert labels.features.drop(columns="index").equals(result.table)
    table = result.table
    whole = table["label"][~table["touches_z_border"] & ~table["touches_xy_border"]].iloc[0]
    mine = surfaces.features["label"] == whole
    assert surfaces.vertices[mine] * surfaces.scale == pytest.approx(result.mesh(whole).vertices)
    assert viewer.dims.range[0] == (0, 39 * 1.5, 1.5)
    assert surfaces.vertex_colors[mine][0] == pytest.approx(labels.get_color(whole))
    inside = np.argwhere(result.labels == whole).mean(axis=0).round() * labels.scale
    viewer.dims.set_point(0, inside[0])
    assert f"label: {whole}\n" in labels._get_tooltip_text(inside, world=True)
    assert not surfaces.visible
    viewer.dims.ndisplay = 3
    assert surfaces.visible


@pytest.mark.parametrize(
    ("placing", "expected"),
    [
        ({"scale": (1500, 500, 500), "units": "nm", "translate": (9, 8, 7)}, "1.5 × 0.5 × 0.5 µm"),
        ({"scale": (1.5, 0.5, 0.5)}, "1.5 × 0.5 × 0.5 µm"),
        ({"scale": (3, 1, 1)}, "unknown"),
    ],
)
def test_a_layer_from_elsewhere_brings_its_own_scale(viewer, embryo, placing, expected):
    image = viewer.add_image(embryo[1].stack.read()[10:30], **placing)
    assert press(panel_of(viewer, "Segment"), surfaces=False).endswith(f"Voxel size: {expected}.")
    assert viewer.layers[1].data_to_world((1, 2, 3)) == image.data_to_world((1, 2, 3))


def test_segmenting_in_the_3d_view_shows_the_surfaces(viewer, embryo):
    viewer.add_image(embryo[1].stack.read()[10:30], scale=(1.5, 0.5, 0.5))
    viewer.dims.ndisplay = 3
    assert press(panel_of(viewer, "Segment")).startswith("Found")
    assert [layer.visible for layer in viewer.layers] == [True] * 3


def test_changed_data_is_segmented_and_not_the_file_it_came_from(viewer, embryo):
    dapi, _ = viewer.open(embryo[0], plugin="cytoteach")
    dapi.data = dapi.data * 0
    assert press(panel_of(viewer, "Segment"), image=dapi).startswith("Found 0 objects")


def test_the_time_point_that_is_shown_is_segmented(viewer, series):
    viewer.open(series, plugin="cytoteach")
    viewer.dims.set_point(0, 1)
    press(panel_of(viewer, "Segment"))
    _, labels, surfaces = viewer.layers
    assert np.array_equal(labels.data[0], ct.segment(ct.open_stack(series, time=1)).labels)
    assert labels.extent.world[:, 0].tolist() == surfaces.extent.world[:, 0].tolist() == [1, 1]


def test_a_cell_model_takes_its_seeds_from_points(viewer, tmp_path):
    stack, truth = protoplasts("cyt", seed=0, cells=1, radius_um=(7, 10))
    lesson = ct.CellLesson()
    lesson.choose([cluster for cluster in lesson.add_sample(stack) if cluster.suggested])
    lesson.model.save(tmp_path / "cells.model.json")
    centre = np.argwhere(truth).mean(axis=0).round()
    viewer.add_image(stack.read(), scale=stack.voxel_size)
    points = viewer.add_points([centre * stack.voxel_size])
    press(panel_of(viewer, "Segment"), model=tmp_path / "cells.model.json", seeds=points)
    expected = ct.segment(stack, lesson.model, seeds=[centre]).labels
    assert expected.any()
    assert np.array_equal(viewer.layers[2].data, expected)


def test_work_runs_off_the_ui_thread_and_can_be_cancelled(viewer, monkeypatch):
    threads, may_go_on = [], threading.Event()

    def held_back(*arguments, **options):
        threads.append(threading.current_thread())
        may_go_on.wait(60)
        return ct.segment(*arguments, **options)

    monkeypatch.setattr(panels, "segment", held_back)
    viewer.add_image(np.zeros((8, 40, 40)))
    panel = panel_of(viewer, "Segment")
    panel.button.native.click()
    assert panel.button.text == "Cancel"
    panel.button.native.click()
    may_go_on.set()
    assert (wait(panel), panel.button.text, len(viewer.layers)) == ("Cancelled.", "Segment", 1)
    assert threads[0] is not threading.main_thread()


def test_refusals_appear_in_the_panel(viewer, tmp_path):
    panel = panel_of(viewer, "Segment")
    assert "open a stack first" in press(panel)
    assert "not a stack" in press(panel, image=viewer.add_image(np.zeros((9, 9))))
    stack = viewer.add_image(np.zeros((9, 9, 9)))
    assert "gone.json cannot be read" in press(panel, image=stack, model=tmp_path / "gone.json")


def test_a_saved_result_opens_over_its_stack_with_table_and_surfaces(viewer, embryo, tmp_path):
    result = embryo[1]
    press(panel_of(viewer, "Open"), file=result.save(tmp_path)[0])
    *images, labels, surfaces = viewer.layers
    assert [image.name for image in images] == ["embryo DAPI", "embryo GFP"]
    assert np.array_equal(np.asarray(labels.data), result.labels)
    assert labels.features["volume_um3"].tolist() == pytest.approx(result.table["volume_um3"].tolist())
    assert set(surfaces.features["label"]) == set(result.table["label"])


def test_in_a_saved_series_each_object_finds_its_own_row(viewer, series, tmp_path):
    ct.segment_files([series], tmp_path / "out")
    series.unlink()
    [labels] = viewer.open(tmp_path / "out" / "series.record.json", plugin="cytoteach")
    assert set(labels.features["time"]) == {0, 1}
    volumes = np.bincount(np.asarray(labels.data).ravel())
    assert volumes[labels.features["index"]].tolist() == labels.features["volume_vox"].tolist()


def test_the_open_panel_takes_a_scene_and_axes(viewer, tmp_path):
    data = np.arange(2 * 5 * 8 * 9, dtype=np.uint16).reshape(2, 5, 8, 9)
    tifffile.imwrite(tmp_path / "plain.tif", data)
    panel = panel_of(viewer, "Open")
    assert "axes" in press(panel, file=tmp_path / "plain.tif")
    assert press(panel, axes="MZYX", scene=1) == "plain.tif has 2 scenes."
    assert np.array_equal(np.asarray(viewer.layers[0].data), data[1])
