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
_MOST_EXTENTS = 30
_WHOLE_STACK = 0.6
"""Labels that hold this share of the clear nuclei are taken as complete."""


@dataclass
class Conclusions:
    """Examples for the scorer, evidence on the extent, and what need not be asked any more."""

    features: list[NDArray[np.float32]] = field(default_factory=list)
    targets: list[float] = field(default_factory=list)
    """The chance that each example is one whole nucleus."""
    weights: list[float] = field(default_factory=list)
    extents: list[NDArray[np.float64]] = field(default_factory=list)
    settled: list[tuple[tuple[int, ...], int]] = field(default_factory=list)
    """The corner of a block, and one of its candidates."""

    def add(self, pool: Pool, node: int, target: float, weight: float) -> None:
        """One example."""
        self.features.append(pool.features[node])
        self.targets.append(target)
        self.weights.append(weight)


def conclusions(action: Teaching, bench: Bench, untaught: NucleusModel) -> Conclusions:
    """They depend on no other action, so each is drawn once."""
    drawn = Conclusions()
    if isinstance(action, Answer):
        if match := bench.match(action.outline):
            _from_answer(action, match, drawn)
    elif isinstance(action, Pointer):
        if found := bench.nodes_at(action.voxel):
            pool, nodes = found
            drawn.add(pool, nodes[untaught.chances(pool.features[nodes]).argmax()], 0.7, 0.5)
    else:
        _from_labels(action, bench, untaught, drawn)
    return drawn


def _from_answer(answer: Answer, match: Match, drawn: Conclusions) -> None:
    pool, node, verdict = match.pool, int(match.nodes[0]), answer.verdict
    parent = pool.candidates.parent
    drawn.settled.append((pool.corner, node))
    if verdict == "good":
        _approve(match, drawn)
    elif verdict == "not_nucleus":
        inside = match.nodes[match.covered > 0.5]
        drawn.settled += [(pool.corner, int(each)) for each in inside]
        for each in inside:
            drawn.add(pool, each, 0, 1 if each == node else 0.2)
    if verdict is None or match.agreement[0] < 0.35:
        return
    if verdict == "merged":
        drawn.add(pool, node, 0, 1)
        for part in np.flatnonzero(parent == node):
            drawn.add(pool, int(part), 0.7, 0.4)
    elif verdict in ("good", "too_small", "too_large"):
        drawn.extents.append(extents.evidence(pool, node, answer.outline, verdict))
        if verdict != "good":  # There is a nucleus, and this may still be the best candidate for it.
            drawn.add(pool, node, 0.45, 0.6)
        if verdict == "too_small" and parent[node] >= 0:
            drawn.add(pool, parent[node], 0.7, 0.5)


def _approve(match: Match, drawn: Conclusions) -> None:
    """The outline is one nucleus, so its best match is good, and every rival for its voxels is not."""
    for rank, (node, agreement, covered) in enumerate(
        zip(match.nodes, match.agreement, match.covered, strict=True)
    ):
        if rank == 0 and agreement > 0.35:
            drawn.add(match.pool, node, 1, 1)
        elif covered > 0.6 or agreement > 0.25:
            if agreement < _SAME:
                drawn.add(match.pool, node, 0, 0.3)
        else:
            continue
        drawn.settled.append((match.pool.corner, int(node)))


def _from_labels(labels: Labels, bench: Bench, untaught: NucleusModel, drawn: Conclusions) -> None:
    matches = [(outline, match) for outline in labels.outlines if (match := bench.match(outline))]
    touched: dict[Pool, NDArray[np.float64]] = {}
    for _, match in matches:
        _approve(match, drawn)
        touched.setdefault(match.pool, np.zeros(len(match.pool.features)))[match.nodes] += match.covered
    close = [each for each in matches if each[1].agreement[0] > 0.4]
    for outline, match in close[:: len(close) // _MOST_EXTENTS + 1]:
        drawn.extents.append(extents.evidence(match.pool, match.nodes[0], outline, None))
    for pool, covered in touched.items():
        chances = untaught.chances(pool.features)
        chosen = choice(pool, chances) == np.arange(len(chances))
        mass = pool.candidates.sums[:, c.MASS] * chances * chosen
        if mass[covered > 0.3].sum() >= _WHOLE_STACK * mass.sum():
            for node in np.flatnonzero((covered < 0.2) & pool.in_core):
                drawn.add(pool, int(node), 0, 1)
                drawn.settled.append((pool.corner, int(node)))
