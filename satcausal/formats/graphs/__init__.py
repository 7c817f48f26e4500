"""Graphs in other programs' formats. `storage.graph_files` chooses among them."""
