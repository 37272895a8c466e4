"""What a nucleus lesson asks, what the user can say, and what a method must do with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cytoteach.model import Findings, Model
from cytoteach.objects import Index, Outline
from cytoteach.stack import Box
from cytoteach.stored import Record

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
    """The score that the model gives this very outline, if it is one that the model would draw."""


class Answer(Record):
    """A verdict on one outline; None if the user passed."""

    action: Literal["answer"] = "answer"
    stack: str
    outline: Outline
    verdict: Verdict | None
    chance: Annotated[float, Field(ge=0, le=1)] | None = None
    """What the model expected before the verdict."""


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

    def found(self, taught: Sequence[Teaching], stack_index: int) -> Findings:
        """What `model(taught)` finds in one of the lesson's stacks, quickly, from what is cached."""

    def explain(self, taught: Sequence[Teaching], question: Question) -> list[str]:
        """In plain words, what speaks against an outline, strongest first."""
