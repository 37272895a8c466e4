"""Teaching nuclei by judging one outline at a time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cytoteach.corrections import Correction
from cytoteach.corrections import corrected as with_corrections
from cytoteach.errors import CytoteachError
from cytoteach.history import Lesson, Log
from cytoteach.measure.labels import bodies_in
from cytoteach.model import Findings, Model
from cytoteach.nuclei.answers import (
    VERDICTS,
    Answer,
    Labels,
    Learner,
    Pointer,
    Question,
    StoredTeaching,
    Teaching,
    Verdict,
    Voxel,
)
from cytoteach.nuclei.growing import grown
from cytoteach.nuclei.quality import Quality
from cytoteach.nuclei.survey import width_vox
from cytoteach.objects import Outline
from cytoteach.stack import Box, Stack, Triple
from cytoteach.stored import PathLike

METHODS = ("network", "planes")


class NucleusLesson(Lesson[Teaching]):
    """Learns what a nucleus is from the user's verdicts.

    Parameters
    ----------
    stacks : sequence of Stack
        A few typical stacks of the experiment.
    method : "network" or "planes"
        The default method, or that of Beaver et al. (2007).
    diameter : float
        Width of a typical nucleus in micrometres, or in pixels for stacks with no voxel size. It is estimated
        for each stack unless given.
    """

    action_type = StoredTeaching

    def __init__(
        self, stacks: Sequence[Stack] | Stack, *, method: str = "network", diameter: float | None = None
    ) -> None:
        stacks = [stacks] if isinstance(stacks, Stack) else stacks
        if (
            not isinstance(stacks, Sequence)
            or not stacks
            or not all(isinstance(each, Stack) for each in stacks)
        ):
            raise CytoteachError(
                "A lesson needs a list of stacks; make them with open_stack(path) or Stack(array)."
            )
        if method not in METHODS:
            raise CytoteachError(f"There is no method {method!r} for nuclei; choose {' or '.join(METHODS)}.")
        if diameter is not None:
            for stack in stacks:
                width_vox(stack, diameter)
        super().__init__(stacks, method, {"diameter": None if diameter is None else float(diameter)})

    @classmethod
    def blank(cls, stacks: Sequence[Stack], method: str, options: dict[str, Any]) -> Self:
        return cls(stacks, method=method, diameter=options.get("diameter"))

    @classmethod
    def reopened(cls, path: PathLike, log: Log, at_hand: Sequence[Stack]) -> Self:
        lesson = super().reopened(path, log, at_hand)
        shapes = {stack.fingerprint: stack.shape for stack in lesson.stacks}
        for action in lesson.actions + lesson.undone:
            if not isinstance(action, Correction) and any(
                np.greater(end, shapes[action.stack]).any() for end in _ends(action)
            ):
                raise CytoteachError(f"{path} is damaged: an action lies outside its stack.")
        return lesson

    @property
    def model(self) -> Model:
        """The model that follows from all that was taught.

        It never changes; the next answer makes a new one.
        """
        return self._learner.model(self.taught)

    @property
    def taught(self) -> tuple[Teaching, ...]:
        """The log without its corrections."""
        return tuple(action for action in self.actions if not isinstance(action, Correction))

    @property
    def corrections(self) -> tuple[Correction, ...]:
        """The proofreading, for `segment(..., corrections=)`, and the verdicts that contradict the model.

        So in the lesson's own stacks, what the user called no nucleus is gone and what they rescued is kept.
        """
        implied = (each.correction if isinstance(each, Answer) else each for each in self.actions)
        return tuple(each for each in implied if isinstance(each, Correction))

    def ask(self) -> Question | None:
        """The outline whose verdict should help most, or the one just pointed at; None if none is left."""
        last = self.taught[-1] if self.taught else None
        if isinstance(last, Pointer):
            index = [stack.fingerprint for stack in self.stacks].index(last.stack)
            question = self.outline_at(index, last.voxel)
            asked = (each.outline for each in self.taught if isinstance(each, Answer))
            if question and Outline.of(question.box, question.mask) not in asked:
                return question
        return self._learner.ask(self.taught)

    def answer(self, question: Question, verdict: Verdict) -> None:
        """Judge an outline as "good", "too_small", "too_large", "merged" or "not_nucleus"."""
        if verdict not in VERDICTS:
            raise CytoteachError(f"{verdict!r} is no answer; choose one of {', '.join(VERDICTS)}.")
        self._judge(question, verdict)

    def skip(self, question: Question) -> None:
        """Pass. The outline is not asked about again."""
        self._judge(question, None)

    def point_at(self, stack_index: int, voxel: Sequence[float]) -> None:
        """Point at a nucleus that was missed, with any (z, y, x) voxel inside it."""
        place = self._voxel(stack_index, voxel)
        self.record(Pointer(stack=self.stacks[stack_index].fingerprint, voxel=place))

    def outline_at(self, stack_index: int, voxel: Sequence[float]) -> Question | None:
        """The outline at a (z, y, x) voxel, to judge: one that the model draws or rejects, or a new one.

        None if nothing stands out there.
        """
        place = self._voxel(stack_index, voxel)
        if question := self._learner.outline_at(self.taught, stack_index, place):
            return question
        stack, seen = self.stacks[stack_index], self._learner.survey(stack_index)
        body = grown(stack, place, seen.size_vox) if seen else None
        return Question(stack_index, body.box, body.mask, 0.0) if body else None

    def add_stack(self, stack: Stack) -> int:
        """Teach on one more stack, and return its index. A stack that the lesson has keeps its index."""
        if not isinstance(stack, Stack):
            raise CytoteachError("add_stack takes a Stack; make one with open_stack(path) or Stack(array).")
        known = [each.fingerprint for each in self.stacks]
        if stack.fingerprint in known:
            return known.index(stack.fingerprint)
        if self.options["diameter"] is not None:
            width_vox(stack, self.options["diameter"])
        self._learner = copy(self._learner)  # A copy of this lesson may share the old one.
        self._learner.add(stack)
        self.stacks = [*self.stacks, stack]
        self._set_log(self.actions, self.undone)
        return len(known)

    def usual_size(self, stack_index: int) -> Triple | None:
        """The length of a typical nucleus along (z, y, x), in voxels; None if the stack holds none."""
        self._stack(stack_index)
        if not (seen := self._learner.survey(stack_index)):
            return None
        z, y, x = seen.size_vox.tolist()
        return z, y, x

    def quality(self) -> Quality:
        """How good the model seems to be on the lesson's stacks, and whether more answers still help."""
        return self._learner.quality(self.taught)

    def add_labels(self, stack_index: int, labels: ArrayLike) -> None:
        """Teach from a (Z, Y, X) label image that outlines some or all of a stack's nuclei; 0 is unmarked."""
        stack, array = self._stack(stack_index), np.asarray(labels)
        if array.shape != stack.shape:
            raise CytoteachError(
                f"The labels have shape {array.shape}, and stack {stack_index} has {stack.shape}."
            )
        outlines = tuple(Outline.of(body.box, body.mask) for body in bodies_in(array))
        if not outlines:
            raise CytoteachError("The labels are all 0; outline at least one nucleus.")
        self.record(Labels(stack=stack.fingerprint, outlines=outlines))

    def found(self, stack_index: int, within: Box | None = None, *, corrected: bool = True) -> Findings:
        """What `segment` finds in one of the lesson's stacks, with the corrections, but faster.

        With `within`, the parts of a large stack that lie far from that box are left out.
        """
        stack, findings = self._stack(stack_index), self._learner.found(self.taught, stack_index, within)
        layer = self.corrections if corrected else ()
        return (
            replace(findings, bodies=with_corrections(findings.bodies, stack, layer)) if layer else findings
        )

    def explain(self, question: Question) -> list[str]:
        """In plain words, what speaks against an outline, strongest first."""
        return self._learner.explain(self.taught, question)

    @cached_property
    def _learner(self) -> Learner:
        if self.method == "planes":
            from cytoteach.nuclei.planes.learner import PlaneLearner

            return PlaneLearner(self.stacks, self.options["diameter"])
        from cytoteach.nuclei.teaching.learner import NetworkLearner

        return NetworkLearner(self.stacks, self.options["diameter"])

    def _stack(self, index: int) -> Stack:
        if not isinstance(index, int | np.integer) or not 0 <= index < len(self.stacks):
            raise CytoteachError(f"There is no stack {index!r}; this lesson has 0 to {len(self.stacks) - 1}.")
        return self.stacks[index]

    def _voxel(self, index: int, voxel: Sequence[float]) -> Voxel:
        shape = self._stack(index).shape
        try:
            z, y, x = (round(float(each)) for each in voxel)
        except TypeError, ValueError, OverflowError:
            raise CytoteachError(f"{voxel!r} is no voxel; give three numbers, (z, y, x).") from None
        if not all(0 <= at < side for at, side in zip((z, y, x), shape, strict=True)):
            raise CytoteachError(f"The voxel {(z, y, x)} is outside stack {index}, whose shape is {shape}.")
        return z, y, x

    def _judge(self, question: Question, verdict: Verdict | None) -> None:
        if not isinstance(question, Question):
            raise CytoteachError(f"{question!r} is no question; pass what ask() returned.")
        stack = self._stack(question.stack_index)
        fits = all(
            size <= side.stop == side.start + size <= whole
            for side, size, whole in zip(question.box, question.mask.shape, stack.shape, strict=True)
        )
        if not fits or not question.mask.any():
            raise CytoteachError("The question's mask must fill its box, inside the stack, and not be empty.")
        self.record(
            Answer(
                stack=stack.fingerprint,
                outline=Outline.of(question.box, question.mask),
                verdict=verdict,
                chance=question.chance,
            )
        )


def _ends(action: Teaching) -> list[list[int]]:
    """For each thing that an action is about, the voxel just past it."""
    if isinstance(action, Pointer):
        return [[at + 1 for at in action.voxel]]
    outlines = action.outlines if isinstance(action, Labels) else (action.outline,)
    return [[side.stop for side in outline.box] for outline in outlines]
