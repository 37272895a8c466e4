from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import noise, write_czi, write_czi_blocks

from cytoteach import CytoteachError, open_stack
from cytoteach.io import ImageFile, files

TILES = noise(2, 3, 8, 10)


def write_mosaic(path, **options):
    """The second tile lies 6 pixels right of the first and 2 below, and comes first in the file."""
    corners = {1: (-3, 26), 0: (-5, 20)}
    blocks = [
        ({"S": 0, "M": tile, "Z": z, "Y": y, "X": x}, plane)
        for tile, (y, x) in corners.items()
        for z, plane in enumerate(TILES[tile])
    ]
    pyramid = ({"S": 0, "Z": 0, "Y": -5, "X": 20, "zoom": 2}, noise(6, 9))
    scene = (
        '<S><Scenes><Scene Index="0" Name="A1"><CenterPosition>100,200</CenterPosition></Scene></Scenes></S>'
    )
    return write_czi_blocks(path, [*blocks, pyramid], dimensions=scene, **options)


def stitched():
    whole = np.zeros((3, 10, 16), np.uint16)
    whole[:, :8, :10], whole[:, 2:, 6:] = TILES
    return whole


@pytest.mark.parametrize("zstd", [False, True])
def test_a_mosaic_is_its_stitched_image_and_then_its_tiles(tmp_path, zstd):
    file = ImageFile(write_mosaic(tmp_path / "a.czi", zstd=zstd))
    assert [(scene.name, scene.stage_um, scene.image.has_merged_copy) for scene in file.scenes] == [
        ("A1", (200, 100), False),
        ("A1 tile 0", (199.5, 98.5), True),  # Its centre is 1 and 3 pixels of 0.5 µm from the mosaic's.
        ("A1 tile 1", (200.5, 101.5), True),
    ]
    for scene, expected in enumerate([stitched(), *TILES]):
        assert np.array_equal(file.stack(scene=scene).data, expected)


@pytest.mark.parametrize("zstd", [False, True])
def test_threads_read_windows_across_tiles(tmp_path, monkeypatch, zstd):
    monkeypatch.setattr(files, "_KEPT_BYTES", 0)
    data = open_stack(write_mosaic(tmp_path / "a.czi", zstd=zstd)).data
    boxes = [np.s_[z:, y : y + 4, x : x + 5] for z, y, x in np.ndindex(3, 7, 12)]
    with ThreadPoolExecutor(4) as pool:
        for box, values in zip(boxes, pool.map(data.__getitem__, boxes), strict=True):
            assert np.array_equal(values, stitched()[box])


def test_scenes_times_and_dyes(tmp_path):
    data = noise(2, 3, 2, 4, 6, 5)
    blocks = [(dict(zip("STCZ", at, strict=True)), data[at]) for at in np.ndindex(data.shape[:4])]
    channels = '<Channels><Channel Name="Ch1"/><Channel Name="Ch2"><Fluor>DAPI</Fluor></Channel></Channels>'
    path = write_czi_blocks(tmp_path / "a.czi", blocks, dimensions=channels, stamps=[50, 60, 75.5])
    stack = open_stack(path, scene=1, time=2)
    assert np.array_equal(stack.data, data[1, 2, 1])
    assert stack.source.time_s == 25.5


@pytest.mark.parametrize("zstd", [False, True])
def test_colours_are_channels(tmp_path, zstd):
    data = noise(3, 6, 5, 3)
    path = write_czi(tmp_path / "a.czi", data, zstd=zstd)
    assert np.array_equal(open_stack(path, channel="red").data, data[..., 0])


def test_one_file_of_several_is_refused(tmp_path):
    content = bytearray((path := write_czi(tmp_path / "a.czi", TILES[0])).read_bytes())
    content[content.index(b"ZISRAWDIRECTORY") + 160 + 14] = 1  # The first plane's file.
    path.write_bytes(content)
    with pytest.raises(CytoteachError, match="split over several files"):
        open_stack(path)
