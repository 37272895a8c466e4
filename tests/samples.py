"""Small stacks, and writers for the formats that microscopes use."""

import struct
from compression.zstd import compress
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from cytoteach.cli import main
from cytoteach.measure.labels import bodies_in
from cytoteach.model import Appearance, Findings, Model

VOXEL = (1.5, 0.5, 0.5)
CENTRES = np.array([(5, 12, 12), (6, 14, 34), (8, 34, 22)])
REAL_FILES = Path(__file__).parents[2] / "shared" / "data" / "formats"
needs_real_files = pytest.mark.skipif(not REAL_FILES.is_dir(), reason="the public sample files are not here")


def balls(centres=CENTRES, shape=(14, 48, 48), radius_um=3.5):
    """Labels 1, 2, ... of balls about `centres`, in voxels of size VOXEL."""
    labels, places = np.zeros(shape, np.uint16), np.moveaxis(np.indices(shape), 0, -1)
    for label, centre in enumerate(centres, 1):
        labels[np.linalg.norm((places - centre) * VOXEL, axis=-1) <= radius_um] = label
    return labels


def nuclei(seed=0, count=3):
    """A noisy image of the first `count` balls."""
    return np.random.default_rng(seed).poisson(100 + 900 * (balls(CENTRES[:count]) > 0)).astype(np.uint16)


class Threshold(Model):
    """A model whose result is known beforehand: the connected voxels above `level`."""

    method: str = "threshold"
    level: float = 500

    def find(self, stack, *, seeds, diameter, progress, spread=None):
        progress(0.5)
        values = stack.read()
        look = Appearance(voxel_size=stack.voxel_size, contrast=float(np.ptp(values)))
        return Findings(bodies_in(ndimage.label(values > self.level)[0]), look)


def contents(folder):
    """The bytes of all files under `folder`, hidden ones too."""
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def noise(*shape):
    return np.random.default_rng(0).integers(1, 4000, shape, np.uint16)


def run(capsys, *arguments):
    """The command line, in this process: its status, output and error output."""
    with pytest.raises(SystemExit) as end:
        main([str(argument) for argument in arguments])
    out, errors = capsys.readouterr()
    return (
        end.value.code or 0,
        out,
        "".join(x for x in errors.splitlines(True) if not x.startswith("Compiling")),
    )


def write_ome(path, data, axes="ZYX", *, voxel=VOXEL, unit="µm", channels=(), notes=None, **options):
    metadata = {"axes": axes, **(notes or {})}
    for axis, step in zip("ZYX", voxel or (), strict=False):
        metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": unit}
    if channels:
        metadata["Channel"] = {"Name": list(channels)}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, data, ome=True, metadata=metadata, **{"photometric": "minisblack", **options})
    return path


def write_imagej(path, data, axes="ZYX", *, voxel=VOXEL, unit="um", **options):
    metadata = {"axes": axes, "spacing": voxel[0], "unit": unit}
    resolution = (1 / voxel[2], 1 / voxel[1])
    tifffile.imwrite(path, data, imagej=True, resolution=resolution, metadata=metadata, **options)
    return path


def write_zarr(path, data, axes="ZYX", *, voxel=VOXEL, version="0.4", channels=(), chunks="auto"):
    kinds, steps = {"T": "time", "C": "channel"}, dict(zip("ZYX", voxel, strict=True))
    pyramid = {
        "axes": [
            {
                "name": a.lower(),
                "type": kinds.get(a, "space"),
                **({"unit": "micrometer"} if a in steps else {}),
            }
            for a in axes
        ],
        "datasets": [
            {
                "path": "0",
                "coordinateTransformations": [{"type": "scale", "scale": [steps.get(a, 1) for a in axes]}],
            }
        ],
    }
    notes = {"multiscales": [pyramid], "omero": {"channels": [{"label": name} for name in channels]}}
    if version == "0.4":
        group = zarr.create_group(path, zarr_format=2, attributes=notes)
    else:
        group = zarr.create_group(path, attributes={"ome": {"version": version, **notes}})
    group.create_array("0", data=data, chunks=chunks)
    return path


def write_hdf5(path, data, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("raw", data=data, **options).attrs["element_size_um"] = VOXEL
    return path


def write_imaris(path, data):
    """Imaris pads its datasets, and stores text letter by letter."""
    with h5py.File(path, "w") as file:
        padded = np.pad(data, [(0, 3)] * 3)
        file.create_dataset(
            "DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data", data=padded, chunks=(4, 8, 8)
        )
        notes = {"Unit": "um"}
        for k, (axis, size, step) in enumerate(zip("XYZ", data.shape[::-1], VOXEL[::-1], strict=True)):
            notes |= {axis: size, f"ExtMin{k}": 10, f"ExtMax{k}": 10 + size * step}
        image = file.create_group("DataSetInfo/Image")
        for key, value in notes.items():
            image.attrs[key] = np.array(list(str(value)), "S1")
    return path


def write_mrc(path, data):
    import mrcfile

    with mrcfile.new(path, data) as file:
        file.voxel_size = tuple(1e4 * step for step in VOXEL[::-1])
    return path


def write_deltavision(path, data):
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, *data.shape[::-1], 6)
    struct.pack_into("<3f", header, 40, *VOXEL[::-1])
    for offset, value in ((96, -16224), (180, 1), (196, 1), (198, 525)):  # Its mark; times, channels, colour.
        struct.pack_into("<h", header, offset, value)
    path.write_bytes(header + data.tobytes())
    return path


def write_czi(path, data, **options):
    return write_czi_blocks(path, [({"Z": z}, plane) for z, plane in enumerate(data)], **options)


def write_czi_blocks(path, blocks, *, dimensions="", stamps=(), zstd=False):
    """Each block is its place, such as {"Z": 2, "X": 30, "M": 1}, and its YX or RGB values.

    A place with a "zoom" belongs to a pyramid. `dimensions` is XML about scenes and channels.
    """
    content = bytearray(544)

    def segment(name, body):
        content.extend(struct.pack("<16sqq", name, len(body), len(body)) + body)
        return len(content) - 32 - len(body)

    entries = b""
    for place, values in blocks:
        place = {"X": 0, "Y": 0, "C": 0, "T": 0, **place}
        zoom, stored = place.pop("zoom", 1), dict(zip("YX", values.shape, strict=False))
        kind = values.itemsize - 1 + 3 * (values.ndim == 3)
        entry = struct.pack("<2siqiiB5xi", b"DV", kind, len(content), 0, 5 * zstd, zoom > 1, len(place))
        for axis, at in place.items():
            size = stored.get(axis, 1)
            entry += struct.pack("<4siifi", axis.encode(), at, size * (zoom if axis in "YX" else 1), 0, size)
        raw = (values[..., ::-1] if values.ndim == 3 else values).tobytes()
        raw = compress(raw) if zstd else raw
        segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq240s", 0, 0, len(raw), entry) + raw)
        entries += entry
    steps = "".join(
        f'<Distance Id="{axis}"><Value>{step * 1e-6}</Value></Distance>'
        for axis, step in zip("ZYX", VOXEL, strict=True)
    )
    xml = (
        f"<ImageDocument><Metadata><Information><Image><Dimensions>{dimensions}</Dimensions></Image>"
        f"</Information><Scaling><Items>{steps}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    notes = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(blocks)) + entries)
    attachments = 0
    if stamps:
        entry = struct.pack("<2s10xq20x8s80s", b"A1", len(content), b"CZTIMS", b"TimeStamps")
        raw = struct.pack(f"<ii{len(stamps)}d", 8 + 8 * len(stamps), len(stamps), *stamps)
        segment(b"ZISRAWATTACH", struct.pack("<i12x240s", len(raw), entry) + raw)
        attachments = segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
    struct.pack_into("<16sqqi48xqq4xq", content, 0, b"ZISRAWFILE", 512, 512, 1, directory, notes, attachments)
    path.write_bytes(content)
    return path


def write_lif(path, *images, names=("Series",), voxel=VOXEL, claimed_width=None):
    """Each image is ZYX, or the tiles of a mosaic as MZYX, which stand 100 µm apart along x."""
    elements, blocks = "", b""
    for number, (name, data) in enumerate(zip(names, images, strict=True)):
        sizes = [claimed_width or data.shape[-1], *data.shape[-2::-1]]
        dimensions = "".join(
            f'<DimensionDescription DimID="{kind}" NumberOfElements="{size}" Origin="0" Unit="m" '
            f'Length="{(size - 1) * step * 1e-6}" BitInc="0" BytesInc="{stride}"/>'
            for kind, size, step, stride in zip(
                (1, 2, 3, 10), sizes, (*voxel[::-1], 1), data.strides[::-1], strict=False
            )
        )
        tiles = "".join(f'<Tile PosX="{k * 1e-4}" PosY="0.002"/>' for k in range(len(data) * (data.ndim - 3)))
        block = f"MemBlock_{number}"
        elements += (
            f'<Element Name="{name}" UniqueID="{number}"><Data><Image><ImageDescription><Channels>'
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" BytesInc="0" BitInc="0" '
            'NameOfMeasuredQuantity="" Min="0" Max="65535" Unit="" LUTName="Gray" IsLUTInverted="0"/>'
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>"
            f'<Attachment Name="TileScanInfo">{tiles}</Attachment></Image></Data>'
            f'<Memory Size="{data.nbytes}" MemoryBlockID="{block}"/><Children/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 14 + 2 * len(block), 0x2A, data.nbytes, 0x2A, len(block))
        blocks += block.encode("utf-16-le") + data.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="Project"><Data><Experiment/></Data>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    path.write_bytes(
        struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks
    )
    return path


def write_oif(path, data, claimed_width=None):
    (folder := path.with_suffix(".oif.files")).mkdir()
    for z, plane in enumerate(data, 1):
        tifffile.imwrite(folder / f"s_C001Z{z:03}.tif", plane)
    path.write_text(
        '[ProfileSaveInfo]\nName="a"\nVersion="2.0.0.0"\n'
        f'[Axis 0 Parameters Common]\nAxisCode="X"\nMaxSize={claimed_width or data.shape[2]}\n'
        f'[Axis 3 Parameters Common]\nAxisCode="Z"\nMaxSize={len(data)}\n'
        f'Interval={VOXEL[0] * 1000}\nPixUnit="nm"\n'
        f'[Reference Image Parameter]\nHeightConvertValue={VOXEL[1]}\nHeightUnit="um"\n'
        f'WidthConvertValue={VOXEL[2]}\nWidthUnit="um"\n',
        encoding="utf-16",
    )
    return path


WRITERS = {
    "imagej.tif": write_imagej,
    "big-endian.tif": lambda path, data: write_imagej(path, data, byteorder=">"),
    "a.ome.tif": write_ome,
    "strips.ome.tif": lambda path, data: write_ome(path, data, compression="lzw", rowsperstrip=5),
    "tiles.ome.btf": lambda path, data: write_ome(
        path, data, compression="zstd", tile=(16, 16), bigtiff=True
    ),
    "v4.ome.zarr": lambda path, data: write_zarr(path, data, chunks=(4, 16, 16)),
    "v5.ome.zarr": lambda path, data: write_zarr(path, data, version="0.5"),
    "plain.h5": write_hdf5,
    "chunked.h5": lambda path, data: write_hdf5(path, data, chunks=(2, 8, 8), compression="gzip"),
    "a.ims": write_imaris,
    "a.mrc": write_mrc,
    "a.dv": write_deltavision,
    "a.czi": write_czi,
    "zstd.czi": lambda path, data: write_czi(path, data, zstd=True),
    "a.lif": write_lif,
    "a [1].oif": write_oif,
}
"""By a file's name, what writes a ZYX array into it with the voxel size VOXEL."""
