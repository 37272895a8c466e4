"""The page's files, and the requests that change the lesson or write results."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse

from cytoteach.app import planning
from cytoteach.app.actions import Name
from cytoteach.app.answering import Route, as_json
from cytoteach.app.beginning import Choices
from cytoteach.app.catalogue import View
from cytoteach.app.folders import listing, typed_path
from cytoteach.app.notes import Step
from cytoteach.app.session import Session
from cytoteach.app.viewing import viewing

Revision = Annotated[int, Body(embed=True)]
Text = Annotated[str, Body(embed=True, max_length=4096)]

_STATIC = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
# Not from `mimetypes`, which on Windows may call a module plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def application(session: Session) -> FastAPI:
    """The whole app. No route takes the name of a file to serve from the request."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for router in (_changing(session), _running(session), viewing(session)):
        app.include_router(router, prefix="/api")

    @app.get("/report.html")
    def report() -> Response:
        if not (session.run and session.run.report and session.run.report.is_file()):
            raise HTTPException(404)
        headers = {"content-security-policy": _REPORT_POLICY}
        return FileResponse(session.run.report, media_type="text/html", headers=headers)

    @app.get("/")
    @app.get("/{name}")
    async def page(name: str = "index.html") -> Response:
        if not (path := _STATIC.get(name)) or path.suffix not in _TYPES:
            raise HTTPException(404)
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    return app


def _changing(session: Session) -> APIRouter:
    router = APIRouter(route_class=Route)

    @router.get("/state")
    async def state() -> Response:
        return as_json(session.state)

    @router.get("/pulse")
    async def pulse() -> Response:
        return as_json(session.pulse)

    @router.post("/folders")
    def folders(path: Text) -> Response:
        return as_json(listing(path))

    @router.post("/open")
    def open_folder(revision: Revision, path: Text) -> Response:
        session.open(revision, typed_path(path, Path.cwd()))
        return as_json(session.state)

    @router.post("/afresh")
    def afresh(revision: Revision) -> Response:
        session.start_afresh(revision)
        return as_json(session.state)

    @router.post("/begin")
    def begin(revision: Revision, choices: Choices) -> Response:
        session.begin(revision, choices)
        return as_json(session.state)

    @router.post("/act")
    def act(revision: Revision, name: Annotated[Name, Body()], arguments: dict[str, Any]) -> Response:
        session.act(revision, name, arguments)
        return as_json(session.state)

    @router.post("/place")
    def place(step: Annotated[Step, Body()], view: Annotated[View, Body()]) -> Response:
        session.remember(step, view)
        return as_json(None)

    return router


def _running(session: Session) -> APIRouter:
    router = APIRouter(route_class=Route)

    def folder(out: str) -> Path:
        file = session.file
        return (
            typed_path(out, file.path.parent)
            if out.strip()
            else planning.suggested_folder(session.course, file)
        )

    @router.post("/plan")
    def plan(out: Text) -> Response:
        path = folder(out)
        return as_json(
            {"out": str(path), "commands": planning.command_lines(session.course, session.file, path)}
        )

    @router.post("/run")
    def run(revision: Revision, out: Text) -> Response:
        session.start_run(revision, folder(out))
        return as_json(session.state)

    @router.post("/cancel")
    def cancel() -> Response:
        if session.run:
            session.run.cancel()
        return as_json(None)

    @router.post("/save-model")
    def save_model() -> Response:
        return as_json({"path": str(session.file.save_model(session.course.model))})

    return router
