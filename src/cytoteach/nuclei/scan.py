"""Cut the working grid into blocks, and gather the network's evidence for each.

The network runs on tiles that depend on the grid alone, so a voxel gets the same evidence in every block that
holds it, and blocks leave no seam.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from cytoteach.blocks import Block, cuts, widened, within
from cytoteach.nuclei import evidence, levelling
from cytoteach.nuclei.evidence import Foreground, Image, foreground
from cytoteach.nuclei.grid import UNIT
from cytoteach.nuclei.levelling import levelled
from cytoteach.nuclei.survey import Survey
from cytoteach.stack import Box, Stack
from cytoteach.threads import Progress, in_parallel, part, silent

TILE = (48, 128, 128)
WHOLE_VOXELS = 8_000_000
"""A working grid up to this size is one block."""
TILES_PER_BLOCK = (1, 3, 3)
_MARGIN = (10, 32, 32)
"""Of a block: it holds the objects that reach into the core, and their neighbours."""
_KEPT_VOXELS = 12_000_000
"""Of foreground that waits for later blocks. Beyond it, tiles are run again."""


def blocks_of(seen: Survey) -> list[Block]:
    """The blocks of a stack's working grid, with the longest axis changing last."""
    shape, sides = seen.grid.shape, []
    for edges, count, margin in zip(_tile_edges(shape), TILES_PER_BLOCK, _MARGIN, strict=True):
        # A margin ends where a tile does, so that no tile is run before most of it is needed.
        inner = [edge - margin for edge in edges[count:-1:count] if edge > margin]
        ends = [0, *(inner if math.prod(shape) > WHOLE_VOXELS else ()), edges[-1]]
        sides.append([slice(*pair) for pair in itertools.pairwise(ends)])
    blocks = [Block((z, y, x), widened((z, y, x), _MARGIN, shape)) for z, y, x in itertools.product(*sides)]
    axes = np.argsort(shape, kind="stable")[::-1]
    return sorted(blocks, key=lambda block: [block.core[axis].start for axis in axes])


def scan(
    stack: Stack, seen: Survey, blocks: Sequence[Block], network: bytes, progress: Progress = silent
) -> Iterator[tuple[Image, Foreground]]:
    """For each block: the working image and the foreground in its box."""
    edges = _tile_edges(seen.grid.shape)
    needs = [list(itertools.product(*map(_spanned, edges, block.box, strict=True))) for block in blocks]
    last_use = {tile: turn for turn, tiles in enumerate(needs) for tile in tiles}
    kept: dict[tuple[int, ...], Foreground] = {}
    for turn, (block, tiles) in enumerate(zip(blocks, needs, strict=True)):
        missing = [tile for tile in tiles if tile not in kept]
        cores = [
            _box([(edge[at], edge[at + 1]) for edge, at in zip(edges, tile, strict=True)]) for tile in missing
        ]
        stage = part(progress, turn / len(blocks), (turn + 1) / len(blocks))
        image, looks = _look(stack, seen, network, block.box, cores, stage)
        kept.update(zip(missing, looks, strict=True))
        yield image, Foreground.joined([kept[tile].inside(block.box) for tile in tiles])
        waiting = sorted((tile for tile in kept if last_use[tile] > turn), key=last_use.__getitem__)
        totals = itertools.accumulate(len(kept[tile].voxels) for tile in waiting)
        kept = {
            tile: kept[tile] for tile, total in zip(waiting, totals, strict=True) if total <= _KEPT_VOXELS
        }


def _look(
    stack: Stack, seen: Survey, network: bytes, box: Box, cores: list[Box], progress: Progress
) -> tuple[Image, list[Foreground]]:
    """The working image in `box`, and the foreground of some tiles."""
    reach = np.add(evidence.MARGIN, levelling.REACH).tolist()
    views = [_aligned(widened(core, reach, seen.grid.shape)) for core in cores]
    region = _box(
        [
            (min(each.start for each in sides), max(each.stop for each in sides))
            for sides in zip(box, *views, strict=True)
        ]
    )
    image = seen.grid.shrink(stack, region, seen.levels)

    def look(index: int) -> Foreground:
        view, shown = views[index], widened(cores[index], evidence.MARGIN, seen.grid.shape)
        planes = levelled(image[within(view, region)], seen.contrast / seen.levels.span, within(shown, view))
        return foreground(network, planes, within(cores[index], shown)).moved([side.start for side in shown])

    return np.ascontiguousarray(image[within(box, region)]), in_parallel(look, range(len(cores)), progress)


def _tile_edges(shape: Sequence[int]) -> list[list[int]]:
    return list(map(cuts, shape, TILE, UNIT, strict=True))


def _spanned(edges: list[int], side: slice) -> range:
    return range(int(np.searchsorted(edges, side.start, "right")) - 1, int(np.searchsorted(edges, side.stop)))


def _aligned(box: Box) -> Box:
    """Starting on a cell of the levelling, wherever the box lies."""
    return _box(
        [(side.start - side.start % cell, side.stop) for side, cell in zip(box, levelling.CELL, strict=True)]
    )


def _box(ends: Sequence[tuple[int, int]]) -> Box:
    z, y, x = (slice(*each) for each in ends)
    return z, y, x
