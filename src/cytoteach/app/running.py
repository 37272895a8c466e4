"""Apply the lesson to its folder in the background, as `cytoteach segment` does."""

import threading
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from cytoteach.app.course import Course
from cytoteach.app.faults import explained
from cytoteach.app.lesson_file import LessonFile
from cytoteach.app.planning import batches, new_folder
from cytoteach.batch import Event, segment_files
from cytoteach.errors import CytoteachError
from cytoteach.threads import part

_CONFLICT = "; choose another folder with -o"


class Run:
    """One run. `status` can be read at any time."""

    def __init__(self, course: Course, file: LessonFile, out: Path) -> None:
        self._plan, self._model = batches(course), course.model
        if not self._plan:
            raise CytoteachError("This lesson's stacks are not files. Open a folder under Start.")
        self.report: Path | None = None
        self.status: dict[str, Any] = {"phase": "running", "share": 0.0, "now": "", "out": str(out)}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(course, file, out), daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Stop soon. What is finished is kept."""
        self._stopped.set()

    def _run(self, course: Course, file: LessonFile, out: Path) -> None:
        counts: list[int] = []
        failures: list[str] = []
        try:
            for done, batch in enumerate(self._plan):
                summary = segment_files(
                    batch.inputs,
                    out,
                    self._model,
                    corrections=course.lesson.corrections,
                    voxel_size=batch.voxel_size,
                    scene=batch.scene,
                    seeds_from_channel=course.notes.seed_channel,
                    axes=course.catalogue.axes,
                    progress=part(self._progress, done / len(self._plan), (done + 1) / len(self._plan)),
                    on_event=self._event,
                )
                counts += [count.objects for outcome in summary.outcomes.values() for count in outcome.counts]
                failures += summary.failures
            self.report = summary.report
            self._tell(phase="finished", objects=sum(counts), stacks=len(counts), failures=failures)
        except CancelledError:
            self._tell(phase="cancelled")
        except Exception as error:
            cause, conflict, _ = explained(error).partition(_CONFLICT)
            offer = str(new_folder(file)) if conflict else None
            self._tell(phase="failed", failures=[cause + "." * bool(conflict)], offer=offer)

    def _progress(self, share: float) -> None:
        if self._stopped.is_set():
            raise CancelledError
        self._tell(share=share)

    def _event(self, event: Event) -> None:
        self._tell(now=event.name)

    def _tell(self, **news: Any) -> None:
        self.status = self.status | news
