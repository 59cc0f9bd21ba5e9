"""The array types that every package uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
# One number, or an array with one for each of many trials. Whatever takes it works on both.
Numbers = Any
