"""Causal effects: identification from graphs, estimation from data, and the uncertainty about the graph.

Start at `analysis`. A set of variables is an int whose bits are their positions.
"""
