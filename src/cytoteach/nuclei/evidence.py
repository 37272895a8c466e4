"""Run the network: which voxels lie in a nucleus, and where its centre is."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from cytoteach.blocks import Block, split, widened, within
from cytoteach.errors import CytoteachError
from cytoteach.nuclei.grid import UNIT
from cytoteach.nuclei.levelling import FAINTEST, levelled
from cytoteach.objects import box_at
from cytoteach.stack import Box
from cytoteach.threads import Progress, in_parallel, silent

Image = NDArray[np.float32]
TILE = (48, 128, 128)
MARGIN = (4, 8, 8)
NOTHING = -12.0
"""The log odds given to places that are too flat to look at."""
_FLAT = np.log(FAINTEST + 0.1) / 2


@dataclass(frozen=True)
class Evidence:
    """What the network says of a block of the working grid."""

    voxels: Image
    """(Z, 20, Y/2, X/2). Channel ``4 * k + 2 * (y % 2) + x % 2`` is output k of a voxel: the log odds of being
    inside, those of being central, and the way to the centre along z (in 2 voxels), y and x (in 4)."""
    sizes: Image
    """(Z, 2, Y/4, X/4): the log of the nucleus's depth and width, over the usual ones."""


def evidence(network: bytes, image: Image, contrast: float, progress: Progress = silent) -> Evidence:
    """Look at a block tile by tile, leaving out what is flat."""
    planes, run = levelled(image, contrast), session(network).run
    depth, height, width = image.shape
    found = Evidence(
        np.empty((depth, 20, height // 2, width // 2), np.float32),
        np.zeros((depth, 2, height // 4, width // 4), np.float32),
    )
    found.voxels[:, :4] = NOTHING
    busy = planes[:, 1, 4::8, 4::8] > _FLAT

    def look(tile: Block) -> None:
        cells = np.argwhere(busy[_coarser(tile.core, 8)]) * UNIT
        if len(cells):
            core = box_at(cells.min(0) + [side.start for side in tile.core], np.ptp(cells, 0) + UNIT)
            box = widened(core, MARGIN, image.shape)
            outputs = run(None, {"planes": np.ascontiguousarray(planes[box[0], :, box[1], box[2]])})
            for whole, part, step in zip((found.voxels, found.sizes), outputs, (2, 4), strict=True):
                whole.swapaxes(0, 1)[:, *_coarser(core, step)] = part.swapaxes(0, 1)[
                    :, *_coarser(within(core, box), step)
                ]

    in_parallel(look, split(image.shape, TILE, (0, 0, 0), UNIT), progress)
    return found


@lru_cache(maxsize=2)
def session(network: bytes) -> onnxruntime.InferenceSession:
    """The network, ready to run in whichever thread calls it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # Tiles seldom have the same shape twice.
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base.
        raise CytoteachError(f"The model's network cannot be run: {error}") from error


def _coarser(box: Box, step: int) -> Box:
    return (
        box[0],
        slice(box[1].start // step, box[1].stop // step),
        slice(box[2].start // step, box[2].stop // step),
    )
