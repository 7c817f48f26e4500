"""Knowledge and formulas, as a search over families enforces them."""
