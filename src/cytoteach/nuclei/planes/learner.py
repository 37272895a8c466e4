"""The lesson of the poster's method: ask about linked objects, and boost on their planes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytoteach.boosting import Tree, grow
from cytoteach.model import Appearance, Findings, taught_channel
from cytoteach.nuclei.answers import Answer, Labels, Pointer, Question, Teaching, Verdict, Voxel
from cytoteach.nuclei.model import built_in
from cytoteach.nuclei.planes.examples import Evidence, Examples, Swept
from cytoteach.nuclei.planes.features import COMPLAINTS, Feature
from cytoteach.nuclei.planes.frames import Frames
from cytoteach.nuclei.planes.linking import Linking, Nuclei, filled
from cytoteach.nuclei.planes.model import PlaneModel, appearance
from cytoteach.nuclei.planes.seed import SEED
from cytoteach.nuclei.quality import Quality, of_fair_draws
from cytoteach.nuclei.survey import Survey, survey
from cytoteach.objects import Outline, box_at, shared_voxels
from cytoteach.stack import Box, Stack

_ROUNDS = 30
_SMOOTHING = 0.5
"""Half the weight of one approved nucleus."""
_COST_OF_BAD = 4.0
"""A bad component that passes hides all those inside it, while a good one that fails has near copies."""
_SEED_WEIGHT = 3.0
"""The seed rules' own verdicts count as much as so many answers, which steadies the first few."""
_SEED_EXAMPLES = 300
_MOST_LABELS = 300
_BARS = (0.0, -1.0)
"""When all that the model finds has been asked about, the questions turn to its near misses."""


@dataclass(frozen=True, eq=False)
class _Surveyed:
    """One of the lesson's stacks. It is swept when that is first needed."""

    stack: Stack
    seen: Survey | None

    @cached_property
    def swept(self) -> Swept | None:
        return Swept.of(Frames.of(self.stack, self.seen)) if self.seen else None

    @property
    def looks(self) -> Appearance:
        return appearance(self.stack, self.seen)


class PlaneLearner:
    """Teaches a `PlaneModel`. Each call is a pure function of `taught`, the log so far."""

    def __init__(self, stacks: Sequence[Stack], diameter: float | None) -> None:
        self._diameter = diameter
        self._network = built_in().network
        self._stacks: list[_Surveyed] = []
        self._evidence: dict[Teaching, list[Evidence]] = {}
        self._latest: tuple[tuple[Teaching, ...], PlaneModel] | None = None
        for stack in stacks:
            self.add(stack)

    def add(self, stack: Stack) -> None:
        """One more stack joins the lesson."""
        self._stacks = [
            *self._stacks,
            _Surveyed(stack, survey(stack, self._network, diameter=self._diameter)),
        ]
        self._latest = None

    def model(self, taught: Sequence[Teaching]) -> PlaneModel:
        """The model that follows from the log."""
        if (latest := self._latest) and latest[0] == tuple(taught):
            return latest[1]
        for action in taught:
            if action not in self._evidence:
                self._evidence[action] = self._handed_down(action)
        evidence = [each for action in taught for each in self._evidence[action]]
        model = PlaneModel(
            network=self._network,
            tree=self._boosted(
                [group for each in evidence for group in each.examples if len(group.features)]
            ),
            linking=Linking.fitted(
                [size for each in evidence for size in each.whole],
                [size for each in evidence for size in each.pointed_at],
            ),
            diameter=self._diameter,
            channel=taught_channel(self._stacks[0].stack),
            taught_on=tuple(each.looks for each in self._stacks),
        )
        self._latest = tuple(taught), model
        return model

    def ask(self, taught: Sequence[Teaching]) -> Question | None:
        """A fair draw of the objects that have not been asked about, from each stack in turn."""
        for bar in _BARS:
            for turn in range(len(taught), len(taught) + len(self._stacks)):
                for question in self._open_questions(taught, turn % len(self._stacks), bar):
                    return question
        return None

    def found(self, taught: Sequence[Teaching], stack_index: int, within: Box | None = None) -> Findings:
        """What `model(taught)` finds in one of the lesson's stacks."""
        return self.model(taught).findings(
            self._stacks[stack_index].looks, self._linked(taught, stack_index, 0)
        )

    def outline_at(self, taught: Sequence[Teaching], stack_index: int, voxel: Voxel) -> Question | None:
        """The object that holds a voxel."""
        for body in self.found(taught, stack_index).bodies:
            if shared_voxels(body.box, body.mask, box_at(voxel, (1, 1, 1)), np.ones((1, 1, 1), bool)):
                return Question(stack_index, body.box, body.mask)
        return None

    def survey(self, stack_index: int) -> Survey | None:
        """None if the stack is blank."""
        return self._stacks[stack_index].seen

    def quality(self, taught: Sequence[Teaching]) -> Quality:
        """The share of recent outlines that were right."""
        return of_fair_draws(taught)

    def explain(self, taught: Sequence[Teaching], question: Question) -> list[str]:
        """What the tree holds against the widest plane of an outline, strongest first."""
        swept = self._stacks[question.stack_index].swept
        row = swept.widest_section(*swept.frames.from_stack(question.box, question.mask)) if swept else None
        reasons = [] if row is None else self.model(taught).tree.reasons(row)
        return [
            f"Its widest plane is too {COMPLAINTS[Feature(each.feature)][each.above]}." for each in reasons
        ]

    def _seed_examples(self) -> list[Examples]:
        """An even sample of the components, as the seed rules judge them."""
        features = [each.swept.components.features for each in self._stacks if each.swept]
        sample = np.concatenate([each[:: len(each) // _SEED_EXAMPLES + 1] for each in features])
        good = SEED.score(sample) > 0
        sides = ((sample[good], True), (sample[~good], False))
        return [
            Examples(rows, side, _SEED_WEIGHT * len(rows) / len(sample)) for rows, side in sides if len(rows)
        ]

    def _handed_down(self, action: Teaching) -> list[Evidence]:
        swept = next(each for each in self._stacks if each.stack.fingerprint == action.stack).swept
        if not swept:
            return []
        if isinstance(action, Pointer):
            return [swept.pointed_at(*((np.array(action.voxel) + 0.5) / swept.frames.grid.steps).astype(int))]
        verdict: Verdict | None
        if isinstance(action, Labels):
            outlines, verdict = action.outlines[:: len(action.outlines) // _MOST_LABELS + 1], "good"
        else:
            outlines, verdict = (action.outline,), action.verdict
        if verdict is None:
            return []
        return [swept.judged(*swept.frames.from_stack(each.box, each.mask), verdict) for each in outlines]

    def _boosted(self, groups: list[Examples]) -> Tree:
        if not groups:
            return SEED
        groups = groups + self._seed_examples()
        features = np.concatenate([group.features for group in groups])
        sizes = [len(group.features) for group in groups]
        good = np.repeat([group.good for group in groups], sizes)
        weights = np.repeat(np.divide([group.weight for group in groups], sizes), sizes)
        weights[~good] *= _COST_OF_BAD
        prior, smoothing = SEED.score(features), _SMOOTHING / weights.mean()
        return SEED.plus(
            grow(features, good, weights=weights, prior=prior, rounds=_ROUNDS, smoothing=smoothing)
        )

    def _linked(self, taught: Sequence[Teaching], stack_index: int, bar: float) -> Nuclei | None:
        model, swept = self.model(taught), self._stacks[stack_index].swept
        if not swept:
            return None
        return Nuclei.linked(swept.frames, model.sweep(swept.components, bar=bar), model.linking)

    def _open_questions(self, taught: Sequence[Teaching], stack_index: int, bar: float) -> Iterator[Question]:
        if not (nuclei := self._linked(taught, stack_index, bar)):
            return
        settled = _settled(taught, self._stacks[stack_index].stack.fingerprint)
        starts = np.array([outline.start for outline, _ in settled], int).reshape(-1, 3)
        stops = starts + np.array([outline.shape for outline, _ in settled], int).reshape(-1, 3)
        for index in np.random.default_rng(len(taught)).permutation(len(nuclei.members)):
            box, mask = nuclei.mask(index)
            box, mask = nuclei.frames.to_stack(box, filled(mask))
            near = (starts < [side.stop for side in box]) & (stops > [side.start for side in box])
            question = Question(stack_index, box, mask)
            rivals = (settled[each] for each in np.flatnonzero(near.all(axis=1)))
            if mask.any() and all(_iou(question, outline) < alike for outline, alike in rivals):
                yield question


def _settled(taught: Sequence[Teaching], fingerprint: str) -> list[tuple[Outline, float]]:
    """The outlines of one stack that are dealt with, each with the IoU at which a question repeats it."""
    settled: list[tuple[Outline, float]] = []
    for action in taught:
        if action.stack == fingerprint and isinstance(action, Labels):
            settled += [(outline, 0.3) for outline in action.outlines]
        elif action.stack == fingerprint and isinstance(action, Answer):
            # Another outline of the same thing is a new question, unless the user passed over that thing.
            settled.append((action.outline, 0.3 if action.verdict is None else 0.7))
    return settled


def _iou(question: Question, outline: Outline) -> float:
    mask = outline.mask
    shared = shared_voxels(question.box, question.mask, outline.box, mask)
    return shared / int(question.mask.sum() + mask.sum() - shared)
