"""Train the prior: a tree that judges the candidates of many simulated microscopes."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from cytoteach.boosting import Tree, grow
from cytoteach.nuclei.features import COLUMN
from cytoteach.nuclei.outlines import Extent
from cytoteach.nuclei.pool import Pool
from cytoteach.nuclei.scan import blocks_of
from cytoteach.nuclei.survey import survey
from cytoteach.simulate.nuclei import random_stack

MOST_PER_STACK = 120


def examples(network: bytes, seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray] | None:
    """The features of one stack's candidates, and each one's best IoU with a true nucleus."""
    stack, truth = random_stack(seed)
    seen = survey(stack, network)
    if seen is None:
        return None
    pool = next(Pool.each(stack, seen, blocks_of(seen), network))
    nodes = np.random.default_rng(seed).permutation(len(pool.features))[:MOST_PER_STACK]
    sizes, overlaps = np.bincount(truth.ravel()), np.zeros(len(nodes))
    for index, outline in enumerate(pool.outlines(nodes, Extent()).masks()):
        if outline:
            box, mask = outline
            shared = np.bincount(truth[box][mask], minlength=len(sizes))
            overlaps[index] = (shared / (sizes + mask.sum() - shared))[1:].max(initial=0)
    return pool.features[nodes], overlaps


def fit_prior(network: bytes, *, seed: int, stacks: int, rules: int, workers: int) -> Tree:
    seeds = [(seed, 1, index) for index in range(stacks)]
    with ProcessPoolExecutor(max(workers, 1), get_context("spawn")) as pool:
        gathered = [each for each in pool.map(partial(examples, network), seeds, chunksize=8) if each]
    features, overlaps = (np.concatenate(parts) for parts in zip(*gathered, strict=True))
    # A lone false object sets the survey's scale itself. Unblurred, the tree would learn to distrust
    # whatever is exactly typical.
    relative = [COLUMN[name] for name in ("brightness", "volume", "depth", "width")]
    features[:, relative] *= np.random.default_rng(seed).lognormal(0, 0.12, (len(features), len(relative)))
    # Each example counts as partly good, so that of two passable outlines the better one scores higher.
    goodness = np.clip((overlaps - 0.42) / 0.26, 0, 1)
    weights, good = np.append(goodness, 1 - goodness), np.repeat([True, False], len(goodness))
    used = weights > 0
    return grow(
        np.tile(features, (2, 1))[used],
        good[used],
        weights=weights[used],
        rounds=rules,
        loss="logistic",
        smoothing=100,
    )
