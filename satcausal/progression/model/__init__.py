"""What a progression model is made of: Suppes' conditions on pairs of events, gates and patterns."""
