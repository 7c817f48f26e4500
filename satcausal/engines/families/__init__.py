"""Exact search for the best DAG under a decomposable score."""
