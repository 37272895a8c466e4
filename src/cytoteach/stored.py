"""Plain, versioned data on disk, written whole or not at all."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from cytoteach.errors import CytoteachError

PathLike = str | os.PathLike[str]
FORMAT_VERSION = 1
LARGEST_DOCUMENT_BYTES = 500_000_000


class Record(BaseModel):
    """Immutable data that is stored as JSON."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A hidden file to write, which takes the name `path` only once it is complete and on disk."""
    path = Path(path)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CytoteachError(f"{path} cannot be written: {error.strerror or error}.") from error


def write_document(path: PathLike, what: str, content: dict[str, Any]) -> None:
    """Store a "model" or a "lesson" under its format's name and version."""
    with replacing(path) as draft:
        document = {"format": f"cytoteach-{what}", "version": FORMAT_VERSION, **content}
        draft.write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")


def read_document(path: PathLike, what: str) -> dict[str, Any]:
    """The content that `write_document` stored."""
    try:
        if Path(path).stat().st_size > LARGEST_DOCUMENT_BYTES:
            raise CytoteachError(f"{path} is over 500 MB, so it is not a cytoteach {what}.")
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise CytoteachError(f"The {what} {path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise CytoteachError(f"{path} is cut short, or is not a cytoteach {what}.") from error
    name = content.pop("format", None) if isinstance(content, dict) else None
    if name != f"cytoteach-{what}":
        other = (
            f"; it is a {name.replace('-', ' ')}" if name in ("cytoteach-model", "cytoteach-lesson") else ""
        )
        raise CytoteachError(f"{path} is not a cytoteach {what}{other}.")
    version = content.pop("version", None)
    if version != FORMAT_VERSION:
        raise CytoteachError(
            f"{path} has format version {version}, and this cytoteach reads version {FORMAT_VERSION}; "
            "install a newer cytoteach."
        )
    return dict(content)


def parsed[Shape](shape: type[Shape] | Any, content: Any, path: PathLike) -> Shape:
    """Check stored `content` against a record type, or a union of them."""
    try:
        return TypeAdapter[Shape](shape).validate_json(json.dumps(content))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise CytoteachError(f"{path} is damaged at {place or 'its top'}: {first['msg']}.") from error
