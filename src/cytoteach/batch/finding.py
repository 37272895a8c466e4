"""The image files in what the user named."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cytoteach.errors import CytoteachError
from cytoteach.io.readers import reader_name
from cytoteach.saving import OUTPUT_SUFFIXES

_SYSTEM_FOLDERS = (
    "__macosx",
    "$recycle.bin",
    "system volume information",
    "@eadir",
    "lost+found",
    "__pycache__",
)
_NEVER_INPUT = (*OUTPUT_SUFFIXES, ".oif.files", ".lesson.stacks")


def image_files(named: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each file once, in natural order, with its path from the folder that was named.

    Folders are searched with their subfolders, passing over system files and cytoteach's own results.
    A folder that cannot be listed is given too, so that opening it tells why.
    """
    for path in named:
        if not os.path.lexists(path):
            raise CytoteachError(f"{path} does not exist; check the name.")
    seen: set[str] = set()

    def is_new(path: Path) -> bool:
        before = len(seen)
        seen.add(os.path.realpath(path))
        return len(seen) > before

    def within(path: Path) -> Iterator[Path]:
        if not _is_plain_folder(path):
            yield path
            return
        for entry in sorted(path.iterdir(), key=_natural):
            name = entry.name.lower()
            clutter = name.startswith((".", "~$")) or name in _SYSTEM_FOLDERS or name.endswith(_NEVER_INPUT)
            if not clutter and (os.path.isdir(entry) or reader_name(entry)) and is_new(entry):  # noqa: PTH112
                yield from within(entry)

    roots = [Path(os.path.abspath(path if _is_plain_folder(path) else path.parent)) for path in named]  # noqa: PTH100
    for path, root in zip(named, roots, strict=True):
        top = Path(os.path.commonpath([other for other in roots if other.anchor == root.anchor]))
        for file in within(path) if is_new(path) else ():
            yield file, Path(os.path.relpath(file, top)).as_posix()


def _is_plain_folder(path: Path) -> bool:
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir() and not reader_name(path)


def _natural(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", path.name.casefold())
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)], path.name
