"""Labels, tables, scores and meshes of objects."""
