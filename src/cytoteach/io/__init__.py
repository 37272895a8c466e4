"""Reading microscope files and seed tables; writing labels, tables and meshes."""

from cytoteach.io.files import ImageFile, open_stack
from cytoteach.io.seeds import read_seeds

__all__ = ["ImageFile", "open_stack", "read_seeds"]
