from typing import Any

from numpy.typing import NDArray

class ActiveSet:
    def __init__(
        self, H: NDArray[Any], slopes: NDArray[Any], x: NDArray[Any], l1: NDArray[Any]
    ) -> None: ...
    def run(self, most_changes: float) -> bool: ...
