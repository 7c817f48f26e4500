"""Mixed graphs with named nodes: separation and equivalence classes."""
