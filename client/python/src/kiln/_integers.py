"""Integers of any length, to and from their digits.

int() and str() take quadratic time, and so refuse more than 4,300 digits. That
limit belongs to the whole interpreter, so these functions work in chunks below it.
"""

from __future__ import annotations

import decimal
from decimal import Decimal
from functools import cache

# No interpreter can be set to refuse fewer than 640 digits.
_CHUNK_DIGITS = 512
_CHUNK_BITS = 2048
# Even in chunks the time grows faster than the length, and a program chooses that length.
MAX_INT_DIGITS = 1_000_000


def from_digits(text: str) -> int | Decimal:
    """Reads a JSON integer. Past MAX_INT_DIGITS it is a Decimal, which is as exact and takes linear time."""
    if len(text) <= _CHUNK_DIGITS:
        return int(text)
    digits = text.removeprefix("-")
    if len(digits) > MAX_INT_DIGITS:
        return Decimal(text)
    return -_join(digits) if text[0] == "-" else _join(digits)


def _join(digits: str) -> int:
    if len(digits) <= _CHUNK_DIGITS:
        return int(digits)
    low = _lower_half(len(digits))
    return _join(digits[:-low]) * _power_of_ten(low) + _join(digits[-low:])


def _lower_half(length: int) -> int:
    """Returns the largest power of two below length, so that few different powers are needed."""
    return 1 << (length - 1).bit_length() - 1


@cache
def _power_of_ten(exponent: int) -> int:
    return int(10**exponent)


def to_digits(number: int) -> str:
    if number.bit_length() <= _CHUNK_BITS:
        return int.__repr__(number)
    exact = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX)
    power_of_two = cache(lambda exponent: exact.power(2, exponent))

    def convert(part: int) -> Decimal:
        if part.bit_length() <= _CHUNK_BITS:
            return Decimal(part)
        low = _lower_half(part.bit_length())
        return exact.fma(convert(part >> low), power_of_two(low), convert(part & ((1 << low) - 1)))

    return ("-" if number < 0 else "") + str(convert(abs(number)))
