"""Evidence for the order in which events accumulate."""
