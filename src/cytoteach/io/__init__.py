"""Reading microscope files and seed tables; writing labels, tables and meshes."""

from cytoteach.io.files import ImageFile, open_stack

__all__ = ["ImageFile", "open_stack"]
