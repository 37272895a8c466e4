"""A whole experiment: many files in; labels, one table and one report out."""

from cytoteach.batch.options import Options
from cytoteach.batch.run import Event, Summary, segment_files

__all__ = ["Event", "Options", "Summary", "segment_files"]
