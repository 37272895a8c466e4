"""Batches for the network: crops of simulated scenes, with what it should say of each voxel.

Worker processes simulate. Crops and targets are made on the training device, or a GPU would wait for them.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scenes import MOST_NUCLEI, SCENE, Scene, scene
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from cytoteach.nuclei.grid import USUAL

CROP = (16, 64, 64)
CROPS_PER_SCENE = 16
_KEPT_STEPS = 3000
"""A scene is cropped for so many steps."""


@dataclass(frozen=True)
class Batch:
    """All are (stacks, Z, Y, X, ...)."""

    planes: Tensor
    labels: Tensor
    """From 0 in the first stack, and from a further `MOST_NUCLEI` in each next one."""
    sizes: Tensor
    """The depth and width of each label."""
    importance: Tensor

    def targets(self) -> tuple[Tensor, Tensor, Tensor]:
        """Inside, centre and the three offsets; the weight of each; and the log sizes."""
        ids, inside = self.labels, (self.labels % MOST_NUCLEI > 0)[..., None]
        axes = [torch.arange(side, device=ids.device, dtype=torch.float32) for side in ids.shape[1:]]
        places = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
        # Background is spread over all sums as zeros, since a GPU adds slowly to one place.
        anywhere = torch.arange(ids.numel(), device=ids.device).view(ids.shape) % len(self.sizes)
        sums = torch.zeros(len(self.sizes), 4, device=ids.device).index_add_(
            0,
            torch.where(inside[..., 0], ids, anywhere).flatten(),
            (torch.nn.functional.pad(places, (0, 1), value=1) * inside).flatten(0, 3),
        )
        counts = sums[:, 3:].clamp(min=1)
        way, sizes = (sums[:, :3] / counts)[ids] - places, self.sizes[ids]
        reach = torch.stack([sizes[..., 0].clamp(min=2.5), *[sizes[..., 1].clamp(min=5)] * 2], -1) / 2
        centre = torch.exp(-2.5 * (way / reach).square().sum(-1, keepdim=True))
        units = torch.stack([torch.full((), each, device=ids.device) for each in (2.0, 4.0, 4.0)])
        # Each nucleus counts about the same, whatever its volume.
        share = (250 / counts).sqrt().clamp(max=2)[ids] * inside * units / reach
        weights = torch.cat([torch.ones_like(way[..., :2]), share], -1) * self.importance.view(-1, 1, 1, 1, 1)
        logs = torch.stack([(sizes[..., k] / USUAL[k]).log() for k in range(2)], -1)
        return torch.cat([torch.ones_like(centre), centre, way / units], -1) * inside, weights, logs


class Scenes(Dataset):
    def __init__(self, seed: tuple[int, ...]) -> None:
        self.seed = seed

    def __getitem__(self, index: int) -> Scene:
        return scene(np.random.default_rng((*self.seed, index)))


def batches(seed: tuple[int, ...], size: int, device: str, workers: int) -> Iterator[Batch]:
    """An endless stream, which is the same for any number of workers."""
    rng, fresh = np.random.default_rng(seed), -(-size // CROPS_PER_SCENE)
    room, pool = fresh * _KEPT_STEPS, None
    loader = DataLoader(
        Scenes(seed),
        fresh,
        sampler=itertools.count(),
        num_workers=workers,
        pin_memory=device != "cpu",
        prefetch_factor=8 if workers else None,
    )
    for step, new in enumerate(loader):
        pool = pool or Scene(*(each.new_empty((room, *each.shape[1:]), device=device) for each in new))
        for kept, part in zip(pool, new, strict=True):
            kept[step * fresh % room :][:fresh].copy_(part, non_blocking=True)
        if (filled := min((step + 1) * fresh, room)) >= 3 * size:
            depth = int(rng.choice([1, 2, 4, 8])) if rng.random() < 0.06 else CROP[0]  # Thin stacks too.
            yield _crops(rng, pool, rng.integers(filled, size=size * CROP[0] // depth), depth)


def _crops(rng: np.random.Generator, pool: Scene, picks: np.ndarray, depth: int) -> Batch:
    """Each is flipped and turned at random."""

    def sent(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(pool.planes.device, non_blocking=True)

    def run(whole: int, part: int) -> np.ndarray:
        ahead = rng.integers(whole - part + 1, size=(len(picks), 1)) + np.arange(part)
        return np.where(rng.random((len(picks), 1)) < 0.5, ahead, ahead[:, ::-1])

    z, y, x = map(run, SCENE, (depth, *CROP[1:]), strict=True)
    strides = rng.permuted(np.tile([SCENE[2], 1], (len(picks), 1)), axis=1)
    at = (
        sent((picks[:, None] * SCENE[0] + z) * SCENE[1] * SCENE[2])[:, :, None, None]
        + sent(y * strides[:, :1])[:, None, :, None]
        + sent(x * strides[:, 1:])[:, None, None, :]
    )
    firsts, chosen = sent(np.arange(len(picks)) * MOST_NUCLEI), sent(picks)
    return Batch(
        pool.planes.view(-1, 2)[at].float(),
        pool.labels.view(-1)[at] + firsts.view(-1, 1, 1, 1),
        pool.sizes[chosen].flatten(0, 1).float(),
        pool.importance[chosen],
    )
