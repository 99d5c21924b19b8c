"""Following a page from one video frame to the next, and keeping its outline and mesh steady."""
