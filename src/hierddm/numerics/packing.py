"""Many arrays as two, so that a compiled graph needs only two inputs for them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hierddm.numerics.compiling import allocating


class Packed(NamedTuple):
    """`index` starts with each array's start and stop, and goes on with the integer arrays."""

    index: np.ndarray  # type: ignore[assignment]
    values: np.ndarray


def pack_arrays(arrays: Iterable[np.ndarray]) -> Packed:
    flat = [np.ravel(array) for array in arrays]
    header = np.zeros(2 * len(flat), np.int64)
    buffers: tuple[list[np.ndarray], ...] = [header], [np.zeros(0)]
    for slot, array in enumerate(flat):
        buffer = buffers[array.dtype.kind == "f"]
        start = sum(map(len, buffer))
        header[2 * slot : 2 * slot + 2] = start, start + len(array)
        buffer.append(array)
    return Packed(np.concatenate(buffers[0], dtype=np.int64), np.concatenate(buffers[1]))


@allocating
def part(buffer: np.ndarray, index: np.ndarray, slot: int) -> np.ndarray:
    """Array number `slot`, from `index` if it holds integers and from `values` if not."""
    return buffer[index[2 * slot] : index[2 * slot + 1]]
