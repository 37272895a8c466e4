"""Leica LIF. The header gives the byte step of every axis, so voxels are read straight from the file."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import liffile
import numpy as np
from numpy.typing import NDArray

from cytoteach.io.image import Damage, Image, Index, uncompressed
from cytoteach.io.units import seconds, stated_voxel_size

_DESCRIPTION = "Data/Image/ImageDescription"
_AXES = {"1": "X", "2": "Y", "3": "Z", "4": "T", "5": "C", "9": "C"}  # 5 and 9 are wavelengths.


def read(path: Path, closing: ExitStack) -> list[Image]:
    with liffile.LifFile(path) as lif:
        entries = [entry for entry in lif.images if not entry.is_flim]
        return [_image(path, entry, [other.path for other in entries]) for entry in entries]


def _image(path: Path, entry: Any, all_names: list[str]) -> Image:
    try:
        block = entry.memory_block
    except KeyError:
        cut = f"is damaged: it ends before its image {entry.path}; copy it again from its source"
        return Image("", (), entry.dtype, lambda _: np.empty(0), name=entry.path, problem=cut)
    found = entry.xml_element.findall(f"{_DESCRIPTION}/Dimensions/DimensionDescription")
    dimensions = [each.attrib for each in found if int(each.attrib["NumberOfElements"]) != 1]
    dimensions.sort(key=lambda each: -int(each["BytesInc"]))
    axes = "".join(_AXES.get(each["DimID"], "M") for each in dimensions)
    shape, strides = ([int(each[key]) for each in dimensions] for key in ("NumberOfElements", "BytesInc"))
    channels = entry.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
    starts = sorted(int(channel.attrib["BytesInc"]) for channel in channels)
    if starts[-1] + sum((size - 1) * step for size, step in zip(shape, strides, strict=True)) >= block.size:
        raise Damage(f"its image {entry.path} has fewer voxels than its header says")
    fetches = [uncompressed(path, block.offset + start, shape, entry.dtype, strides) for start in starts]

    def fetch(index: Index) -> NDArray[Any]:
        return np.stack([each(index[1:]) for each in fetches[index[0]]])

    steps = {
        axis: (float(each["Length"]) / (size - 1), each["Unit"])
        for axis, size, each in zip(axes, shape, dimensions, strict=True)
    }
    tiles = entry.xml_element.findall("Data/Image/Attachment[@Name='TileScanInfo']/Tile")
    merged = re.compile(re.escape(entry.path) + r"(?!\d).*merg", re.IGNORECASE)
    return Image(
        "C" + axes,
        (len(starts), *shape),
        entry.dtype,
        fetch,
        voxel_size=stated_voxel_size(*zip(*(steps.get(axis, (None, "")) for axis in "ZYX"), strict=True)),
        name=entry.path,
        channels=_dyes(entry.xml_element, channels),
        interval_s=seconds(*steps.get("T", (None, ""))),
        stages_um=[(1e6 * float(tile.get("PosY", 0)), 1e6 * float(tile.get("PosX", 0))) for tile in tiles],
        has_merged_copy="M" in axes and any(map(merged.match, all_names)),
    )


def _dyes(image: Element, channels: list[Element]) -> list[str]:
    """From the channels where LAS X notes them; else from the detectors in use, scan by scan."""
    dyes = [channel.findtext("ChannelProperty[Key='DyeName']/Value", "") for channel in channels]
    if not any(dyes):
        scans = image.findall("Data/Image//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
        dyes = []
        for scan in scans or image.findall("Data/Image//ATLConfocalSettingDefinition")[:1]:
            bands = {band.get("Channel"): band.get("DyeName", "") for band in scan.iter("MultiBand")}
            dyes += [
                bands.get(d.get("Channel"), "") for d in scan.iter("Detector") if d.get("IsActive") == "1"
            ]
    return [dye.removeprefix("Leica/") for dye in dyes] if len(dyes) == len(channels) else []
