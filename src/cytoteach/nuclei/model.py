"""The default method's model: a network, a prior, and what was taught."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import as_file, files
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from cytoteach.blocks import Block, split
from cytoteach.boosting import Tree
from cytoteach.errors import CytoteachError
from cytoteach.model import Appearance, Findings, Model
from cytoteach.nuclei.candidates import choose
from cytoteach.nuclei.features import FEATURES
from cytoteach.nuclei.grid import UNIT
from cytoteach.nuclei.outlines import Extent, Outlines
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.survey import Survey, survey
from cytoteach.nuclei.tilt import WORTH_KEEPING, Tilt, chance
from cytoteach.objects import Body
from cytoteach.stack import Stack
from cytoteach.stored import parsed, read_document
from cytoteach.threads import Progress, in_parallel, part

BLOCK = (64, 384, 384)
"""The largest part of the working grid that is in memory at once."""
_MARGIN = (12, 32, 32)


class NucleusModel(Model):
    """Finds nuclei with the evidence network."""

    method: Literal["network"] = "network"
    network: bytes = Field(repr=False)
    """ONNX."""
    prior: Tree = Field(repr=False)
    tilt: Tilt = Tilt()
    learned: Tree | None = Field(None, repr=False)
    extent: Extent = Extent()
    diameter: PositiveFloat | None = None
    """Only if the lesson was given one."""

    @model_validator(mode="after")
    def _trees_fit_features(self) -> Self:
        if any(tree and tree.n_features != len(FEATURES) for tree in (self.prior, self.learned)):
            raise ValueError(f"a tree does not have {len(FEATURES)} features")
        return self

    def find(self, stack: Stack, *, seeds: Any, diameter: float | None, progress: Progress) -> Findings:
        if seeds is not None:
            raise CytoteachError("Seeds are for whole cells, and this model finds nuclei; leave them out.")
        diameter = self.diameter if diameter is None else diameter
        seen = survey(stack, self.network, diameter=diameter, progress=part(progress, 0, 0.2))
        blocks = blocks_of(seen) if seen else []
        stages = np.linspace(0.2, 0.95, len(blocks) + 1).tolist()
        pools = (
            Pool.of(stack, seen, block, self.network, part(progress, *stages[index : index + 2]))
            for index, block in enumerate(blocks)
            if seen
        )
        findings = self.found_in(stack, seen, pools)
        progress(1)
        return findings

    def found_in(self, stack: Stack, seen: Survey | None, pools: Iterable[Pool]) -> Findings:
        """Choose among the candidates of a stack's blocks, and settle the outlines."""
        if seen is None:
            return Findings([], Appearance(voxel_size=stack.voxel_size))
        drawn, scores = [], []
        for pool in pools:
            chances = self.chances(pool.features)
            nodes = np.flatnonzero((choice(pool, chances) == np.arange(len(chances))) & pool.in_core)
            drawn += in_parallel(
                lambda some, pool=pool: pool.outlines(some, self.extent), np.array_split(nodes, 4)
            )  # type: ignore[misc]
            scores += chances[nodes].tolist()
        outlines = Outlines.joined(drawn)
        outlines.separate()
        kept = [(*each, score) for each, score in zip(outlines.masks(), scores, strict=True) if each]
        kept.sort(key=lambda each: [side.start for side in each[0]])
        bodies = [Body(label, box, mask, score) for label, (box, mask, score) in enumerate(kept, 1)]
        return Findings(bodies, seen.appearance, {"working_grid": list(seen.grid.shape)})

    def chances(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        """For each candidate, the chance that it is one whole nucleus."""
        scores = self.tilt.scores(features, self.prior.score(features))
        return chance(scores + (self.learned.score(features) if self.learned else 0))


def blocks_of(seen: Survey) -> list[Block]:
    """The blocks of a stack's working grid."""
    return split(seen.grid.shape, BLOCK, _MARGIN, UNIT)


def choice(pool: Pool, chances: NDArray[np.float64]) -> NDArray[np.int32]:
    """For each candidate, the chosen one that it is part of, or -1."""
    return choose(pool.candidates.parent, chances - WORTH_KEEPING)


@cache
def built_in() -> NucleusModel:
    """The model that ships with the package. `training/` rebuilds it."""
    with as_file(files("cytoteach.nuclei") / "built_in.model.json") as path:
        return parsed(NucleusModel, read_document(path, "model"), path)
