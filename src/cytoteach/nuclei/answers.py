"""What a nucleus lesson asks, what the user can say, and what a method must do with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cytoteach.corrections import Correction
from cytoteach.model import Findings, Model
from cytoteach.nuclei.tilt import WORTH_KEEPING
from cytoteach.objects import Index, Outline
from cytoteach.stack import Box, Stack
from cytoteach.stored import Record

if TYPE_CHECKING:
    from cytoteach.nuclei.quality import Quality
    from cytoteach.nuclei.survey import Survey

Voxel = tuple[int, int, int]
Verdict = Literal["good", "too_small", "too_large", "merged", "not_nucleus"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True, eq=False)
class Question:
    """One outline to judge."""

    stack_index: int
    box: Box
    mask: NDArray[np.bool_]
    """Fills `box`."""
    chance: float | None = None
    """How likely the model holds it that this is one whole nucleus."""


class Answer(Record):
    """A verdict on one outline; None if the user passed."""

    action: Literal["answer"] = "answer"
    stack: str
    outline: Outline
    verdict: Verdict | None
    chance: Annotated[float, Field(ge=0, le=1)] | None = None
    """What the model expected before the verdict."""

    @property
    def correction(self) -> Correction | None:
        """What the verdict settles about its own stack, whatever the model learns from it."""
        if self.verdict == "not_nucleus":
            return Correction(stack=self.stack, removed=(self.outline,))
        if self.verdict == "good" and self.chance is not None and self.chance < WORTH_KEEPING:
            return Correction(stack=self.stack, kept=(self.outline,))
        return None


class Pointer(Record):
    """A voxel inside a nucleus that was missed."""

    action: Literal["point"] = "point"
    stack: str
    voxel: tuple[Index, Index, Index]


class Labels(Record):
    """Right outlines of some or all of a stack's nuclei."""

    action: Literal["labels"] = "labels"
    stack: str
    outlines: tuple[Outline, ...]


Teaching = Answer | Pointer | Labels
StoredTeaching = Annotated[Teaching, Field(discriminator="action")]


class Learner(Protocol):
    """One method's side of a lesson. Each call is a pure function of `taught`, the log so far."""

    def model(self, taught: Sequence[Teaching]) -> Model:
        """The model that follows from the log."""

    def ask(self, taught: Sequence[Teaching]) -> Question | None:
        """The most useful outline that has not been asked about."""

    def add(self, stack: Stack) -> None:
        """One more stack joins the lesson."""

    def found(self, taught: Sequence[Teaching], stack_index: int, within: Box | None = None) -> Findings:
        """What `model(taught)` finds in one of the lesson's stacks: all, or at least all that meets a box."""

    def outline_at(self, taught: Sequence[Teaching], stack_index: int, voxel: Voxel) -> Question | None:
        """The object that holds a voxel, or else the best rejected one."""

    def survey(self, stack_index: int) -> Survey | None:
        """None if the stack is blank."""

    def quality(self, taught: Sequence[Teaching]) -> Quality:
        """How good `model(taught)` seems to be."""

    def explain(self, taught: Sequence[Teaching], question: Question) -> list[str]:
        """In plain words, what speaks against an outline, strongest first."""
