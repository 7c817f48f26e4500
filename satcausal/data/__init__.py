"""The typed table, and the one place where tabular input is checked."""
