"""Each reader, given a file that is cut short, empty, or absurd, refuses it in bounded memory."""

import json
import re
import struct
import tracemalloc

import h5py
import numpy as np
import pytest
import tifffile
from samples import REAL_FILES, WRITERS, needs_real_files, noise, write_lif, write_oif

from cytoteach import CytoteachError, open_stack
from cytoteach.io.readers import READERS

DATA = noise(6, 40, 36)
HUGE = 2**31 - 1


def assert_refused(path):
    with pytest.raises(CytoteachError):  # Once without tracing, since importing a reader takes memory too.
        open_stack(path, channel=0).read()
    tracemalloc.start()
    try:
        with pytest.raises(CytoteachError, match=re.escape(path.name)) as refusal:
            open_stack(path, channel=0).read()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert "\n" not in str(refusal.value)


def patch(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("content", [b"", b"This is no image.\n" * 300], ids=["empty", "text"])
def test_files_that_hold_no_image(tmp_path, suffix, content):
    (path := tmp_path / f"a{suffix}").write_bytes(content)
    assert_refused(path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_truncated_files(tmp_path, name, share):
    path = WRITERS[name](tmp_path / name, DATA)
    largest = max((file for file in tmp_path.rglob("*") if file.is_file()), key=lambda f: f.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: int(share * largest.stat().st_size)])
    assert_refused(path)


@needs_real_files
@pytest.mark.parametrize(
    "name", ["nd2/example-zstack.nd2", "oib/test.oib", "lsm/test.lsm", "czi/3T-4C-3Z-2pos.czi"]
)
def test_truncated_real_files(tmp_path, name):
    content = (REAL_FILES / name).read_bytes()
    (path := tmp_path / name.split("/")[1]).write_bytes(content[: len(content) // 3])
    assert_refused(path)


@pytest.mark.parametrize("name", ["imagej.tif", "strips.ome.tif", "tiles.ome.btf"])
@pytest.mark.parametrize("side", [30_000, HUGE])
def test_absurd_tiff_pages(tmp_path, name, side):
    path = WRITERS[name](tmp_path / name, DATA)
    with tifffile.TiffFile(path, mode="r+") as tif:
        for tag in [page.tags[each] for page in tif.pages for each in ("ImageWidth", "ImageLength")]:
            tag.overwrite(side)
    assert_refused(path)


@pytest.mark.parametrize(
    ("name", "claim"), [("imagej.tif", r"(images=|slices=)6"), ("a.ome.tif", r'(SizeZ=")6')]
)
def test_absurd_tiff_descriptions(tmp_path, name, claim):
    path = WRITERS[name](tmp_path / name, DATA)
    tifffile.tiffcomment(path, re.sub(claim, rf"\g<1>{HUGE}", tifffile.tiffcomment(path)).encode())
    assert_refused(path)


@pytest.mark.parametrize("name", ["a.mrc", "a.dv"])
def test_absurd_mrc(tmp_path, name):
    patch(path := WRITERS[name](tmp_path / name, DATA), 0, "<3i", 30_000, 30_000, 30_000)
    assert_refused(path)


@pytest.mark.parametrize(("name", "header"), [("v4.ome.zarr", ".zarray"), ("v5.ome.zarr", "zarr.json")])
def test_absurd_zarr(tmp_path, name, header):
    header = WRITERS[name](tmp_path / name, DATA) / "0" / header
    header.write_text(json.dumps(json.loads(header.read_text()) | {"shape": [30_000] * 3}))
    assert_refused(tmp_path / name)


def test_absurd_hdf5(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("raw", (30_000,) * 3, "u2", chunks=(8, 8, 8))
    assert_refused(tmp_path / "a.h5")


def test_absurd_imaris(tmp_path):
    with h5py.File(path := WRITERS["a.ims"](tmp_path / "a.ims", DATA), "a") as file:
        file["DataSetInfo/Image"].attrs["X"] = np.array(list(str(HUGE)), "S1")
    assert_refused(path)


def test_absurd_lif_and_oif(tmp_path):
    assert_refused(write_lif(tmp_path / "a.lif", DATA, claimed_width=HUGE))
    assert_refused(write_oif(tmp_path / "a.oif", DATA, claimed_width=HUGE))


@pytest.mark.parametrize("name", ["a.czi", "zstd.czi"])
@pytest.mark.parametrize("side", [50, 30_000, HUGE])
def test_absurd_czi(tmp_path, name, side):
    path = WRITERS[name](tmp_path / name, DATA)
    for entry in re.finditer(rb"X\0{7}\x24\0\0\0|Y\0{7}\x28\0\0\0", path.read_bytes()):
        patch(path, entry.start() + 8, "<ifi", side, 0, side)
    assert_refused(path)


@pytest.mark.parametrize("segment", [b"ZISRAWDIRECTORY", b"ZISRAWMETADATA", b"ZISRAWSUBBLOCK"])
def test_absurd_czi_segments(tmp_path, segment):
    path = WRITERS["zstd.czi"](tmp_path / "a.czi", DATA)
    patch(path, path.read_bytes().index(segment) + 16, "<qq", HUGE, HUGE)
    assert_refused(path)


@needs_real_files
def test_absurd_nd2(tmp_path):
    (path := tmp_path / "a.nd2").write_bytes((REAL_FILES / "nd2/example-zstack.nd2").read_bytes())
    for entry in re.finditer(re.escape("uiHeight\0".encode("utf-16-le")), path.read_bytes()):
        patch(path, entry.end(), "<i", HUGE)
    assert_refused(path)
