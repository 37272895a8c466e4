"""Write the network as ONNX that computes in 8 bits, which a CPU runs several times faster than floats.

Tensors are channels-last between layers. onnxruntime cancels the transposes around each convolution, and then
nothing is copied to go from a layer within planes to one across them.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from network import Block, Network
from onnx import TensorProto, helper, numpy_helper
from scenes import scene
from torch import Tensor, nn
from torch.nn import functional as F

from cytoteach.nuclei.evidence import MIDDLE, SIZE_STEP, VOXEL_STEPS

LARGEST_WEIGHT = 63
"""With more, processors that lack VNNI overflow, and the result would depend on the machine."""


@dataclass(frozen=True)
class Signal:
    """A tensor of the graph, which holds ``value / scale + zero``."""

    name: str
    scale: float
    zero: int
    sample: Tensor
    """Its values in floats on some example stacks, (stacks, Z, C, Y, X). They set the next scales."""


class Graph:
    def __init__(self) -> None:
        self.nodes, self.constants = [], []

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: object) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [name := f"n{len(self.nodes)}"], **attributes))
        return name

    def quantised(self, name: str, sample: Tensor) -> Signal:
        out = ranged(sample)
        return replace(out, name=self.op("QuantizeLinear", name, *coding(out)))

    def conv(self, signal: Signal, layer: nn.Module, *, relu: bool = False, across: bool = False) -> Signal:
        conv = nn.utils.fuse_conv_bn_eval(*layer)
        if across:
            out = (
                conv(signal.sample.transpose(1, 2).flatten(3))
                .unflatten(3, signal.sample.shape[3:])
                .transpose(1, 2)
            )
            flat = self.op("Reshape", signal.name, np.array([0, -1, conv.in_channels]))
            name = self._conv(
                replace(signal, name=self.op("Unsqueeze", flat, np.array([0]))), conv, out := ranged(out)
            )
            return replace(out, name=self.op("Reshape", name, self.op("Shape", signal.name)))
        out = conv(signal.sample.flatten(0, 1)).unflatten(0, signal.sample.shape[:2])
        out = ranged(out.relu() if relu else out)  # With zero at 0, rounding is the ReLU.
        return replace(out, name=self._conv(signal, conv, out))

    def head(self, signal: Signal, conv: nn.Conv2d, steps: np.ndarray) -> str:
        """Each channel is counted in its own steps from `MIDDLE`."""
        return self._conv(signal, conv, Signal("", 1.0, MIDDLE, signal.sample), steps)

    def add(self, one: Signal, other: Signal, *, relu: bool = False) -> Signal:
        total = one.sample + other.sample
        name = self.op(
            "Add", *(self.op("DequantizeLinear", each.name, *coding(each)) for each in (one, other))
        )
        return self.quantised(name, total.relu() if relu else total)

    def doubled(self, signal: Signal) -> Signal:
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        name = self.op("Resize", signal.name, "", np.float32([1, 2, 2, 1]), **modes)
        return replace(signal, name=name, sample=F.interpolate(signal.sample, scale_factor=(1.0, 2.0, 2.0)))

    def blocks(self, signal: Signal, *blocks: Block) -> Signal:
        for block in blocks:
            plain = isinstance(block.within, nn.Identity)
            mixed = signal if plain else self.conv(signal, block.within[0], relu=True)
            signal = self.add(signal, self.conv(mixed, block.across, across=True), relu=True)
        return signal

    def _conv(self, signal: Signal, conv: nn.Conv2d, out: Signal, steps: np.ndarray | float = 1.0) -> str:
        weights = conv.weight.numpy()
        scales = np.abs(weights).max((1, 2, 3)).clip(1e-6) / LARGEST_WEIGHT
        rounded = np.round(weights / scales[:, None, None, None])
        # The mean of the rounding error goes into the bias.
        error = (weights - rounded * scales[:, None, None, None]).sum((2, 3)) @ signal.sample.mean(
            (0, 1, 3, 4)
        ).numpy()
        bias = np.round((conv.bias.numpy() + error) / (scales * signal.scale)).astype(np.int32)
        kernel = rounded.astype(np.int8), np.float32(scales / steps), np.zeros(len(scales), np.int8)
        shape = {"strides": conv.stride, "dilations": conv.dilation, "pads": conv.padding * 2}
        first = self.op("Transpose", signal.name, perm=[0, 3, 1, 2])
        name = self.op("QLinearConv", first, *coding(signal), *kernel, *coding(out), bias, **shape)
        return self.op("Transpose", name, perm=[0, 2, 3, 1])

    def _constant(self, value: np.ndarray | np.generic) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := f"c{len(self.constants)}"))
        return name


def ranged(sample: Tensor) -> Signal:
    """A signal whose 256 steps span all but the rarest of these values."""
    low, high = np.quantile(sample.numpy().ravel()[::7], [2e-5, 1 - 2e-5])
    scale = (high - min(low, 0)) / 255
    return Signal("", float(scale), round(-min(low, 0) / scale), sample)


def coding(signal: Signal) -> tuple[np.generic, np.generic]:
    return np.float32(signal.scale), np.uint8(signal.zero)


@torch.no_grad()
def to_onnx(network: Network, seed: int) -> bytes:
    """It follows `Network.forward`. Some simulated scenes set the range of each tensor."""
    rng = np.random.default_rng((seed, 3))
    stacks = torch.from_numpy(np.stack([scene(rng).planes[:16, :56, :56] for _ in range(120)])).float()
    net, graph = network.cpu().eval().requires_grad_(False), Graph()
    planes = graph.quantised("planes", stacks.permute(0, 1, 4, 2, 3))
    half = graph.blocks(graph.conv(planes, net.to_half, relu=True), net.half_in)
    quarter = graph.blocks(graph.conv(half, net.to_quarter, relu=True), *net.quarter_in)
    eighth = graph.blocks(graph.conv(quarter, net.to_eighth, relu=True), *net.eighth)
    quarter = graph.add(quarter, graph.doubled(graph.conv(eighth, net.from_eighth)))
    quarter = graph.blocks(quarter, *net.quarter_out)
    half = graph.blocks(graph.add(half, graph.doubled(graph.conv(quarter, net.from_quarter))), *net.half_out)
    outputs = (
        graph.head(half, net.voxel_head, np.repeat(VOXEL_STEPS, 4)),
        graph.head(quarter, net.size_head, SIZE_STEP),
    )
    whole = helper.make_graph(
        graph.nodes,
        "evidence",
        [helper.make_tensor_value_info("planes", TensorProto.FLOAT, ["z", "y", "x", 2])],
        [helper.make_tensor_value_info(name, TensorProto.UINT8, [None] * 4) for name in outputs],
        graph.constants,
    )
    return helper.make_model(
        whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()
