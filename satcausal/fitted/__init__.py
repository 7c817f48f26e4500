"""A DAG with a fitted mechanism at each variable, and the questions that it answers."""
