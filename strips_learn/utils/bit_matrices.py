"""Conversion between bit sets and binary matrices."""

from collections.abc import Sequence

import numpy as np


def build_bit_matrix(sets: Sequence[int], size: int) -> np.ndarray:
    """Return a binary matrix with `size` columns and a row for each of `sets`."""
    width = size // 8 + 1
    packed = np.frombuffer(b"".join([bits.to_bytes(width, "little") for bits in sets]), "u1")
    return np.unpackbits(packed.reshape(len(sets), width), axis=1, count=size, bitorder="little")


def build_row_bitsets(matrix: np.ndarray) -> list[int]:
    """Return the bit set of each row of `matrix`."""
    packed = np.packbits(np.ascontiguousarray(matrix), axis=1, bitorder="little")
    buffer, width = packed.tobytes(), packed.shape[1]
    return [int.from_bytes(buffer[row * width : (row + 1) * width], "little") for row in range(len(packed))]


def transpose_bitsets(sets: Sequence[int], size: int) -> list[int]:
    """Return, for each position below `size`, the bit set of the indices of the `sets` that contain it."""
    packed = np.zeros((size, len(sets) // 8 + 1), "u1")
    # Chunks bound the memory of the unpacked matrix.
    chunk_size = 8 * max(1, (1 << 21) // (size + 1))
    for start in range(0, len(sets), chunk_size):
        chunk = np.ascontiguousarray(build_bit_matrix(sets[start : start + chunk_size], size).T)
        packed_chunk = np.packbits(chunk, axis=1, bitorder="little")
        packed[:, start // 8 : start // 8 + packed_chunk.shape[1]] = packed_chunk
    return [int.from_bytes(row, "little") for row in packed.view(f"V{packed.shape[1]}").ravel().tolist()]
