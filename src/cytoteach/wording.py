"""Numbers as the terminal and the report put them."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """As in "1 stack" and "1,200 stacks"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def voxel_text(voxel_size: Sequence[float | None]) -> str:
    """As in "2 × 0.33 × 0.33 µm"."""
    if not any(voxel_size):
        return "unknown"
    return " × ".join(length_text(step) if step else "?" for step in voxel_size) + " µm"


def length_text(length: float) -> str:
    """Three digits, with no exponent for thousands."""
    return f"{length:,.0f}" if length >= 100 else f"{length:.3g}"
