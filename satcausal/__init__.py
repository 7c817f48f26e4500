"""Exact causal discovery."""
