"""Whole cells: star-shaped surfaces fitted to the edges that the user chose (Keuper et al. 2010)."""
