"""Methods that compare environments."""
