"""The default method's model: a network, a prior, and what was taught."""

import math
from functools import cache
from importlib.resources import as_file, files
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from cytoteach.blocks import Block
from cytoteach.boosting import Tree
from cytoteach.errors import CytoteachError
from cytoteach.model import Appearance, Findings, Model
from cytoteach.nuclei.candidates import choose
from cytoteach.nuclei.faces import clear_of_dark_faces
from cytoteach.nuclei.features import COLUMN, FEATURES
from cytoteach.nuclei.outlines import Extent, Outlines
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.scan import blocks_of
from cytoteach.nuclei.survey import Survey, survey
from cytoteach.nuclei.tilt import WORTH_KEEPING, Tilt, chance
from cytoteach.objects import Body
from cytoteach.stack import Stack
from cytoteach.stored import parsed, read_document
from cytoteach.threads import Progress, Spread, in_parallel, part, silent

_DARK = 0.12
"""Under this share of a nucleus's brightness, a face of the stack holds nothing of it."""
_UNPACKED_VOXELS = 100_000_000
_BLOCKS_PER_TASK = 8
"""Neighbouring blocks share tiles, so another machine gets several at once."""


class SurveyingModel(Model):
    """What both methods for nuclei share."""

    network: bytes = Field(repr=False)
    """ONNX."""
    diameter: PositiveFloat | None = None
    """If the lesson was given one: micrometres, or pixels if its stacks had no voxel size."""

    def surveyed(self, stack: Stack, seeds: Any, diameter: float | None, progress: Progress) -> Survey | None:
        """The first step of `find`, with its arguments."""
        if seeds is not None:
            raise CytoteachError("Seeds need a cell model, and this model finds nuclei; leave them out.")
        if diameter is None and self.shares_units(stack):
            diameter = self.diameter
        return survey(stack, self.network, diameter=diameter, progress=part(progress, 0, 0.2))


class NucleusModel(SurveyingModel):
    """Finds nuclei with the evidence network."""

    method: Literal["network"] = "network"
    prior: Tree = Field(repr=False)
    tilt: Tilt = Tilt()
    learned: Tree | None = Field(None, repr=False)
    extent: Extent = Extent()

    @model_validator(mode="after")
    def _trees_fit_features(self) -> Self:
        if any(tree and tree.n_features != len(FEATURES) for tree in (self.prior, self.learned)):
            raise ValueError(f"a tree does not have {len(FEATURES)} features")
        return self

    def find(
        self,
        stack: Stack,
        *,
        seeds: Any,
        diameter: float | None,
        progress: Progress,
        spread: Spread | None = None,
    ) -> Findings:
        seen = self.surveyed(stack, seeds, diameter, progress)
        blocks = blocks_of(seen) if seen else []

        def work(some: list[Block], progress: Progress = silent) -> list[Body]:
            pools = Pool.each(stack, seen, some, self.network, progress) if seen else ()
            return [body for pool in pools for body in self.bodies_in(stack, pool)]

        if spread and len(blocks) > 1:
            tasks = [
                blocks[first : first + _BLOCKS_PER_TASK] for first in range(0, len(blocks), _BLOCKS_PER_TASK)
            ]
            bodies = [body for some in spread(work, tasks, part(progress, 0.2, 0.95)) for body in some]
        else:
            bodies = work(blocks, part(progress, 0.2, 0.95))
        progress(1)
        return findings(stack, seen, bodies)

    def bodies_in(self, stack: Stack, pool: Pool) -> list[Body]:
        """Choose among a block's candidates, and settle the outlines of those in its core.

        They have no labels yet.
        """
        chances = self.chances(pool.features)
        nodes = np.flatnonzero(choice(pool, chances) == np.arange(len(chances)))
        outlines = Outlines.joined(
            in_parallel(lambda some: pool.outlines(some, self.extent), np.array_split(nodes, 4))
        )
        outlines.separate()
        drawn = zip(nodes.tolist(), outlines.masks(), pool.in_core[nodes], strict=True)
        own = {
            node: Body(0, *outline, float(chances[node])) for node, outline, held in drawn if outline and held
        }
        heights = pool.features[list(own), COLUMN["brightness"]].astype(float) * pool.survey.contrast
        bodies = clear_of_dark_faces(
            list(own.values()), (pool.survey.background + _DARK * heights).tolist(), stack
        )
        large = math.prod(stack.shape) > _UNPACKED_VOXELS
        return [body.packed() for body in bodies] if large else bodies

    def chances(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        """For each candidate, the chance that it is one whole nucleus."""
        scores = self.tilt.scores(features, self.prior.score(features))
        return chance(scores + (self.learned.score(features) if self.learned else 0))


def findings(stack: Stack, seen: Survey | None, bodies: list[Body]) -> Findings:
    """The bodies of a stack's blocks, labelled from 1 in the order of their boxes."""
    if seen is None:
        return Findings([], Appearance(voxel_size=stack.voxel_size))
    ordered = sorted(bodies, key=lambda body: [(side.start, side.stop) for side in body.box])
    labelled = [body.numbered(label) for label, body in enumerate(ordered, 1)]
    return Findings(labelled, seen.appearance, {"working_grid": list(seen.grid.shape)})


def choice(pool: Pool, chances: NDArray[np.float64]) -> NDArray[np.int32]:
    """For each candidate, the chosen one that it is part of, or -1."""
    return choose(pool.candidates.parent, chances - WORTH_KEEPING)


@cache
def built_in() -> NucleusModel:
    """The model that ships with the package. `training/` rebuilds it."""
    with as_file(files("cytoteach.nuclei") / "built_in.model.json") as path:
        return parsed(NucleusModel, read_document(path, "model"), path)
