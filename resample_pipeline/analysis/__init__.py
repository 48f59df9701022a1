"""Intervals, selection, comparisons and ensembles, and the quantities that a job estimates."""
