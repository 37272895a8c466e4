"""The default method's side of a lesson."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cytoteach.model import Findings, taught_channel
from cytoteach.nuclei.answers import Pointer, Question, Teaching, Voxel
from cytoteach.nuclei.candidates import choose
from cytoteach.nuclei.features import COLUMN, FEATURES, cut
from cytoteach.nuclei.model import NucleusModel, built_in, choice, findings
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.quality import RECENT, Quality, expected_f1
from cytoteach.nuclei.survey import Survey
from cytoteach.nuclei.teaching.bench import Bench
from cytoteach.nuclei.teaching.conclusions import Conclusions, conclusions
from cytoteach.nuclei.teaching.fitting import Fit, fit
from cytoteach.nuclei.tilt import WORTH_KEEPING, quantities
from cytoteach.objects import Outline
from cytoteach.stack import Box, Stack

_PICKED = 0.15
"""The weight of what the user pointed at. Only nuclei get picked, so they overstate how many were missed."""
_SLIVER = 0.07
"""Under this share of a nucleus's volume, an outline is hard to judge and is asked about later."""


@dataclass(frozen=True)
class _State:
    """What follows from one log."""

    taught: tuple[Teaching, ...]
    model: NucleusModel
    fitted: Fit
    settled: set[tuple[str, tuple[int, ...], int]]


class NetworkLearner:
    """Fits the extent, the tilt and a tree on top of the built-in model. The network runs once per stack."""

    def __init__(self, stacks: Sequence[Stack], diameter: float | None) -> None:
        self._benches = [Bench(stack, built_in().network, diameter) for stack in stacks]
        self._untaught = built_in().model_copy(
            update={"diameter": diameter, "channel": taught_channel(stacks[0])}
        )
        self._conclusions: dict[Teaching, Conclusions] = {}
        self._last: _State | None = None

    def model(self, taught: Sequence[Teaching]) -> NucleusModel:
        return self._state(taught).model

    def add(self, stack: Stack) -> None:
        self._benches = [*self._benches, Bench(stack, self._untaught.network, self._untaught.diameter)]
        self._last = None

    def found(self, taught: Sequence[Teaching], stack_index: int, within: Box | None = None) -> Findings:
        bench, model = self._benches[stack_index], self.model(taught)
        return findings(
            bench.stack,
            bench.survey,
            [body for pool in bench.pools(within) for body in model.bodies_in(bench.stack, pool)],
        )

    def ask(self, taught: Sequence[Teaching]) -> Question | None:
        state, turn = self._state(taught), len(taught)
        rng = np.random.default_rng(turn)
        # Verdicts on clear nuclei teach the extent, which matters most at first.
        probing = turn % (2 if turn < 24 else 4) == 0
        offers = [
            (worth * rng.uniform(0.5, 1), index, bench.busiest, node, chance)
            for index, bench in enumerate(self._benches)
            if bench.busiest
            for worth, node, chance in self._offers(state, bench.stack.fingerprint, bench.busiest, probing)
        ]
        extent = state.fitted.belief.probe(rng) if probing and turn else state.model.extent
        for _, index, pool, node, chance in sorted(offers, key=lambda offer: -offer[0]):
            if outline := pool.outlines(np.array([node]), extent).masks()[0]:
                return Question(index, *outline, chance)
        return None

    def outline_at(self, taught: Sequence[Teaching], stack_index: int, voxel: Voxel) -> Question | None:
        if not (near := self._benches[stack_index].nodes_at(voxel)):
            return None
        model, (pool, nodes) = self.model(taught), near
        chances = model.chances(pool.features)
        node = choice(pool, chances)[nodes[0]]
        if node < 0:
            node = nodes[chances[nodes].argmax()]
        outline = pool.outlines(np.array([node]), model.extent).masks()[0]
        return Question(stack_index, *outline, float(chances[node])) if outline else None

    def survey(self, stack_index: int) -> Survey | None:
        return self._benches[stack_index].survey

    def quality(self, taught: Sequence[Teaching]) -> Quality:
        pools = [bench.busiest for bench in self._benches if bench.busiest]
        if not pools:
            return Quality()
        now, before = self.model(taught), self._fit(tuple(taught[:-RECENT])).model
        chances, changed = [], 0
        for pool in pools:
            current, earlier = now.chances(pool.features), before.chances(pool.features)
            chances.append(current[_contenders(pool, current)])
            changed += len(np.setxor1d(choice(pool, current), choice(pool, earlier)))
        everywhere = np.concatenate(chances)
        kept = everywhere > WORTH_KEEPING
        resized = np.abs(
            np.log(now.extent.stretches(np.zeros(1)) / before.extent.stretches(np.zeros(1)))
        ).sum()
        steady = len(taught) >= 2 * RECENT and changed <= 0.04 * kept.sum() + 1 and resized < 0.1
        return Quality(expected_f1(taught, everywhere, kept), bool(steady))

    def explain(self, taught: Sequence[Teaching], question: Question) -> list[str]:
        match = self._benches[question.stack_index].match(Outline.of(question.box, question.mask))
        if not match:
            return ["nothing there looks like the inside of a nucleus"]
        model, row, phrases = self.model(taught), match.pool.features[match.nodes[0]], list(FEATURES.values())
        reasons = [reason for tree in (model.prior, model.learned) if tree for reason in tree.reasons(row)]
        # One phrase for each feature, or an outline could be called both too bright and dim.
        strongest: dict[int, str] = {}
        for each in sorted(reasons, key=lambda each: each.value):
            strongest.setdefault(each.feature, phrases[each.feature][each.above])
        return list(strongest.values())[:3]

    def _offers(self, state: _State, stack: str, pool: Pool, probing: bool) -> list[tuple[float, int, float]]:
        """The best candidate for each place, with how much a verdict on it is expected to teach."""
        model, features = state.model, pool.features
        chances = model.chances(features)
        nodes = [
            node
            for node in _contenders(pool, chances).tolist()
            if (stack, pool.corner, node) not in state.settled
        ]
        chances = chances[nodes]
        if probing:
            worth = chances**2 / (1 + cut(features[nodes]))
        else:
            terms = quantities(features[nodes], model.prior.score(features[nodes]))
            worth = chances * (1 - chances) * np.sqrt(((terms @ state.fitted.doubt) * terms).sum(1))
        worth *= np.minimum(features[nodes, COLUMN["volume"]] / _SLIVER, 1)
        return list(zip(worth.tolist(), nodes, chances.tolist(), strict=True))

    def _state(self, taught: Sequence[Teaching]) -> _State:
        state = self._last  # Read once, since another thread may ask about another log.
        if state is None or state.taught != tuple(taught):
            state = self._last = self._fit(tuple(taught))
        return state

    def _fit(self, taught: tuple[Teaching, ...]) -> _State:
        benches = {bench.stack.fingerprint: bench for bench in reversed(self._benches)}
        for action in taught:
            if action not in self._conclusions:
                self._conclusions[action] = conclusions(action, benches[action.stack], self._untaught)
        drawn = [self._conclusions[action] for action in taught]
        examples = [
            replace(example, weight=example.weight * _PICKED)
            if isinstance(action, Pointer) or isinstance(before, Pointer)
            else example
            for before, action, each in zip((None, *taught), taught, drawn, strict=False)
            for example in each.examples
        ]
        fitted = fit(examples, self._untaught.prior)
        seen = tuple(bench.survey.appearance for bench in self._benches if bench.survey)
        changes = {"tilt": fitted.tilt, "learned": fitted.learned, "extent": fitted.belief.extent}
        settled = {
            (action.stack, *node) for action, each in zip(taught, drawn, strict=True) for node in each.settled
        }
        return _State(
            taught, self._untaught.model_copy(update=changes | {"taught_on": seen}), fitted, settled
        )


def _contenders(pool: Pool, chances: NDArray[np.float64]) -> NDArray[np.int64]:
    """The best candidate for each place, kept or not."""
    chosen = choose(pool.candidates.parent, chances - WORTH_KEEPING * np.minimum(chances / 0.5, 1) - 0.005)
    return np.flatnonzero((chosen == np.arange(len(chances))) & pool.in_core)
