"""Simulation, resampling and comparison of methods."""
