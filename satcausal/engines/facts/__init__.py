"""Engines for weighted independence facts: a compiled search, and MaxSAT."""
