"""One large stack on a Dask cluster on this machine, with a worker killed in mid-run, beside no cluster.

python benchmarks/cluster.py
"""

import argparse
import filecmp
import tempfile
import time
from pathlib import Path

import psutil
from distributed import LocalCluster
from inputs import Mirrored, cell_lesson, tile, write

import cytoteach as ct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shape", nargs=3, type=int, default=(40, 2048, 2048))
    parser.add_argument("--kind", choices=("nuclei", "cells"), default="nuclei")
    args = parser.parse_args()
    model = cell_lesson().model if args.kind == "cells" else None
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster,
    ):
        folder = Path(scratch)
        path = write(folder / "a.tif", Mirrored(tile(args.kind), tuple(args.shape)))
        doomed = [cluster.workers[0].pid]

        def kill_one(share: float) -> None:
            if share > 0.4 and doomed:
                psutil.Process(doomed.pop()).kill()

        runs = {
            "no cluster": {},
            "two workers": {"scheduler": cluster.scheduler_address},
            "two workers, one killed": {"scheduler": cluster.scheduler_address, "progress": kill_one},
        }
        print("| Run | Seconds | Labels and table |\n|---|--:|---|")
        for name, options in runs.items():
            start = time.perf_counter()
            ct.segment_files(path, folder / name, model, **options)
            seconds, files = time.perf_counter() - start, ["a.labels.ome.tif", "objects.csv"]
            same, *_ = filecmp.cmpfiles(folder / name, folder / "no cluster", files, shallow=False)
            verdict = "identical" if same == files else "DIFFERENT"
            print(f"| {name.capitalize()} | {seconds:.1f} | {verdict * bool(options)} |", flush=True)
        if doomed:
            raise SystemExit("No worker was killed.")


if __name__ == "__main__":
    main()
