"""A batch on a Dask cluster. Only `--scheduler` imports this, and with it Dask."""

import queue
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker

from cytoteach.batch.tasks import Attempt, Begin, Finished, Stop, Task
from cytoteach.errors import CytoteachError
from cytoteach.threads import Progress, alone, silent
from cytoteach.version import __version__

LARGE_VOXELS = 2**27
_MOST_IN_BLOCKS = 3
"""With more large stacks than this, one for each worker is quicker than the blocks of one at a time."""
_PATIENCE_S = 10
_KILLED = "every worker that took it died; give the workers more memory (2 GB for each thread)"


class Cluster:
    """A connection to a scheduler whose workers see the same files. Tasks may run twice without harm."""

    def __init__(self, address: str) -> None:
        self.address = address
        try:
            self._client: Any = Client(address, timeout=_PATIENCE_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise CytoteachError(
                f"No Dask scheduler answers at {address}; give the address that it printed, "
                "such as tcp://node1:8786."
            ) from error

    def close(self) -> None:
        """Disconnect, which also withdraws the tasks that are still waiting."""
        self._client.close()

    @property
    def has_workers(self) -> bool:
        return bool(self._client.nthreads())

    def finished(self, attempt: Attempt, tasks: Sequence[Task], begin: Begin) -> Finished:
        """Each stack goes to one worker. Of a few large ones, the blocks go to all workers."""
        in_blocks = [task for task in tasks if task.voxels > LARGE_VOXELS]
        in_blocks = in_blocks if len(in_blocks) <= _MOST_IN_BLOCKS else []
        if whole := [task for task in tasks if task not in in_blocks]:
            progress = begin(whole[0])
            for index, outcome in self._completed(attempt, whole, lambda: progress(0)):
                begin(task := whole[index])
                yield task, f"{task.job.path}: {_KILLED}." if isinstance(outcome, KilledWorker) else outcome
        for task in in_blocks:
            yield task, attempt(task, begin(task), self.spread)

    def spread(
        self, work: Callable[[Any], Any], items: Sequence[Any], progress: Progress = silent
    ) -> list[Any]:
        """`work(item)` for each item, in order, from the workers."""
        outcomes: dict[int, Any] = {}
        for index, outcome in self._completed(work, items, lambda: progress(len(outcomes) / len(items))):
            if isinstance(outcome, KilledWorker):
                raise CytoteachError(f"Of one of its blocks, {_KILLED}.")
            outcomes[index] = outcome
        return [outcomes[index] for index in range(len(items))]

    def _completed(
        self, work: Callable[[Any], Any], items: Sequence[Any], tick: Callable[[], None]
    ) -> Iterator[tuple[int, Any]]:
        """Each item's index with its outcome or a KilledWorker. `tick` is called often, and may cancel."""
        # Submitted and not scattered, so that it outlives the worker that holds it.
        parcel = self._client.submit(_Parcel, cloudpickle.dumps(work), __version__, pure=False)
        futures = self._client.map(
            _run, [cloudpickle.dumps(item) for item in items], parcel=parcel, pure=False
        )
        waiting, done = {future.key: index for index, future in enumerate(futures)}, queue.SimpleQueue[Any]()
        for future in futures:
            future.add_done_callback(done.put)
        while waiting:
            tick()
            try:
                future = done.get(timeout=0.2)
            except queue.Empty:
                continue
            yield waiting.pop(future.key), self._outcome(future)
            future.release()

    def _outcome(self, future: Any) -> Any:
        try:
            return future.result()
        except KilledWorker as error:
            return error
        except CytoteachError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise Stop(
                CytoteachError(
                    f"The cluster at {self.address} failed ({cause}). Check that it still runs, with "
                    f"cytoteach {__version__} on the scheduler and the workers, and run the command again."
                )
            ) from error


class _Parcel:
    """A function that each worker unpacks once, so that its tasks share the model and the open file."""

    def __init__(self, content: bytes, version: str) -> None:
        if version != __version__:
            raise RuntimeError(f"a worker has cytoteach {__version__}")
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._content, __version__)

    @cached_property
    def work(self) -> Any:
        return cloudpickle.loads(self._content)


def _run(item: bytes, parcel: _Parcel) -> Any:
    with alone():  # Dask's threads already take the cores that the worker was given.
        return parcel.work(cloudpickle.loads(item))
