"""Pictures of stacks and their objects."""

from cytoteach.draw.overview import overview, overview_png

__all__ = ["overview", "overview_png"]
