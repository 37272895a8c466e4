"""Train the evidence network on a stream of simulated scenes."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from network import VOXEL_OUTPUTS, Network
from scenes import CROP, crop, scene
from torch import Tensor
from torch.nn import functional as F

POOL = 1500


def batches(rng: np.random.Generator, size: int) -> Iterator[tuple[int, list[Tensor]]]:
    """Crops from a pool of scenes that is renewed all the time. Each is cropped about 10 times."""
    pool = deque((scene(rng) for _ in range(200)), POOL)
    while True:
        pool.extend(scene(rng) for _ in range(rng.poisson(size / 10)))
        depth = int(rng.choice([1, 2, 4, 8])) if rng.random() < 0.06 else CROP[0]  # Thin stacks too.
        picks = rng.integers(len(pool), size=size * CROP[0] // depth)
        crops = [crop(rng, pool[index], (depth, *CROP[1:])) for index in picks]
        yield depth, [torch.from_numpy(np.concatenate(parts)) for parts in zip(*crops, strict=True)]


def losses(voxels: Tensor, sizes: Tensor, targets: Tensor, true_sizes: Tensor) -> Tensor:
    voxels = voxels.permute(0, 2, 3, 1).unflatten(-1, (VOXEL_OUTPUTS, 4)).float()
    maps, offsets = voxels.split([2, 3], -2)
    inside, centre = F.binary_cross_entropy_with_logits(
        maps, targets[..., :2, :], targets[..., 5:6, :], reduction="none"
    ).mean((0, 1, 2, 4))
    miss = (
        F.smooth_l1_loss(offsets, targets[..., 2:5, :], beta=0.05, reduction="none")
        * targets[..., [6, 7, 7], :]
    )
    size = (sizes.permute(0, 2, 3, 1).float() - true_sizes[..., :2]).abs() * true_sizes[..., 2:]
    return torch.stack([inside, 2 * centre, 3 * miss.mean(), 0.5 * size.mean()])


class Muon(torch.optim.Optimizer):
    """Momentum with each update made orthogonal (Jordan et al. 2024), for convolution kernels."""

    def __init__(self, kernels: list[Tensor], lr: float, decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.07), 0.93).flatten(1)
            update = update / (update.norm() + 1e-9)
            for _ in range(5):
                gram = update @ update.T
                update = torch.addmm(
                    update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
                )
            kernel.mul_(1 - group["lr"] * group["decay"]).sub_(update.view(kernel.shape), alpha=group["lr"])


def fit_network(*, seed: int, steps: int, batch: int, device: str, bfloat16: bool) -> Network:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    network = Network().to(device, memory_format=torch.channels_last)
    inner = {name: each for name, each in network.named_parameters() if each.ndim == 4 and "head" not in name}
    others = [each for name, each in network.named_parameters() if name not in inner]
    optimisers = [
        Muon(list(inner.values()), 0.008, 0.015),
        torch.optim.AdamW(others, 0.003, weight_decay=0.003, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min((step + 1) / 60, 1.002 - step / steps))
        for each in optimisers
    ]
    stream = batches(np.random.default_rng(seed), batch)
    recent, start = deque(maxlen=500), time.monotonic()
    for step, (depth, tensors) in enumerate(islice(stream, steps), 1):
        planes, *truth = (each.to(device) for each in tensors)
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            outputs = network(planes.to(torch.float32, memory_format=torch.channels_last), depth)
        parts = losses(*outputs, *truth)
        network.zero_grad()
        parts.sum().backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        recent.append(parts.detach())
        if step % 500 == 0:
            means = torch.stack(list(recent)).mean(0).cpu().numpy().round(4)
            print(
                f"step {step}, {time.monotonic() - start:.0f} s: inside, centre, offset, size {means}",
                flush=True,
            )
    # Normalise by the statistics of many batches, not of the last few.
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None
        for depth, (planes, *_) in islice(stream, min(steps, 300)):
            network(planes.to(device, torch.float32, memory_format=torch.channels_last), depth)
    return network
