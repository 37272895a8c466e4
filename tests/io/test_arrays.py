"""Stacks from the arrays of other libraries, and in notebooks."""

import io

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from PIL import Image
from samples import VOXEL, balls, nuclei

import cytoteach as ct
from cytoteach.draw.overview import OUTLINE_COLOURS
from cytoteach.stack import Channel

ARRAYS = {
    "Dask": lambda data: da.from_array(data, chunks=(5, 20, 20)),
    "zarr": lambda data: zarr.create_array({}, data=data, chunks=(5, 20, 20)),
    "xarray": xr.DataArray,
    "xarray on Dask, named in another order": lambda data: xr.DataArray(
        da.from_array(data.T), dims=list("XYZ")
    ),
    "Fortran order": np.asfortranarray,
    "big-endian": lambda data: data.astype(">u2"),
}


@pytest.mark.parametrize("kind", ARRAYS)
def test_any_array_gives_the_result_of_numpy(tmp_path, kind):
    plain, other = (
        ct.segment(ct.Stack(data, voxel_size=VOXEL)) for data in (nuclei(), ARRAYS[kind](nuclei()))
    )
    assert len(plain.table) == 3
    assert np.array_equal(other.labels, plain.labels)
    for one, two in zip(plain.save(tmp_path / "a"), other.save(tmp_path / "b"), strict=True):
        assert one.read_bytes() == two.read_bytes()


def test_a_lazy_array_is_read_only_where_it_is_needed():
    stack = ct.Stack(da.ones((4000,) * 3, chunks=(10, 4000, 1000), dtype="u1"))
    assert stack.read(np.s_[:1, :2, 3000:3003]).sum() == 6


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (np.zeros((4, 4)), {}, r"shape \(4, 4\)"),
        ("a.tif", {}, r"pass one \(Z, Y, X\) array"),
        (np.zeros((1, 1, 1), complex), {}, "complex128"),
        (np.zeros((1, 1, 1)), {"voxel_size": (1, 1)}, "three sizes"),
        (np.zeros((1, 1, 1)), {"channels": [Channel("a", np.zeros((1, 1, 2)))]}, r"shape \(1, 1, 1\)"),
    ],
)
def test_what_is_no_stack_is_refused(data, options, cause):
    with pytest.raises(ct.CytoteachError, match=cause):
        ct.Stack(data, **options)


def test_stacks_and_results_draw_themselves():
    def outlines(shown):
        pixels = np.array(Image.open(io.BytesIO(shown._repr_png_())).convert("RGB"))
        return sum((pixels == colour).all(axis=-1).any() for colour in OUTLINE_COLOURS)

    stack = ct.Stack(nuclei(), voxel_size=VOXEL)
    result = ct.Result.of_labels(stack, balls())
    assert (outlines(stack), outlines(result)) == (0, 3)
    assert repr(stack) == "<Stack of 14 × 48 × 48 uint16 voxels, voxel size 1.5 × 0.5 × 0.5 µm, channel 0>"
    assert repr(result).startswith("<Result with 3 objects in <Stack")
