"""A result in format version 1, as the first release wrote it, still opens. Never write its files anew."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from samples import VOXEL, Threshold, balls, nuclei, write_ome

from cytoteach import open_stack, segment_files
from cytoteach.records import ModelNote, read_outcome

KEPT = Path(__file__).parent / "result-1"


def test_its_record_and_labels_open():
    record = read_outcome(KEPT / "old.record.json")
    assert (record.input.file, record.settings.voxel_size, record.counts[0].objects) == ("old.tif", VOXEL, 3)
    labels = open_stack(KEPT / record.files[0])
    assert np.array_equal(labels.data, balls())
    assert labels.voxel_size == VOXEL


def test_it_stays_in_the_table_and_the_report_of_a_later_run(tmp_path, monkeypatch):
    shutil.copytree(KEPT, out := tmp_path / "out")
    monkeypatch.setattr(ModelNote, "of", lambda model: read_outcome(KEPT / "old.record.json").model)
    summary = segment_files(write_ome(tmp_path / "new.tif", nuclei(count=1)), out, Threshold())
    assert pd.read_csv(summary.table)["file"].tolist() == ["old.tif"] * 3 + ["new.tif"]
    assert "4 objects in 2 stacks" in summary.report.read_text(encoding="utf-8")
