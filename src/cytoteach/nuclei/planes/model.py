"""The model of the poster's method: a tree that scores components, and the numbers that link them."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from cytoteach.boosting import Tree
from cytoteach.model import Appearance, Findings
from cytoteach.nuclei.model import SurveyingModel
from cytoteach.nuclei.planes.features import N_FEATURES
from cytoteach.nuclei.planes.frames import Frames
from cytoteach.nuclei.planes.linking import Linking, Nuclei
from cytoteach.nuclei.planes.sweep import Components
from cytoteach.nuclei.survey import Survey
from cytoteach.objects import Body
from cytoteach.stack import Stack
from cytoteach.threads import Progress, Spread, in_parallel, part


class PlaneModel(SurveyingModel):
    """Performance-based thresholding (Beaver et al. 2007). Its network serves the survey alone."""

    method: Literal["planes"] = "planes"
    tree: Tree = Field(repr=False)
    linking: Linking

    @model_validator(mode="after")
    def _tree_reads_our_features(self) -> Self:
        if self.tree.n_features != N_FEATURES:
            raise ValueError(f"the tree reads {self.tree.n_features} features, not {N_FEATURES}")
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
        """The nuclei in `stack`. Call `segment` instead."""
        seen = self.surveyed(stack, seeds, diameter, progress)
        nuclei = self._linked(stack, seen, part(progress, 0.2, 0.9)) if seen else None
        findings = self.findings(appearance(stack, seen), nuclei)
        progress(1)
        return findings

    def sweep(self, components: Components, *, bar: float = 0) -> Components:
        """The segments among `components`: the first on each branch that score above `bar`."""
        return components.first_good(self.tree.score(components.features) > bar)

    def findings(self, looks: Appearance, nuclei: Nuclei | None) -> Findings:
        """Linked segments as bodies on the stack's own grid."""
        bodies: list[Body] = []
        if nuclei:
            # Boosting with exponential weights estimates half the log odds.
            chances = expit(2 * self.tree.score(nuclei.segments.features))
            for members, solid in zip(nuclei.members, nuclei.solid_masks(), strict=True):
                box, mask = nuclei.frames.to_stack(*solid)
                score = float(np.average(chances[members], weights=nuclei.segments.area[members]))
                if body := Body(len(bodies) + 1, box, mask, score).with_mask(mask):
                    bodies.append(body)
        return Findings(bodies, looks)

    def _linked(self, stack: Stack, seen: Survey, progress: Progress) -> Nuclei:
        frames = Frames.of(stack, seen, part(progress, 0, 0.3))
        planes, progress = range(len(frames.levels)), part(progress, 0.3, 1)
        segments = in_parallel(lambda z: self.sweep(Components.of_plane(frames, z)), planes, progress)
        return Nuclei.linked(frames, Components.joined(segments), self.linking)


def appearance(stack: Stack, seen: Survey | None) -> Appearance:
    """What a stack looks like, also when the survey saw no nuclei."""
    return seen.appearance if seen else Appearance(voxel_size=stack.voxel_size)
