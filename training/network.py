"""The evidence network.

It is a U-Net that shrinks along y and x only. Every layer is a 2D convolution, within planes or across them,
because CPUs run those several times faster than 3D ones.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

VOXEL_OUTPUTS = 5  # inside, centre, and the way to the centre along z, y and x
SIZE_OUTPUTS = 2  # log depth and log width of the nucleus, on every fourth row and column


def layer(inputs: int, outputs: int, *shape: object, **options: object) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, *shape, bias=False, **options), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """A residual step: 3 x 3 within planes, then three taps across them."""

    def __init__(self, channels: int, stride_z: int = 1, within: bool = True) -> None:
        super().__init__()
        self.within = (
            nn.Sequential(layer(channels, channels, 3, padding=1), nn.ReLU()) if within else nn.Identity()
        )
        self.across = layer(channels, channels, (3, 1), padding=(stride_z, 0), dilation=(stride_z, 1))

    def forward(self, planes: Tensor, depth: int) -> Tensor:
        mixed = self.within(planes)
        count, channels, height, width = mixed.shape
        # With channels last, these views copy nothing.
        stacks = mixed.permute(0, 2, 3, 1).reshape(-1, depth, height * width, channels).permute(0, 3, 1, 2)
        mixed = (
            self.across(stacks)
            .permute(0, 2, 3, 1)
            .reshape(count, height, width, channels)
            .permute(0, 3, 1, 2)
        )
        return F.relu(planes + mixed)


class Blocks(nn.ModuleList):
    def __init__(self, channels: int, *strides_z: int) -> None:
        super().__init__(Block(channels, stride) for stride in strides_z)

    def forward(self, planes: Tensor, depth: int) -> Tensor:
        for block in self:
            planes = block(planes, depth)
        return planes


class Network(nn.Module):
    """From levelled stacks, (stacks, Z, Y, X, 2), to evidence per voxel and coarse sizes."""

    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth = 32, 64, 96
        self.to_half, self.half_in = layer(2, half, 4, 2, 1), Block(half, within=False)
        self.to_quarter, self.quarter_in = layer(half, quarter, 2, 2), Blocks(quarter, 1)
        self.to_eighth, self.eighth = layer(quarter, eighth, 2, 2), Blocks(eighth, 1, 2, 3)
        self.from_eighth, self.quarter_out = layer(eighth, quarter, 1), Blocks(quarter, 2, 1)
        self.from_quarter, self.half_out = layer(quarter, half, 1), Blocks(half, 1)
        self.voxel_head = nn.Conv2d(half, 4 * VOXEL_OUTPUTS, 1)
        self.size_head = nn.Conv2d(quarter, SIZE_OUTPUTS, 1)

    def forward(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        count, depth = stacks.shape[:2]
        half = self.half_in(F.relu(self.to_half(stacks.flatten(0, 1).permute(0, 3, 1, 2))), depth)
        quarter = self.quarter_in(F.relu(self.to_quarter(half)), depth)
        eighth = self.eighth(F.relu(self.to_eighth(quarter)), depth)
        quarter = self.quarter_out(quarter + doubled(self.from_eighth(eighth)), depth)
        half = self.half_out(half + doubled(self.from_quarter(quarter)), depth)
        # The head gives 2 x 2 voxels for each place, as channels: output, then row, then column.
        outputs = F.pixel_shuffle(self.voxel_head(half), 2), self.size_head(quarter)
        return tuple(each.permute(0, 2, 3, 1).unflatten(0, (count, depth)).float() for each in outputs)


def doubled(planes: Tensor) -> Tensor:
    with torch.autocast(planes.device.type, enabled=False):  # Or a GPU would go on in float32 from here.
        return F.interpolate(planes, scale_factor=2.0)
