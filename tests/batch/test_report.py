import re
import sys

import numpy as np
import pytest
from PIL import Image
from samples import VOXEL, Threshold, balls, nuclei, write_ome
from scipy import ndimage

from cytoteach import Result, Stack, __version__, segment_files
from cytoteach.draw.overview import OUTLINE_COLOURS, overview
from cytoteach.measure.labels import LabelVolume
from cytoteach.model import Appearance
from cytoteach.objects import Body, box_at


def sections(summary):
    parts = re.split(r"<h2>(.*?)</h2>", summary.report.read_text(encoding="utf-8"))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_what_failed_or_stands_out_comes_first_and_the_methods_last(tmp_path):
    write_ome(tmp_path / "a usual.tif", nuclei())
    write_ome(tmp_path / "bright.tif", nuclei() * 4)
    write_ome(tmp_path / "coarse.tif", nuclei(), voxel=(1.5, 2, 2))
    (tmp_path / "empty.tif").touch()
    model = Threshold(level=600, taught_on=(Appearance(voxel_size=VOXEL, contrast=1000),))
    page = sections(segment_files(tmp_path, tmp_path / "out", model))
    assert list(page) == ["Check these first", "Counts", "Sizes", "Outlines", "Methods"]
    failed, bright, coarse = page["Check these first"].split("<li>")[1:]
    assert "empty.tif is empty" in failed
    assert re.search(r"bright.tif.*contrast is 4.\d times higher", bright)
    assert re.search(r"coarse.tif.*pixels are 4.0 times coarser", coarse)
    assert re.findall("<h3>(.*?)</h3>", page["Outlines"]) == ["bright.tif", "coarse.tif", "a usual.tif"]
    assert f"in 3 stacks (channel number 0) with cytoteach {__version__}" in page["Methods"]


def test_an_untaught_model_compares_a_stack_with_the_others(tmp_path):
    for number in range(5):
        write_ome(tmp_path / f"{number}.tif", nuclei(count=3 * bool(number)))
    (odd,) = sections(segment_files(tmp_path, tmp_path / "out", Threshold()))["Check these first"].split(
        "<li>"
    )[1:]
    assert re.search(
        r"0.tif.*No object was found.*most of the other stacks, its contrast is .* times lower", odd
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_names_stay_text_and_the_page_loads_nothing(tmp_path):
    channels = np.stack([nuclei()] * 2)
    write_ome(tmp_path / "<script>.tif", channels, "CZYX", channels=["<script>", "b"])
    (tmp_path / "<script>2.tif").touch()
    page = segment_files(tmp_path, tmp_path / "out", Threshold(), channel=0).report.read_text(
        encoding="utf-8"
    )
    assert "<script" not in page
    assert page.count("&lt;script&gt;") >= 4
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"data:", "#stac"}


@pytest.mark.parametrize("values", [nuclei(), np.zeros((14, 48, 48)), np.full((14, 48, 48), np.nan)])
def test_the_overview_shows_a_ball_as_three_circles(tmp_path, values):
    result = Result.of_labels(Stack(values, voxel_size=VOXEL), balls([(7, 20, 30)], radius_um=5.3))
    with Image.open(result.save(tmp_path)[2]) as picture:
        outline = (np.array(picture.convert("RGB")) == OUTLINE_COLOURS[1]).all(axis=-1)
    circles = ndimage.find_objects(ndimage.label(outline, np.ones((3, 3)))[0])
    sides = [side.stop - side.start for circle in circles for side in circle]
    assert len(circles) == 3
    assert max(sides) < 1.1 * min(sides)


def test_the_overview_of_a_huge_stack_shows_the_part_with_most_objects():
    cube = np.ones((6, 20, 20), bool)
    starts = [(2, 100, 100), *((2, 70_000, 50_000 + 30 * k) for k in range(5))]
    bodies = [Body(label, box_at(start, cube.shape), cube) for label, start in enumerate(starts, 1)]
    stack = Stack(np.broadcast_to(np.uint8(0), (10, 100_000, 100_000)), voxel_size=VOXEL)
    pixels = np.array(overview(stack, LabelVolume(bodies, stack.shape)).convert("RGB"))
    assert [(pixels == colour).all(axis=-1).any() for colour in OUTLINE_COLOURS].count(True) == 5
