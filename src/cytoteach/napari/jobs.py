"""A panel whose work runs off the UI thread, with progress and a way to cancel."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

from magicgui.widgets import Container, ProgressBar, PushButton
from napari.layers import Layer, Surface
from napari.qt.threading import create_worker
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel
from superqt import ensure_main_thread

from cytoteach.errors import CytoteachError
from cytoteach.napari.layers import LayerData
from cytoteach.threads import Progress

Job = Callable[[Progress], tuple[list[LayerData], str]]
"""Runs in a worker, so it touches no widget or layer. It gives the new layers and a message."""


class Panel(Container[Any]):
    """Fields, and a button that starts the job and then cancels it."""

    def __init__(self, viewer: Any, fields: Sequence[Any], verb: str) -> None:
        self._viewer, self._verb = viewer, verb
        self._cancel: threading.Event | None = None
        self.button = PushButton(text=verb)
        self.progress = ProgressBar(max=100, label="", visible=False)
        super().__init__(widgets=[*fields, self.button, self.progress])
        self.message = QLabel()
        self.message.setWordWrap(True)
        self.message.setTextFormat(Qt.TextFormat.PlainText)  # Messages quote the names of files.
        self.native.layout().addWidget(self.message)
        self.native.layout().addStretch()
        self.button.clicked.connect(self._start_or_cancel)
        self._surfaces: WeakSet[Any] = WeakSet()
        viewer.dims.events.ndisplay.connect(self._show_surfaces_in_3d)

    @property
    def is_busy(self) -> bool:
        """Whether a job is running."""
        return self._cancel is not None

    @abstractmethod
    def job(self) -> Job:
        """Read the fields, and return the work that they ask for."""

    def _start_or_cancel(self) -> None:
        if self._cancel:
            self._cancel.set()
            return
        try:
            job = self.job()
        except CytoteachError as error:
            self.message.setText(str(error))
            return
        self._cancel = cancel = threading.Event()
        show_share = ensure_main_thread(lambda share: setattr(self.progress, "value", round(100 * share)))

        def progress(share: float) -> None:
            if cancel.is_set():
                raise CytoteachError("Cancelled.")
            show_share(share)

        def work() -> tuple[list[LayerData], str]:
            try:
                return job(progress)
            except CytoteachError as error:  # napari would show it as a crash, with a traceback.
                return [], str(error)

        self.button.text, self.progress.value, self.progress.visible = "Cancel", 0, True
        self.message.clear()
        create_worker(work, _connect={"returned": self._show, "finished": self._finished})

    def _show(self, outcome: tuple[list[LayerData], str]) -> None:
        for data in outcome[0]:
            self._viewer.add_layer(layer := Layer.create(*data))
            if isinstance(layer, Surface):
                self._surfaces.add(layer)
        self._show_surfaces_in_3d()
        self.message.setText(outcome[1])

    def _show_surfaces_in_3d(self) -> None:
        """In a plane, napari draws them as patches that hide the labels."""
        for layer in self._surfaces:
            layer.visible = self._viewer.dims.ndisplay == 3

    def _finished(self) -> None:
        self._cancel = None
        self.button.text, self.progress.visible = self._verb, False
