from numpy.typing import NDArray

FAULTS: dict[int, str]

class ParseError(ValueError): ...

def parse(
    text: bytes | bytearray | memoryview, n_threads: int
) -> tuple[int, list[tuple[NDArray, NDArray, NDArray, NDArray, NDArray]]]: ...
