import math

import numpy as np
import pytest

from cytoteach import CytoteachError
from cytoteach.boosting import Reason, Rule, Tree, grow
from cytoteach.stored import parsed

NESTED = Tree(
    n_features=2,
    root=0.5,
    rules=(
        Rule(parent=0, feature=0, threshold=1, below=-1, above=2),
        Rule(parent=2, feature=1, threshold=5, below=0.25, above=-4),
        Rule(parent=0, feature=1, threshold=3, below=0, above=-0.5),
        Rule(parent=0, feature=0, threshold=8, below=0, above=-1),
    ),
)


def test_a_score_sums_the_rules_that_are_reached():
    # The second rule counts only where the first feature is above 1.
    assert NESTED.score([[1, 9], [2, 9], [2, 0], [np.nan, 0]]).tolist() == [-1, -2, 2.75, -0.5]


def test_the_sum_of_two_trees_keeps_each_rule_under_its_own_parent():
    first = Tree(n_features=2, root=1, rules=(Rule(parent=0, feature=1, threshold=4, below=0, above=8),))
    assert first.plus(NESTED).score([[1, 9], [2, 9], [2, 0]]).tolist() == [8, 7, 3.75]


def test_reasons_are_summed_by_feature_and_sorted():
    assert NESTED.reasons([9, 9]) == [Reason(1, True, 5, -4.5), Reason(0, True, 8, -1)]
    assert NESTED.reasons([0, 9], limit=1) == [Reason(0, False, 1, -1)]
    assert NESTED.reasons([2, 0]) == []


def test_two_rounds_worked_by_hand():
    tree = grow([[1], [2], [3], [4], [5]], [False, False, True, True, False], rounds=2)
    # The root is ½ ln(2/3). A good example then weighs g = √(3/2), a bad one b = √(2/3); s = ½.
    g, b = math.sqrt(3 / 2), math.sqrt(2 / 3)
    assert tree.root == pytest.approx(0.5 * math.log(2 / 3))
    # Z/2 at 1.5, 2.5, 3.5, 4.5 is √(2g·2b) = 2, √(2g·b) = 1.41, √(g·2b) + √(g·b) = 2.41 and 2.
    first, second = tree.rules
    assert (first.parent, first.threshold) == (0, 2.5)
    assert first.below == pytest.approx(0.5 * math.log(0.5 / (2 * b + 0.5)))
    assert first.above == pytest.approx(0.5 * math.log((2 * g + 0.5) / (b + 0.5)))
    # The weights are now .395 .395 .818 .818 1.222. Cutting at 4.5 gives Z = 2√(.791·1.636) = 2.28 under
    # the root, but under "above 2.5" both sides are pure, and Z is the weight outside, .791.
    assert (second.parent, second.threshold) == (2, 4.5)
    assert second.below == pytest.approx(0.5 * math.log((1.636 + 0.5) / 0.5), abs=1e-3)
    assert second.above == pytest.approx(0.5 * math.log(0.5 / (1.222 + 0.5)), abs=1e-3)


@pytest.mark.parametrize("loss", ["exponential", "logistic"])
@pytest.mark.parametrize("seed", range(3))
def test_each_round_takes_the_least_z_of_all_splits(loss, seed):
    rng = np.random.default_rng(seed)
    features, good = rng.integers(0, 7, (60, 3)), rng.random(60) < 0.4
    counts, prior = rng.uniform(0.5, 2, 60), rng.normal(size=60)
    tree = grow(features, good, rounds=8, weights=counts, prior=prior, loss=loss)

    def z(weight, node, condition):
        sides = (node & condition, node & ~condition)
        mixed = sum(math.sqrt(weight[side & good].sum() * weight[side & ~good].sum()) for side in sides)
        return 2 * mixed + weight[~node].sum()

    nodes = [np.ones(60, bool)]
    assert len(tree.rules) == 8
    for done, rule in enumerate(tree.rules):
        so_far = prior + tree.model_copy(update={"rules": tree.rules[:done]}).score(features)
        weight = counts / (np.exp(np.where(good, so_far, -so_far)) + (loss == "logistic"))
        conditions = [column > cut for column in features.T for cut in range(6)]
        splits = [(node, c) for node in nodes for c in conditions if (node & c).any() and (node & ~c).any()]
        node, condition = nodes[rule.parent], features[:, rule.feature] > rule.threshold
        assert z(weight, node, condition) == pytest.approx(min(z(weight, *split) for split in splits))
        nodes += [node & ~condition, node & condition]
        s = counts.mean() / 2
        ratio = (weight[nodes[-1] & good].sum() + s) / (weight[nodes[-1] & ~good].sum() + s)
        assert rule.above == pytest.approx(0.5 * math.log(ratio), abs=1e-5)


def test_a_box_is_learned_from_many_examples_and_the_same_each_time():
    features = np.random.default_rng(0).normal(size=(4000, 5))
    good = (np.abs(features[:, :2]) < 1).all(axis=1)
    tree = grow(features[:2000], good[:2000], rounds=12)
    assert np.mean((tree.score(features[2000:]) > 0) == good[2000:]) > 0.97
    assert tree == grow(features[:2000], good[:2000], rounds=12)


def test_no_examples_one_class_and_constant_features_give_finite_trees():
    assert grow(np.empty((0, 2)), [], rounds=3) == Tree(n_features=2)
    assert grow([[1.0]], [True], rounds=3) == Tree(n_features=1, root=0.5 * math.log(3))
    assert grow([[1], [1]], [True, False], rounds=3) == Tree(n_features=1)


def test_nan_is_the_lowest_value_in_growing_as_in_scoring():
    features = [[np.nan], [np.nan], [-5], [np.inf]]
    tree = grow(features, [False, False, True, True], rounds=1)
    assert (tree.score(features) > 0).tolist() == [False, False, True, True]


@pytest.mark.parametrize("damage", [{"parent": 1}, {"parent": -1}, {"feature": 2}, {"above": 1e300}])
def test_a_damaged_tree_is_refused_on_load(damage):
    content = NESTED.model_dump(mode="json")
    assert parsed(Tree, content, "model.json") == NESTED
    content["rules"][0] |= damage
    with pytest.raises(CytoteachError, match="damaged"):
        parsed(Tree, content, "model.json")


def test_features_of_another_width_never_reach_the_kernel():
    with pytest.raises(ValueError, match="shape"):
        NESTED.score(np.zeros((3, 1)))
