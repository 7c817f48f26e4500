"""The size of an effect in a table, given what to adjust for. Start at `estimator`."""
