"""Accuracy, time and peak memory of whole cells, on simulated stacks.

python benchmarks/cells.py accuracy [--method flow]   one round of suggested clusters on each stain
python benchmarks/cells.py speed [--method flow]      each step, and ten times the voxels or the cells
python benchmarks/cells.py largest [--method flow]    one cell of 509 x 350 x 269 voxels, by the command line
python benchmarks/cells.py huge                       64 x 4096 x 4096 voxels as a TIFF, by the command line
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import numpy as np
import tifffile
from scipy import ndimage

import cytoteach as ct
from cytoteach.simulate.protoplasts import Stain, protoplasts, tissue

# A child starts with its parent's peak as its own, so a small process stands between the two.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(f"{used.ru_utime + used.ru_stime:.1f} s of CPU, peak {megabytes:.0f} MB")"""


def lesson_on(stack: ct.Stack, method: str, seeds: Any = None) -> ct.CellLesson:
    lesson = ct.CellLesson(method=method)
    lesson.choose([cluster for cluster in lesson.add_sample(stack, seeds=seeds) if cluster.suggested])
    return lesson


def accuracy(method: str) -> None:
    for stain in get_args(Stain):
        model, ious, extra = lesson_on(protoplasts(stain)[0], method).model, [], 0
        for seed in range(1, 7):
            stack, truth = protoplasts(stain, seed=seed, cells=1 + seed % 2)
            labels = ct.segment(stack, model).labels
            extra += max(int(labels.max()) - int(truth.max()), 0)
            for true in (truth == label for label in range(1, truth.max() + 1)):
                found = labels == np.bincount(labels[true], minlength=2)[1:].argmax() + 1
                ious.append(np.sum(true & found) / np.sum(true | found))
        print(f"{stain:6}{len(ious)} cells, IoU {np.mean(ious):.3f}, lowest {min(ious):.3f}; {extra} false")


def timed(name: str, work: Callable[[], Any]) -> None:
    """The best of three runs, so that compilation is left out."""
    times = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    print(f"{name:58}{min(times)[0]:7.3f} s,{min(times)[1]:7.3f} s of CPU", flush=True)


def speed(method: str) -> None:
    def segmenting(name: str, stack: ct.Stack, model: Any, seeds: Any = None) -> None:
        def work() -> int:
            result = ct.segment(stack, model, seeds=seeds)
            return min(len(result.table), int(result.labels.max()))

        timed(f"{name}: {stack.data.size / 1e6:.1f} million voxels, {work()} cells", work)

    stack, _ = protoplasts("cyt", seed=1)
    lesson = lesson_on(stack, method)
    timed("clusters of one protoplast", lambda: ct.CellLesson().add_sample(stack))
    timed("its surface after a choice", lesson.preview)
    segmenting("protoplast", stack, lesson.model)
    for copies in ((1, 2, 2), (1, 5, 8)):
        segmenting(
            "protoplasts", ct.Stack(np.tile(stack.data, copies), voxel_size=stack.voxel_size), lesson.model
        )
    stack, truth = tissue()
    seeds = np.array(ndimage.center_of_mass(truth > 0, truth, range(1, truth.max() + 1)))
    model = lesson_on(stack, method, seeds).model
    for copies in ((1, 1, 2), (1, 4, 5)):
        many = ct.Stack(np.tile(stack.data, copies), voxel_size=stack.voxel_size)
        segmenting("tissue, detected", many, model)
        shifts = np.array(list(np.ndindex(copies))) * stack.shape
        segmenting("tissue, seeded", many, model, (shifts[:, None] + seeds).reshape(-1, 3))


def by_command(planes: Iterable[np.ndarray], shape: tuple[int, ...], z_step: float, model: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        stack, saved, out = (Path(scratch, name) for name in ("cells.tif", "cells.model.json", "out"))
        sizes = {"axes": "ZYX", "PhysicalSizeZ": z_step, "PhysicalSizeY": 0.28, "PhysicalSizeX": 0.28}
        tifffile.imwrite(stack, planes, shape=shape, dtype=np.uint16, ome=True, bigtiff=True, metadata=sizes)
        model.save(saved)
        command = ["-m", "cytoteach", "segment", stack, "--model", saved, "-o", out]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", PEAK, sys.executable, *command], check=True)
        rows = len((out / "objects.csv").read_bytes().splitlines()) - 1
        print(f"{time.perf_counter() - start:.1f} s, {rows} cells")


def largest(method: str) -> None:
    """A simulated cell is enlarged until it fills the paper's largest crop."""
    small, shape = protoplasts("cyt", seed=1)[0].read(), (269, 350, 509)
    image = small[np.ix_(*(np.arange(new) * old // new for new, old in zip(shape, small.shape, strict=True)))]
    image = np.random.default_rng(0).poisson(image).astype(np.uint16)
    model = lesson_on(ct.Stack(image, voxel_size=(0.4, 0.28, 0.28)), method).model
    by_command(iter(image), shape, 0.4, model)


def huge(method: str) -> None:
    stack, _ = protoplasts("cyt", seed=2, radius_um=(8, 10))
    tile = np.pad(stack.read(), ((0, 64), (0, 128), (0, 128)), constant_values=4)[:64, :128, :128]
    planes = (np.tile(plane.astype(np.uint16), (32, 32)) for plane in tile)
    print("1024 cells in the stack")
    by_command(planes, (64, 4096, 4096), stack.voxel_size[0], lesson_on(stack, method).model)


def main() -> None:
    jobs = {job.__name__: job for job in (accuracy, speed, largest, huge)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--method", default="rays")
    args = parser.parse_args()
    jobs[args.job](args.method)


if __name__ == "__main__":
    main()
