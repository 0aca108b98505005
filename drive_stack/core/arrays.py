"""Names for array types. Shapes are stated where an array is declared."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
