"""The napari plugin: it opens stacks and results as layers, and segments a layer."""
