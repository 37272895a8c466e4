"""What the user can say about a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

from cytoteach.corrections import Correction
from cytoteach.errors import CytoteachError
from cytoteach.io.files import checked_axes
from cytoteach.io.seeds import SeedUnits
from cytoteach.model import Model
from cytoteach.records import LabelFormat, MeshFormat
from cytoteach.saving import check_formats
from cytoteach.stack import checked_voxel_size
from cytoteach.stored import PathLike

CELL_METHODS = ("rays", "flow")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `segment_files`. Each has an option of the same name on the command line."""

    channel: str | int | None = None
    """Without it: the model's, else the only one, else the evident nuclear stain."""
    scene: int | None = None
    """Only this scene of each file."""
    voxel_size: Sequence[float | None] | None = None
    axes: str | None = None
    diameter: float | None = None
    corrections: Sequence[Correction] = ()
    seeds: PathLike | None = None
    """For a cell model: a table of points, or a label image."""
    seed_units: SeedUnits | None = None
    seeds_from_channel: str | int | None = None
    """For a cell model: the channel whose nuclei are the seeds. Cell i then holds nucleus i."""
    labels: LabelFormat = "tiff"
    meshes: MeshFormat | None = None
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers see the same files."""
    overwrite: bool = False
    """Replace results that another model or other settings made."""

    def check(self, model: Model) -> None:
        """Refuse what would fail for every file."""
        check_formats(self.labels, self.meshes)
        checked_voxel_size(self.voxel_size)
        checked_axes(self.axes)
        if self.diameter is not None and not 0 < self.diameter < 1e7:
            raise CytoteachError(f"The diameter is {self.diameter}; give a length above 0, in µm.")
        if self.seeds is not None and self.seeds_from_channel is not None:
            raise CytoteachError(
                "Seeds come from a file or from a channel; drop --seeds or --seeds-from-channel."
            )
        if (
            self.seeds is not None or self.seeds_from_channel is not None
        ) and model.method not in CELL_METHODS:
            raise CytoteachError(
                "Seeds are for whole cells; pass a model or a lesson that was taught on cells."
            )
