"""Estimate an effect from a table, given what to adjust for. Start at `estimator`."""
