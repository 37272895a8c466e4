"""The objects that the page draws over a stack."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cytoteach.app.catalogue import Voxel
from cytoteach.errors import CytoteachError
from cytoteach.measure.labels import LabelVolume
from cytoteach.objects import Body
from cytoteach.proofreading import body_at
from cytoteach.stack import Stack


@dataclass(frozen=True, eq=False)
class Overlay:
    """A stack's objects. The page asks for them again by `key`."""

    key: str
    stack: Stack
    bodies: list[Body]

    @cached_property
    def boxes(self) -> NDArray[np.int64]:
        """The (n, 2, 3) starts and stops."""
        return LabelVolume(self.bodies, self.stack.shape).boxes

    @cached_property
    def usual_size(self) -> NDArray[np.float64] | None:
        """The median (z, y, x) sides of the boxes."""
        return np.median(self.boxes[:, 1] - self.boxes[:, 0], axis=0) if self.bodies else None

    def near(self, start: ArrayLike, stop: ArrayLike) -> list[Body]:
        """The bodies whose boxes meet this one."""
        meets = (np.less(self.boxes[:, 0], stop) & np.greater(self.boxes[:, 1], start)).all(1)
        return [self.bodies[index] for index in np.flatnonzero(meets)]

    def at(self, voxel: Voxel) -> Body | None:
        """The body that holds a voxel."""
        return body_at(self.near(voxel, np.add(voxel, 1)), voxel)

    def clicked(self, voxel: Voxel) -> Body:
        """The same, for a tool that needs one."""
        if body := self.at(voxel):
            return body
        raise CytoteachError("There is no object at that place. Click inside an outline.")


def middle(body: Body) -> Voxel:
    """A voxel of the body near its centre."""
    mask = body.mask
    step = max(round(mask.size ** (1 / 3) / 24), 1)
    voxels = np.argwhere(mask[::step, ::step, ::step]) * step
    voxels = voxels if len(voxels) else np.argwhere(mask)
    nearest = voxels[np.square((voxels - voxels.mean(0)) / mask.shape).sum(1).argmin()]
    z, y, x = (int(side.start + at) for side, at in zip(body.box, nearest, strict=True))
    return z, y, x
