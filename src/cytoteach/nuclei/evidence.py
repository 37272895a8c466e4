"""Run the network: which voxels lie in a nucleus, and where its centre is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from cytoteach.blocks import widened, within
from cytoteach.errors import CytoteachError
from cytoteach.kernels import kernel
from cytoteach.nuclei.grid import UNIT
from cytoteach.nuclei.levelling import FAINTEST
from cytoteach.objects import box_at
from cytoteach.stack import Box

Image = NDArray[np.float32]
Ids = NDArray[np.int32]
Codes = NDArray[np.uint8]
MARGIN = (4, 8, 8)
"""How far the network must see beyond the voxels that it is asked about."""
# The network takes (Z, Y, X, 2) floats and gives bytes, which count steps from MIDDLE:
# - (Z, Y/2, X/2, 20). Channel 4 * k + 2 * (y % 2) + x % 2 is output k of a voxel: log odds of being inside
#   and of being central, and the way to the centre along z (in 2 voxels), y and x (in 4).
# - (Z, Y/4, X/4, 2): the log of the nucleus's depth and width, over the usual ones.
MIDDLE = 128
VOXEL_STEPS = (1 / 16, 1 / 16, 1 / 40, 1 / 40, 1 / 40)
SIZE_STEP = 1 / 50
_FOREGROUND = MIDDLE - 1.8 / VOXEL_STEPS[0]
"""A voxel takes part from these low odds, so that faint nuclei can be proposed."""
_FLAT = np.log(FAINTEST + 0.1) / 2


@dataclass(frozen=True)
class Foreground:
    """The voxels that may lie in a nucleus, with what the network says of each."""

    voxels: Ids
    """(n, 3)"""
    codes: Codes
    """(n, 7): its five outputs, then the two sizes."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All in one, in order."""
        voxels, codes = [np.empty((0, 3), np.int32)], [np.empty((0, 7), np.uint8)]
        return cls(
            np.concatenate(voxels + [each.voxels for each in parts]),
            np.concatenate(codes + [each.codes for each in parts]),
        )

    def moved(self, by: ArrayLike) -> Self:
        """The same, counted from another origin."""
        return type(self)(self.voxels + np.asarray(by, np.int32), self.codes)

    def inside(self, box: Box) -> Self:
        """The part that lies in `box`, counted from its first voxel."""
        return type(self)(*_inside(self.voxels, self.codes, _bounds(box)))

    def votes(self) -> Image:
        """(n, 7): the centre that each sees (z, y, x), its chances of being inside and central, sizes."""
        counts = np.arange(256) - MIDDLE
        chances = [1 / (1 + np.exp(-counts * step)) for step in VOXEL_STEPS[:2]]
        ways = np.outer(np.multiply(VOXEL_STEPS[2:], (2, 4, 4)), counts)
        meanings = np.array([*chances, *ways, counts * SIZE_STEP, counts * SIZE_STEP], np.float32)
        return _votes(self.voxels, self.codes, meanings)


def foreground(network: bytes, planes: Image, core: Box) -> Foreground:
    """Look at the part `core` of levelled `planes`, leaving out what is flat."""
    busy = planes[core][:, 4::8, 4::8, 1] > _FLAT
    if not busy.any():
        return Foreground.joined([])
    spans = [np.flatnonzero(busy.any(others))[[0, -1]] for others in ((1, 2), (0, 2), (0, 1))]
    first, last = np.transpose(spans) * UNIT
    core = box_at(first + [side.start for side in core], last - first + UNIT)
    box = widened(core, MARGIN, planes.shape[:3])
    outputs, sizes = session(network).run(None, {"planes": np.ascontiguousarray(planes[box])})
    depth, height, width, _ = planes[box].shape
    if (outputs.shape, sizes.shape) != (
        (depth, height // 2, width // 2, 20),
        (depth, height // 4, width // 4, 2),
    ):
        raise CytoteachError("The model is damaged: its network gives outputs of the wrong shape.")
    return Foreground(*_listed(outputs, sizes, _bounds(within(core, box)))).moved(_bounds(box)[0])


@lru_cache(maxsize=2)
def session(network: bytes) -> onnxruntime.InferenceSession:
    """The network, ready to run in whichever thread calls it."""
    onnxruntime.disable_telemetry_events()  # For a program that loaded it before cytoteach.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # Tiles seldom have the same shape twice.
    options.log_severity_level = 4
    try:
        ready = onnxruntime.InferenceSession(
            network, options, providers=["CPUExecutionProvider"], enable_fallback=0
        )
        ready.run(None, {"planes": np.zeros((1, 8, 8, 2), np.float32)})
    except Exception as error:  # onnxruntime's errors share no other base.
        raise CytoteachError(f"The model is damaged: its network cannot be run. {error}") from error
    return ready


def _bounds(box: Box) -> NDArray[np.int64]:
    return np.array([[side.start for side in box], [side.stop for side in box]])


@kernel
def _listed(outputs: Codes, sizes: Codes, bounds: NDArray[np.int64]) -> tuple[Ids, Codes]:
    """Room is kept for every voxel, but memory that is never written costs nothing."""
    most, i = (bounds[1, 0] - bounds[0, 0]) * (bounds[1, 1] - bounds[0, 1]) * (bounds[1, 2] - bounds[0, 2]), 0
    voxels, codes = np.empty((most, 3), np.int32), np.empty((most, 7), np.uint8)
    for z in range(bounds[0, 0], bounds[1, 0]):
        for y in range(bounds[0, 1], bounds[1, 1]):
            row, size_row = outputs[z, y >> 1], sizes[z, y >> 2]
            for x in range(bounds[0, 2], bounds[1, 2]):
                k = 2 * (y & 1) + (x & 1)
                if row[x >> 1, k] > _FOREGROUND:
                    voxels[i, 0], voxels[i, 1], voxels[i, 2] = z, y, x
                    for j in range(5):
                        codes[i, j] = row[x >> 1, 4 * j + k]
                    codes[i, 5], codes[i, 6] = size_row[x >> 2, 0], size_row[x >> 2, 1]
                    i += 1
    return voxels[:i], codes[:i]


@kernel
def _inside(voxels: Ids, codes: Codes, bounds: NDArray[np.int64]) -> tuple[Ids, Codes]:
    kept_voxels, kept_codes, count = np.empty(voxels.shape, np.int32), np.empty(codes.shape, np.uint8), 0
    for i in range(len(voxels)):
        holds = True
        for axis in range(3):
            holds &= bounds[0, axis] <= voxels[i, axis] < bounds[1, axis]
        if holds:
            for axis in range(3):
                kept_voxels[count, axis] = voxels[i, axis] - bounds[0, axis]
            for j in range(7):
                kept_codes[count, j] = codes[i, j]
            count += 1
    return kept_voxels[:count], kept_codes[:count]


@kernel
def _votes(voxels: Ids, codes: Codes, meanings: Image) -> Image:
    votes = np.empty((len(voxels), 7), np.float32)
    for i in range(len(voxels)):
        for axis in range(3):
            # In 32nds of a voxel, which floats hold exactly, so that a block's origin changes no rounding.
            votes[i, axis] = (
                voxels[i, axis] + np.floor(32 * meanings[2 + axis, codes[i, 2 + axis]] + 0.5) / 32
            )
        for j in range(2):
            votes[i, 3 + j], votes[i, 5 + j] = meanings[j, codes[i, j]], meanings[5 + j, codes[i, 5 + j]]
    return votes
