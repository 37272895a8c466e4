"""Seeds: from the numbers in a file to voxels of a stack, without guessing."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.io.seed_files import read_rows, unit_name
from cytoteach.io.units import micrometres
from cytoteach.stack import Stack
from cytoteach.stored import PathLike

SeedUnits = Literal["voxels", "um"]
Floats = NDArray[np.float64]
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SAY_WHICH = "name its columns z_vox, y_vox, x_vox or z_um, y_um, x_um, or pass --seed-units voxels or um"


def read_seeds(path: PathLike, stack: Stack, *, units: SeedUnits | None = None) -> Floats:
    """The points in a table or a Cell Counter file, as (n, 3) voxels of `stack`, in the file's order.

    `units` says whether the numbers are "voxels" or "um" where the file does not.
    """
    return SeedTable(path, units).points(stack)


class SeedTable:
    """A file of points. Columns for the file, scene and time let it serve several stacks."""

    def __init__(self, path: PathLike, units: SeedUnits | None = None) -> None:
        if units not in (None, "voxels", "um"):
            raise CytoteachError(f'The units of seeds are {units!r}; pass "voxels" or "um".')
        self.path, self.units = Path(path), units
        self.rows = read_rows(self.path)
        if not self.rows.lines:
            raise CytoteachError(f"{path} has no points below its header.")

    def tells_apart(self, what: Literal["file", "scene", "time"]) -> bool:
        """Whether it says for each point which file, scene or time point it is in."""
        columns = ("time", "frame", "axis3", "index") if what == "time" else (what,)
        return any(name in self.rows.cells for name in columns)

    def points(self, stack: Stack, *, file: str | None = None, times: int = 1) -> Floats:
        """The (n, 3) voxels of the points in `stack`, whose scene has `times` time points.

        `file` is how the table's column "file" names the stack's file.
        """
        numbers, time = self._positions(stack, times)
        mine = self._rows_of(stack, file, time)
        readings = self._readings(numbers[mine], stack)
        outside = {
            name: ((points < -0.5) | (points > np.array(stack.shape) - 0.5)).any(axis=1)
            for name, points in readings.items()
        }
        fitting = [readings[name] for name in readings if not outside[name].any()]
        if len(fitting) > 1 and not np.allclose(fitting[0], fitting[1], atol=0.5):
            raise CytoteachError(
                f"{self.path} fits the stack both as voxels and as micrometres; {_SAY_WHICH}."
            )
        if not fitting:
            name = min(outside, key=lambda each: outside[each].sum())
            row = np.flatnonzero(mine)[np.argmax(outside[name])]
            z, y, x = readings[name][np.argmax(outside[name])]
            raise CytoteachError(
                f"{self._at(row)}: read as {name}, this seed is at voxel z {z:g}, y {y:g}, x {x:g}, "
                f"outside the stack of {stack.shape} voxels; check the order of the axes and the units "
                "(--seed-units)."
            )
        return np.clip(fitting[0], 0, np.array(stack.shape) - 1)

    def _positions(self, stack: Stack, times: int) -> tuple[Floats, Floats | None]:
        """The (n, 3) numbers for z, y and x, and the time points if there are any."""
        cells = self.rows.cells

        def column(name: str) -> Floats:
            return self._numbers(name, max(stack.shape))

        time = column("frame") - 1 if "frame" in cells else column("time") if "time" in cells else None
        if "x" not in cells:
            axes = [column(name) for name in sorted(cells) if name.startswith("axis")]
            return self._napari(axes, stack, times)
        if "index" in cells:
            z, time = self._planes(column("index") - 1, stack, times)
        elif "z" in cells or "slice" in cells:
            z = column("z") if "z" in cells else column("slice") - 1
        elif stack.shape[0] == 1:
            z = np.zeros(len(self.rows.lines))
        else:
            raise CytoteachError(
                f"{self.path} has x and y but no z; add a column z "
                "(in Fiji: Set Measurements, Stack position)."
            )
        return np.column_stack([z, column("y"), column("x")]), time

    def _napari(self, axes: list[Floats], stack: Stack, times: int) -> tuple[Floats, Floats | None]:
        """The last two axes are y and x. Before them come the axes of the image under the layer."""
        *front, y, x = axes
        if not front:
            raise CytoteachError(f"{self.path} has points with two axes; draw them on the 3D stack.")
        time = front.pop(0) if times > 1 and len(front) > 1 else None
        channels = len(stack.channels)
        if channels > 1 and len(front) > 1:
            front = [values for values in front if values.max() >= channels]
            if len(front) != 1:
                raise CytoteachError(
                    f"{self.path} does not tell which axis is z and which the channel; "
                    "rename its columns for z, y and x to z_vox, y_vox and x_vox."
                )
        return np.column_stack([front[-1], y, x]), time

    def _planes(self, index: Floats, stack: Stack, times: int) -> tuple[Floats, Floats | None]:
        """Cell Counter numbers all pictures of a hyperstack in a row: channels, then planes, then time."""
        depth, channels = stack.shape[0], len(stack.channels)
        if channels > 1 and index.max() < depth:
            if self.units is None and len(set(index % channels)) == 1:
                raise CytoteachError(
                    f"{self.path} does not tell whether MarkerZ counts planes, or planes times channels; "
                    "pass --seed-units voxels if it was counted on one channel alone, else save the points "
                    "as a table."
                )
            channels = 1
        time, z = np.divmod(index // channels, depth)
        return (
            (z, time) if times > 1 and index.min() >= 0 and time.max() < times else (index // channels, None)
        )

    def _rows_of(self, stack: Stack, file: str | None, time: Floats | None) -> NDArray[np.bool_]:
        cells, source = self.rows.cells, stack.source
        mine = np.ones(len(self.rows.lines), bool)
        if source is None:
            return mine
        if "file" in cells:
            names = {file, source.path.name, source.path.stem}
            mine &= [name in names or name.removeprefix("'") in names for name in cells["file"]]
        if "scene" in cells:
            mine &= self._numbers("scene", 0) == source.scene
        if time is not None:
            mine &= np.round(time) == source.time
        if not mine.any():
            raise CytoteachError(
                f"{self.path} has no seed for {file or source.path.name}, "
                f"scene {source.scene}, time {source.time}."
            )
        return mine

    def _readings(self, numbers: Floats, stack: Stack) -> dict[str, Floats]:
        """The voxels that the numbers could mean, under a name for each way of reading them."""
        cells = self.rows.cells
        if "x" not in cells:
            return self._in(self.units or "voxels", numbers, stack)
        stated = [unit_name(self.rows.units.get(axis) or cells.get("unit", [""])[0]) for axis in "zyx"]
        if "z" not in cells:  # Planes are counted.
            stated[0] = "voxels"
        if "slice" in cells and "z" not in cells and not stated[2]:
            return self._from_fiji(numbers, stack)
        if common := stated[2] or stated[1] or self.units:
            if not (stated[0] or self.units) and common != "voxels":
                raise CytoteachError(f"{self.path} gives a unit for x but none for z; {_SAY_WHICH}.")
            return self._in([unit or self.units or common for unit in stated], numbers, stack)
        ways = [[unit or way for unit in stated] for way in ("voxels", "um")]
        possible = ways if None not in stack.voxel_size else ways[:1]
        return {name: points for way in possible for name, points in self._in(way, numbers, stack).items()}

    def _from_fiji(self, numbers: Floats, stack: Stack) -> dict[str, Floats]:
        """Fiji measures from the corner of the first pixel, in the file's own calibration."""
        _, y, x = stack.source.voxel_size if stack.source and not self.units else stack.voxel_size
        if self.units == "voxels" or not (self.units or (y and x)):
            return {"pixels from Fiji": numbers - (0, 0.5, 0.5)}
        if not (y and x):
            raise self._needs_voxel_size()
        return {"micrometres from Fiji": numbers / (1, y, x) - (0, 0.5, 0.5)}

    def _in(self, units: str | list[str], numbers: Floats, stack: Stack) -> dict[str, Floats]:
        units = [units] * 3 if isinstance(units, str) else units
        factors = [
            1.0 if unit == "voxels" else (micrometres(1, unit) or np.nan) / (step or np.nan)
            for unit, step in zip(units, stack.voxel_size, strict=True)
        ]
        if np.isnan(factors).any():
            raise self._needs_voxel_size()
        return {units[2]: numbers * factors}

    def _needs_voxel_size(self) -> CytoteachError:
        return CytoteachError(
            f"{self.path} gives lengths, and the stack has no voxel size; pass --voxel-size."
        )

    def _numbers(self, name: str, longest_side: int) -> Floats:
        texts = [text.replace("\N{MINUS SIGN}", "-") for text in self.rows.cells[name]]
        # One number that cannot be a thousand, such as 7,5 or 0.125, shows which mark is the decimal one.
        every = (text for axis in "zyx" for text in self.rows.cells.get(axis, texts))
        marks = {
            mark for text in every if not _COULD_BE_THOUSANDS.fullmatch(text) for mark in ".," if mark in text
        }
        decimal = marks or {";": {","}, "\t": set()}.get(self.rows.separator, {"."})
        if self.rows.separator == "\t" and not marks and "slice" in self.rows.cells:
            decimal = {"."}  # Fiji gives three decimals in every language.
        for row, text in enumerate(texts):
            if not _NUMBER.fullmatch(text):
                raise CytoteachError(f'{self._at(row)}: {name} is "{text[:40]}"; write a plain number there.')
            match = _COULD_BE_THOUSANDS.fullmatch(text)
            if match and match[1] not in decimal and int(text.replace(match[1], "")) < longest_side:
                raise CytoteachError(
                    f'{self._at(row)}: {name} is "{text}", which may be a thousand or a fraction; '
                    "save the table without thousands separators, and with two decimals."
                )
        return np.array([float(text.replace(",", ".")) for text in texts])

    def _at(self, row: int) -> str:
        return f"{self.path}, {'marker' if 'index' in self.rows.cells else 'line'} {self.rows.lines[row]}"
