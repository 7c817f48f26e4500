"""The parts of a progression model: Suppes' conditions on pairs of events, gates and patterns."""
