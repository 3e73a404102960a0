"""Short names for the array types in use."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Signs = NDArray[np.int8]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
# Unsigned, so that compiled code needs no check for negative indices.
Indices = NDArray[np.uint32]
Singles = NDArray[np.float32]
Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
SingleComplexes = NDArray[np.complex64]
Texts = np.ndarray[tuple[int], np.dtypes.StringDType]
