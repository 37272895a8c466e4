"""A stack that is too large to keep is read box by box. Here the limit is lowered so that every stack is."""

import collections
import io
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import WRITERS, noise, write_ome

from cytoteach import open_stack
from cytoteach.io import caches, files, image

DATA = noise(6, 40, 36)


@st.composite
def boxes(draw, shape=DATA.shape):
    starts = [draw(st.integers(0, side - 1)) for side in shape]
    return tuple(slice(at, draw(st.integers(at + 1, side))) for at, side in zip(starts, shape, strict=True))


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(files, "_KEPT_BYTES", 0)
    monkeypatch.setattr(caches, "_TILE", (1, 8, 8))


@pytest.mark.parametrize("name", WRITERS)
def test_any_box_of_any_format(tmp_path, all_are_large, name):
    stack = open_stack(WRITERS[name](tmp_path / name, DATA))

    @settings(deadline=None, derandomize=True, max_examples=12, database=None)
    @given(boxes())
    def check(box):
        assert np.array_equal(stack.read(box), DATA[box])

    check()


@pytest.mark.parametrize("bytes_per_call", [0, 100, 10**6])
def test_a_window_is_the_same_however_it_is_cut_into_reads(monkeypatch, bytes_per_call):
    monkeypatch.setattr(image, "_BYTES_PER_CALL", bytes_per_call)
    stored = DATA.astype(">u2")
    file = io.BytesIO(b"head" + stored.tobytes())

    @settings(deadline=None, derandomize=True, max_examples=30, database=None)
    @given(boxes())
    def check(box):
        assert np.array_equal(image.window(file, 4, stored.strides, stored.dtype, box), DATA[box])

    check()


@pytest.mark.parametrize("cache", [caches.InMemory, caches.OnDisk])
def test_each_voxel_is_decoded_once(all_are_large, cache):
    decoded = np.zeros(DATA.shape, int)

    def read(box):
        assert box[0].start % 4 == 0
        decoded[box] += 1
        return DATA[box]

    volume = cache(read, DATA.shape, DATA.dtype, 4 if cache is caches.InMemory else (4, 16, 16))
    for z in range(6):
        volume((slice(z, z + 1), slice(0, 40), slice(0, 36)))
    volume((slice(0, 6), slice(7, 33), slice(7, 33)))
    assert (decoded == 1).all()


def test_a_full_disk_only_makes_it_slower(all_are_large, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(5000))
    volume = caches.OnDisk(DATA.__getitem__, DATA.shape, DATA.dtype, (4, 16, 16))
    for _ in range(2):
        assert np.array_equal(volume((slice(0, 6), slice(0, 40), slice(0, 36))), DATA)
    assert 0 < volume._file.seek(0, 2) < 5000


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_only_the_stack_that_is_asked_for_is_read(tmp_path, compression):
    path = write_ome(tmp_path / "a.tif", np.ones((8, 4, 4, 256, 256), "u2"), "TZCYX", compression=compression)
    open_stack(path, channel=0)
    tracemalloc.start()
    open_stack(path, time=5, channel=2).read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # The stack has 2 MB in all its channels, and the file 17.
