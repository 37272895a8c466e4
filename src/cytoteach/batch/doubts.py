"""Why a stack deserves a look before its numbers are used."""

import statistics
from collections.abc import Callable, Sequence

from cytoteach.model import Appearance
from cytoteach.records import Count

_FEWEST_TO_COMPARE = 4
# What is compared, by which factor it may leave the usual range, and how to say that it is below or above.
_TRAITS: tuple[tuple[Callable[[Appearance], float | None], float, str, str, str], ...] = (
    (lambda look: look.diameter_um, 1.5, "objects are", "narrower", "wider"),
    (lambda look: look.contrast, 3, "contrast is", "lower", "higher"),
    (lambda look: look.voxel_size[2], 2, "pixels are", "finer", "coarser"),
    (lambda look: look.voxel_size[0], 2, "z step is", "finer", "coarser"),
    (
        lambda look: None if look.diameter_um else look.width_vox,
        1.5,
        "objects, in pixels, are",
        "narrower",
        "wider",
    ),
)


class Usual:
    """The stacks that the model was taught on; for an untaught model, the typical stack of the experiment."""

    def __init__(self, taught_on: Sequence[Appearance], experiment: Sequence[Appearance]) -> None:
        self.whose = "the stacks that the model was taught on" if taught_on else "most of the other stacks"
        self.ranges: list[tuple[float, float] | None] = []
        for trait, *_ in _TRAITS:
            values = [value for value in map(trait, taught_on or experiment) if value and value > 0]
            if taught_on and values:
                self.ranges.append((min(values), max(values)))
            elif len(values) >= _FEWEST_TO_COMPARE:
                self.ranges.append((statistics.median_low(values), statistics.median_high(values)))
            else:
                self.ranges.append(None)

    def doubts(self, count: Count) -> list[str]:
        """Sentences on how a stack stands out."""
        found = [] if count.objects else ["No object was found."]
        unlike = []
        for (trait, tolerance, what, below, above), usual in zip(_TRAITS, self.ranges, strict=True):
            if usual and (value := trait(count.appearance)) and value > 0:
                for factor, way in ((usual[0] / value, below), (value / usual[1], above)):
                    if factor > tolerance:
                        unlike.append(f"its {what} {factor:,.{int(factor < 10)}f} times {way}")
        if unlike:
            found.append(f"Compared with {self.whose}, {'; '.join(unlike)}.")
        if 4 * count.saturated > count.objects:
            found.append(
                f"{count.saturated:,} of its objects are saturated, so their intensities read too low."
            )
        return found
