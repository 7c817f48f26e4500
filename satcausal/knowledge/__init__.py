"""Statements about a graph, used alike as background knowledge and as questions."""
