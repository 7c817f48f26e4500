"""Proofs of optimality in VIPR format: `search` records one, `vipr` writes it, and `checker` checks it."""
