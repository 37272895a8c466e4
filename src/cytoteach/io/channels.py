"""Which channel is meant."""

import operator
import re
from collections.abc import Sequence

from cytoteach.errors import CytoteachError

# In order of how surely they show whole nuclei.
_NUCLEAR_STAINS = (
    r"dapi|hoechst|h33[23]\d\d|draq|to.?pro|sytox|propidium|nucblue|nucred|(?<![a-z])dna",
    r"h2[ab]|histone|nls|nucle(i|us|ar)(?!.?(envelope|membrane|pore|lamin))",
)


def distinct(names: Sequence[str]) -> list[str]:
    """Names that occur twice get their channel's number."""
    return [f"{name} #{k}" if name and names.count(name) > 1 else name for k, name in enumerate(names)]


def listed(names: Sequence[str]) -> str:
    """The channels, for a message."""
    return ", ".join(f"{number} ({name})" if name else str(number) for number, name in enumerate(names))


def chosen_channel(wanted: str | int | None, names: Sequence[str], dyes: Sequence[str], file: object) -> int:
    """The number of the `wanted` channel; without one, of the only channel or the evident nuclear stain."""
    if wanted is None:
        found = [0] if len(names) == 1 else _nuclear(names, dyes)
        if len(found) != 1:
            raise CytoteachError(
                f"{file} has the channels {listed(names)}; choose one with --channel (channel=)."
            )
        return found[0]
    if hasattr(wanted, "__index__") and 0 <= (number := operator.index(wanted)) < len(names):
        return number
    text = str(wanted).strip()
    found = _named(text, names, dyes)
    if not found and text.isdecimal() and len(text) < 9 and int(text) < len(names):
        return int(text)
    if len(found) != 1:
        cause = "several channels" if found else "no channel"
        raise CytoteachError(
            f'{file} has {cause} "{wanted}"; its channels are {listed(names)}. '
            "Choose one with --channel (channel=)."
        )
    return found[0]


def _named(text: str, names: Sequence[str], dyes: Sequence[str]) -> list[int]:
    """By name, else by dye, else by whole words of either, as in "Hoechst" for "Hoechst 33342"."""
    if text in names and text:
        return [names.index(text)]
    wanted = _words(text)
    if not wanted or text.startswith("-"):
        return []
    for labels in (names, dyes):
        if found := [k for k, label in enumerate(labels) if "".join(_words(label)) == "".join(wanted)]:
            return found
    if text.isdecimal() and len(text) < 3:  # A number out of range is no part of "Channel 2".
        return []
    pairs = enumerate(zip(names, dyes, strict=True))
    return [k for k, pair in pairs if any(set(wanted) <= set(_words(label)) for label in pair)]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


def _nuclear(names: Sequence[str], dyes: Sequence[str]) -> list[int]:
    labels = [f"{name} {dye}" for name, dye in zip(names, dyes, strict=True)]
    matches = (
        [k for k, label in enumerate(labels) if re.search(stain, label, re.I)] for stain in _NUCLEAR_STAINS
    )
    return next(filter(None, matches), [])
