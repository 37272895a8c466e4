"""Are the objects the same in blocks as in one piece, and with one thread as with four?

    python benchmarks/agreement.py [STACK...]

Each stack is mirrored sideways until it takes several blocks. Without a file, it is simulated.
"""

import argparse
import math
import os
from pathlib import Path
from unittest.mock import patch

from inputs import Mirrored, tile

import cytoteach as ct
from cytoteach.measure.scores import evaluate
from cytoteach.nuclei import scan
from cytoteach.nuclei.model import built_in
from cytoteach.nuclei.survey import survey


def segmented(stack: ct.Stack, whole_voxels: float, threads: int) -> ct.Result:
    with (
        patch.object(scan, "WHOLE_VOXELS", whole_voxels),
        patch.dict(os.environ, CYTOTEACH_THREADS=str(threads)),
    ):
        return ct.segment(stack)


def enlarged(stack: ct.Stack) -> ct.Stack:
    """A little wider than one block along y and x, so that seams cross."""
    grid = survey(stack, built_in().network).grid.shape
    sides = (
        max(side, math.ceil(side / coarse * length * (count + 0.5)))
        for side, coarse, length, count in zip(
            stack.shape, grid, scan.TILE, scan.TILES_PER_BLOCK, strict=True
        )
    )
    _, height, width = sides
    return Mirrored(stack, (stack.shape[0], height, width)).stack()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stacks", nargs="*")
    stacks = {Path(name).name: ct.open_stack(name, channel=0) for name in parser.parse_args().stacks}
    print("| Stack | Blocks | Nuclei, whole and in blocks | F1 at IoU 0.9 | One thread and four |")
    print("|---|--:|--:|--:|---|")
    for name, small in (stacks or {"simulated": tile("packed")}).items():
        stack = enlarged(small)
        with patch.object(scan, "WHOLE_VOXELS", 0):
            blocks = len(scan.blocks_of(survey(stack, built_in().network)))
        whole, alone, together = segmented(stack, math.inf, 4), segmented(stack, 0, 1), segmented(stack, 0, 4)
        score = evaluate(together.labels, whole.labels)
        same = "identical" if (alone.labels == together.labels).all() else "DIFFERENT"
        counts = f"{score.true:,}, {score.found:,}"
        print(
            f"| {name}, {stack.shape} | {blocks} | {counts} | {score.agreements[-1].f1:.4f} | {same} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
