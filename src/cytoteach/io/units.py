"""Units of length and time as files spell them, and voxel sizes that are only placeholders."""

import math
from collections.abc import Sequence
from typing import Any

from cytoteach.stack import VoxelSize

UNCALIBRATED: VoxelSize = (None, None, None)
_MICROMETRES = {
    **dict.fromkeys(("pm", "picometer"), 1e-6),
    **dict.fromkeys(("å", "a", "angstrom", "\\u00c5", "\\u212b"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(
        ("um", "\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "\\u03bcm", "micron", "micrometer"), 1.0
    ),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("in", "inch", "inche"), 25_400.0),
    **dict.fromkeys(("m", "meter"), 1e6),
}
_SECONDS = {
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86_400.0),
}
_SCREEN_AND_PRINT_DPI = (72, 96, 150, 300, 600)


def micrometres(value: Any, unit: object) -> float | None:
    """A length in µm; None if it is missing or its unit is unknown, as "pixel" is."""
    return _converted(value, unit, _MICROMETRES)


def seconds(value: Any, unit: object) -> float | None:
    """A time in seconds; None if it is missing or its unit is unknown."""
    return _converted(value, unit, _SECONDS)


def stated_voxel_size(steps: Sequence[Any], units: str | Sequence[object]) -> VoxelSize:
    """The (z, y, x) `steps` of a file in µm, without their signs. A placeholder counts as not calibrated."""
    units = [units] * 3 if isinstance(units, str) else units
    sizes = [abs(micrometres(step, unit) or 0) for step, unit in zip(steps, units, strict=True)]
    z, y, x = (float(f"{size:.10g}") if 1e-6 <= size <= 1e6 else None for size in sizes)
    known = [(abs(float(step)), size) for step, size in zip(steps, (z, y, x), strict=True) if size]
    all_ones = any(all(math.isclose(pair[k], 1, rel_tol=1e-6) for pair in known) for k in (0, 1))
    printed = x == y and any(
        math.isclose(x or 0, 25_400 / dpi, rel_tol=3e-4) for dpi in _SCREEN_AND_PRINT_DPI
    )
    return UNCALIBRATED if all_ones or printed else (z, y, x)


def _converted(value: Any, unit: object, factors: dict[str, float]) -> float | None:
    name = str(unit).strip().casefold().replace("metre", "meter")
    factor = factors.get(name) or (len(name) > 3 and factors.get(name.removesuffix("s")))
    try:
        return float(value) * factor if factor and math.isfinite(float(value)) else None
    except TypeError, ValueError:
        return None
