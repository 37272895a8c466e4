"""An image layer as a stack."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.napari.layers import Placement
from cytoteach.napari.opening import stacks_behind
from cytoteach.stack import Stack, VoxelSize

_PLACING = ("scale", "rotate", "shear", "affine", "units", "axis_labels")


def voxel_size_of(layer: Any) -> VoxelSize:
    """What a layer's scale and units, or its file, say of the micrometres along (z, y, x)."""
    steps, units = np.abs(layer.scale[-3:]), layer.units[-3:]
    if all(unit.is_compatible_with("um") for unit in units):
        z, y, x = (float((step * unit).m_as("um")) for step, unit in zip(steps, units, strict=True))
        return z, y, x
    # Readers that set no unit give micrometres. Pixels of size 1 tell at most how far apart the planes are.
    if steps[2] != 1:
        return float(steps[0]), float(steps[1]), float(steps[2])
    stack_at = stacks_behind(layer)
    return stack_at(0).voxel_size if stack_at else (None, None, None)


class Shown:
    """The (Z, Y, X) volume of an image layer that the viewer's sliders are at."""

    def __init__(self, layer: Any, point: tuple[float, ...]) -> None:
        if layer.rgb or layer.ndim < 3:
            way_out = "split its colours first" if layer.rgb else "choose a stack with z planes"
            raise CytoteachError(f"{layer.name} is not a stack of grey planes; {way_out}.")
        self._data = layer.data[0] if layer.multiscale else layer.data
        place = np.rint(layer.world_to_data(point)[:-3]).astype(int)
        self._leading = tuple(np.clip(place, 0, np.array(self._data.shape[:-3], int) - 1).tolist())
        self._stack_at = stacks_behind(layer)
        self.placement: Placement = {key: getattr(layer, key) for key in _PLACING}
        self.placement["translate"] = layer.translate + layer.scale * (*self._leading, 0, 0, 0)
        self._layer = layer

    def stack(self, voxel_size: VoxelSize) -> Stack:
        """With the other channels of its file, if cytoteach opened it."""
        if not self._stack_at:
            return Stack(self._data[self._leading] if self._leading else self._data, voxel_size=voxel_size)
        whole = self._stack_at(*self._leading or (0,))
        return Stack(
            whole.data,
            voxel_size=voxel_size,
            channels=whole.channels,
            channel=whole.channel,
            source=whole.source,
        )

    def voxels_of(self, points: Any) -> NDArray[np.float64]:
        """The (n, 3) voxels of those points of a Points layer that lie in this volume."""
        if points.ndim < 3:
            raise CytoteachError(f"The points of {points.name} have no z; place them in the stack.")
        voxels = []
        for point in points.data:
            world = points.data_to_world(point)
            place = self._layer.world_to_data((0,) * (self._layer.ndim - len(world)) + tuple(world))
            if points.ndim == 3 or tuple(np.rint(place[:-3])) == self._leading:
                voxels.append(place[-3:])
        return np.array(voxels, float).reshape(-1, 3)
