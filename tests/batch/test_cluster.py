"""Batches on a real Dask scheduler and worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from samples import Threshold, contents, nuclei, write_ome

from cytoteach import CytoteachError, segment_files
from cytoteach.batch import cluster
from cytoteach.nuclei import model, scan
from cytoteach.simulate.nuclei import example_stack

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """Starts a Dask program. All are ended after the tests."""
    folder, processes = tmp_path_factory.mktemp("dask"), []
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

    def start(program, *options):
        command = [sys.executable, "-m", "dask", program, *LOOPBACK, "--scheduler-file", "s.json", *options]
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return processes[-1]

    scheduler = start("scheduler", "--port", "0")
    while not ((note := folder / "s.json").exists() and note.read_text().endswith("}")):
        assert scheduler.poll() is None
        time.sleep(0.1)
    workers = [
        start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder) for _ in range(3)
    ]
    yield json.loads(note.read_text())["address"], workers
    for process in processes:
        process.kill()
        process.wait()


def fatal_once(work, marker):
    """The same work, but the first process that is given it ends without a word."""

    def doomed(*arguments, **options):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return work(*arguments, **options)
        os._exit(9)

    return doomed


def dead(workers):
    return sum(worker.poll() == 9 for worker in workers)


def test_files_give_the_same_results_though_a_worker_dies(dask, tmp_path, monkeypatch):
    address, workers = dask
    for seed in range(6):
        write_ome(tmp_path / "in" / f"{seed}.tif", nuclei(seed))
    write_ome(tmp_path / "in" / "series.tif", nuclei()[None].repeat(3, 0), "TZYX")
    monkeypatch.chdir(tmp_path)  # The workers are elsewhere.
    segment_files("in", "here", Threshold())
    before = dead(workers)
    doom(monkeypatch, tmp_path / "died")
    summary = segment_files("in", "there", Threshold(), scheduler=address)
    assert (summary.failures, dead(workers) - before) == ([], 1)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_the_blocks_of_one_stack_give_the_same_result_though_a_worker_dies(dask, tmp_path, monkeypatch):
    address, workers = dask
    path = write_ome(tmp_path / "a.tif", example_stack()[0].read()[10:30][:, :, [*range(160)] * 4])
    for module, name, value in (
        (scan, "WHOLE_VOXELS", 0),
        (scan, "TILES_PER_BLOCK", (1, 1, 1)),
        (model, "_BLOCKS_PER_TASK", 1),
        (cluster, "LARGE_VOXELS", 0),
    ):
        monkeypatch.setattr(module, name, value)
    segment_files(path, tmp_path / "here")
    before, tasks = dead(workers), doom(monkeypatch, tmp_path / "died")
    segment_files(path, tmp_path / "there", scheduler=address)
    assert len(tasks) > 1
    assert dead(workers) - before == 1
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def doom(monkeypatch, marker):
    """Let one task end its worker. Returns a list that gets all tasks."""
    completed, tasks = cluster.Cluster._completed, []

    def with_a_death(self, work, items, tick):
        tasks.extend(items)
        return completed(self, fatal_once(work, marker), items, tick)

    monkeypatch.setattr(cluster.Cluster, "_completed", with_a_death)
    return tasks


def test_an_address_with_no_scheduler_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(CytoteachError, match=f"No Dask scheduler answers at {address}"):
            segment_files(write_ome(tmp_path / "a.tif", nuclei()), tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()
