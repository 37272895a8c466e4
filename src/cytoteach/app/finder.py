"""The objects of a stack under the current lesson, found in the background."""

import copy
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from cytoteach.api import segment
from cytoteach.app.catalogue import View
from cytoteach.app.course import Course
from cytoteach.app.overlays import Overlay
from cytoteach.app.sampling import nuclear_channel
from cytoteach.cells.lesson import CellLesson
from cytoteach.corrections import Correction, corrected
from cytoteach.nuclei.lesson import NucleusLesson
from cytoteach.objects import Body, Outline
from cytoteach.stack import Box, Stack
from cytoteach.threads import Progress, part, silent

_KEPT = 6
_BEAT_S = 0.3
_PATIENCE_S = 3
"""A search ends when no page has asked about it for this long."""


class Pending(Exception):
    """The objects are still being sought."""

    def __init__(self, share: float) -> None:
        self.share = share


def impatient(share: float) -> None:
    """The progress callback of a request from the page, which asks again."""
    raise Pending(share)


@dataclass(eq=False)
class _Search:
    model: str | None
    packed: bool
    asked_at: float = field(default_factory=time.monotonic)
    share: float = 0.0
    outdated: bool = False
    future: Future[Callable[[], list[Body]]] = field(init=False)

    def progress(self, share: float) -> None:
        self.share = share
        if self.outdated or time.monotonic() - self.asked_at > _PATIENCE_S:
            raise CancelledError


class Finder:
    """Runs each model on each stack once. Corrections are laid over what it found, as `segment` does."""

    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(2, "cytoteach-finder")
        self._lock = threading.Lock()
        self._searches: OrderedDict[Hashable, _Search] = OrderedDict()
        self._overlays: OrderedDict[str, Overlay] = OrderedDict()
        self._host: NucleusLesson | None = None

    def close(self) -> None:
        """End the searches."""
        for search in list(self._searches.values()):
            search.outdated = True
        self._workers.shutdown(wait=False, cancel_futures=True)

    def known(self, key: str | None) -> Overlay | None:
        """An overlay that was handed out a short while ago."""
        return self._overlays.get(key or "")

    def overlay(
        self, course: Course, view: View, *, preview: bool = False, progress: Progress = silent
    ) -> Overlay:
        """What the model finds, with the corrections; or the `preview` of a cell lesson's sample."""
        stack, key = course.stack(view), overlay_key(course, view, preview=preview)
        corrections = () if preview else corrections_in(course, view)
        if not (overlay := self.known(key)):
            bodies = self.uncorrected(course, view, preview=preview, progress=progress)
            overlay = Overlay(key, stack, corrected(bodies, stack, corrections) if corrections else bodies)
        with self._lock:
            self._overlays[key] = overlay
            self._overlays.move_to_end(key)
            if len(self._overlays) > _KEPT:
                self._overlays.popitem(last=False)
        return overlay

    def uncorrected(
        self, course: Course, view: View, *, preview: bool = False, progress: Progress = silent
    ) -> list[Body]:
        """What the model itself finds. If `progress` raises, the search goes on for a while."""
        key = _key(course, view, preview)
        while True:
            search = self._search(key, course, view, preview)
            if wait([search.future], _BEAT_S).done:
                if search.future.exception():
                    self._searches.pop(key, None)
                if not isinstance(search.future.exception(), CancelledError):
                    return search.future.result()()
            progress(search.share)

    def follow(self, course: Course) -> None:
        """End the searches of earlier models."""
        for search in list(self._searches.values()):
            search.outdated |= search.model != course.model_digest

    def _search(self, key: Hashable, course: Course, view: View, preview: bool) -> _Search:
        with self._lock:
            if not (search := self._searches.get(key)):
                search = self._searches[key] = _Search(course.model_digest, course.kind == "cells")
                search.future = self._workers.submit(self._found, course, view, preview, search.progress)
            search.asked_at = time.monotonic()
            self._searches.move_to_end(key)
            for old, each in list(self._searches.items())[:-_KEPT]:
                if not (each.packed and each.model == course.model_digest):
                    del self._searches[old]
            return search

    def _found(
        self, course: Course, view: View, preview: bool, progress: Progress
    ) -> Callable[[], list[Body]]:
        progress(0)
        stack, lesson, region = course.stack(view), course.draft().lesson, _region(course, view)
        if course.model_digest is None:
            return list
        if isinstance(lesson, CellLesson):
            if preview:
                cells = lesson.preview(progress=progress)
            elif (channel := course.notes.seed_channel) is None:
                cells = segment(stack, lesson.model, progress=progress).bodies
            else:
                seeds = segment(nuclear_channel(stack, channel), progress=part(progress, 0, 0.3)).lazy_labels
                cells = segment(stack, lesson.model, seeds=seeds, progress=part(progress, 0.3, 1)).bodies
            # The gallery holds the cells of many stacks, whose masks would not fit in memory.
            outlines = [(cell.label, Outline.of_body(cell)) for cell in cells]
            if course.catalogue.entry(view).is_large:
                return lambda: [outline.body(label).packed() for label, outline in outlines]
            return lambda: [outline.body(label) for label, outline in outlines]
        if (index := course.index_of(stack)) is not None:
            bodies = lesson.found(index, region, corrected=False).bodies
        elif region:
            host = self._hosting(lesson, stack)
            bodies = host.found(host.add_stack(stack), region, corrected=False).bodies
        else:
            bodies = segment(stack, lesson.model, progress=progress).bodies
        return lambda: bodies

    def _hosting(self, draft: NucleusLesson, stack: Stack) -> NucleusLesson:
        """The lesson with one more stack. Its blocks are kept while it is in view."""
        host = self._host
        if not host or host.stacks != [*draft.stacks, stack]:
            draft.add_stack(stack)
            host = self._host = draft
        host = copy.copy(host)
        host.actions = draft.actions
        return host


def overlay_key(course: Course, view: View, *, preview: bool = False) -> str:
    """Changes whenever the objects in view may."""
    corrections = () if preview else corrections_in(course, view)
    return f"{hash((_key(course, view, preview), corrections)):x}"


def corrections_in(course: Course, view: View) -> tuple[Correction, ...]:
    """The lesson's corrections of one stack."""
    fingerprint, _ = course.identity(view)
    return tuple(each for each in course.lesson.corrections if each.stack == fingerprint)


def _region(course: Course, view: View) -> Box | None:
    return course.catalogue.entry(view).region(view.corner) if course.kind == "nuclei" else None


def _key(course: Course, view: View, preview: bool) -> Hashable:
    seeds = course.cells.seeds.tobytes() if preview else course.notes.seed_channel
    return course.model_digest, course.identity(view), repr(_region(course, view)), seeds
