"""Synthetic pictures of bent pages, with their exact meshes and cameras."""
