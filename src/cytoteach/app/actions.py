"""What the user can do to a lesson. Each public method changes a draft, which the session then saves."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, validate_call

from cytoteach import proofreading
from cytoteach.app.catalogue import View, Voxel
from cytoteach.app.course import Click, Course
from cytoteach.app.finder import Finder
from cytoteach.app.gallery import Gallery
from cytoteach.app.overlays import Overlay, middle
from cytoteach.app.sampling import sample_cells, sample_stack
from cytoteach.cells.lesson import CellLesson
from cytoteach.corrections import Correction
from cytoteach.errors import CytoteachError
from cytoteach.nuclei.answers import Question, Verdict
from cytoteach.objects import Body, Index, Outline
from cytoteach.threads import Progress, silent

Name = Literal[
    "undo", "redo",
    "answer", "inspect", "point", "resume", "include",
    "choose", "add_seed", "remove_seed", "sample", "mark", "next_sample", "redo_marked",
    "delete", "keep", "add", "split", "merge", "mend",
]  # fmt: skip


class Actions:
    """The actions on one `draft` of the course `before`."""

    def __init__(self, before: Course, finder: Finder, gallery: Gallery, progress: Progress) -> None:
        self.draft = before.draft()
        self._before, self._finder, self._gallery, self._progress = before, finder, gallery, progress
        self._lesson = self.draft.lesson

    def perform(self, name: Name, arguments: dict[str, Any]) -> Course:
        """Check the page's `arguments` against the action's signature, and do it."""
        validate_call(getattr(self, name))(**arguments)
        draft, start, end = self.draft, len(self._before.lesson.actions), len(self._lesson.actions)
        if end != start:
            draft.question = draft.click = None
            if name not in ("undo", "redo", "choose", "add_seed", "remove_seed"):
                draft.note(added_seeds=())  # Or the next choice of edges would overwrite this correction.
            if name not in ("undo", "redo"):
                draft.note(joined=(*(at for at in draft.notes.joined if at < start), *range(start + 1, end)))
        return draft

    def undo(self) -> None:
        """Take back the user's last action, which may be several entries of the log."""
        if can_undo(self.draft):
            while self._lesson.undo() and len(self._lesson.actions) in self.draft.notes.joined:
                pass

    def redo(self) -> None:
        """Repeat the action that was last undone."""
        while self._lesson.redo() and len(self._lesson.actions) in self.draft.notes.joined:
            pass

    def answer(self, verdict: Verdict | None) -> None:
        """Judge the outline on show; None passes."""
        lesson, question = self.draft.nuclei, self.draft.question
        if self.draft.click and verdict is None:
            self.resume()
        elif question is None:
            raise CytoteachError("There is no outline to judge. Click one in the viewer.")
        elif verdict is None:
            lesson.skip(question)
        else:
            lesson.answer(question, verdict)
            if verdict == "good" and self.draft.click and self.draft.click.finds != "drawn":
                body = Body(0, question.box, question.mask)
                lesson.record(proofreading.keep(lesson.stacks[question.stack_index], body))

    def inspect(self, view: View, voxel: Voxel) -> None:
        """Put the outline at a place on show, whether the model draws it or rejected it."""
        overlay, lesson = self._overlay(view), self.draft.nuclei
        index, body = lesson.add_stack(overlay.stack), overlay.at(voxel)
        self.draft.question = (
            Question(index, body.box, body.mask) if body else lesson.outline_at(index, voxel)
        )
        was_found = body or proofreading.body_at(self._finder.uncorrected(self._before, view), voxel)
        self.draft.click = Click(view, voxel, "drawn" if body else "removed" if was_found else "rejected")

    def point(self) -> None:
        """Say that the clicked place is in a nucleus that was missed."""
        if click := self.draft.click:
            lesson = self.draft.nuclei
            lesson.point_at(lesson.add_stack(self.draft.stack(click.view)), click.voxel)

    def resume(self) -> None:
        """Go back to the lesson's own questions."""
        self.draft.question = self.draft.click = None

    def include(self, view: View) -> None:
        """Let the lesson ask about one more stack."""
        self.draft.nuclei.add_stack(self._before.stack(view))
        self.resume()

    def choose(self, clusters: list[Index]) -> None:
        """Say which of the sample's clusters lie on the boundary."""
        lesson = self.draft.cells
        lesson.choose([cluster for number, cluster in enumerate(lesson.clusters) if number in clusters])
        self._keep_added_cells()

    def add_seed(self, voxel: Voxel) -> None:
        """Add a cell to the sample, and to the results."""
        lesson = self.draft.cells
        # A cell that holds the place was two, and the other one changes as well.
        fused = self._preview().at(voxel)
        others = [seed for seed in _seeds(lesson) if fused and proofreading.body_at([fused], seed)]
        lesson.add_seed(voxel)
        self.draft.note(added_seeds=(*self.draft.notes.added_seeds, *others, voxel))
        self._keep_added_cells()

    def remove_seed(self, voxel: Voxel) -> None:
        """Take the nearest seed from the sample, and its cell from the results."""
        lesson, preview = self.draft.cells, self._preview()
        before = _seeds(lesson)
        lesson.remove_seed(voxel)
        if cells := list(filter(None, map(preview.at, before - _seeds(lesson)))):
            lesson.record(proofreading.delete(preview.stack, *cells))

    def sample(self, view: View) -> None:
        """Make a whole stack the sample."""
        sample_stack(
            self.draft.cells, self._before.stack(view), self.draft.notes.seed_channel, self._progress
        )

    def mark(self, view: View, voxel: Voxel, wrong: bool) -> None:
        """Mark a cell as wrong, or take its mark away."""
        overlay = self._overlay(view)
        cell, stack = overlay.clicked(voxel), overlay.stack.fingerprint
        others = [
            (each, at) for each, at in self.draft.notes.marks if each != stack or overlay.at(at) is not cell
        ]
        self.draft.note(marks=(*others, *[(stack, middle(cell))] * wrong))

    def next_sample(self, view: View, voxel: Voxel) -> None:
        """Keep the gallery's unmarked cells as they are, and teach on a wrong one."""
        self.mark(view, voxel, wrong=True)
        marks = self.draft.notes.marks
        for stack, cards in self._gallery.sheets(self._before, view, self._progress):
            if kept := tuple(card.outline for card in cards if not (card.is_kept or card.is_marked(marks))):
                self._lesson.record(Correction(stack=stack, kept=kept))
        overlay = self._overlay(view)
        sample_cells(self.draft.cells, overlay.stack, [middle(overlay.clicked(voxel))], self._progress)

    def redo_marked(self, view: View) -> None:
        """Outline the marked cells again with the present model, and leave the others."""
        marks, model = self.draft.notes.marks, self._before.model
        views = self._gallery.views(self._before, view)
        for done, each in enumerate(views):
            self._progress(done / len(views))
            stack = self._before.stack(each)
            if voxels := [voxel for fingerprint, voxel in marks if fingerprint == stack.fingerprint]:
                shown = self._overlay(each)
                found = Overlay("", stack, self._finder.uncorrected(self._before, each))
                cells = [found.at(voxel) for voxel in voxels]
                if missed := [voxel for voxel, cell in zip(voxels, cells, strict=True) if not cell]:
                    cells += model.find(stack, seeds=np.array(missed), diameter=None, progress=silent).bodies
                wrong = list(filter(None, map(shown.at, voxels)))
                right = [cell for cell in shown.bodies if cell not in wrong]
                redone = proofreading.clear_of(list(dict.fromkeys(filter(None, cells))), right)
                removed = tuple(Outline.of(cell.box, cell.mask) for cell in wrong)
                kept = tuple(map(Outline.of_body, redone))
                self._lesson.record(Correction(stack=stack.fingerprint, removed=removed, kept=kept))
                marks = tuple(mark for mark in marks if mark[0] != stack.fingerprint)
        self.draft.note(marks=marks)

    def delete(self, view: View, voxel: Voxel) -> None:
        """Take an object out."""
        overlay = self._overlay(view)
        self._correct(overlay, proofreading.delete(overlay.stack, overlay.clicked(voxel)), voxel)

    def keep(self, view: View, voxel: Voxel) -> None:
        """Approve an object."""
        overlay = self._overlay(view)
        self._correct(overlay, proofreading.keep(overlay.stack, overlay.clicked(voxel)), voxel)

    def add(self, view: View, voxel: Voxel) -> None:
        """Outline a missed object."""
        overlay = self._overlay(view)
        self._lesson.record(proofreading.add(self._lesson, overlay.stack, voxel, overlay.bodies))

    def split(self, view: View, voxels: tuple[Voxel, Voxel]) -> None:
        """Cut an object between two places."""
        overlay = self._overlay(view)
        self._correct(
            overlay, proofreading.split(overlay.stack, overlay.clicked(voxels[0]), *voxels), voxels[0]
        )

    def merge(self, view: View, voxels: tuple[Voxel, Voxel]) -> None:
        """Join the objects at two places."""
        overlay = self._overlay(view)
        one, other = map(overlay.clicked, voxels)
        self._correct(overlay, proofreading.merge(overlay.stack, one, other, overlay.bodies), *voxels)

    def mend(self, view: View, voxel: Voxel, points: Annotated[list[Voxel], Field(min_length=1)]) -> None:
        """Bend the surface of the cell at `voxel` through points on its true boundary."""
        overlay = self._overlay(view)
        self.draft.cells.mend(overlay.stack, overlay.clicked(voxel), points)
        self._unmark(overlay, voxel)

    def _preview(self) -> Overlay:
        sample = self._before.cells.sample
        assert sample
        view = self._before.catalogue.view_of(sample)
        return self._finder.overlay(self._before, view, preview=True, progress=self._progress)

    def _keep_added_cells(self) -> None:
        """A run finds its cells by itself, so those that the user seeded go to it as corrections."""
        lesson = self.draft.cells
        if lesson.sample and (seeds := _seeds(lesson).intersection(self.draft.notes.added_seeds)):
            cells = lesson.preview(progress=self._progress)
            if added := [cell for cell in cells if any(proofreading.body_at([cell], seed) for seed in seeds)]:
                lesson.accept(lesson.sample, added)

    def _overlay(self, view: View) -> Overlay:
        return self._finder.overlay(self._before, view, progress=self._progress)

    def _correct(self, overlay: Overlay, correction: Correction, *voxels: Voxel) -> None:
        self._lesson.record(correction)
        self._unmark(overlay, *voxels)

    def _unmark(self, overlay: Overlay, *voxels: Voxel) -> None:
        cells, stack = [overlay.at(voxel) for voxel in voxels], overlay.stack.fingerprint
        marks = self.draft.notes.marks
        self.draft.note(
            marks=tuple((each, at) for each, at in marks if each != stack or overlay.at(at) not in cells)
        )


def _seeds(lesson: CellLesson) -> set[Voxel]:
    return {(round(z), round(y), round(x)) for z, y, x in lesson.seeds.tolist()}


def can_undo(course: Course) -> bool:
    """A cell lesson keeps its first sample, with the choice that was offered for it."""
    return len(course.lesson.actions) > (2 if course.kind == "cells" else 0)
