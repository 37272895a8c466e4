"""The report's charts, as SVG."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from cytoteach.records import BINS_PER_OCTAVE, Count

_WIDTH, _HEIGHT, _AXIS = 320, 70, 18


def volume_bins(counts: Iterable[tuple[Count, float]]) -> Counter[int]:
    """The pooled histogram of stacks, each with the volume of its voxel."""
    pooled: Counter[int] = Counter()
    for count, voxel in counts:
        shift = round(BINS_PER_OCTAVE * math.log2(voxel))
        pooled.update({step + shift: number for step, number in count.volumes.items()})
    return pooled


def histogram(bins: Counter[int], everywhere: Counter[int]) -> str:
    """Volumes on a logarithmic axis that spans `everywhere`, so that all histograms can be compared."""
    low, high = min(everywhere) - BINS_PER_OCTAVE, max(everywhere) + BINS_PER_OCTAVE + 1
    together = -(-(high - low) // 40)
    bars: Counter[int] = Counter()
    for step, number in bins.items():
        bars[(step - low) // together] += number
    scale, tallest = _WIDTH / (high - low), max(bars.values())
    parts = [
        f'<rect x="{bar * together * scale:.1f}" y="{_HEIGHT * (1 - number / tallest):.1f}" '
        f'width="{together * scale - 1:.1f}" height="{_HEIGHT * number / tallest:.1f}"/>'
        for bar, number in sorted(bars.items())
    ]
    octaves = (high - low) / BINS_PER_OCTAVE
    for power in range(-24, 30, math.ceil(octaves / 20)):
        for digit in (1, 2, 5) if octaves < 11 else (1,):
            x = (BINS_PER_OCTAVE * math.log2(value := digit * 10.0**power) - low) * scale
            if 12 < x < _WIDTH - 12:
                text = f"{value:,.0f}" if 1 <= value < 1e6 else f"{value:g}"
                parts.append(
                    f'<path d="M{x:.1f} {_HEIGHT}v4"/><text x="{x:.1f}" y="{_HEIGHT + 15}">{text}</text>'
                )
    return _svg("Histogram of volumes", parts)


def counts_over_time(counts: Sequence[Count]) -> str:
    """The number of objects at each time point, from 0 upwards."""
    most, last = max(max(count.objects for count in counts), 1), max(counts[-1].time, 1)
    points = " ".join(
        f"{8 + (_WIDTH - 16) * count.time / last:.1f},{_HEIGHT - (_HEIGHT - 4) * count.objects / most:.1f}"
        for count in counts
    )
    ends = (f'<text x="{x}" y="{_HEIGHT + 15}">{time}</text>' for x, time in ((8, 0), (_WIDTH - 12, last)))
    return _svg("Objects at each time point", [f'<polyline points="{points}"/>', *ends])


def _svg(title: str, parts: list[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT + _AXIS}" role="img" aria-label="{title}">'
        f'{"".join(parts)}<path d="M0 {_HEIGHT}h{_WIDTH}"/></svg>'
    )
