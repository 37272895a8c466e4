import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from samples import VOXEL, balls, noise
from scipy import ndimage

from cytoteach import CytoteachError, Result, Stack
from cytoteach.measure import table
from cytoteach.stack import Channel


def measured(values, labels, voxel_size=VOXEL):
    return Result.of_labels(Stack(values, voxel_size=voxel_size), labels).table


def test_a_bar_of_three_voxels_by_hand():
    values, labels = np.full((3, 9, 11), 5, np.uint8), np.zeros((3, 9, 11), int)
    values[1, 3:6, 4:7] = values[1, 4, [3, 7]] = 8  # All that is one pixel from the bar.
    values[1, 4, 4:7], labels[1, 4, 4:7] = (10, 20, 255), 7
    row = measured(values, labels, (2, 1, 1)).iloc[0].dropna().to_dict()
    assert row == pytest.approx(
        {
            "label": 7,
            **{"z_vox": 1, "y_vox": 4, "x_vox": 5, "z_um": 2, "y_um": 4, "x_um": 5},
            **{"volume_vox": 3, "volume_um3": 6, "diameter_um": (36 / np.pi) ** (1 / 3)},
            **{"extent_z_vox": 1, "extent_y_vox": 1, "extent_x_vox": 3},
            **{"touches_z_border": False, "touches_xy_border": False},
            **{"intensity_mean_ch0": 95, "intensity_sd_ch0": ((85**2 + 75**2 + 160**2) / 3) ** 0.5},
            **{"intensity_max_ch0": 255, "intensity_sum_ch0": 285, "saturated_share_ch0": 1 / 3},
            **{"shell_mean_ch0": 8, "background_ch0": 5},
        }
    )


@settings(deadline=None, derandomize=True, max_examples=60, database=None)
@given(
    arrays(
        np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=7), elements=st.sampled_from([0, 0, 1, 2, 9])
    ),
    st.sampled_from([(0.4, 0.3, 0.45), (2, 0.6, 0.6), (0.9, 0.8, 0.8)]),
    st.sampled_from(["u1", ">u2", "i2", "u4", "f2", "f4", "f8"]),
)
def test_the_table_agrees_with_scipy(labels, voxel_size, dtype):
    values = (noise(*labels.shape) % 200).astype(dtype)
    result = Result.of_labels(Stack(values, voxel_size=voxel_size), labels)
    assert np.array_equal(result.labels, labels)
    assert result.table["label"].tolist() == np.unique(labels[labels > 0]).tolist()
    for row in result.table.itertuples():
        mask = labels == row.label
        shell = values[(ndimage.distance_transform_edt(~mask, voxel_size) <= 1) & (labels == 0)].astype(float)
        inside = values[mask].astype(float)
        assert (row.z_vox, row.y_vox, row.x_vox) == pytest.approx(ndimage.center_of_mass(mask))
        assert (row.volume_vox, row.intensity_max_ch0) == (mask.sum(), inside.max())
        assert (row.intensity_mean_ch0, row.intensity_sd_ch0) == pytest.approx((inside.mean(), inside.std()))
        assert row.shell_mean_ch0 == pytest.approx(shell.mean() if shell.size else np.nan, nan_ok=True)


def test_the_table_is_the_same_when_the_stack_is_read_in_regions(monkeypatch):
    whole = measured(noise(14, 48, 48), balls())
    monkeypatch.setattr(table, "_REGION_VOXELS", 1000)
    assert measured(noise(14, 48, 48), balls()).equals(whole)


def test_the_background_is_local_and_leaves_neighbours_out():
    labels = balls([(6, 12, 12), (6, 12, 27), (6, 12, 80)], (13, 24, 96))
    values = np.where(labels, 3000, np.where(np.arange(96) < 55, 100, 400))
    rows = measured(values, labels)
    assert rows["background_ch0"].tolist() == rows["shell_mean_ch0"].tolist() == [100, 100, 400]


@pytest.mark.parametrize(
    ("dtype", "peak", "share"), [("u2", 4095, 0.5), ("u2", 4000, 0), ("f4", 0.7, np.nan)]
)
def test_saturation_is_at_a_detectors_full_scale(dtype, peak, share):
    values = np.array([[[peak, peak / 2, 0]]]).astype(dtype)
    found = measured(values, np.array([[[1, 1, 0]]]))["saturated_share_ch0"][0]
    assert found == pytest.approx(share, nan_ok=True)


def test_nan_is_no_signal():
    row = measured(np.array([[[2, np.nan, 4, np.nan, 1]]]), np.array([[[1, 1, 1, 0, 0]]])).iloc[0]
    assert (row.volume_vox, row.intensity_mean_ch0, row.shell_mean_ch0) == (3, 3, 1)


def test_every_channel_has_its_own_columns():
    labels = balls()
    channels = [Channel(name, labels * k) for k, name in enumerate(["Alexa 488", "", "a-b", "a b"], 1)]
    rows = Result.of_labels(Stack(labels, channels=channels), labels).table.filter(like="intensity_mean_")
    assert {name.removeprefix("intensity_mean_"): value for name, value in rows.iloc[0].items()} == {
        "Alexa_488": 1,
        "ch1": 2,
        "a_b_ch2": 3,
        "a_b_ch3": 4,
    }


def test_contact_with_z_faces_is_told_from_contact_with_the_sides():
    centres = [(7, 24, 24), (3, 12, 12), (0, 36, 36), (13, 36, 12), (7, 0, 36), (7, 24, 47)]
    rows = measured(noise(14, 48, 48), balls(centres))
    assert rows["touches_z_border"].tolist() == [False, False, True, True, False, False]
    assert rows["touches_xy_border"].tolist() == [False, False, False, False, True, True]


def test_without_a_voxel_size_only_the_micrometre_columns_are_empty():
    rows = measured(noise(14, 48, 48), balls(), None)
    assert set(rows.columns[rows.isna().any()]) == {"score", *rows.filter(regex="_um3?$").columns}


def test_no_objects_give_the_same_header():
    empty = measured(noise(14, 48, 48), np.zeros((14, 48, 48), int))
    assert empty.empty
    assert list(empty.columns) == list(measured(noise(14, 48, 48), balls()).columns)


@pytest.mark.parametrize("value", [-1, 0.5, np.nan, 2.0**32])
def test_an_image_is_not_taken_for_labels(value):
    with pytest.raises(CytoteachError, match="not a label image"):
        measured(np.ones((1, 1, 2)), np.array([[[1, value]]]))
