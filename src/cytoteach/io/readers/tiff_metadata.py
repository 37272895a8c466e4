"""Voxel sizes, channel names, times and stage positions in the dialects of TIFF."""

import math
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cytoteach.io.image import MOST_PLANES, Damage, Image
from cytoteach.io.units import UNCALIBRATED, micrometres, seconds, stated_voxel_size

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_FINEST_PRINT_DPI = 1200


def ome_root(tif: Any) -> Element | None:
    """The file's OME-XML, if any. tifffile makes a list as long as this claims, so the claim is checked."""
    if not tif.ome_metadata:
        return None
    root = ElementTree.fromstring(tif.ome_metadata)
    sized = [math.prod(int(each.get(f"Size{a}", 1)) for a in "ZCT") for each in root.iterfind(".//{*}Pixels")]
    listed = [
        int(each.get("PlaneCount", each.get("NumPlanes", 1))) for each in root.iterfind(".//{*}TiffData")
    ]
    if (claimed := max(sum(sized), sum(listed))) > MOST_PLANES:
        raise Damage(f"its header claims {claimed:,} planes")
    return root


def described(image: Image, tif: Any, series: Any, ome: Element | None) -> Image:
    """`image` with all that the file says about it."""
    if tif.is_lsm:
        return _from_lsm(image, tif.lsm_metadata)
    if ome is not None and series.kind in ("ome", "mmstack") and (entries := ome.findall("{*}Image")):
        if series.kind == "ome":
            own = [entries[tif.series.index(series)]] if len(entries) == len(tif.series) else []
            entries = own or [entry for entry in entries if entry.get("Name", "") == series.name]
        return _from_ome(image, entries, written_here=ome.get("Creator", "").startswith("cytoteach"))
    notes = tif.imagej_metadata or (tif.shaped_metadata or [{}])[0]
    return _from_imagej(image, series.keyframe, notes)


def _from_imagej(image: Image, page: Any, notes: dict[str, Any]) -> Image:
    x, y = (_pixel_size(page.tags.valueof(f"{axis}Resolution")) for axis in "XY")
    unit = notes.get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit)
    voxel_size = stated_voxel_size(
        (notes.get("spacing"), y, x), (notes.get("zunit", notes.get("unit")), notes.get("yunit", unit), unit)
    )
    if "unit" not in notes and unit == "inch" and (x or 0) * _FINEST_PRINT_DPI >= 1:
        voxel_size = UNCALIBRATED
    # Slice labels are channel names where every plane repeats them.
    count, labels = notes.get("channels", 1), notes.get("Labels")
    labels = [labels] if isinstance(labels, str) else labels or []
    named = "C" in image.axes and all(label == labels[k % count] for k, label in enumerate(labels))
    return replace(
        image,
        voxel_size=voxel_size,
        channels=labels[:count] if named else (),
        interval_s=seconds(notes.get("finterval"), notes.get("tunit", "s")),
    )


def _pixel_size(resolution: Any) -> float | None:
    return resolution[1] / resolution[0] if isinstance(resolution, tuple) and resolution[0] else None


def _from_ome(image: Image, entries: list[Element], *, written_here: bool) -> Image:
    pixels = entries[0].findall("{*}Pixels")[0]
    steps = [pixels.get(f"PhysicalSize{axis}") for axis in "ZYX"]
    units = [pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"]
    z, y, x = map(micrometres, steps, units, strict=True)
    channels = pixels.findall("{*}Channel")
    times: dict[int, float | None] = {}
    for plane in pixels.iterfind("{*}Plane"):
        times.setdefault(
            int(plane.get("TheT", 0)), seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
        )
    return replace(
        image,
        # Our own labels state 1, 1, 1 only where it is meant.
        voxel_size=(z, y, x) if written_here else stated_voxel_size(steps, units),
        name=entries[0].get("Name", ""),
        channels=[channel.get("Name") or channel.get("Fluor", "") for channel in channels],
        dyes=[channel.get("Fluor", "") for channel in channels],
        times_s=[times.get(time) for time in range(len(times))],
        interval_s=seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        stages_um=[_ome_stage(entry) for entry in entries],
    )


def _ome_stage(entry: Element) -> tuple[float | None, float | None]:
    for place, prefix in ((entry.find("{*}StageLabel"), ""), (entry.find("{*}Pixels/{*}Plane"), "Position")):
        if place is not None and f"{prefix}X" in place.attrib:
            y, x = (micrometres(place.get(prefix + a), place.get(f"{prefix}{a}Unit", "µm")) for a in "YX")
            return y, x
    return None, None


def _from_lsm(image: Image, notes: dict[str, Any]) -> Image:
    tracks = [
        track for track in notes.get("ScanInformation", {}).get("Tracks", []) if track.get("Acquire", 1)
    ]
    detectors = [
        each for track in tracks for each in track.get("DetectionChannels", []) if each.get("Acquire")
    ]
    names = notes.get("ChannelColors", {}).get("ColorNames", [])
    centres, tiles = (notes.get(key, [(0, 0, 0)]) for key in ("Positions", "TilePositions"))
    return replace(
        image,
        voxel_size=stated_voxel_size([notes.get(f"VoxelSize{axis}") for axis in "ZYX"], "m"),
        channels=names,
        dyes=[each.get("DyeName", "") for each in detectors] if len(detectors) == len(names) else (),
        times_s=list(notes.get("TimeStamps", ())),
        interval_s=notes.get("TimeIntervall"),
        stages_um=[(1e6 * (c[1] + t[1]), 1e6 * (c[0] + t[0])) for c in centres for t in tiles],
    )
