"""Local features: detection, description, and keypoint tracks across synthetic views."""
