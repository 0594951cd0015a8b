from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# The name, the type's number and name, the shape, and whether it is a state.
Tensor: TypeAlias = tuple[str, int, str, list[int | str], bool]

version: str

class RunError(RuntimeError): ...

class Pack:
    def __init__(self, path_or_bytes: str | bytes, /) -> None: ...

class Session:
    def __init__(
        self,
        pack: Pack,
        device_name: str | None,
        device_index: int,
        variant: str | None,
        cache_path: str | None,
        seed: int,
    ) -> None: ...
    def inputs(self) -> list[Tensor]: ...
    def outputs(self) -> list[Tensor]: ...
    def device(self) -> str: ...
    def variant(self) -> str: ...
    def has_foreign_cache(self) -> bool: ...
    def run(
        self,
        feeds: Sequence[tuple[int, int, Sequence[int], NDArray[np.uint8]]],
        wanted: Sequence[int],
        /,
    ) -> list[tuple[list[int], NDArray[np.uint8]]]: ...
    def reset_states(self) -> None: ...
    def set_output_size(self, index: int, width: int, height: int, /) -> None: ...
    def statistics(self) -> dict[str, int]: ...
