"""The check that keeps the result of an overflow from reaching a search."""

import numpy as np

from satcausal.arrays import Floats
from satcausal.errors import SolverError


def require_numbers(*arrays: Floats | None) -> None:
    """Refuse NaN and infinity. A search would treat them as a ban, and so prove a false result."""
    if any(each is not None and not np.isfinite(each).all() for each in arrays):
        raise SolverError(
            "The evidence for some links is not a number. This is a fault in satcausal. "
            "Rescaling columns of extreme values may avoid it."
        )
