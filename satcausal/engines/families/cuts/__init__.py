"""Branch and cut over a list of families, with its own simplex solver.

The integer program has a column for each family, and a choice is one column for each variable.
"""
