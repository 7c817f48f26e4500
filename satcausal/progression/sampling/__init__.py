"""The probabilities of arcs under `score="auto"`, from a Markov chain over networks. Start at `chain`."""
