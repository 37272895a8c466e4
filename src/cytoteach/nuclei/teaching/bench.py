"""A lesson's stack with its candidates at hand, and the link from voxels to candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cytoteach.blocks import Block, widened
from cytoteach.nuclei import candidates as c
from cytoteach.nuclei.grid import USUAL
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.scan import blocks_of
from cytoteach.nuclei.survey import Survey, survey
from cytoteach.objects import Outline, box_at, common
from cytoteach.stack import WHOLE, Box, Stack

_KEPT_BLOCKS = 4


@dataclass(frozen=True)
class Match:
    """The candidates that share voxels with an outline."""

    pool: Pool
    nodes: NDArray[np.int64]
    """The best match is first."""
    agreement: NDArray[np.float64]
    """Like IoU, with voxels weighted by how central they are, so that an outline's width matters little."""
    covered: NDArray[np.float64]
    """The share of each candidate that lies in the outline."""


class Bench:
    """Runs the network on each part of a stack once, when it is first needed."""

    def __init__(self, stack: Stack, network: bytes, diameter: float | None) -> None:
        self.stack, self._network, self._diameter = stack, network, diameter
        self.pool = lru_cache(_KEPT_BLOCKS)(self._pool)

    @cached_property
    def survey(self) -> Survey | None:
        """None if the stack is blank."""
        return survey(self.stack, self._network, diameter=self._diameter)

    @cached_property
    def blocks(self) -> list[Block]:
        """Only a very large stack has several."""
        return blocks_of(self.survey) if self.survey else []

    @cached_property
    def busiest(self) -> Pool | None:
        """The block that questions come from."""
        return self.pool_at(self.survey.busiest_vox) if self.survey else None

    def pools(self, box: Box | None = None) -> Iterator[Pool]:
        """The blocks that meet a box of the stack, or all."""
        if not self.survey:
            return iter(())
        if box is None and len(self.blocks) > _KEPT_BLOCKS:
            return Pool.each(self.stack, self.survey, self.blocks, self._network)
        steps = self.survey.grid.steps
        low, high = (
            np.transpose(
                [
                    side.indices(length)[:2]
                    for side, length in zip(box or WHOLE, self.stack.shape, strict=True)
                ]
            )
            / steps
        )
        near = box_at(np.floor(low - USUAL), high - low + 2 * USUAL + 1)
        return (self.pool(index) for index, block in enumerate(self.blocks) if common(block.core, near))

    def _pool(self, index: int) -> Pool:
        assert self.survey
        return next(Pool.each(self.stack, self.survey, [self.blocks[index]], self._network))

    def pool_at(self, voxel: ArrayLike) -> Pool | None:
        """The block that holds a voxel of the stack."""
        if not self.survey:
            return None
        place = np.minimum(
            np.add(voxel, 0.5) / self.survey.grid.steps, np.subtract(self.survey.grid.shape, 1)
        )
        holds = [
            all(side.start <= at < side.stop for side, at in zip(each.core, place, strict=True))
            for each in self.blocks
        ]
        return self.pool(holds.index(True))

    def match(self, outline: Outline) -> Match | None:
        """None if no candidate lies there."""
        pool = self.pool_at(np.add(outline.start, np.divide(outline.shape, 2)))
        if not pool:
            return None
        working, raw = [], []
        for side, first, step, length in zip(
            outline.box, pool.origin, pool.survey.grid.steps, pool.parts.entry.shape, strict=True
        ):
            middles = ((np.arange(length) + first + 0.5) * step).astype(int)
            working.append(np.flatnonzero((side.start <= middles) & (middles < side.stop)))
            raw.append(middles[working[-1]] - side.start)
        piece, central = pool.owners(np.ix_(*working))
        under = outline.mask[np.ix_(*raw)] & (piece >= 0)
        shared = np.bincount(piece[under], central[under], len(pool.features))
        total, parent = shared.sum(), pool.candidates.parent
        if total == 0:
            return None
        for node, amount in [(node, shared[node]) for node in np.flatnonzero(shared).tolist()]:
            shared[lineage(parent, node)[1:]] += amount
        nodes = np.flatnonzero(shared)
        masses = pool.candidates.sums[nodes, c.CENTRAL]
        agreement = shared[nodes] / (masses + total - shared[nodes])
        order = np.argsort(-agreement, kind="stable")
        return Match(pool, nodes[order], agreement[order], (shared[nodes] / masses)[order])

    def nodes_at(self, voxel: tuple[int, int, int]) -> tuple[Pool, list[int]] | None:
        """The candidates that hold a voxel, or lie right beside it, smallest first."""
        pool = self.pool_at(voxel)
        if not pool:
            return None
        place = np.add(voxel, 0.5) / pool.survey.grid.steps - pool.origin
        for reach in ((0, 0, 0), (0, 1, 1)):
            box = widened(box_at(place, (1, 1, 1)), reach, pool.parts.entry.shape)
            piece, _ = pool.owners(box)
            if (near := piece[piece >= 0]).size:
                return pool, lineage(pool.candidates.parent, int(np.bincount(near).argmax()))
        return None


def lineage(parent: NDArray[np.int32], node: int) -> list[int]:
    """A candidate and all that it is part of."""
    chain = [int(node)]
    while parent[chain[-1]] >= 0:
        chain.append(int(parent[chain[-1]]))
    return chain
