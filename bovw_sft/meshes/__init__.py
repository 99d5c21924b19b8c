"""Objects that are not whole flat rectangles: a textured mesh is laid flat as a page, and keeps its shape beside it."""
