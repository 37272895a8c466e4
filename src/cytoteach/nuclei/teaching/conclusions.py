"""All that follows from one action: which candidates are nuclei, and how wide outlines run."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cytoteach.nuclei import candidates as c
from cytoteach.nuclei.answers import Answer, Labels, Pointer, Teaching
from cytoteach.nuclei.model import NucleusModel, choice
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.teaching import extents
from cytoteach.nuclei.teaching.bench import Bench, Match

_SAME = 0.6
"""The agreement from which a candidate is taken for the outline."""
_NEAR = 0.35
"""The same for the best candidate there is."""
_MOST_EXTENTS = 30
_WHOLE_STACK = 0.6
"""Labels that hold this share of the clear nuclei are taken as complete."""


# How much likelier an action is if a candidate is one whole nucleus, than if it is not. None is infinite,
# since people slip.
ODDS = {
    "rival": 0.05,
    "not_nucleus": 0.05,
    "merged": 0.15,
    "part_of_merged": 3.0,
    "holds_too_small": 2.0,
    "pointed_at": 4.0,
    "outlined": 200.0,
    "unmarked": 0.01,
}
IF_WRONG = {"good": 0.03, "too_small": 0.4, "too_large": 0.22}
"""The chance of each verdict on size, for a candidate that is not one whole nucleus."""


@dataclass(frozen=True, eq=False)
class Example:
    """What an action says of one candidate."""

    features: NDArray[np.float32]
    odds: float
    weight: float
    by_extent: NDArray[np.float64] | None
    """For each setting of the extent, a further factor of the odds."""


@dataclass
class Conclusions:
    """Examples, and what need not be asked any more."""

    examples: list[Example] = field(default_factory=list)
    settled: list[tuple[tuple[int, ...], int]] = field(default_factory=list)
    """The corner of a block, and one of its candidates."""

    def add(
        self,
        pool: Pool,
        node: int,
        odds: float,
        weight: float = 1,
        by_extent: NDArray[np.float64] | None = None,
    ) -> None:
        """One example."""
        self.examples.append(Example(pool.features[node], odds, weight, by_extent))


def conclusions(action: Teaching, bench: Bench, untaught: NucleusModel) -> Conclusions:
    """They depend on no other action, so each is drawn once."""
    drawn = Conclusions()
    if isinstance(action, Answer):
        if match := bench.match(action.outline):
            _from_answer(action, match, drawn)
    elif isinstance(action, Pointer):
        if found := bench.nodes_at(action.voxel):
            pool, nodes = found
            drawn.add(pool, nodes[untaught.chances(pool.features[nodes]).argmax()], ODDS["pointed_at"], 0.5)
    else:
        _from_labels(action, bench, untaught, drawn)
    return drawn


def _from_answer(answer: Answer, match: Match, drawn: Conclusions) -> None:
    pool, node, verdict = match.pool, int(match.nodes[0]), answer.verdict
    parent = pool.candidates.parent
    drawn.settled.append((pool.corner, node))
    if verdict == "good":
        _rule_out_rivals(match, drawn)
    elif verdict == "not_nucleus":
        inside = match.nodes[match.covered > 0.5]
        drawn.settled += [(pool.corner, int(each)) for each in inside]
        for each in inside:
            drawn.add(pool, each, ODDS["not_nucleus"], 1 if each == node else 0.2)
    if verdict is None or match.agreement[0] < _NEAR:
        return
    if verdict == "merged":
        drawn.add(pool, node, ODDS["merged"])
        for part in np.flatnonzero(parent == node):
            drawn.add(pool, int(part), ODDS["part_of_merged"], 0.5)
    elif verdict in IF_WRONG:
        drawn.add(
            pool, node, 1 / IF_WRONG[verdict], 1, extents.likelihoods(pool, node, answer.outline, verdict)
        )
        if verdict == "too_small" and parent[node] >= 0:
            drawn.add(pool, parent[node], ODDS["holds_too_small"])


def _rule_out_rivals(match: Match, drawn: Conclusions) -> None:
    """The outline is one nucleus, so no other candidate for its voxels is."""
    for rank, (node, agreement, covered) in enumerate(
        zip(match.nodes, match.agreement, match.covered, strict=True)
    ):
        if covered > 0.6 or agreement > 0.25:
            drawn.settled.append((match.pool.corner, int(node)))
            if agreement < (_SAME if rank else _NEAR):
                drawn.add(match.pool, node, ODDS["rival"], 0.3)


def _from_labels(labels: Labels, bench: Bench, untaught: NucleusModel, drawn: Conclusions) -> None:
    matches = [(outline, match) for outline in labels.outlines if (match := bench.match(outline))]
    touched: dict[Pool, NDArray[np.float64]] = {}
    for _, match in matches:
        _rule_out_rivals(match, drawn)
        touched.setdefault(match.pool, np.zeros(len(match.pool.features)))[match.nodes] += match.covered
    close = [each for each in matches if each[1].agreement[0] >= _NEAR]
    for index, (outline, match) in enumerate(close):
        sampled = index % (len(close) // _MOST_EXTENTS + 1) == 0
        by_extent = extents.likelihoods(match.pool, match.nodes[0], outline, None) if sampled else None
        drawn.add(match.pool, match.nodes[0], ODDS["outlined"], 1, by_extent)
    for pool, covered in touched.items():
        chances = untaught.chances(pool.features)
        chosen = choice(pool, chances) == np.arange(len(chances))
        mass = pool.candidates.sums[:, c.MASS] * chances * chosen
        if mass[covered > 0.3].sum() >= _WHOLE_STACK * mass.sum():
            for node in np.flatnonzero((covered < 0.2) & pool.in_core):
                drawn.add(pool, int(node), ODDS["unmarked"])
                drawn.settled.append((pool.corner, int(node)))
