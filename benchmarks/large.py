"""A stack of 2.1 GB through the command line, as TIFF and as OME-Zarr, for nuclei and for cells.

    python benchmarks/large.py FOLDER

FOLDER needs 9 GB. Inputs that are already there are used again.
"""

import argparse
import itertools
import re
import shutil
from pathlib import Path

from inputs import Mirrored, cell_lesson, tile, write
from watch import cytoteach, heading

KINDS, FORMATS = ("nuclei", "packed", "sparse", "cells"), {"tif": "OME-TIFF", "zarr": "OME-Zarr"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", nargs=3, type=int, default=(64, 4096, 4096))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=("nuclei", "cells"))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--copies", type=int, default=1, help="run a folder with so many copies of a TIFF")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print(heading("Input"))
    for kind, ending in itertools.product(args.kinds, args.formats):
        path = args.folder / f"{kind}_{'x'.join(map(str, args.shape))}.ome.{ending}"
        if not path.exists():
            write(path, Mirrored(tile(kind), tuple(args.shape)))
        options = ["--labels", "zarr" if ending == "zarr" else "tiff"]
        if kind == "cells":
            cell_lesson().model.save(model := args.folder / "cells.model.json")
            options += ["--model", model]
        if args.copies > 1:
            shutil.rmtree(copies := args.folder / "copies", ignore_errors=True)
            copies.mkdir()
            for number in range(args.copies):
                (copies / f"{number}.tif").hardlink_to(path)
            path = copies
        shutil.rmtree(out := args.folder / "out", ignore_errors=True)
        cost = cytoteach("segment", path, "-o", out, *options)
        found = re.findall(r"(\S+) objects? in \d+ stacks?", cost.output)[-1]
        stacks = f"{args.copies} of " * (args.copies > 1) + " × ".join(map(str, args.shape))
        objects = "cells" if kind == "cells" else "nuclei"
        print(cost.row(f"{stacks}, {FORMATS[ending]}, {found} {objects}"), flush=True)


if __name__ == "__main__":
    main()
