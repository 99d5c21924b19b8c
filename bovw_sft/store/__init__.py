"""Immutable HDF5 artifacts: atomic writes, checksums, provenance, and the work folder that holds them."""
