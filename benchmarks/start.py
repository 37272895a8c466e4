"""How long the command line takes to start: the first time, when it compiles, and after that.

python benchmarks/start.py
"""

import os
import tempfile
from pathlib import Path

from inputs import Mirrored, tile, write
from watch import cytoteach, heading


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        stack = write(folder / "a.tif", Mirrored(tile("nuclei"), tile("nuclei").shape))
        print(heading("Command"))
        print(cytoteach("--help").row("`--help`"))
        print(cytoteach("info", stack).row("`info`"))
        for name, *arguments in (("segment", stack), ("demo",)):
            fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / name)}
            for run in ("first", "second"):
                cost = cytoteach(name, *arguments, "-o", folder / f"{name}-{run}", env=fresh)
                print(cost.row(f"`{name}`, {run} run"), flush=True)


if __name__ == "__main__":
    main()
