"""How a search over families enforces knowledge and formulas."""
