"""The app on stacks of every kind, and its runs."""

import shlex
import threading

import numpy as np
import pandas as pd
import pytest
import tifffile
from balls import ball_labels, recorded
from playwright.sync_api import expect
from served import CENTRES_UM, VOXEL_SIZE, inside, nuclei, write_stack

import cytoteach as ct
from cytoteach.app import catalogue, running, sampling
from cytoteach.measure.labels import bodies_in
from cytoteach.model import Findings
from cytoteach.nuclei import scan


def test_a_missing_voxel_size_is_asked_for_and_reaches_the_results(serve, visit, tmp_path):
    user = visit(serve(write_stack(tmp_path / "a.ome.tif", nuclei()[0], None)).address)
    user.sees("#voxel-note", "voxel size is missing")
    user.page.get_by_label("Voxel size z").fill("1,5")
    user.click("Nuclei")
    user.sees("#alert", "all three")
    user.page.get_by_label("Voxel size y").fill("600 nm")
    user.click("Nuclei")
    user.click("Run")
    user.sees("#command", "--voxel-size 1.5 0.6 0.6")
    user.click("Start the run")
    user.sees("#run-status", "Finished")
    assert ct.open_stack(tmp_path / "a-results" / "a.labels.ome.tif").voxel_size == (1.5, 0.6, 0.6)


def test_the_viewer_follows_time_channel_and_contrast_and_keeps_proportions(serve, visit, tmp_path):
    data, truth = nuclei()
    fewer = np.where(truth > 12, 100, data).astype(np.uint16)
    series = np.array([[data[::-1, ::-1], each] for each in (data, fewer)])
    app = serve(write_stack(tmp_path / "a.ome.tif", series, axes="TCZYX", Channel={"Name": ["GFP", "DAPI"]}))
    user = visit(app.address)
    page = user.page
    user.sees("#channel :checked", "DAPI", visible=False)
    user.click("Nuclei")
    user.sees("#found", "^24 nuclei$")
    page.get_by_role("slider", name="Time").fill("1")
    user.sees("#found", "^12 nuclei$")
    user.click_voxel(inside(truth, 6))
    user.sees("#pane-1 figcaption", f"y = {inside(truth, 6)[1]}")
    user.sees("#pane-2 figcaption", f"x = {inside(truth, 6)[2]}")

    def picture(name="xy view"):
        return page.get_by_role("img", name=name).screenshot()

    def changes(action):
        before = picture()
        action()
        return any(picture() != before for _ in range(100))

    # A ball is round from the side too, though a plane is 2.5 pixels thick.
    page.wait_for_function(
        "(y) => document.querySelector('#pane-1 canvas').dataset.plane == y", arg=inside(truth, 6)[1]
    )
    assert changes(lambda: page.keyboard.press("o"))
    wide, tall = page.evaluate(_BRIGHT_RUNS)
    assert wide == pytest.approx(tall, rel=0.2)
    assert changes(lambda: page.keyboard.press("ArrowDown"))
    assert changes(lambda: page.keyboard.press("+"))
    page.get_by_text("Channels and contrast").click()
    with page.expect_request(
        lambda each: each.url.endswith("section") and len(each.post_data_json["channels"]) == 2
    ):
        page.get_by_label("GFP", exact=True).check()
    page.wait_for_function(_SOLIDS_SHOW)


_BRIGHT_RUNS = """() => {
  const canvas = document.querySelector("#pane-1 canvas");
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const [columns, longest] = [new Array(width).fill(0), [0, 0]];
  for (let y = 0; y < height; y++) {
    for (let x = 0, row = 0; x < width; x++) {
      const isBright = data[4 * (y * width + x) + 2] > 128;
      row = isBright ? row + 1 : 0;
      columns[x] = isBright ? columns[x] + 1 : 0;
      longest[0] = Math.max(longest[0], row);
      longest[1] = Math.max(longest[1], columns[x]);
    }
  }
  return longest;
}"""
_SOLIDS_SHOW = """() => {
  const canvas = document.getElementById("solid");
  return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
}"""


def test_a_rejected_outline_is_explained_and_can_be_rescued(serve, visit, tmp_path):
    data, truth = nuclei()
    data[10, 40:43, 108:111] = 1100
    app = serve(write_stack(tmp_path / "a.ome.tif", data))
    user, voxel, speck = visit(app.address), inside(truth, 7), (10, 41, 109)
    user.click("Nuclei")
    user.click_voxel(speck)
    user.sees("#why", r"The model rejected this outline: \w+")
    user.press("p", "g")
    user.sees("#answers", "^2 answers$")
    assert app.labels()[speck]

    user.click_voxel(voxel)
    user.press("n")
    assert not app.labels()[tuple(voxel)]
    user.click_voxel(voxel)
    user.sees("#why", "You took this outline out")
    user.press("g")
    assert app.labels()[tuple(voxel)]


def test_a_blank_stack_and_bad_files_stop_nothing(serve, visit, tmp_path):
    write_stack(tmp_path / "in" / "blank.ome.tif", np.zeros((8, 32, 32), np.uint8))
    (tmp_path / "in" / "empty.tif").touch()
    user = visit(serve(tmp_path / "in").address)
    user.sees("#problems", "1 left out")
    user.click("Whole cells")
    user.sees("#alert", "No cell")
    user.click("Nuclei")
    user.sees("#found", "^0 nuclei$")
    user.click_voxel([4, 16, 16])
    user.sees("#question", "Nothing stands out")
    user.click("Proofread")
    user.click("Run")
    user.click("Start the run")
    user.sees("#run-failures", "empty.tif")
    expect(user.page.get_by_role("link", name="Open the report")).to_be_visible()


def test_the_taught_channel_goes_by_name_and_stacks_without_it_are_set_aside(serve, visit, tmp_path):
    data, folder = nuclei()[0], tmp_path / "in"
    for name, channels in {"a": ["DAPI", "GFP"], "b": ["GFP", "DAPI"], "c": ["RFP", "GFP"]}.items():
        both = np.array([data if each != "GFP" else data[::-1] // 2 for each in channels])
        write_stack(folder / f"{name}.ome.tif", both, axes="CZYX", Channel={"Name": channels})
    app = serve(folder)
    user = visit(app.address)
    user.click("Nuclei")
    user.press("g")
    user.sees("#scene :disabled", r"^c\.ome\.tif \(lacks the taught channel", visible=False)
    user.click("Run")
    user.sees("#run-title", "2 stacks")
    user.sees("#run-unsuited", "^1 other scene lacks")
    assert app.begin(entry=1, channel=1)["file"]["name"] == "in.lesson.json"
    assert app.begin(entry=2, channel=0)["file"]["name"] == "in-2.lesson.json"


def test_only_object_70000_is_removed(serve, visit, tmp_path, monkeypatch):
    cubes = np.zeros((168, 168, 168), np.uint32)
    for corner in np.ndindex(2, 2, 2):
        cubes[tuple(slice(1 + at, None, 4) for at in corner)] = np.arange(1, 74_089).reshape(42, 42, 42)
    bodies = bodies_in(cubes)
    monkeypatch.setattr(ct.NucleusLesson, "found", lambda *_, **__: Findings(bodies, None))
    app = serve(write_stack(tmp_path / "cubes.ome.tif", np.zeros(cubes.shape, np.uint8), (1, 1, 1.01)))
    user = visit(app.address)
    user.click("Nuclei")
    user.click("Proofread")
    user.click_voxel(inside(cubes, 70_000))
    user.sees("#selected-name", "^Nucleus 70000$")
    user.press("n")
    user.sees("#found", "^74,087 nuclei$")
    assert np.array_equal(app.labels(), np.where(cubes == 70_000, 0, cubes))


def test_a_large_stack_is_taught_on_by_regions(serve, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "LARGE_VOXELS", 1_000_000)
    monkeypatch.setattr(catalogue, "REGION", (96, 96, 96))
    monkeypatch.setattr(scan, "WHOLE_VOXELS", 0)
    monkeypatch.setattr(scan, "TILES_PER_BLOCK", (1, 1, 1))
    for seed, name in enumerate("ab"):
        write_stack(
            tmp_path / "in" / f"{name}.ome.tif",
            np.tile(nuclei(seed)[0], (1, 1, 8)),
            (1.5 - seed / 10, 0.6, 0.6),
        )
    app, far = serve(tmp_path / "in"), np.add(inside(nuclei()[1], 4), (0, 0, 840)).tolist()
    user = visit(app.address)
    user.click("Nuclei")
    user.press(*"gsg")
    user.sees("#found", "in and around the dashed frame")
    user.click("Proofread")
    for name in "ab":
        user.page.get_by_label("Scene").select_option(label=f"{name}.ome.tif")
        user.settle()
        user.sees("#found", "dashed frame")
        user.page.get_by_label("x plane").fill(str(far[2]))
        user.sees("#pane-2 figcaption", f"x = {far[2]}")
        user.press("d")
        user.click_voxel(far)
    user.sees("#corrections", "^2 corrections$")
    assert app.run(tmp_path / "out")["phase"] == "finished"
    for entry, name in enumerate("ab"):
        shown = app.labels((entry, 0, (0, 0, 864)))
        whole = tifffile.imread(tmp_path / "out" / f"{name}.labels.ome.tif")
        assert not shown[..., :200].any() and whole[..., :200].any() and not whole[tuple(far)]
        assert np.array_equal(shown[..., 864:] > 0, whole[..., 864:] > 0)


def test_the_cells_of_a_large_stack_are_taught_on_in_its_middle(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "LARGE_VOXELS", 100_000)
    monkeypatch.setattr(sampling, "MIDDLE", (20, 80, 100))
    monkeypatch.setattr(sampling, "MOST_SAMPLE_CELLS", 8)
    data, truth = (np.tile(each, (1, 1, 2)) for each in nuclei())
    app = serve(write_stack(tmp_path / "a.ome.tif", data))
    seeds = np.rint(app.begin("cells")["lesson"]["cells"]["seeds"]).astype(int)
    assert len(seeds) == 8 and truth[tuple(seeds.T)].all() and (abs(seeds[:, 2] - 120) < 50).all()
    assert app.run("out")["objects"] == 48
    assert np.array_equal(app.labels(), tifffile.imread(tmp_path / "out" / "a.labels.ome.tif"))


def test_a_run_can_be_cancelled_and_leaves_the_page_free(serve, visit, folder, monkeypatch):
    go_on = threading.Event()
    progress = running.Run._progress
    monkeypatch.setattr(running.Run, "_progress", lambda run, share: go_on.wait(180) and progress(run, share))
    user = visit(serve(folder).address)
    for name in ("Nuclei", "Run", "Start the run", "Teach"):
        user.click(name)
    user.press("g")
    user.sees("#answers", "^1 answer$")
    user.click("Run")
    with user.page.expect_response("**/cancel"):
        user.click("Cancel")
    go_on.set()
    user.sees("#run-status", "Cancelled")
    user.click("Start the run")
    user.sees("#run-status", "Finished")


def test_results_of_another_model_are_not_replaced(serve, visit, folder, tmp_path):
    app = serve(folder)
    app.begin()
    app.run(tmp_path / "out")
    table = (tmp_path / "out" / "objects.csv").read_bytes()
    app.act("answer", verdict="too_small")
    user = visit(app.address)
    user.click("Run")
    user.page.get_by_label("Folder for the results").fill(str(tmp_path / "out"))
    user.click("Start the run")
    user.click("Use a new folder")
    user.sees("#run-status", "Finished.*stacks-results")
    assert (tmp_path / "out" / "objects.csv").read_bytes() == table


def test_stacks_with_different_voxel_sizes_end_in_one_table(serve, folder, tmp_path):
    write_stack(folder / "second.ome.tif", nuclei(1)[0], None)
    app = serve(folder)
    app.begin(calibrations=[[[None] * 3, [3, 1.2, 1.2]]])
    commands = [shlex.split(line) for line in app.ask("plan", {"out": "out"})["commands"]]
    assert ["--voxel-size" in words for words in commands] == [False, True]
    assert app.run("out")["stacks"] == 2
    first, second = pd.read_csv(tmp_path / "out" / "objects.csv").groupby("file").volume_um3.median()
    assert second == pytest.approx(8 * first, rel=0.1)


def test_cells_are_seeded_from_the_nuclei_of_another_channel(serve, visit, tmp_path):
    data, truth = nuclei()
    cells, cores = (ball_labels(CENTRES_UM, radius, (30, 48, 72), VOXEL_SIZE) > 0 for radius in (6.5, 5.3))
    both = np.array([recorded(cells & ~cores, VOXEL_SIZE).data, data])
    app = serve(write_stack(tmp_path / "a.ome.tif", both, axes="CZYX", Channel={"Name": ["Wall", "DAPI"]}))
    user = visit(app.address)
    user.page.locator("#channel").select_option(label="Wall")
    user.page.get_by_label("Find them").select_option(label="around the nuclei in DAPI")
    user.click("Whole cells")
    user.sees("#seed-count", "^24 seeds")
    assert "--seeds-from-channel DAPI" in app.ask("plan", {"out": ""})["commands"][0]
    assert app.run("out")["objects"] == 24
    assert np.array_equal(labels := app.labels(), tifffile.imread(tmp_path / "out" / "a.labels.ome.tif"))
    assert labels[truth > 0].all()
