"""The check on a significance level."""

from numbers import Real

from satcausal.errors import InputError


def require_level(option: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{option} must be a number between 0 and 1, not {value!r}.")
