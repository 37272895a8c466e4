"""How the default method learns from a lesson, and what it asks."""
