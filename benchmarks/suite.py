"""Time and peak memory of every feature, on small and large, sparse and packed simulated stacks.

    python benchmarks/suite.py [WORD...]

Only the cases whose names hold one of the words are run. Each has a process of its own, runs once to load its
code, and is then timed. The memory is that of the whole process, with its libraries and its input.
"""

import argparse
import io
import itertools
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from inputs import Mirrored, cell_lesson, stack_of, tile, write
from watch import heading, watch

import cytoteach as ct
from cytoteach.model import Findings
from cytoteach.simulate.nuclei import example_stack

SIZES = {"small": (32, 160, 160), "large": (64, 512, 512)}
CELLS = {"small": None, "large": SIZES["large"]}
Work = Callable[[], object]


def reading(folder: Path, name: str, **options: object) -> Work:
    volume = Mirrored(tile("nuclei"), SIZES["large"])
    if name.endswith(".h5"):
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("raw", data=volume.stack().data, **options)
    else:
        write(folder / name, volume, **options)
    return lambda: ct.open_stack(folder / name).read()


def nuclei(folder: Path, kind: str, size: str) -> Work:
    stack = stack_of(kind, SIZES[size])
    return lambda: ct.segment(stack)


def planes(folder: Path, size: str) -> Work:
    example, truth = example_stack()
    lesson, stack = ct.NucleusLesson([example], method="planes"), stack_of("nuclei", SIZES[size])
    lesson.add_labels(0, truth)
    return partial(ct.segment, stack, lesson.model)


def cells(folder: Path, method: str, size: str) -> Work:
    stack = stack_of("cells", CELLS[size]) if CELLS[size] else tile("cells")
    return partial(ct.segment, stack, cell_lesson(method).model)


def answers(folder: Path) -> Work:
    from cytoteach.simulate.teacher import Teacher

    stack, truth = example_stack()
    lesson, teacher = ct.NucleusLesson([stack]), Teacher(truth)

    def work() -> None:
        for question in itertools.islice(iter(lesson.ask, None), 10):
            lesson.answer(question, teacher.verdict(question.box, question.mask))

    return work


def on_result(use: Callable[[ct.Result, Path], object], size: str = "large") -> Callable[[Path], Work]:
    def prepare(folder: Path) -> Work:
        found = ct.segment(stack_of("packed", SIZES[size]))
        findings = Findings(found.bodies, found.appearance)
        return lambda: use(ct.Result(found.stack, findings, None), folder)

    return prepare


def draw(result: ct.Result, folder: Path) -> object:
    from cytoteach.draw import overview

    return overview(result.stack, result.lazy_labels)


def report(folder: Path) -> Work:
    from cytoteach.api import built_in_model
    from cytoteach.batch.report import write_report

    summary = ct.segment_files(
        write(folder / "a.tif", Mirrored(tile("nuclei"), SIZES["small"])), folder / "o"
    )
    for number in range(200):
        (folder / "o" / f"{number}.overview.png").hardlink_to(folder / "o" / "a.overview.png")
    outcomes = dict.fromkeys(map(str, range(200)), summary.outcomes["a"])
    return partial(write_report, summary.report, built_in_model(), outcomes, [], [])


def command(folder: Path, words: str) -> Work:
    from cytoteach.cli import app

    path = write(folder / "a.tif", Mirrored(tile("packed"), SIZES["large"]))
    labels = ct.segment(ct.open_stack(path)).save(folder / "saved")[0]
    turns = itertools.count()

    def work() -> None:
        names = {"STACK": path, "LABELS": labels, "OUT": folder / str(next(turns))}
        with redirect_stdout(io.StringIO()):
            app([str(names.get(word, word)) for word in words.split()], standalone_mode=False)

    return work


CASES: dict[str, Callable[[Path], Work]] = {
    "Read TIFF, large": partial(reading, name="a.tif"),
    "Read TIFF with zlib, large": partial(reading, name="a.tif", compression="zlib"),
    "Read OME-Zarr, large": partial(reading, name="a.zarr"),
    "Read HDF5 with gzip, large": partial(reading, name="a.h5", compression="gzip", compression_opts=1),
    "Nuclei, small": partial(nuclei, kind="nuclei", size="small"),
    "Nuclei, large and sparse": partial(nuclei, kind="sparse", size="large"),
    "Nuclei, large and packed": partial(nuclei, kind="packed", size="large"),
    "Nuclei by `planes`, small": partial(planes, size="small"),
    "Nuclei by `planes`, large": partial(planes, size="large"),
    "Ten answers in a nucleus lesson, small": answers,
    "Cells, three": partial(cells, method="rays", size="small"),
    "Cells, many": partial(cells, method="rays", size="large"),
    "Cells by `flow`, three": partial(cells, method="flow", size="small"),
    "A cell lesson on one cell, with its simulation": lambda folder: lambda: cell_lesson().model,
    "Label array, large and packed": on_result(lambda result, _: result.labels),
    "Table, large and packed": on_result(lambda result, _: result.table),
    "Overview, large and packed": on_result(draw),
    "Meshes, small and packed": on_result(lambda r, _: [r.mesh(body.label) for body in r.bodies], "small"),
    "Save with OME-TIFF, large and packed": on_result(ct.Result.save),
    "Save with OME-Zarr, large and packed": on_result(partial(ct.Result.save, labels="zarr")),
    "Report on 200 stacks": report,
    "`cytoteach segment`, large and packed": partial(command, words="segment STACK -o OUT"),
    "`cytoteach measure`, large and packed": partial(command, words="measure STACK LABELS -o OUT"),
    "`cytoteach evaluate`, large and packed": partial(command, words="evaluate LABELS LABELS"),
}


def time_case(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = CASES[name](Path(folder))
        work()
        start, cpu = time.perf_counter(), time.process_time()
        outcome = work()
        seconds = np.array([time.perf_counter() - start, time.process_time() - cpu])
    objects = f" ({len(outcome.bodies):,} found)" if isinstance(outcome, ct.Result) else ""
    print(f"{name}{objects} | {seconds[0]:.2f} | {seconds[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--case", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case:
        return time_case(args.case)
    print(heading("Case"))
    for name in CASES:
        if any(word.lower() in name.lower() for word in args.words):
            cost = watch(__file__, "--case", name)
            print(f"| {cost.output.splitlines()[-1]} | {cost.peak_mb:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
