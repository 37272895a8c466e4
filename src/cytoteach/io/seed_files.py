"""The rows of a file of points, as Fiji, napari and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from cytoteach.errors import CytoteachError
from cytoteach.io.units import micrometres

_LARGEST_BYTES = 50_000_000
_LAST_HEADER_ROW = 100
_MOST_SHEET_ROWS = 2**20
# A column of positions: "x", "X (µm)", "x_vox", "Position X", "Centroid.X", Fiji's "XM".
_POSITION = re.compile(
    r"(?:(?:position|pos|centroid|center|centre|location|coord|marker)[ ._-]*)?([zyx])m?"
    r"(?:[ ._-]*(?:position|pos|coord(?:inate)?))?(?:(?:[ ._-]+|(?=[(\[]))[(\[]?(?:in )?([^\s)\]]+)[)\]]?)?"
)
_NUMBERED_AXIS = re.compile(r"(?:axis|centroid)[ _-]?(\d)")
_OTHER_COLUMNS = {"slice", "frame", "time", "scene", "file", "unit"}
_SUMMARY_ROWS = {"mean", "sd", "min", "max", "total", "sum", "average"}


@dataclass(frozen=True)
class Rows:
    """Text cells under known column names: z, y, x, axis0, axis1, ..., index, and `_OTHER_COLUMNS`."""

    cells: dict[str, list[str]]
    units: dict[str, str]
    """As the header gives them, for z, y and x."""
    lines: list[int]
    """Where each row is in the file, from 1."""
    separator: str = ""


def read_rows(path: Path) -> Rows:
    """The rows below the header of a table, or the markers of Fiji's Cell Counter."""
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise CytoteachError(f"{path} is over 50 MB, which is more than cytoteach reads as seeds.")
        if path.suffix.lower() == ".xml":
            return _markers(path)
        if path.suffix.lower() == ".xlsx":
            found = _from_workbook(path)
        else:
            lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
            if "\0" in lines[0]:
                raise CytoteachError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or as .xlsx.")
            found = next(filter(None, (_below_header(_split(lines, each), each) for each in ",;\t| ")), None)
    except CytoteachError:
        raise
    except OSError as error:
        raise CytoteachError(f"The seeds {path} cannot be read: {error.strerror or error}.") from error
    except Exception as error:  # The parsers of CSV, XML and workbooks each have errors of their own.
        raise CytoteachError(f"{path} cannot be read as seeds: {str(error)[:160].rstrip('.')}.") from error
    if not found:
        raise CytoteachError(
            f"{path} has no header that tells the order of the axes; name its columns z, y and x "
            "(voxels: z_vox, y_vox, x_vox; micrometres: z_um, y_um, x_um)."
        )
    return found


def _split(lines: list[str], separator: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quote cannot swallow the rows below it."""
    for line in lines:
        text = re.sub(r"^# +", "#", line.strip()) if separator == " " else line  # As numpy writes headers.
        yield next(csv.reader([text], delimiter=separator, skipinitialspace=separator != "\t"), [])


def _from_workbook(path: Path) -> Rows | None:
    """The first sheet that has a header."""
    import openpyxl

    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True):
            sheet.reset_dimensions()  # Formatting alone can claim a million rows.
            rows = itertools.islice(sheet.iter_rows(values_only=True), _MOST_SHEET_ROWS)
            if found := _below_header(["" if cell is None else str(cell) for cell in row] for row in rows):
                return found
    return None


def _below_header(rows: Iterator[list[str]], separator: str = "") -> Rows | None:
    numbered = enumerate(rows, 1)
    for line, header in numbered:
        places, units = _columns(header)
        if {"y", "x"} <= set(places) or {"axis0", "axis1"} <= set(places):
            break
        if line >= _LAST_HEADER_ROW:
            return None
    else:
        return None
    positions = [place for name, place in places.items() if name not in _OTHER_COLUMNS]
    width = len(header)
    kept = []
    for line, row in numbered:
        cells = [cell.strip() for cell in row] + [""] * (width - len(row))
        is_summary = any(cell.lower() in _SUMMARY_ROWS for cell in cells[:2])
        # "#DIV/0!" and "#1" start rows of points.
        is_comment = cells[0][:1] == "#" and not any(re.match(r"[#\d]", cells[k]) for k in positions if k)
        if is_summary or is_comment or row == header:
            continue
        if any(cells[width:]):
            raise ValueError(
                f"line {line} has more cells than the header; are decimal commas splitting numbers?"
            )
        if any(cells[place] for place in positions):
            kept.append((line, cells))
    columns = {name: [cells[place] for _, cells in kept] for name, place in places.items()}
    return Rows(columns, units, [line for line, _ in kept], separator)


def _columns(header: list[str]) -> tuple[dict[str, int], dict[str, str]]:
    """Where the known columns are. Of two for one axis, such as x_vox and x_um, the first counts."""
    places: dict[str, int] = {}
    units: dict[str, str] = {}
    names = [cell.strip().lstrip("# ").casefold() for cell in header]
    for place, name in enumerate(names):
        if (match := _POSITION.fullmatch(name)) and match[1] not in places and _is_unit(match[2]):
            places[match[1]], units[match[1]] = place, match[2] or ""
        elif match and match[1] in places and names.count(name) > 1:
            raise ValueError(f'it has two columns "{header[place].strip()}"; delete one')
        elif match := _NUMBERED_AXIS.fullmatch(name):
            places.setdefault(f"axis{match[1]}", place)
        elif name in _OTHER_COLUMNS or name == "t":
            places.setdefault("time" if name == "t" else name, place)
    return places, units


def _is_unit(text: str | None) -> bool:
    return not text or unit_name(text) is not None


def unit_name(text: str) -> str | None:
    """The word "voxels", a unit of length, or None for any other word."""
    text = text.casefold().replace("\N{REPLACEMENT CHARACTER}", "u")  # A µ from a Windows code page.
    if re.fullmatch(r"px|pix|vox|(pixel|voxel|plane)s?", text):
        return "voxels"
    return text if micrometres(1, text) else None


def _markers(path: Path) -> Rows:
    root = ElementTree.parse(path).getroot()
    if root.tag != "CellCounter_Marker_File":
        raise CytoteachError(
            f"{path} is XML, but not from Fiji's Cell Counter; give its marker file or a table."
        )
    markers = list(root.iter("Marker"))
    tags = {"index": "MarkerZ", "y": "MarkerY", "x": "MarkerX"}
    cells = {name: [marker.findtext(tag, "").strip() for marker in markers] for name, tag in tags.items()}
    return Rows(cells, dict.fromkeys("yx", "voxels"), list(range(1, len(markers) + 1)))
