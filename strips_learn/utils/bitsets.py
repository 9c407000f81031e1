"""Sets of non-negative integers as the bits of an integer."""

from collections.abc import Collection


def list_bits(bits: int) -> list[int]:
    """Return the positions of the set bits of `bits`, in ascending order."""
    positions = []
    if bits.bit_length() > 512 and bits.bit_count() > 48:
        # Clearing a bit copies the integer, so long sets with many members are scanned as binary text.
        digits = bin(bits)
        last, offset = len(digits) - 1, len(digits)
        while (offset := digits.rfind("1", 0, offset)) >= 0:
            positions.append(last - offset)
        return positions
    while bits:
        highest = bits.bit_length() - 1
        positions.append(highest)
        bits ^= 1 << highest
    positions.reverse()
    return positions


def build_bitset(positions: Collection[int]) -> int:
    """Return the integer whose set bits are `positions`."""
    if len(positions) <= 16:
        bits = 0
        for position in positions:
            bits |= 1 << position
        return bits
    buffer = bytearray(max(positions) // 8 + 1)
    for position in positions:
        buffer[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(buffer, "little")


def find_lowest_bit(bits: int) -> int:
    """Return the position of the lowest set bit of the non-zero `bits`."""
    return (bits ^ (bits - 1)).bit_length() - 1


def build_range_bitset(start: int, stop: int) -> int:
    """Return the bit set of `range(start, stop)`."""
    return (1 << stop) - (1 << start)


def pack_bits(bits: int) -> bytes:
    """Return a hash key for `bits`. Integers hash modulo 2**61 - 1, so long similar sets would collide."""
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")
