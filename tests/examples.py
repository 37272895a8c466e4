"""The file that the manual's examples and the napari tests open."""

import numpy as np
import tifffile

from cytoteach.simulate.nuclei import example_stack


def write_embryo(path):
    """Write a simulated stack with the channels DAPI and GFP, and return its true labels."""
    stack, truth = example_stack()
    gfp = np.random.default_rng(0).poisson(100 + 20 * (truth % 8)).astype(np.uint16)
    sizes = {f"PhysicalSize{axis}": step for axis, step in zip("ZYX", stack.voxel_size, strict=True)}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite(path, np.stack([stack.data, gfp]), ome=True, metadata=metadata)
    return truth
