"""What all models share."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

from cytoteach.objects import Body
from cytoteach.stack import Stack
from cytoteach.stored import PathLike, Record, write_document
from cytoteach.threads import Progress, Spread


class Appearance(Record):
    """What a stack looks like, so that a report can flag stacks unlike those that a model was taught on."""

    voxel_size: tuple[float | None, float | None, float | None]
    width_vox: float | None = None
    """Width along x of a typical object; None if there is none."""
    diameter_um: float | None = None
    """The same in micrometres, if the stack is calibrated."""
    background: float | None = None
    """In raw values, as is `contrast`."""
    contrast: float | None = None
    """How far a typical object stands above the background."""


@dataclass(frozen=True)
class Findings:
    """What a model found in one stack."""

    bodies: list[Body]
    appearance: Appearance
    settings: dict[str, Any] = field(default_factory=dict)
    """Plain data on how it was found, for the record that is saved with results."""


class Model(Record):
    """All that `segment` needs, as plain data. A model never changes."""

    method: str
    channel: str | int | None = None
    """The channel that it was taught on: its name, or its number where it had no name."""
    taught_on: tuple[Appearance, ...] = ()

    @abstractmethod
    def find(
        self,
        stack: Stack,
        *,
        seeds: Any,
        diameter: float | None,
        progress: Progress,
        spread: Spread | None = None,
    ) -> Findings:
        """The objects in `stack`. Call `segment` instead."""

    def shares_units(self, stack: Stack) -> bool:
        """Does a length that was taught mean the same here: micrometres in both, or pixels in both?"""
        return all((each.voxel_size[2] is None) == (stack.voxel_size[2] is None) for each in self.taught_on)

    def save(self, path: PathLike) -> None:
        """Write the model as one self-contained JSON file."""
        write_document(path, "model", self.model_dump(mode="json"))


def taught_channel(stack: Stack) -> str | int | None:
    """How a model remembers the channel of `stack`; None if there was no other."""
    return None if len(stack.channels) == 1 else stack.channels[stack.channel].name or stack.channel
