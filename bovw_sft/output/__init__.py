"""The files that a query leaves under `--out`: annotated pictures, 3D models, flattened pages and overlays."""
