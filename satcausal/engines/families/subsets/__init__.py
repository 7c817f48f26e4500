"""Dynamic programming over the subsets of the variables."""
