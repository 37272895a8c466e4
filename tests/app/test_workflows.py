"""From a folder to checked results, in Chromium."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import tifffile
from playwright.sync_api import expect
from served import PATIENCE_MS, inside, nuclei, write_stack

import cytoteach as ct
from cytoteach.cli import main
from cytoteach.simulate.protoplasts import protoplasts


def show(user, name):
    user.page.get_by_label("Scene").select_option(label=name)
    return user.settle()


def run_and_compare(user, app, home, names):
    """The viewer, the app's run and the command line that it shows all give the same labels."""
    shown = [app.labels((index, 0), show(user, f"{name}.ome.tif")) for index, name in enumerate(names)]
    user.click("Run")
    user.page.get_by_label("Folder for the results").fill(str(home / "from the app"))
    user.click("Start the run")
    count = sum(len(np.unique(labels)) - 1 for labels in shown)
    user.sees("#run-status", rf"Finished: {count} \w+ in 2 stacks")
    with user.page.expect_popup() as opened:
        user.page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("body")).to_contain_text(names[1], timeout=PATIENCE_MS)

    user.page.get_by_label("Folder for the results").fill(str(home / "by command"))
    user.sees("#command", "by command")
    program, *arguments = shlex.split(user.page.locator("#command").inner_text())
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    assert (program, ended.value.code) == ("cytoteach", 0)
    for name, labels in zip(names, shown, strict=True):
        for out in ("from the app", "by command"):
            assert np.array_equal(tifffile.imread(home / out / f"{name}.labels.ome.tif"), labels)
    pd.testing.assert_frame_equal(
        *(pd.read_csv(home / out / "objects.csv") for out in ("from the app", "by command"))
    )

    user.click("Save the model")
    user.sees("#model-note", r"Saved as .*\.model\.json")
    assert ct.load_model(next(home.glob("*.model.json"))) == ct.open_lesson(app.session.file.path).model
    return shown[0]


@pytest.mark.parametrize("method", ["network", "planes"])
def test_nuclei(serve, visit, folder, tmp_path, method):
    app, truth = serve(method=method), nuclei()[1]
    user = visit(app.address)
    page = user.page
    user.click("Choose a folder…")
    user.click("stacks")
    user.sees("#picker-note", "2 image files")
    user.click("Open this folder")
    expect(page.get_by_label("Voxel size z")).to_have_value("1.5")
    page.wait_for_function("() => [...document.images].every((each) => each.naturalWidth)")

    untaught = app.labels(overlay=user.click("Nuclei") and show(user, "first.ome.tif"))
    user.sees("#answers", "^0 answers$")
    user.sees("#found", f"^{untaught.max()} nuclei$")
    user.sees("#saved", "Saved in cytoteach.lesson.json")
    assert page.locator("#proposal canvas").count() == 3
    assert page.locator("#strip canvas").count() >= 3

    user.press("g", "s", "L", "m", "n", "Space")
    user.sees("#answers", "^5 answers$")
    lesson = ct.open_lesson(tmp_path / "cytoteach.lesson.json")
    verdicts = [answer.verdict for answer in lesson.actions]
    assert verdicts == ["good", "too_small", "too_large", "merged", "not_nucleus", None]
    assert lesson.method == method
    user.press(*["Control+z"] * 6)
    assert np.array_equal(app.labels(overlay=show(user, "first.ome.tif")), untaught)
    user.press("Control+Shift+z")
    user.sees("#answers", "^1 answer$")
    user.press(*"gggg")
    user.sees("#quality-share", r"\d+%")

    show(user, "first.ome.tif")
    user.click_voxel(inside(truth, 24))
    user.press("g")
    judged = ct.open_lesson(tmp_path / "cytoteach.lesson.json").actions[-1].outline
    assert np.bincount(truth[judged.box][judged.mask]).argmax() == 24

    page.get_by_text("Channels and contrast").click()
    page.get_by_label("White level of Channel 0").fill("150")

    user.click("Proofread")
    show(user, "first.ome.tif")
    deleted, halved, restored = (inside(truth, label) for label in (1, 2, 3))
    left, right = ([*halved[:2], halved[2] + offset] for offset in (-4, 4))
    user.press("d")
    for voxel in (deleted, restored):
        user.click_voxel(voxel)
    assert not app.labels()[tuple(restored)]
    user.press("a")
    user.click_voxel(restored)
    for tool, parts in (("s", 2), ("m", 1), ("s", 2)):
        user.press(tool)
        for voxel in (left, right):
            user.click_voxel(voxel)
        labels = app.labels()
        assert len({labels[tuple(left)], labels[tuple(right)]} - {0}) == parts
    user.sees("#corrections", "^6 corrections$")

    user.click("Teach")
    user.press("s")
    user.click("Proofread")
    labels = run_and_compare(user, app, tmp_path, ["first", "second"])
    assert not labels[tuple(deleted)]
    assert len({labels[tuple(voxel)] for voxel in (left, right, restored)} - {0}) == 3


@pytest.mark.parametrize("method", ["rays", "flow"])
def test_cells(serve, visit, tmp_path, method):
    for seed, name in enumerate(("second", "first"), 1):
        stack, truth = protoplasts("cyt", seed=seed, cells=2, radius_um=(6, 7))
        write_stack(tmp_path / "cells" / f"{name}.ome.tif", stack.data, stack.voxel_size)
    one, other = inside(truth, 1), inside(truth, 2)
    app = serve(tmp_path / "cells", method=method)
    user = visit(app.address)
    page = user.page

    suggested = app.labels(overlay=user.click("Whole cells"))
    user.sees("#found", "^2 cells$")
    assert np.mean((suggested > 0) == (truth > 0)) > 0.9
    boxes = page.locator("#clusters input")
    assert boxes.count() == page.get_by_role("img", name="Mean profile").count() > 1
    ticked = [box for box in boxes.all() if box.is_checked()]
    for box in ticked:
        box.click()
    user.sees("#found", "^0 cells$")
    user.settle()
    user.press(*["Control+z"] * len(ticked))
    assert np.array_equal(app.labels(overlay=user.settle()), suggested)
    assert all(box.is_checked() for box in ticked)

    expect(page.get_by_label("Show the edge map")).to_be_visible(visible=method == "flow")
    if method == "flow":
        with page.expect_response(
            lambda each: re.search(r'"edge_map":\d', each.request.post_data or "")
        ) as answer:
            page.get_by_label("Show the edge map").click()
        assert answer.value.headers["content-type"] == "application/octet-stream"
        page.get_by_label("Show the edge map").click()

    user.press("d")
    user.click_voxel(other)
    user.sees("#seed-count", "^1 seed")
    assert not app.labels()[tuple(other)]
    user.press("a")
    user.click_voxel(other)
    user.sees("#seed-count", "^2 seeds")
    assert app.labels()[tuple(other)]

    user.click("See all cells →")
    user.sees("#gallery-count", "^4 cells in 2 stacks$")
    sure = [int(text.partition("%")[0]) for text in page.locator("#cards .sure").all_inner_texts()]
    assert sure == sorted(sure) and len(sure) == 4
    before = [app.labels((entry, 0)) for entry in (0, 1)]
    card = page.get_by_role("article", name="Cell 1 of second.ome.tif")
    card.get_by_label("Wrong").check()
    card.get_by_role("button", name="Next sample").click()
    user.sees("#seed-count", "^1 seed")
    user.settle()
    page.locator("#clusters input:not(:checked)").first.click()
    user.settle()
    user.click("Redo the marked cell →")
    user.sees("#gallery-count", "^4 cells in 2 stacks$")
    expect(page.locator("#cards input:checked")).to_have_count(0)
    after = [app.labels((entry, 0)) for entry in (0, 1)]
    assert np.array_equal(after[0], before[0])
    assert np.array_equal(after[1] == 2, before[1] == 2)
    assert not np.array_equal(after[1] == 1, before[1] == 1)

    user.click("Proofread")
    user.sees("#corrections", "^1 correction$")  # Not one for each stack whose cells were kept.
    show(user, "first.ome.tif")
    z, y, x = one
    top = int(np.flatnonzero(after[0][z, :, x] == after[0][z, y, x])[0])
    user.press("b")
    for voxel in (one, [z, top + 4, x]):
        user.click_voxel(voxel)
    user.press("Enter")
    labels = run_and_compare(user, app, tmp_path, ["first", "second"])
    assert abs(np.flatnonzero(labels[z, :, x] == labels[z, y, x])[0] - (top + 4)) <= 1
