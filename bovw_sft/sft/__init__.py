"""Shape-from-Template: outlier rejection, the page-to-photo warp, its appearance check, and 3D shape."""
