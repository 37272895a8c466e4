"""DeltaVision, and the MRC format that it comes from."""

from contextlib import ExitStack
from pathlib import Path

import mrc
import mrcfile

from cytoteach.io.image import Image, uncompressed
from cytoteach.io.units import stated_voxel_size

_HEADER_BYTES = 1024


def read(path: Path, closing: ExitStack) -> list[Image]:
    return [_deltavision(path) if mrc.DVFile.is_supported_file(str(path)) else _mrc(path)]


def _deltavision(path: Path) -> Image:
    with mrc.DVFile(path) as file:
        header, times = file.hdr, []
        if file.ext_hdr and header.n_floats > 1 and header.nt > 1:
            sections = file.data.strides[file.axes.index("T")] // file.data.strides[2]
            times = [file.ext_hdr.frame(time * sections).timeStampSeconds for time in range(header.nt)]
        waves = [getattr(header, f"wave{number}") for number in range(1, 6)][: header.nc]
        return Image(
            file.axes,
            file.shape,
            file.dtype,
            uncompressed(path, _HEADER_BYTES + header.ext_hdr_len, file.shape, file.dtype),
            voxel_size=stated_voxel_size([f"{step:.7g}" for step in (header.dz, header.dy, header.dx)], "um"),
            channels=[str(wave or "") for wave in waves],
            times_s=times,
        )


def _mrc(path: Path) -> Image:
    with mrcfile.open(path, permissive=False, header_only=True) as file:
        header = file.header
    shape = mrcfile.utils.data_shape_from_header(header)
    dtype = mrcfile.utils.data_dtype_from_header(header)
    samples = {axis: int(header[f"m{axis}"]) for axis in "zyx"}
    steps = [f"{float(header.cella[axis]) / count:.7g}" if count else None for axis, count in samples.items()]
    fetch = uncompressed(path, _HEADER_BYTES + int(header.nsymbt), shape, dtype)
    return Image("MZYX"[-len(shape) :], shape, dtype, fetch, voxel_size=stated_voxel_size(steps, "angstrom"))
