"""The evidence network.

It is a U-Net that shrinks along y and x only. Every layer is a 2D convolution, within planes or across them,
because CPUs run those several times faster than 3D ones.
"""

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


class Network(nn.Module):
    """From stacks of `depth` planes, (planes, 2, Y, X), to evidence per voxel and coarse sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.to_half, self.half_in = layer(2, 32, 4, 2, 1), Block(32, within=False)
        self.to_quarter, self.quarter_in = layer(32, 64, 2, 2), Block(64)
        self.to_eighth, self.eighth = layer(64, 96, 2, 2), Block(96, 2)
        self.from_eighth, self.quarter_mid, self.quarter_out = layer(96, 64, 1), Block(64, 2), Block(64)
        self.from_quarter, self.half_out = layer(64, 32, 1), Block(32)
        self.voxel_head, self.size_head = nn.Conv2d(32, 4 * VOXEL_OUTPUTS, 1), nn.Conv2d(64, SIZE_OUTPUTS, 1)

    def forward(self, planes: Tensor, depth: int) -> tuple[Tensor, Tensor]:
        half = self.half_in(F.relu(self.to_half(planes)), depth)
        quarter = self.quarter_in(F.relu(self.to_quarter(half)), depth)
        eighth = self.eighth(F.relu(self.to_eighth(quarter)), depth)
        quarter = quarter + F.interpolate(self.from_eighth(eighth), scale_factor=2.0)
        quarter = self.quarter_out(self.quarter_mid(quarter, depth), depth)
        half = self.half_out(half + F.interpolate(self.from_quarter(quarter), scale_factor=2.0), depth)
        # The head gives 2 x 2 voxels for each place, as channels: output, then row, then column.
        return self.voxel_head(half), self.size_head(quarter)
