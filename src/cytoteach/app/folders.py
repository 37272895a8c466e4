"""The folder picker: names of folders, and no file's content."""

import os
from pathlib import Path
from typing import Any

from cytoteach.errors import CytoteachError
from cytoteach.io.readers import reader_name

MOST_LISTED = 2000


def typed_path(text: str, base: Path) -> Path:
    """A path as people type or paste it: in quotes, from ~, or from `base`."""
    if "\0" in text:
        raise CytoteachError("That is no file name.")
    return Path(os.path.abspath(base / os.path.expanduser(text.strip().strip("\"'"))))  # noqa: PTH100, PTH111


def listing(text: str) -> dict[str, Any]:
    """The subfolders of a folder, and how many image files lie directly in it."""
    folder = typed_path(text, Path.cwd())
    try:
        folder = folder.parent if folder.is_file() else folder
        paths = sorted(folder.iterdir(), key=lambda path: path.name.casefold())
    except OSError as error:
        raise CytoteachError(f"{folder} cannot be opened: {error.strerror}.") from error
    folders, images = [], 0
    for path in paths:
        if not path.name.startswith(".") and os.access(path, os.R_OK):
            if (not path.is_dir() or os.access(path, os.X_OK)) and reader_name(path):
                images += 1
            elif path.is_dir():
                folders.append({"name": path.name, "path": str(path)})
    parent = None if folder.parent == folder else str(folder.parent)
    return {"path": str(folder), "parent": parent, "folders": folders[:MOST_LISTED], "images": images}
