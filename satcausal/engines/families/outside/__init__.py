"""Proofs by SCIP, or by a solver that PuLP calls."""
