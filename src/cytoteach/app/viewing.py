"""The requests that change nothing: pictures, objects and meshes."""

import math
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel, Field

from cytoteach.app import describing, pictures
from cytoteach.app.answering import Route, as_bytes, as_json
from cytoteach.app.catalogue import View, Voxel
from cytoteach.app.close_ups import close_up
from cytoteach.app.edge_maps import edge_map_in
from cytoteach.app.finder import impatient
from cytoteach.app.session import Session
from cytoteach.app.solids import solids
from cytoteach.errors import CytoteachError
from cytoteach.objects import Index

MOST_SECTION_PIXELS = 4096**2
Span = tuple[Index, Index, Annotated[int, Field(ge=1, lt=2**31)]]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Looking(BaseModel):
    """A stack, and what to outline in it."""

    view: View
    preview: bool = False


class Section(BaseModel):
    """A rectangle of one plane across `axis`."""

    view: View
    axis: Literal[0, 1, 2]
    spans: tuple[Span, Span, Span]
    channels: Annotated[list[tuple[Index, Finite, Finite]], Field(max_length=16)]
    """Each with its display range."""
    overlay: str | None = None
    edge_map: Index | None = None
    """The cell whose edge map is the last layer."""


def viewing(session: Session) -> APIRouter:
    """The routes."""
    router = APIRouter(route_class=Route)

    @router.get("/catalogue")
    def catalogue() -> Response:
        now = session.catalogue
        entries = [entry.described() for entry in now.entries]
        return as_json({"inputs": list(map(str, now.inputs)), "entries": entries, "problems": now.problems})

    @router.get("/thumbnail")
    def thumbnail(entry: Index, channel: Index) -> Response:
        stack = session.catalogue.stack(entry, 0, channel, None)
        return Response(
            pictures.thumbnail(stack, min(channel, len(stack.channels) - 1)), media_type="image/png"
        )

    @router.post("/levels")
    def levels(view: Annotated[View, Body()], channel: Annotated[Index, Body()]) -> Response:
        stack = session.course.stack(view)
        if channel >= len(stack.channels):
            raise CytoteachError(f"This stack has no channel {channel}.")
        return as_json(pictures.stack_levels(stack, channel) | {"taught": stack.channel})

    @router.post("/section")
    def section(asked: Section) -> Response:
        course = session.course
        stack, spans = course.stack(asked.view), [range(*span) for span in asked.spans]
        inside = all(span.stop <= side for span, side in zip(spans, stack.shape, strict=True))
        fits = 0 < math.prod(map(len, spans)) <= MOST_SECTION_PIXELS and len(spans[asked.axis]) == 1
        if not (inside and fits) or any(number >= len(stack.channels) for number, *_ in asked.channels):
            raise CytoteachError("That section is not in the stack.")
        layers = [
            pictures.greys(pictures.values_in(stack.channels[number].data, spans), low, high)
            for number, low, high in asked.channels
        ]
        if asked.edge_map is not None:
            layers.append(edge_map_in(course, asked.edge_map, spans))
        return as_bytes(pictures.section(layers, session.finder.known(asked.overlay), spans, asked.axis))

    @router.post("/objects")
    def objects(asked: Looking) -> Response:
        overlay = session.finder.overlay(
            session.course, asked.view, preview=asked.preview, progress=impatient
        )
        return as_json(describing.objects(overlay))

    @router.post("/solids")
    def meshes(overlay: Annotated[str, Body()], cursor: Annotated[Voxel, Body()]) -> Response:
        known = session.finder.known(overlay)
        return as_bytes(solids(known, cursor) if known else bytes(8))

    @router.post("/close-up")
    def enlarged(view: Annotated[View, Body()], voxel: Annotated[Voxel, Body()]) -> Response:
        overlay = session.finder.overlay(session.course, view, progress=impatient)
        if not (body := overlay.at(voxel)):
            return as_json(None)
        about = {"label": body.label, "score": None if math.isnan(body.score) else body.score}
        return as_json(close_up(overlay.stack, body, overlay.usual_size, strip=False) | about)

    @router.post("/gallery")
    def gallery(asked: Looking) -> Response:
        return as_json(session.gallery.described(session.course, asked.view))

    @router.get("/edge-points")
    def edge_points() -> Response:
        return as_bytes(describing.edge_points(session.course))

    return router
