"""The cells of many stacks side by side."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cytoteach.app.catalogue import View, Voxel
from cytoteach.app.course import Course
from cytoteach.app.finder import Finder, Pending, corrections_in, impatient, overlay_key
from cytoteach.app.overlays import middle
from cytoteach.errors import CytoteachError
from cytoteach.objects import Outline
from cytoteach.proofreading import body_at
from cytoteach.threads import Progress, part

STACKS_PER_PAGE = 200


@dataclass(frozen=True)
class Card:
    """One cell, packed."""

    stack: str
    label: int
    voxel: Voxel
    outline: Outline
    is_kept: bool
    """Whether the lesson holds it as it is."""

    def is_marked(self, marks: Sequence[tuple[str, Voxel]]) -> bool:
        """Whether one of the marks lies in it."""
        spans = list(zip(self.outline.start, self.outline.shape, strict=True))
        return any(
            stack == self.stack
            and all(0 <= at - start < side for at, (start, side) in zip(voxel, spans, strict=True))
            and body_at([self.outline.body(self.label)], voxel)
            for stack, voxel in marks
        )


class Gallery:
    """Covers the scenes at the time point in view, up to `STACKS_PER_PAGE` around the one in view."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._cards: OrderedDict[tuple[Any, ...], list[Card]] = OrderedDict()

    def views(self, course: Course, view: View) -> list[View]:
        """The stacks on the page that `view` is on, with that one first."""
        covered = course.suited
        first = covered.index(view.entry) // STACKS_PER_PAGE * STACKS_PER_PAGE if view.entry in covered else 0
        entries = dict.fromkeys([view.entry, *covered[first : first + STACKS_PER_PAGE]])
        return [View(entry, min(view.time, course.catalogue.entries[entry].times - 1)) for entry in entries]

    def sheets(self, course: Course, view: View, progress: Progress) -> Iterator[tuple[str, list[Card]]]:
        """The fingerprint and the cells of each stack that has some."""
        views = self.views(course, view)
        for done, each in enumerate(views):
            with suppress(CytoteachError):  # The page has named the stacks that fail.
                if cards := self.cards(
                    course, each, part(progress, done / len(views), (done + 1) / len(views))
                ):
                    yield cards[0].stack, cards

    def cards(self, course: Course, view: View, progress: Progress) -> list[Card]:
        """The cells of one stack."""
        key = view[:2], overlay_key(course, view)
        if (cards := self._cards.get(key)) is None:
            overlay = self._finder.overlay(course, view, progress=progress)
            kept = {outline for each in corrections_in(course, view) for outline in each.kept}
            packed = [(body, Outline.of_body(body)) for body in overlay.bodies]
            cards = self._cards[key] = [
                Card(overlay.stack.fingerprint, body.label, middle(body), outline, outline in kept)
                for body, outline in packed
            ]
            if len(self._cards) > 2 * STACKS_PER_PAGE:
                self._cards.popitem(last=False)
        return cards

    def described(self, course: Course, view: View) -> dict[str, Any]:
        """For the page: the cells that have been found so far, doubtful first."""
        views, problems, done = self.views(course, view), [], 0.0
        cells: list[dict[str, Any]] = []
        for each in views:
            try:
                cards = self.cards(course, each, impatient)
            except Pending as pending:
                done += min(pending.share, 0.99)
                break
            except CytoteachError as error:
                problems.append(str(error))
                cards = []
            done += 1
            cells += [
                {
                    "view": each,
                    "label": card.label,
                    "voxel": card.voxel,
                    "score": 1.0 if card.outline.score is None else card.outline.score,
                    "marked": card.is_marked(course.notes.marks),
                    "key": f"{hash(card.outline):x}",
                }
                for card in cards
            ]
        cells.sort(key=lambda cell: (cell["score"], cell["view"][:2], cell["label"]))
        return {"cells": cells, "problems": problems, "stacks": len(views), "share": done / len(views)}
