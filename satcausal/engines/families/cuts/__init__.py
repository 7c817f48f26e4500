"""Branch and cut over a list of families, with its own simplex."""
