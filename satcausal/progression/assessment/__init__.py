"""Assesses a fitted progression model by its probabilities, bootstraps and cross-validation."""
