"""The plugin's two panels."""

from pathlib import Path
from typing import Any

import napari
from magicgui.widgets import CheckBox, FileEdit, FloatSpinBox, LineEdit, SpinBox, create_widget
from napari.layers import Image, Points

from cytoteach.api import load_model, open_lesson, segment
from cytoteach.errors import CytoteachError
from cytoteach.io import ImageFile
from cytoteach.napari.jobs import Job, Panel
from cytoteach.napari.layers import LayerData, result_layer, surface_layers
from cytoteach.napari.opening import image_layers, record_of, saved_layers
from cytoteach.napari.stacks import Shown, voxel_size_of
from cytoteach.threads import Progress, part
from cytoteach.wording import counted, voxel_text


class SegmentPanel(Panel):
    """Segments an image layer with the built-in model, a saved model or a lesson."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.image: Any = create_widget(annotation=Image, label="Image")
        self.model = FileEdit(label="Model", filter="*.json", tooltip="A saved model or lesson")
        self.model.line_edit.native.setPlaceholderText("Built-in, for nuclei")
        self.steps = [_length(f"Voxel {axis}", "as the layer says") for axis in "zyx"]
        self.diameter = _length("Diameter", "estimate it")
        self.diameter.tooltip = "Of a typical object, in µm, or in pixels without a voxel size"
        self.seeds: Any = create_widget(annotation=Points | None, label="Seeds")
        self.seeds.tooltip = "For a cell model: one point in each cell"
        self.surfaces = CheckBox(value=True, text="Add surfaces, for the 3D view")
        fields = [self.image, self.model, *self.steps, self.diameter, self.seeds, self.surfaces]
        super().__init__(viewer, fields, "Segment")

    def job(self) -> Job:
        """Segment the volume that the sliders are at."""
        if (layer := self.image.value) is None:
            raise CytoteachError("There is no image; open a stack first.")
        shown, name = Shown(layer, self._viewer.dims.point), layer.name
        z, y, x = (typed.value or own for typed, own in zip(self.steps, voxel_size_of(layer), strict=True))
        seeds = None if self.seeds.value is None else shown.voxels_of(self.seeds.value)
        path, diameter, surfaces = _chosen(self.model), self.diameter.value or None, self.surfaces.value

        def run(progress: Progress) -> tuple[list[LayerData], str]:
            lesson = open_lesson(path) if path and path.name.endswith(".lesson.json") else None
            result = segment(
                shown.stack((z, y, x)),
                lesson.model if lesson else load_model(path) if path else None,
                diameter=diameter,
                seeds=seeds,
                corrections=lesson.corrections if lesson else (),
                progress=part(progress, 0, 0.8),
            )
            layers = [result_layer(result, name, shown.placement)]
            if surfaces:
                layers += surface_layers(result, name, shown.placement, part(progress, 0.8, 1))
            found, size = counted(len(result.bodies), "object"), voxel_text((z, y, x))
            return layers, f"Found {found} in {name}. Voxel size: {size}."

        return run


class OpenPanel(Panel):
    """Opens any scene of a file, with the axes that the user names, or a saved result with its surfaces."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.file = FileEdit(label="File", tooltip="A microscope's file, or the labels of a saved result")
        self.scene = SpinBox(label="Scene", max=99_999, tooltip="Counted from 0")
        self.axes = LineEdit(label="Axes")
        self.axes.native.setPlaceholderText("As the file says, or such as ZCYX")
        super().__init__(viewer, [self.file, self.scene, self.axes], "Open")

    def job(self) -> Job:
        """Open the file."""
        path, scene, axes = _chosen(self.file), self.scene.value, self.axes.value or None
        if path is None:
            raise CytoteachError("Choose a file first.")

        def run(progress: Progress) -> tuple[list[LayerData], str]:
            if record := record_of(path):
                return saved_layers(record, progress), f"Opened the result {path.name}."
            file = ImageFile(path, axes=axes)
            return image_layers(file, scene), f"{path.name} has {counted(len(file.scenes), 'scene')}."

        return run


def _length(label: str, for_zero: str) -> FloatSpinBox:
    field = FloatSpinBox(label=label, max=1e6, step=0.1, tooltip="In µm")
    field.native.setDecimals(6)
    field.native.setSpecialValueText(for_zero)
    return field


def _chosen(field: FileEdit) -> Path | None:
    """An empty field would otherwise stand for the current folder."""
    text = field.line_edit.value.strip().strip('"')
    return Path(text).expanduser() if text else None
