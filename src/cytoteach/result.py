"""The objects that were found in a stack, and all that follows from them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from cytoteach.measure.labels import LabelVolume
from cytoteach.measure.table import Columns, measure
from cytoteach.model import Findings, Model
from cytoteach.stack import Stack

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """What `segment` found.

    Attributes
    ----------
    stack : Stack
    bodies : list of Body
        The objects, each a box and a mask.
    appearance : Appearance
        What the stack looked like to the model, such as the diameter that it used.
    lazy_labels : (Z, Y, X) lazy array
        The same as `labels`, painted only where it is indexed.
    """

    def __init__(self, stack: Stack, findings: Findings, model: Model | None) -> None:
        self.stack = stack
        self.bodies = findings.bodies
        self.appearance = findings.appearance
        self.settings = findings.settings
        self.model = model
        self.lazy_labels = LabelVolume(self.bodies, stack.shape)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The (Z, Y, X) ids on the stack's own grid; 0 is background. It has 32 bits if an id needs them."""
        return self.lazy_labels[:]  # type: ignore[no-any-return]

    @cached_property
    def columns(self) -> Columns:
        """The table as plain arrays."""
        return measure(self.stack, self.lazy_labels)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each object, with units in the column names."""
        import pandas as pd

        return pd.DataFrame(self.columns)
