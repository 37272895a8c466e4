"""How the server answers. A refusal is an answer like any other: `{"refusal": "..."}`."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError

from cytoteach.app.faults import explained
from cytoteach.app.finder import Pending


def as_json(content: Any, status: int = 200) -> Response:
    """In ASCII, since a file's name may hold bytes that are not text."""
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")


def as_bytes(content: bytes) -> Response:
    """Arrays, which the page takes as they are."""
    return Response(content, media_type="application/octet-stream")


class Route(APIRoute):
    """Turns what a handler raises into words for the page."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except Pending as pending:
                return as_json({"pending": pending.share})
            except (RequestValidationError, ValidationError) as error:
                first = error.errors()[0]
                return as_json({"refusal": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)
            except HTTPException:
                raise
            except Exception as error:
                return as_json({"refusal": explained(error)})

        return answer
