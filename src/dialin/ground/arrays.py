"""Names for the array types in signatures, and the check of an array that a user gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import refusal

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def real_array(name: str, value: Any) -> Floats:
    """Accept numbers in any shape. An array that compiled rules can read is not copied."""
    listed = isinstance(value, np.ndarray) and value.dtype == object
    try:
        array = np.asarray(value.tolist() if listed else value)
    except ValueError as error:
        raise refusal(name, value, "numbers in rows that are all of one length") from error
    if array.dtype.kind not in "biuf":
        raise refusal(name, value, "an array of real numbers")
    return array.astype(np.float64, "C", copy=not array.flags.behaved)
