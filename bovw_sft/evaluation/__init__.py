"""Metrics against known truth, grades, and the reports that show them."""
