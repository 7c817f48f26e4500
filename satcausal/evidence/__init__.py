"""Evidence about graphs from a table: weighted results of independence tests, or scores of parent sets."""
