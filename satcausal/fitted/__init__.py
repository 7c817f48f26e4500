"""A DAG with a fitted mechanism at each variable, and inference in it. Start at `model`."""
