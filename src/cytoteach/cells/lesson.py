"""Teach what a cell's boundary looks like, by choosing among the edges of a sample."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self, cast, get_args

import numpy as np
from pydantic import Field

from cytoteach.cells.bodies import bodies_of
from cytoteach.cells.clusters import Cluster, boundary_meant, clustered
from cytoteach.cells.edges import LONGEST_PROFILE, SHORTEST_PROFILE, Edge
from cytoteach.cells.mending import mended
from cytoteach.cells.model import CellModel, Method
from cytoteach.cells.rays import Boundary
from cytoteach.cells.seeds import checked_voxels, labelled_seeds
from cytoteach.cells.survey import Scale, Survey, checked_length, surveyed
from cytoteach.corrections import Correction
from cytoteach.errors import CytoteachError
from cytoteach.harmonics import Floats
from cytoteach.history import Lesson
from cytoteach.model import Appearance, taught_channel
from cytoteach.objects import Body, Outline
from cytoteach.stack import Channel, Stack, Triple
from cytoteach.stored import Record
from cytoteach.threads import Progress, one_blas_thread, part, silent

MOST_MENDING_POINTS = 500


class Sample(Record):
    """The user showed a stack, or changed its seeds."""

    action: Literal["sample"] = "sample"
    stack: str
    seeds: tuple[Triple, ...] | None
    """Voxels; None where cells are detected."""
    scale: Scale
    appearance: Appearance


class Choice(Record):
    """The user chose these edges of a sample. They are stored whole, so the model needs no stack."""

    action: Literal["choose"] = "choose"
    stack: str
    edges: Annotated[tuple[Edge, ...], Field(max_length=100)]
    boundary: Boundary


class CellLesson(Lesson[Sample | Choice]):
    """Add a sample, choose the clusters on its cells' boundary, and repeat with a stack that went wrong.

    Parameters
    ----------
    method : "rays" or "flow"
        The default, or the method of Keuper et al. 2010 as published.
    diameter : float
        Width of a typical cell. It is estimated unless given.
    step : float
        Distance between the entries of an edge's profile. It follows from the first sample unless given. Both
        are micrometres, or pixels where a stack has no voxel size.
    length : int
        Entries in a profile.
    """

    action_type = Sample | Choice

    def __init__(
        self,
        *,
        method: str = "rays",
        diameter: float | None = None,
        step: float | None = None,
        length: int = 8,
    ) -> None:
        if method not in get_args(Method):
            raise CytoteachError(
                f"The method for cells is {method!r}; choose {' or '.join(get_args(Method))}."
            )
        if not isinstance(length, int | np.integer) or not SHORTEST_PROFILE <= length <= LONGEST_PROFILE:
            raise CytoteachError(
                f"The profile's length is {length!r}; "
                f"give a whole number from {SHORTEST_PROFILE} to {LONGEST_PROFILE}."
            )
        lengths = {"diameter": diameter, "step": step}
        options = {
            name: None if value is None else checked_length(value, name) for name, value in lengths.items()
        }
        super().__init__([], method, {**options, "length": int(length)})
        self._studied: tuple[Sample, Survey, list[Cluster]] | None = None

    @classmethod
    def blank(cls, stacks: Sequence[Stack], method: str, options: dict[str, Any]) -> Self:
        """A lesson on these stacks with nothing in its log."""
        if unknown := options.keys() - {"diameter", "step", "length"}:
            raise CytoteachError(f"The lesson is damaged: it has the unknown option {min(unknown)!r}.")
        lesson = cls(method=method, **options)
        lesson.stacks = list(stacks)
        return lesson

    def add_sample(
        self, stack: Stack, *, seeds: Any = None, progress: Progress | None = None
    ) -> list[Cluster]:
        """Make `stack` the current sample, and return the clusters of its edges, from the outermost inwards.

        `seeds` are (n, 3) voxels or a label image; without them, cells are detected. Earlier choices stay.
        """
        if not isinstance(stack, Stack):
            raise CytoteachError("add_sample takes a Stack; make one with open_stack(path) or Stack(array).")
        voxels = None if seeds is None else labelled_seeds(seeds, stack)[1].tolist()
        scale = self._sample().scale if self._choices() else None
        survey, clusters = self._study(stack, voxels, scale, progress or silent)
        if not clusters:
            raise CytoteachError(
                "No cell with edges was found in the sample; check the channel, or give a seed in a cell."
            )
        scale = scale or Scale(step=survey.step, radius=survey.radius, calibrated=survey.calibrated)
        sample = Sample(stack=stack.fingerprint, seeds=voxels, scale=scale, appearance=survey.appearance())
        before = self.stacks
        self.stacks = [stack if each.fingerprint == stack.fingerprint else each for each in before]
        if stack not in self.stacks:
            self.stacks.append(stack)
        self.record(sample)
        self._studied = sample, survey, clusters
        return list(clusters)

    def choose(self, clusters: Iterable[Cluster]) -> None:
        """Say which of the current sample's clusters lie on the boundary, replacing its earlier choice."""
        _, survey, offered = self._current()
        edges = [cluster.edge for cluster in offered]
        wanted = (
            [getattr(cluster, "edge", None) for cluster in clusters]
            if isinstance(clusters, Iterable)
            else [None]
        )
        if any(edge not in edges for edge in wanted):
            raise CytoteachError("choose takes a list of the clusters that the last add_sample returned.")
        chosen = tuple(edge for edge in edges if edge in wanted)
        boundary = boundary_meant(chosen, edges, survey.packed)
        self.record(Choice(stack=self._sample().stack, edges=chosen, boundary=boundary))

    @property
    def model(self) -> CellModel:
        """The model that follows from the choices so far."""
        if not (choices := self._choices()):
            raise CytoteachError("No cluster has been chosen; call add_sample(stack), then choose(clusters).")
        samples = {action.stack: action for action in self.actions if isinstance(action, Sample)}
        try:
            return CellModel(
                method=cast(Method, self.method),
                channel=taught_channel(self._stack(choices[0].stack)),
                taught_on=tuple(sample.appearance for sample in samples.values()),
                scale=self._sample().scale,
                edges=tuple(edge for choice in choices for edge in choice.edges),
                boundary=Counter(choice.boundary for choice in choices).most_common(1)[0][0],
                diameter=self.options["diameter"],
            )
        except ValueError as error:
            raise CytoteachError(
                "The lesson's choices do not fit together; it is damaged, or has too many."
            ) from error

    @property
    def sample(self) -> Stack | None:
        """The stack whose clusters are on offer."""
        return (
            self._stack(self._sample().stack)
            if any(isinstance(each, Sample) for each in self.actions)
            else None
        )

    @property
    def clusters(self) -> list[Cluster]:
        """Those of the current sample."""
        return list(self._current()[2])

    @property
    def chosen(self) -> list[Cluster]:
        """The current sample's chosen clusters, or, after its seeds changed, those most like them."""
        sample, _, clusters = self._current()
        edges = [edge for choice in self._choices() if choice.stack == sample.stack for edge in choice.edges]
        nearest = [min(clusters, key=lambda each: np.linalg.norm(each.profile - edge.mean)) for edge in edges]
        return [cluster for cluster in clusters if cluster in nearest]

    @property
    def seeds(self) -> Floats:
        """(n, 3) voxels: the current sample's seeds, or the centres of the cells that were detected in it."""
        sample, survey, _ = self._current()
        return survey.centres / survey.pyramid.spacing if sample.seeds is None else np.array(sample.seeds)

    def add_seed(self, voxel: Sequence[float]) -> list[Cluster]:
        """Add a cell to the current sample, and return its new clusters."""
        stack = self._stack(self._sample().stack)
        return self.add_sample(stack, seeds=np.vstack([self.seeds, checked_voxels([voxel], stack, "seed")]))

    def remove_seed(self, voxel: Sequence[float]) -> list[Cluster]:
        """Take the seed nearest to `voxel` from the current sample, and return its new clusters."""
        stack, seeds = self._stack(self._sample().stack), self.seeds
        if len(seeds) == 1:
            raise CytoteachError("This is the sample's only seed; add another before you remove it.")
        offsets = (seeds - checked_voxels([voxel], stack, "point")) * self._current()[1].pyramid.spacing
        return self.add_sample(stack, seeds=np.delete(seeds, np.linalg.norm(offsets, axis=1).argmin(), 0))

    def preview(self, *, progress: Progress | None = None) -> list[Body]:
        """The current sample's cells under the current choices. They are not sought again."""
        return self.model.outlined(self._current()[1], progress or silent) if self._choices() else []

    def edge_maps(self, cell: int = 0) -> tuple[Stack, Triple, Triple]:
        """The paper's filter response and edge map around one of `seeds`, as the two channels of a stack.

        Its voxels are about one profile step wide. With it come its first voxel and its steps, both in
        voxels of the sample.
        """
        _, survey, _ = self._current()
        if not 0 <= cell < len(survey.sketches):
            raise CytoteachError(
                f"The sample has no cell {cell}; its cells are 0 to {len(survey.sketches) - 1}."
            )
        response, edge_map = self.model.maps(survey, cell)
        channels = [Channel("filter response", response.values), Channel("edge map", edge_map.values)]
        origin, steps = map(tuple, (edge_map.frame / survey.pyramid.spacing).tolist())
        voxel_size = edge_map.spacing.tolist() if survey.calibrated else None
        return Stack(edge_map.values, voxel_size=voxel_size, channels=channels, channel=1), origin, steps

    def accept(self, stack: Stack, cells: Iterable[Body]) -> None:
        """Keep these bodies of a result as they are, whatever is taught later."""
        self.record(Correction(stack=stack.fingerprint, kept=tuple(map(Outline.of_body, cells))))

    def mend(self, stack: Stack, cell: Body, voxels: Any) -> None:
        """Refit a cell so that its surface passes through (n, 3) voxels on its true boundary, and keep it."""
        points = checked_voxels(voxels, stack, "point")
        if cell.surface is None or not 0 < len(points) <= MOST_MENDING_POINTS:
            raise CytoteachError(
                f"To mend a cell, it needs a fitted surface and 1 to {MOST_MENDING_POINTS} points."
            )
        surface, score = mended(stack, self.model, cell.surface, points)
        kept = tuple(map(Outline.of_body, bodies_of([cell.label], [surface], [score], stack.shape)))
        self.record(
            Correction(stack=stack.fingerprint, removed=(Outline.of(cell.box, cell.mask),), kept=kept)
        )

    def _stack(self, fingerprint: str) -> Stack:
        return next(stack for stack in self.stacks if stack.fingerprint == fingerprint)

    def _sample(self) -> Sample:
        for action in reversed(self.actions):
            if isinstance(action, Sample):
                return action
        raise CytoteachError("The lesson has no sample; call add_sample(stack) first.")

    def _choices(self) -> list[Choice]:
        latest = {action.stack: action for action in self.actions if isinstance(action, Choice)}
        return [choice for choice in latest.values() if choice.edges]

    def _current(self) -> tuple[Sample, Survey, list[Cluster]]:
        sample = self._sample()
        if self._studied is None or self._studied[0] != sample:
            self._studied = (
                sample,
                *self._study(self._stack(sample.stack), sample.seeds, sample.scale, silent),
            )
        return self._studied

    @one_blas_thread()
    def _study(
        self, stack: Stack, seeds: Any, scale: Scale | None, progress: Progress
    ) -> tuple[Survey, list[Cluster]]:
        survey = surveyed(
            stack,
            scale,
            seeds=seeds,
            diameter=self.options["diameter"],
            step=self.options["step"],
            whole=False,
            progress=part(progress, 0, 0.5),
        )
        return survey, clustered(
            survey, self.options["length"], part(progress, 0.5, 1)
        ) if survey.sketches else []
