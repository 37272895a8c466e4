"""An alternating decision tree as plain data, and its scores."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from cytoteach.kernels import kernel
from cytoteach.stored import Record

MOST_RULES = 10_000
_BATCH = 256
Value = Annotated[float, Field(ge=-1e6, le=1e6)]
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Rule(Record):
    """Adds `above` to the score where ``feature > threshold``, else `below`, if its `parent` is reached."""

    parent: int = Field(ge=0)
    """The precondition: 0 is the root, ``2i + 1`` the side below of rule ``i``, ``2i + 2`` its side above."""
    feature: int = Field(ge=0)
    threshold: float = Field(ge=-_LARGEST_FLOAT32, le=_LARGEST_FLOAT32)
    below: Value
    above: Value


class Reason(NamedTuple):
    """A feature that lowered a score by `value`, by being `above` the threshold or not."""

    feature: int
    above: bool
    threshold: float
    value: float


class Tree(Record):
    """A score is `root` plus the values of all rules that an example reaches. Above 0 means good."""

    n_features: int = Field(ge=1)
    root: Value = 0.0
    rules: tuple[Rule, ...] = Field(default=(), max_length=MOST_RULES)

    @model_validator(mode="after")
    def _rules_stay_in_bounds(self) -> Self:
        # The scoring kernel has no bounds checks.
        for index, rule in enumerate(self.rules):
            if rule.parent > 2 * index:
                raise ValueError(f"rule {index} does not hang from an earlier rule")
            if rule.feature >= self.n_features:
                raise ValueError(f"rule {index} reads feature {rule.feature} of {self.n_features}")
        return self

    def score(self, features: ArrayLike) -> NDArray[np.float32]:
        """The (n,) scores of (n, n_features) examples. NaN counts as below every threshold."""
        rows = np.require(features, np.float32, ("C", "W"))
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise ValueError(f"features has shape {rows.shape}; the tree reads (n, {self.n_features}).")
        places = np.array([(rule.parent, rule.feature) for rule in self.rules], np.int64)
        numbers = np.array([(rule.threshold, rule.below, rule.above) for rule in self.rules], np.float32)
        return _scores(rows, self.root, places.reshape(-1, 2), numbers.reshape(-1, 3))

    def plus(self, other: Tree) -> Tree:
        """One tree whose scores are the sums of both, such as a prior and what was grown on it."""
        shift = 2 * len(self.rules)
        moved = (
            rule.model_copy(update={"parent": rule.parent and rule.parent + shift}) for rule in other.rules
        )
        return Tree(n_features=self.n_features, root=self.root + other.root, rules=(*self.rules, *moved))

    def reasons(self, row: ArrayLike, *, limit: int = 3) -> list[Reason]:
        """What lowered the score of one example most, strongest first.

        Rules on the same feature and side are summed, under the threshold of the strongest.
        """
        example = np.asarray(row, np.float32)
        reached = [True]
        against: dict[tuple[int, bool], list[tuple[float, float]]] = {}
        for rule in self.rules:
            above = bool(example[rule.feature] > np.float32(rule.threshold))
            reached += [reached[rule.parent] and not above, reached[rule.parent] and above]
            value = rule.above if above else rule.below
            if reached[rule.parent] and value < 0:
                against.setdefault((rule.feature, above), []).append((value, rule.threshold))
        reasons = [
            Reason(feature, above, min(rules)[1], sum(value for value, _ in rules))
            for (feature, above), rules in against.items()
        ]
        return sorted(reasons, key=lambda reason: reason.value)[:limit]


@kernel
def _scores(
    rows: NDArray[np.float32], root: float, places: NDArray[np.int64], numbers: NDArray[np.float32]
) -> NDArray[np.float32]:
    # Rule by rule over a transposed batch, without branches, so that the inner loop is vectorised.
    scores = np.empty(len(rows), np.float32)
    columns = np.zeros((rows.shape[1], _BATCH), np.float32)
    reached: NDArray[Any] = np.ones((2 * len(places) + 1, _BATCH), np.float32)
    total = np.empty(_BATCH, np.float32)
    for start in range(0, len(rows), _BATCH):
        count = min(_BATCH, len(rows) - start)
        for i in range(count):
            total[i] = root
            for feature in range(rows.shape[1]):
                columns[feature, i] = rows[start + i, feature]
        for rule in range(len(places)):
            parent, column = reached[places[rule, 0]], columns[places[rule, 1]]
            low, high = reached[2 * rule + 1], reached[2 * rule + 2]
            threshold, below, above = numbers[rule, 0], numbers[rule, 1], numbers[rule, 2]
            for i in range(count):
                high[i] = parent[i] * np.float32(column[i] > threshold)
                low[i] = parent[i] - high[i]
                total[i] += low[i] * below + high[i] * above
        for i in range(count):
            scores[start + i] = total[i]
    return scores
