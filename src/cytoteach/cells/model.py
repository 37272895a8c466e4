"""What a cell lesson learned, and how it outlines the cells of a stack."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cytoteach.cells import rays
from cytoteach.cells.bodies import bodies_of
from cytoteach.cells.detection import repeats
from cytoteach.cells.edges import Edge, EdgeFilter
from cytoteach.cells.grid import Grid
from cytoteach.cells.survey import Scale, Survey, surveyed
from cytoteach.harmonics import Floats
from cytoteach.model import Findings, Model
from cytoteach.objects import Body
from cytoteach.stack import Stack
from cytoteach.surface import Surface
from cytoteach.threads import Progress, Spread, part, silent

Method = Literal["rays", "flow"]
LEAST_SUPPORT = 0.35
"""A detection with less of its visible surface on chosen edges is no cell."""


class CellModel(Model):
    """The kinds of edge that bound a cell."""

    method: Method = "rays"
    scale: Scale
    edges: Annotated[tuple[Edge, ...], Field(min_length=1, max_length=1000)]
    boundary: rays.Boundary
    diameter: Annotated[float, Field(gt=0)] | None = None
    """If the lesson was given one."""

    def find(
        self,
        stack: Stack,
        *,
        seeds: Any,
        diameter: float | None,
        progress: Progress,
        spread: Spread | None = None,
    ) -> Findings:
        """The cells in `stack`. Call `segment` instead."""
        diameter = self.diameter if diameter is None else diameter
        survey = surveyed(stack, self.scale, seeds=seeds, diameter=diameter, progress=part(progress, 0, 0.3))
        bodies = self.outlined(survey, part(progress, 0.3, 1), spread)
        settings = {
            "unit": "µm" if survey.calibrated else "pixel",
            "spacing": survey.pyramid.spacing.tolist(),
            "profile_step": survey.step,
            "seeded": seeds is not None,
        }
        return Findings(bodies, survey.appearance(), settings)

    def outlined(
        self, survey: Survey, progress: Progress = silent, spread: Spread | None = None
    ) -> list[Body]:
        """The cells of a survey. Each seed gives one; a detection must rest on the chosen edges."""
        edges = EdgeFilter(self.edges)
        fits = survey.pyramid.each_near(
            lambda i: self._fit(survey, i, edges), survey.centres, part(progress, 0, 0.9), spread
        )
        if survey.labels is None:
            fits = [(surface, held, seen) for surface, held, seen in fits if held > LEAST_SUPPORT * seen]
            dropped = repeats([fit[0] for fit in fits], [fit[1] for fit in fits])
            fits = [fit for i, fit in enumerate(fits) if i not in dropped]
        labels = survey.labels or range(1, len(fits) + 1)
        bodies = bodies_of(
            labels, [fit[0] for fit in fits], [fit[1] for fit in fits], survey.pyramid.stack.shape
        )
        progress(1)
        return bodies

    def maps(self, survey: Survey, cell: int) -> tuple[Grid, Grid]:
        """The paper's filter response and edge map, in the crop of one cell of a survey."""
        from cytoteach.cells import flow

        sketch, centre = survey.sketches[cell], survey.centres[cell]
        reach = 1.1 * float(sketch.radii.max()) + len(self.edges[0].mean) * survey.step
        crop = survey.pyramid.around(centre, reach, survey.step).crop(centre - reach, centre + reach)
        return flow.maps(crop, centre, self.edges, survey.step)

    def _fit(self, survey: Survey, cell: int, edges: EdgeFilter) -> tuple[Surface, float, float]:
        """A cell's surface, the share of it that rests on evidence, and the share inside the stack."""
        sketch = survey.sketches[cell]
        guess = rays.Guess(survey.centres[cell], sketch.radius, core=sketch.core)
        search = survey.pyramid, guess, survey.centres[survey.neighbours[cell]], edges, self.boundary
        if self.method == "rays":
            seen, coefficients = rays.outlined(*search, seeded=survey.labels is not None)
        else:
            seen, coefficients = rays.sighted(*search), self._flowed(survey, cell)
        spacing = survey.pyramid.spacing
        surface = Surface.about_centroid(seen.guess.centre, coefficients, spacing, survey.calibrated)
        return surface, *rays.support(seen, coefficients)

    def _flowed(self, survey: Survey, cell: int) -> Floats:
        from cytoteach.cells import flow

        _, edge_map = self.maps(survey, cell)
        field = flow.gradient_vector_flow(edge_map)
        return flow.evolved(edge_map, field, survey.centres[cell], survey.sketches[cell].radius, survey.step)

    @model_validator(mode="after")
    def _profiles_agree(self) -> Self:
        if len({len(edge.mean) for edge in self.edges}) > 1:
            raise ValueError("the edges have profiles of different lengths")
        return self
