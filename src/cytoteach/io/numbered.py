"""Files that each hold one plane, and whose names differ only in numbers, as one image."""

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cytoteach.errors import CytoteachError
from cytoteach.io.image import Damage, Image, Index, by_plane

# The letters before a number say what it counts.
_MARKS = {
    **dict.fromkeys(("z", "zs", "slice", "plane", "section"), "Z"),
    **dict.fromkeys(("t", "tp", "time", "frame"), "T"),
    **dict.fromkeys(("c", "ch", "channel", "w"), "C"),
    **dict.fromkeys(("s", "pos", "position", "series", "tile", "xy"), "M"),
}


def is_one_plane(images: list[Image]) -> bool:
    """Whether a file's content is a single picture, with any number of channels."""
    return len(images) == 1 and all(
        size == 1 or axis in "YXCS" for axis, size in zip(images[0].axes, images[0].shape, strict=True)
    )


def with_its_fellows(path: Path, plane: Image, read: Callable[[Path], list[Image]]) -> Image:
    """The image that the `plane` in `path` is part of, with its files as `parts`; `plane` if it is alone."""
    words = re.split(r"(\d+)", path.stem)[::2]
    pattern = re.compile(r"(\d+)".join(map(re.escape, words)) + re.escape(path.suffix), re.IGNORECASE)
    matches = ((file, pattern.fullmatch(file.name)) for file in sorted(path.parent.iterdir()))
    files = {tuple(map(int, match.groups())): file for file, match in matches if match}
    own = tuple(map(int, re.findall(r"\d+", path.stem)))
    files[own] = path
    axes = _axes(words, list(files))
    fixed = [k for k in range(len(own)) if k not in axes]
    files = {
        tuple(key[k] for k in axes): file
        for key, file in files.items()
        if all(key[k] == own[k] for k in fixed)
    }

    planes, problem = {}, ""
    for key, file in files.items():
        try:
            images = [plane] if file == path else read(file)
        except CytoteachError as error:
            planes[key], problem = (
                plane,
                f"is part of a stack with a plane that cannot be read. {str(error)[:-1]}",
            )
            continue
        if is_one_plane(images) and (images[0].shape, images[0].dtype) == (plane.shape, plane.dtype):
            planes[key] = images[0]
    numbers = [sorted({key[k] for key in planes}) for k in range(len(axes))]
    if len(planes) < 2:
        return plane
    for axis, values in zip(axes.values(), numbers, strict=True):
        step = min((b - a for a, b in itertools.pairwise(values)), default=1)
        if axis == "Z" and (expected := (values[-1] - values[0]) // step + 1) > len(values):
            if expected > 2 * len(values):  # Snapshots that were numbered as they were taken.
                return plane
            after = next(a for a, b in itertools.pairwise(values) if b - a > step)
            problem = f"is in a stack that lacks the plane after {after}; put it back, or renumber the rest"

    def read_plane(position: tuple[int, ...], within: Index) -> Any:
        key = tuple(values[at] for values, at in zip(numbers, position, strict=True))
        if key not in planes:
            raise Damage(f"the plane with the numbers {key} is missing")
        return planes[key].fetch(within)

    # The name keeps the numbers that all files share.
    digits = [*re.findall(r"\d+", path.stem), ""]
    kept = (_without_mark(word) if k in axes else word + digits[k] for k, word in enumerate(words))
    letters = "".join(axes.values())
    return replace(
        plane,
        axes=letters + plane.axes,
        shape=(*map(len, numbers), *plane.shape),
        fetch=by_plane(len(numbers), plane.dtype, read_plane),
        name="".join(kept).strip("_-. ") or path.absolute().parent.name,
        channels=() if "C" in letters else plane.channels,
        dyes=() if "C" in letters else plane.dyes,
        times_s=(),
        parts=frozenset(files[key].absolute() for key in planes),
        problem=problem,
    )


def _axes(words: list[str], keys: list[tuple[int, ...]]) -> dict[int, str]:
    """What each number in the names counts. Those that are left out tell one stack from another."""
    marks = [_MARKS.get(_mark(word).lower()) for word in words[:-1]]
    varying = [k for k in range(len(marks)) if len({key[k] for key in keys}) > 1]
    axes = {k: mark for k in varying if (mark := marks[k]) and mark != "M"}
    unmarked = [k for k in varying if not marks[k]]
    if "Z" not in marks and unmarked:
        axes[unmarked[-1]] = "Z"
    elif not axes and len(varying) == 1 and "Z" not in marks:
        axes[varying[0]] = "Z"  # Nothing else counts the planes.
    return dict(sorted(axes.items()))


def _mark(word: str) -> str:
    return re.split(r"[^A-Za-z]", word.rstrip("_-=. "))[-1]


def _without_mark(word: str) -> str:
    mark, bare = _mark(word), word.rstrip("_-=. ")
    return bare.removesuffix(mark).rstrip("_-=. ") if mark.lower() in _MARKS else bare
