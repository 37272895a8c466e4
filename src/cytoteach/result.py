"""The objects that were found in a stack, and all that follows from them."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.measure.labels import LabelVolume, bodies_in
from cytoteach.measure.meshes import Mesh, mesh_of
from cytoteach.measure.table import Columns, compile_measuring, measure
from cytoteach.model import Appearance, Findings, Model
from cytoteach.objects import Body
from cytoteach.stack import Stack, Volume
from cytoteach.stored import PathLike
from cytoteach.threads import Progress, silent
from cytoteach.wording import counted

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
        compile_measuring()

    @classmethod
    def of_labels(
        cls, stack: Stack, labels: Volume, *, name: object = "labels", progress: Progress = silent
    ) -> Self:
        """The result that a (Z, Y, X) label image from anywhere stands for. `name` is for refusals."""
        if tuple(labels.shape) != stack.shape:
            raise CytoteachError(
                f"{name} has the shape {labels.shape} and the stack has {stack.shape}; "
                "give this stack's labels."
            )
        bodies = bodies_in(labels, name, progress)
        return cls(stack, Findings(bodies, Appearance(voxel_size=stack.voxel_size)), None)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The (Z, Y, X) ids on the stack's own grid; 0 is background. It has 32 bits if an id needs them."""
        return self.lazy_labels[:]  # type: ignore[no-any-return]

    @cached_property
    def columns(self) -> Columns:
        """The table as plain arrays."""
        return measure(self.stack, self.lazy_labels)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each object, with units in the column names."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def mesh(self, label: int) -> Mesh:
        """The closed surface of the object with this id: (n, 3) vertices in (z, y, x) µm, (m, 3) faces."""
        if label not in self._by_label:
            raise CytoteachError(f"There is no object {label!r}; the ids are in the table's column 'label'.")
        return mesh_of(self._by_label[label], self.stack.voxel_size)

    def save(
        self,
        folder: PathLike,
        *,
        name: str | None = None,
        labels: Literal["tiff", "zarr"] = "tiff",
        meshes: Literal["ply", "obj"] | None = None,
    ) -> list[Path]:
        """Write NAME.labels.ome.tif, NAME.objects.csv, NAME.overview.png and NAME.record.json.

        Without a `name`, it follows the stack's file, and never replaces the result of another stack.
        With `meshes`, the folder NAME.meshes gets one file for each object. Returns the paths.
        """
        from cytoteach.saving import save_alone

        return save_alone(self, Path(folder), name, labels, meshes)

    def __repr__(self) -> str:
        return f"<Result with {counted(len(self.bodies), 'object')} in {self.stack!r}>"

    def _repr_png_(self) -> bytes:
        """How a notebook shows it."""
        from cytoteach.draw import overview_png

        return overview_png(self.stack, self.lazy_labels)

    @cached_property
    def _by_label(self) -> dict[int, Body]:
        return {body.label: body for body in self.bodies}
