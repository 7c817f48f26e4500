"""The entry points: short functions built from the layers below."""
