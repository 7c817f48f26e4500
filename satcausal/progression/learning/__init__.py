"""Checks the options, fits a progression model to a cohort, and writes the notes on the fit."""
