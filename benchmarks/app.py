"""How long a user of the teaching app waits, measured in Chromium from the input to the next painted frame.

    python benchmarks/app.py [STACK] [--large] [--cells] [--starts N]

Without a file, the stack is simulated: 64 x 512 x 512 voxels, or 64 x 4096 x 4096 with --large. Each start is
a new server process and a new lesson. Run it twice after installing, since the first run compiles.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from inputs import Mirrored, tile, write
from playwright.sync_api import Page, sync_playwright

PAUSE_MS = 500
"""A quick user's look at a proposal."""
ANSWERS = "ggsgglggsggglggggsgg"
FIRST, NEXT, SLICE = "Nuclei, to the first proposal", "A key, to the next proposal", "A key, to a new slice"
TARGETS_MS = {FIRST: 5000, NEXT: 300, SLICE: 50}
"""For the medians on a stack of about 20 million voxels."""

# Does something, and gives the milliseconds until each of some readings has changed and is painted.
TIMED = """async ([act, readings]) => {
  const { app } = await import("./store.js");
  const pane = document.querySelector("#pane-0 canvas").dataset;
  const read = {
    proposal: () => document.querySelector("#proposal canvas"),
    outlines: () => pane.overlay || null,
    plane: () => pane.plane,
  };
  const before = readings.map((name) => read[name]());
  const start = performance.now();
  if (act.startsWith("#")) document.querySelector(act).click();
  else document.body.dispatchEvent(new KeyboardEvent("keydown", { key: act, bubbles: true }));
  const times = [];
  for (const [index, name] of readings.entries()) {
    // An answer may leave the model, and so the outlines, as they are.
    const isDue = () =>
      name !== "outlines" || !index
        ? read[name]() && read[name]() !== before[index]
        : document.getElementById("found").ariaBusy === "false" && pane.overlay === app.objects?.key;
    while (!isDue()) {
      if (document.getElementById("alert").checkVisibility()) throw new Error("The app refused.");
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    times.push(performance.now() - start);
  }
  return times;
}"""


def use(page: Page, cells: bool, waits: dict[str, list[float]]) -> None:
    def timed(act: str, pause_ms: int = PAUSE_MS, **names: str) -> None:
        for name, milliseconds in zip(names.values(), page.evaluate(TIMED, [act, list(names)]), strict=True):
            waits[name].append(milliseconds)
        page.wait_for_timeout(pause_ms)

    if cells:
        timed("#begin-cells", outlines="Whole cells, to the first surfaces")
        for _ in range(6):
            timed("#clusters label:last-child input", outlines="A tick, to the new surfaces")
    else:
        timed("#begin-nuclei", proposal=FIRST, outlines="Nuclei, to all outlines")
        for key in ANSWERS:
            timed(key, proposal=NEXT, outlines="A key, to all new outlines")
    page.wait_for_timeout(3 * PAUSE_MS)
    slider = page.get_by_label("z plane")
    plane, last = int(slider.input_value()), int(slider.get_attribute("max") or 0)
    is_deep = 2 * plane > last
    for _ in range(min(last // 2, 30)):
        timed("ArrowUp" if is_deep else "ArrowDown", 50, plane="Scrolling on, to the next slice")
    for turn in range(20):  # These are not fetched ahead.
        timed("ArrowUp" if turn % 2 == is_deep else "ArrowDown", 50, plane=SLICE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stack", nargs="?", type=Path)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--cells", action="store_true")
    parser.add_argument("--starts", type=int, default=3)
    options = parser.parse_args()
    waits: dict[str, list[float]] = defaultdict(list)
    sizes: list[int] = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shape, kind = (64, *[4096 if options.large else 512] * 2), "cells" if options.cells else "nuclei"
        stack = options.stack or write(Path(folder, "stack.ome.tif"), Mirrored(tile(kind), shape))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for turn in range(options.starts):
            page, start = browser.new_page(viewport={"width": 1366, "height": 768}), time.perf_counter()
            lesson = Path(folder, f"{turn}.json")
            command = ["teach", stack, "--lesson", lesson, "--port", "0", "--no-browser"]
            with subprocess.Popen(
                [sys.executable, "-m", "cytoteach", *map(str, command)], stdout=subprocess.PIPE, text=True
            ) as server:
                threading.Thread(target=watch_memory, args=(server, sizes), daemon=True).start()
                try:
                    page.goto(next(line for line in server.stdout or () if line.startswith("http")).strip())
                    page.wait_for_function("() => document.querySelector('#thumbnails img')?.naturalWidth")
                    waits["The command, to the start page"].append(1000 * (time.perf_counter() - start))
                    use(page, options.cells, waits)
                finally:
                    page.close()
                    server.kill()
    for name, times in waits.items():
        median, most = np.median(times), max(times)
        target = f" (target {TARGETS_MS[name]} ms)" if name in TARGETS_MS and not options.large else ""
        print(f"{name:36} median {median:6.0f} ms, longest {most:6.0f} ms, of {len(times)}{target}")
    print(f"The server's peak memory: {max(sizes) / 1e6:,.0f} MB")


def watch_memory(server: subprocess.Popen[str], sizes: list[int]) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(server.pid)
        while True:
            sizes.append(process.memory_info().rss)
            time.sleep(0.05)


if __name__ == "__main__":
    main()
