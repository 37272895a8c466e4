"""One module for each family of formats. Each has `read(path, closing) -> list[Image]`.

A reader parses the header and reads no voxels. What it keeps open, it enters into `closing`. It may raise
anything: `ImageFile` turns that into a refusal that names the file.
"""

from pathlib import Path

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8")
READERS = {
    **dict.fromkeys((*TIFF_SUFFIXES, ".lsm", ".stk"), "tiff"),
    ".czi": "czi",
    ".lif": "lif",
    ".nd2": "nd2",
    **dict.fromkeys((".oib", ".oif"), "olympus"),
    ".ims": "imaris",
    **dict.fromkeys((".dv", ".r3d", ".mrc", ".map", ".rec"), "mrc"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".hd5"), "hdf5"),
    ".zarr": "zarr",
    **dict.fromkeys(PICTURE_SUFFIXES, "picture"),
}


def reader_name(path: Path) -> str | None:
    """The module that reads `path`; None for other files and for plain folders."""
    if not path.is_dir():
        return READERS.get(path.suffix.lower())
    marked = any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))
    return "zarr" if marked or path.suffix.lower() == ".zarr" else None
