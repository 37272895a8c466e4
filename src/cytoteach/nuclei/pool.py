"""All candidates of one block of a stack, ready to be scored and drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cytoteach.blocks import Block
from cytoteach.nuclei.candidates import Candidates, candidates
from cytoteach.nuclei.features import COLUMN, features
from cytoteach.nuclei.outlines import Extent, Outlines, draw
from cytoteach.nuclei.pieces import Ids, Image, Pieces, pieces
from cytoteach.nuclei.scan import scan
from cytoteach.nuclei.survey import Survey
from cytoteach.stack import Stack
from cytoteach.threads import Progress, silent


@dataclass(frozen=True, eq=False)
class Pool:
    """It depends on the block, the survey and the network, and on nothing that is taught."""

    survey: Survey
    block: Block
    """On the working grid."""
    candidates: Candidates
    features: NDArray[np.float32]
    parts: Pieces

    @classmethod
    def each(
        cls,
        stack: Stack,
        survey: Survey,
        blocks: Sequence[Block],
        network: bytes,
        progress: Progress = silent,
    ) -> Iterator[Self]:
        """Run the network on one block after another, and propose."""
        levels = survey.levels
        background, contrast = (survey.background - levels.base) / levels.span, survey.contrast / levels.span
        size = survey.size_vox / survey.grid.steps
        for block, (image, evidence) in zip(
            blocks, scan(stack, survey, blocks, network, progress), strict=True
        ):
            parts = pieces(evidence, image.shape)
            found = candidates(parts, image)
            yield cls(survey, block, found, features(found, size, background, contrast), parts)

    def owners(self, where: Any) -> tuple[Ids, Image]:
        """For some voxels of the block: the piece (-1 for none) and the chance of being central."""
        entries = self.parts.entry[where]
        listed = entries > 0
        piece, central = np.full(entries.shape, -1, np.int32), np.zeros(entries.shape, np.float32)
        piece[listed], central[listed] = (
            self.parts.piece[entries[listed] - 1],
            self.parts.votes[entries[listed] - 1, 4],
        )
        return piece, central

    @property
    def origin(self) -> NDArray[np.float64]:
        """The block's first working voxel."""
        return np.array([side.start for side in self.block.box], float)

    @property
    def corner(self) -> tuple[int, ...]:
        """Tells the blocks of a stack apart."""
        return tuple(side.start for side in self.block.core)

    @property
    def in_core(self) -> NDArray[np.bool_]:
        """For each candidate: does it belong to this block, and not to a neighbour?"""
        places = self.candidates.centres + 0.5
        low, high = np.transpose([(side.start, side.stop) for side in self.block.core_in_box])
        return np.asarray(((low <= places) & (places < high)).all(1))

    @property
    def log_brightness(self) -> NDArray[np.float64]:
        """For each candidate, relative to a typical nucleus, within the range that outlines respond to."""
        return np.clip(np.log(self.features[:, COLUMN["brightness"]], dtype=float), -1, 1)

    def outlines(self, nodes: NDArray[np.integer], extent: Extent) -> Outlines:
        """Some candidates on the stack's own grid. They may overlap."""
        return self.stretched(nodes, extent.stretches(self.log_brightness[nodes]))

    def stretched(
        self, nodes: NDArray[np.integer], stretches: NDArray[np.float64], every: ArrayLike = 1
    ) -> Outlines:
        """The same with (n, 3) factors, on a grid that has the middle one of `every` so many voxels."""
        found, grid = self.candidates, self.survey.grid
        forest = (
            found.boxes,
            found.centres,
            found.parent,
            self.parts.entry,
            self.parts.piece,
            self.parts.votes,
        )
        shape = np.ceil(np.divide(grid.raw_shape, every)).astype(np.int64)
        return Outlines(
            *draw(
                nodes.astype(np.int32), *forest, self.origin, np.divide(grid.steps, every), stretches, shape
            )
        )
