"""Metrics against known truth."""
