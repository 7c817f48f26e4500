"""The best network for a score: each event's best parents, its families, and the engine."""
