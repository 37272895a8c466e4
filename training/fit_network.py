"""Train the evidence network on a stream of simulated scenes."""

import time
from collections import deque
from collections.abc import Iterable
from itertools import islice

import torch
from examples import CROP, Batch, batches
from network import Network
from torch import Tensor
from torch.nn import functional as F


def losses(network: Network, batch: Batch, bfloat16: bool) -> Tensor:
    """Of inside, centre, offset and size."""
    with torch.autocast(batch.planes.device.type, torch.bfloat16, enabled=bfloat16):
        voxels, sizes = network(batch.planes)
    targets, weights, true_sizes = batch.targets()
    inside, centre = F.binary_cross_entropy_with_logits(
        voxels[..., :2], targets[..., :2], weights[..., :2], reduction="none"
    ).mean((0, 1, 2, 3))
    miss = F.smooth_l1_loss(voxels[..., 2:], targets[..., 2:], beta=0.05, reduction="none") * weights[..., 2:]
    size = (sizes - true_sizes[:, :, 2::4, 2::4]).abs() * targets[:, :, 2::4, 2::4, :1]
    return torch.stack([inside, 2 * centre, 3 * miss.mean(), 0.5 * size.mean()])


class Muon(torch.optim.Optimizer):
    """Momentum with each update made orthogonal (Jordan et al. 2024), for convolution kernels."""

    def __init__(self, kernels: list[Tensor], decay: float) -> None:
        shapes = dict.fromkeys(kernel.shape for kernel in kernels)
        groups = [{"params": [each for each in kernels if each.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": 0.0, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            kernels = group["params"]
            gradient = torch.stack([kernel.grad for kernel in kernels])
            momentum = self.state[kernels[0]].setdefault("momentum", torch.zeros_like(gradient))
            update = gradient.lerp(momentum.lerp_(gradient, 0.07), 0.93).flatten(2)
            update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-9)
            for _ in range(5):
                gram = update @ update.mT
                gram = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                update = torch.baddbmm(update, gram, update, beta=3.4445)
            for kernel, change in zip(kernels, update, strict=True):
                kernel.mul_(1 - group["lr"] * group["decay"]).sub_(
                    change.view(kernel.shape), alpha=group["lr"]
                )


class Trainer:
    """One network with its optimisers."""

    def __init__(self, network: Network, device: str, bfloat16: bool, compiled: bool) -> None:
        self.network, self._bfloat16 = network.to(device, memory_format=torch.channels_last), bfloat16
        named = dict(network.named_parameters())
        inner = {name: each for name, each in named.items() if each.ndim == 4 and "head" not in name}
        others = [each for name, each in named.items() if name not in inner]
        self._rates = {
            Muon(list(inner.values()), decay=0.015): 0.008,
            torch.optim.AdamW(others, weight_decay=0.003, fused=True): 0.003,
        }
        self._usual_losses = torch.compile(losses, dynamic=False) if compiled else losses

    def step(self, batch: Batch, pace: float) -> Tensor:
        """`pace` is the share of the full learning rate."""
        usual = batch.planes.shape[1] == CROP[0]
        parts = (self._usual_losses if usual else losses)(self.network, batch, self._bfloat16)
        self.network.zero_grad()
        parts.sum().backward()
        for optimiser, rate in self._rates.items():
            for group in optimiser.param_groups:
                group["lr"] = rate * pace
            optimiser.step()
        return parts.detach()

    @torch.no_grad()
    def settle(self, stream: Iterable[Batch]) -> None:
        """Normalise by the statistics of many batches, not of the last few."""
        for module in self.network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None
        for batch in stream:
            self.network(batch.planes)


def fit_network(*, seed: int, steps: int, batch: int, device: str, workers: int, bfloat16: bool) -> Network:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    trainer = Trainer(Network(), device, bfloat16, compiled=device == "cuda")
    stream = batches((seed, 0), batch, device, workers)
    recent, start = deque(maxlen=500), time.monotonic()
    for step, examples in enumerate(islice(stream, steps), 1):
        recent.append(trainer.step(examples, min(step / 60, 1.002 - step / steps)))
        if step % 500 == 0:
            means = torch.stack(list(recent)).mean(0).cpu().numpy().round(4)
            seconds = time.monotonic() - start
            print(f"step {step}, {seconds:.0f} s: inside, centre, offset, size {means}", flush=True)
    trainer.settle(islice(stream, min(steps, 1 + 2000 // batch)))
    return trainer.network
