"""The tables, text and figures of a progression model."""
