"""Performance-based thresholding, the method of Beaver et al. (2007)."""
