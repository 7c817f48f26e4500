"""The search for the progression network with the best score."""
