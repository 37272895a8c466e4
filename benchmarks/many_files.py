"""200 small stacks from the command line, beside segmenting them in memory and writing their labels.

    python benchmarks/many_files.py

Start-up and the report are left out: the command's time runs from its first result to its last.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from inputs import Mirrored, tile, write
from watch import cytoteach, heading

import cytoteach as ct
from cytoteach.io.writing import LabelSeries, write_labels
from cytoteach.objects import box_at


def small_stacks(count: int, shape: tuple[int, int, int]) -> list[ct.Stack]:
    whole, rng = Mirrored(tile("packed"), (64, 512, 512)).stack(), np.random.default_rng(0)
    starts = rng.integers(np.subtract(whole.shape, shape), size=(count, 3))
    crops = (whole.data[box_at(start, shape)].copy() for start in starts)
    return [ct.Stack(crop, voxel_size=whole.voxel_size) for crop in crops]


def in_memory(stacks: list[ct.Stack], out: Path) -> tuple[float, float]:
    """Seconds, and seconds of CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    for number, stack in enumerate(stacks):
        labels = ct.segment(stack).labels
        series = LabelSeries(lambda _, same=labels: same, 1, stack.shape, labels.dtype, stack.voxel_size, "")
        write_labels(out / f"{number}.ome.tif", series)
    return time.perf_counter() - start, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--shape", nargs=3, type=int, default=(16, 96, 96))
    args = parser.parse_args()
    stacks = small_stacks(args.count, tuple(args.shape))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = [write(folder / f"{k}.tif", Mirrored(each, each.shape)) for k, each in enumerate(stacks)]
        in_memory(stacks[:2], folder / "warm")
        plain, plain_cpu = in_memory(stacks, folder / "plain")
        few = cytoteach("segment", *files[: args.count // 10], "-o", folder / "few")
        cost = cytoteach("segment", *files, "-o", folder / "all")
        ends = sorted(record.stat().st_mtime for record in folder.glob("all/*.record.json"))
    batch = (ends[-1] - ends[0]) * args.count / (args.count - 1)
    print(heading("Small stacks"))
    print(few.row(f"{args.count // 10} from the command line"))
    print(cost.row(f"{args.count} from the command line"))
    print(f"| The same without start-up and report | {batch:.2f} | | |")
    print(
        f"| {args.count} segmented in memory, with their labels written | {plain:.2f} | {plain_cpu:.2f} | |"
    )
    print(f"| Ratio of the last two | {batch / plain:.2f} | | |")


if __name__ == "__main__":
    main()
