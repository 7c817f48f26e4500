"""Terms beyond a straight line: curves, interactions, and the spread and shape of a variable's noise."""
