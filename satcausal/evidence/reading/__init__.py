"""The default evidence, which turns a table of any columns and rows into one matrix of correlations."""
