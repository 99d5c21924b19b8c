"""The recogniser, which joins retrieval and verification, and its results."""
