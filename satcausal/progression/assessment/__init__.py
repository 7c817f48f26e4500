"""A learnt model put to use: its probabilities, bootstraps and cross-validation."""
