"""Constraint-based methods, which build a graph from conditional independence tests: SGS, PC and FCI."""
