"""Pictures of stacks and their objects."""

from cytoteach.draw.overview import overview

__all__ = ["overview"]
