"""From options and a cohort to a fit, with its notes."""
