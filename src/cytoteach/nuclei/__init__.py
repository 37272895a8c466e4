"""Nuclei: the default method, the plane sweep, their lesson and their models."""
