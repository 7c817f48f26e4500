"""Local scores of a table, and the pruned families that they give."""
