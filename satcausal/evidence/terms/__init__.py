"""What a variable's model has beyond a line: curves, interactions, and the spread and shape of its noise."""
