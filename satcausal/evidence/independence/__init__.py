"""Conditional independence tests in batches, and the weighted facts that they give."""
