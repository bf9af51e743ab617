"""Reads a number as people type it, exactly."""

import re
from typing import TYPE_CHECKING

from perfectplay.errors import ParameterError, brief
from perfectplay.rules.numbers import Exact, fraction

if TYPE_CHECKING:
    import sympy

MOST_DIGITS = 1000
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_DECIMAL = re.compile(rf"(?P<whole>{_DIGITS})?(?:\.(?P<part>{_DIGITS})?)?(?:[eE](?P<exponent>[-+]?[0-9]+))?")
_POWER = re.compile(r"\^|\*\*")


def read_number(text: str) -> Exact:
    """One of 12, -0.3, 1/3, 30%, 1e6, 10^18 and 1_000, exactly."""
    body = text.strip().replace("\N{MINUS SIGN}", "-")
    scale = fraction(-1) if body.startswith("-") else 1
    body = body[1:] if body.startswith(("-", "+")) else body
    if body.endswith("%"):
        body, scale = body[:-1], fraction(1, 100) * scale
    top, slash, bottom = body.partition("/")
    number = _power(top, text) * scale
    if slash:
        if not (divisor := _power(bottom, text)):
            raise ParameterError(f"{brief(text)} divides by zero")
        number = fraction(number) / divisor
    return int(number) if number.denominator == 1 else number


def _power(part: str, text: str) -> Exact:
    base, *exponents = _POWER.split(part)
    number = _decimal(base, text)
    if not exponents:
        return number
    if len(exponents) > 1 or not re.fullmatch(r"\s*-?[0-9]{1,9}\s*", exponents[0]):
        raise _not_a_number(text)
    exponent = int(exponents[0])
    if abs(exponent) * (max(number.numerator, number.denominator).bit_length() - 1) > MOST_DIGITS * 10 // 3:
        raise _too_long(text)
    if not number and exponent < 0:
        raise ParameterError(f"{brief(text)} divides by zero")
    return fraction(number) ** exponent


def _decimal(part: str, text: str) -> Exact:
    match = _DECIMAL.fullmatch(part.strip())
    if not match or not (match["whole"] or match["part"]):
        raise _not_a_number(text)
    if len(part) > MOST_DIGITS or abs(int(match["exponent"] or 0)) > MOST_DIGITS:
        raise _too_long(text)
    whole, places = ((match[name] or "").replace("_", "") for name in ("whole", "part"))
    digits, shift = int(whole + places), int(match["exponent"] or 0) - len(places)
    return digits * 10**shift if shift >= 0 else fraction(digits, 10**-shift)


def _not_a_number(text: str) -> ParameterError:
    hint = (
        "; write decimals with a point, and thousands as 1_000"
        if re.search(r"[0-9][,' \u00a0\u202f][0-9]", text)
        else ""
    )
    return ParameterError(f"{brief(text)} is not a number (such as 12, 0.3, 1/3, 30%, 1e6 or 10^18){hint}")


def _too_long(text: str) -> ParameterError:
    return ParameterError(f"{brief(text, 40)} has more than {MOST_DIGITS} digits")


def is_number(text: str) -> bool:
    try:
        read_number(text)
    except ParameterError:
        return False
    return True


def is_letter(text: str) -> bool:
    return len(text.strip()) == 1 and text.strip().isalpha()


def read_symbol(text: str) -> "sympy.Symbol":
    import sympy

    if not is_letter(text):
        raise ParameterError(f"{brief(text)} is neither a number (such as 0.3 or 1/3) nor one bare letter (such as p)")
    return sympy.Symbol(text.strip())
