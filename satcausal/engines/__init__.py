"""Exact solvers. Nothing else in the package imports a solver."""
