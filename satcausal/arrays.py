"""Short names for the types of arrays."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Indices = NDArray[np.int64]  # positions in another array
Words = NDArray[np.int64]  # bit sets: bit b of word w stands for the number 64 w + b
