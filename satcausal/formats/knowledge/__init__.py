"""Reads background knowledge from files. The entry point is `loading`."""
